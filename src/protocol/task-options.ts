/** What a submitter says of one task: whose it is, how urgent it is, and what it may spend. */
import { z } from 'zod';
import { BOUNDS } from './bounds.ts';
import { Limits } from './definition.ts';
import { parseDuration } from './duration.ts';
import { isObject, nestsDeeperThan } from './json.ts';
import { byteLength, clip } from './text.ts';

export const Priority = z.enum(['high', 'normal', 'low'], 'the priority must be high, normal or low');
export type Priority = z.infer<typeof Priority>;

const isLine = (text: string) => text.trim() !== '' && byteLength(text) <= BOUNDS.idBytes && !/\p{Cc}/u.test(text);
const LINE = `one line of 1 to ${BOUNDS.idBytes} bytes`;

/** Ids are often numbers where they come from. */
const line = (what: string) =>
  z.preprocess(
    (value) => (Number.isSafeInteger(value) ? String(value) : value),
    z.string(`${what} must be text`).normalize().refine(isLine, `${what} must be ${LINE}`),
  );

const isLabelKey = (key: string) => isLine(key) && !key.includes('=') && key !== '__proto__';

export const Labels = z
  .custom<Record<string, unknown>>(isObject, 'the labels must be an object, such as {"customer": "acme"}')
  .refine((labels) => Object.keys(labels).length <= BOUNDS.labels, `a task has at most ${BOUNDS.labels} labels`)
  .refine((labels) => Object.keys(labels).every(isLabelKey), `a label's key must be ${LINE}, without "="`)
  .pipe(z.record(z.string().normalize(), line("a label's value")));

/** Any JSON within the limits on its depth and size. */
export const boundedJson = (what: string, bytes: number) =>
  z
    .unknown()
    .refine((value) => !nestsDeeperThan(value, BOUNDS.nesting), {
      error: `${what} is nested deeper than the limit of ${BOUNDS.nesting} levels`,
      abort: true,
    })
    .refine((value) => byteLength(JSON.stringify(value) ?? '') <= bytes, `${what} is over the limit of ${bytes} bytes`);

/** A misspelt key is refused, or the task would run without its limit or its scope. */
const strict = <Shape extends z.ZodRawShape>(what: string, shape: Shape) =>
  z.strictObject(shape, {
    error: (issue) =>
      issue.code === 'unrecognized_keys'
        ? `${what} have no "${clip(issue.keys[0] ?? '', 100)}". They are ${Object.keys(shape).join(', ')}`
        : `${what} must be an object`,
  });

const count = (key: string) => {
  const error = `the limit ${key} must be a whole number above 0`;
  return z.int(error).min(1, error).optional();
};
const COST = 'the limit max_cost must be a number above 0';
const TIMEOUT = 'the limit task_timeout must be a duration such as 30s or 5m';

const TaskLimits = strict("a task's limits", {
  max_cost: z.number(COST).positive(COST).optional(),
  max_tokens: count('max_tokens'),
  max_steps: count('max_steps'),
  max_task_steps: count('max_task_steps'),
  max_rounds: count('max_rounds'),
  task_timeout: z.string(TIMEOUT).refine(parseDuration, TIMEOUT).optional(),
});
export type TaskLimits = z.infer<typeof TaskLimits>;

/** Messages spell their keys in snake case, and many languages write null for what is absent. */
function inLibrarySpelling(options: unknown): unknown {
  if (!isObject(options)) return options;
  const given = Object.entries(options).filter(([, value]) => value !== null && value !== undefined);
  return Object.fromEntries(given.map(([key, value]) => [key === 'memory_scope' ? 'memoryScope' : key, value]));
}

/** The `options` of a submission. */
export const SubmissionOptions = z.preprocess(
  inLibrarySpelling,
  strict("a task's options", {
    labels: Labels.optional(),
    context: boundedJson('the context', BOUNDS.contextBytes).optional(),
    priority: Priority.optional(),
    memoryScope: line('the memory scope').optional(),
    limits: TaskLimits.optional(),
  }),
);
export type SubmissionOptions = z.infer<typeof SubmissionOptions>;

/** The same, as they are journaled. */
export const StoredOptions = z.object({
  labels: z.record(z.string(), z.string()).optional(),
  priority: Priority.optional(),
  /** For tools and programs. No model may be shown it. */
  task_context: z.unknown().optional(),
  /** Nests under the loop's memory scope. */
  task_scope: z.string().optional(),
  /** No later definition lifts these. */
  task_limits: Limits.partial().optional(),
});
export type StoredOptions = z.infer<typeof StoredOptions>;

export function storedOptions(options: SubmissionOptions = {}): StoredOptions {
  const { labels = {}, context, priority, memoryScope, limits: { task_timeout, ...limits } = {} } = options;
  const set = Object.entries({ ...limits, task_timeout: task_timeout && parseDuration(task_timeout) }).filter(
    ([, value]) => value !== undefined,
  );
  return {
    ...(Object.keys(labels).length > 0 && { labels }),
    ...(priority && priority !== 'normal' && { priority }),
    ...(context !== undefined && { task_context: context }),
    ...(memoryScope !== undefined && { task_scope: memoryScope }),
    ...(set.length > 0 && { task_limits: Object.fromEntries(set) }),
  };
}

/** What an outcome shows of them. */
export const shownOptions = ({ labels, priority }: StoredOptions): Pick<StoredOptions, 'labels' | 'priority'> => ({
  ...(labels && { labels }),
  ...(priority && { priority }),
});

/** The scope in which a task keeps what it learns. */
export const nestedScope = (loopScope: string, taskScope: string | undefined): string =>
  taskScope === undefined ? loopScope : `${loopScope}/${taskScope}`;
