/** What a request can tell a task. Each has a route, under `/tasks/ID`. */
import { z } from 'zod';
import { UsageError } from '../protocol/errors.ts';
import type { Outcome } from '../protocol/outcome.ts';
import { clip } from '../protocol/text.ts';
import { checked, type Runtime } from '../runtime/index.ts';

type TaskAction = (runtime: Runtime, id: string, fields: unknown) => Promise<Outcome>;

/** Many languages write null for what is absent. */
const optional = <T>(schema: z.ZodType<T>) => schema.nullish().transform((value) => value ?? undefined);
const text = (name: string) => optional(z.string(`"${name}" must be text`));
const flag = (name: string) => optional(z.boolean(`"${name}" must be true or false`));

/** A misspelt field is refused: passing over `arguments` would run the call that was meant to be changed. */
function action<Shape extends z.ZodRawShape>(
  shape: Shape,
  perform: (runtime: Runtime, id: string, fields: z.output<z.ZodObject<Shape>>) => Promise<Outcome>,
): TaskAction {
  const Fields = z.strictObject(shape, {
    error: (issue) =>
      issue.code === 'unrecognized_keys'
        ? `there is no field "${clip(issue.keys[0] ?? '', 100)}". The fields are ${Object.keys(shape).join(', ')}`
        : 'the request must be one JSON object',
  });
  return (runtime, id, fields) => perform(runtime, id, checked(Fields, fields));
}

/** The web page answers with these too. */
export const ANSWER_FIELDS = {
  approve: flag('approve'),
  reject: flag('reject'),
  args: optional(z.record(z.string(), z.unknown(), 'the arguments must be one JSON object')),
  text: text('text'),
};

export const TASK_ACTIONS = {
  answer: action(
    {
      question: text('question'),
      ...ANSWER_FIELDS,
      // As a message on the bus says it.
      decision: optional(z.enum(['approve', 'reject', 'text'], '"decision" must be approve, reject or text')),
      by: text('by'),
    },
    (runtime, id, { decision, ...answer }) => {
      if (decision === undefined || decision === 'text') return runtime.answer(id, answer);
      if (answer[decision] === false) throw new UsageError(`"decision" and "${decision}" contradict each other.`);
      return runtime.answer(id, { ...answer, [decision]: true });
    },
  ),
  signal: action(
    {
      name: z.string('"name" must be the name of a signal'),
      input: z.unknown().optional(),
      key: text('key'),
      by: text('by'),
    },
    (runtime, id, { name, ...options }) => runtime.signal(id, name, options),
  ),
  cancel: action({ by: text('by') }, (runtime, id, options) => runtime.cancel(id, options)),
} satisfies Record<string, TaskAction>;
