/** Turns a caller's options into a submission, and refuses those that could have no effect. */

import { chartOf } from '../../actors/supervisor/flow/chart.ts';
import { BOUNDS } from '../../protocol/bounds.ts';
import { type Mocks, Submission, type Submit } from '../../protocol/control.ts';
import { UsageError } from '../../protocol/errors.ts';
import { isObject, nestsDeeperThan, parseExternalJsonOrThrow, toPlainJson } from '../../protocol/json.ts';
import { produces } from '../../protocol/role-kinds.ts';
import type { Priority, TaskLimits } from '../../protocol/task-options.ts';
import { clip, messageOf } from '../../protocol/text.ts';
import { includesTool } from '../../protocol/tool-names.ts';
import type { Bus } from '../bus/bus.ts';
import { checked, checkIntegers } from '../common/arguments.ts';
import { redactor } from '../common/secrets.ts';
import { descendantsOf, type Loop } from '../config/loop.ts';
import { readText } from '../config/text-file.ts';
import type { AttachmentSource } from '../effects/attachments/attach.ts';
import { sanitizeResult, toToolResult } from '../effects/tools/result.ts';
import { takeOverFrom } from '../journal/earlier-task.ts';

export interface TaskOptions {
  /** By default the loop's `task`. */
  goal?: string;
  input?: unknown;
  /** Files for the roles. Images go to a model as images, and PDF and text as text. */
  attachments?: AttachmentSource[];
  /** With the id of an existing task, that task is meant. */
  id?: string;
  thread?: string;
  /** The id of a task that has ended. This one starts from its files, and knows its goal and answer. */
  fromTask?: string;
  /** `step`, `reflection`, `tool:NAME`, `role:NAME` or `state:NAME`. */
  breaks?: string[];
  /** By tool, what every call to it returns. The tool does not run, and needs no approval. */
  mocks?: Record<string, unknown>;
  /** To find the task by, such as `{ customer: 'acme' }`. */
  labels?: Record<string, string>;
  /** JSON that tools and function roles get as `taskContext`. No model is shown it. */
  context?: unknown;
  priority?: Priority;
  /** Its memories are kept under the loop's scope, apart from those of tasks with another. */
  memoryScope?: string;
  /** They can only lower the loop's, and the task keeps them. */
  limits?: TaskLimits;
}

/** Options whose `input` has the type that the loop takes. A task that exists has its input already. */
export type WithInput<Options, Input> = Omit<Options, 'input'> &
  (undefined extends Input ? { input?: Input } : { input: Input } | { id: string; goal?: undefined; input?: Input });

/** A breakpoint that names nothing would never be hit, and nobody would know. */
function checkBreaks({ definition }: Loop, breaks: string[] = []): void {
  const { roles } = definition;
  for (const point of breaks) {
    const [, kind, name = ''] = /^(\w+):(.+)$/.exec(point) ?? [];
    // These begin once the task has ended, when nothing can stop it.
    const isTooLate =
      (kind === 'state' && chartOf(definition).nodes.get(name)?.kind === 'end') ||
      (kind === 'role' && roles.some((role) => role.name === name && produces(role, 'memories')));
    if (isTooLate)
      throw new UsageError(`The breakpoint ${point} comes after the task's end, so it would never be hit.`);
    const isKnown =
      (kind !== 'tool' || roles.some(({ tools }) => includesTool(tools, name))) &&
      (kind !== 'role' || roles.some((role) => role.name === name || role.spawn?.length)) &&
      (kind !== 'state' || chartOf(definition).nodes.has(name));
    if (!isKnown) throw new UsageError(`The breakpoint ${point} names no ${kind} of this loop.`);
  }
}

/** A mock that names no tool would let the real one run. Each value is read as if the tool had returned it. */
function mocksOf(loop: Loop, mocks: unknown): Mocks {
  const roles = [loop, ...descendantsOf(loop)].flatMap(({ definition }) => definition.roles);
  if (!isObject(mocks))
    throw new UsageError('Mocks must be an object with a result for each tool, such as {"send": "ok"}.');
  const results = Object.entries(mocks).map(([tool, value]) => {
    if (tool === 'dispatch' || !roles.some(({ tools }) => includesTool(tools, tool)) || tool.endsWith('.*'))
      throw new UsageError(`The mock "${clip(tool, 100)}" names no tool of this loop that can be mocked.`);
    if (typeof value === 'function') throw new UsageError(`The mock "${tool}" must be a result, not a function.`);
    const result = sanitizeResult(toToolResult(value), redactor(loop.secrets));
    checkIntegers(`the mock "${tool}"`, result.data);
    return [tool, result] as const;
  });
  return Object.fromEntries(results);
}

export function plain(name: string, value: unknown): unknown {
  try {
    return value === undefined || nestsDeeperThan(value, BOUNDS.nesting) ? value : toPlainJson(value);
  } catch (error) {
    throw new UsageError(`The ${name} is not JSON: ${messageOf(error)}`);
  }
}

/** `goal` stands in where the options give none. The input comes back as plain JSON, as it will be read later. */
export function submissionOf(
  loop: Loop,
  { goal: given, input, id, thread, breaks, mocks, labels, context, priority, memoryScope, limits }: TaskOptions,
  goal = loop.task,
): Submission {
  if ((given ?? goal) === undefined) throw new UsageError('The task has no goal. Give one, or set "task" in the loop.');
  try {
    const submission = checked(Submission, {
      goal: given ?? goal,
      input: plain('input', input),
      id,
      thread,
      breaks: breaks?.length ? breaks : undefined,
      mocks: mocks === undefined ? undefined : mocksOf(loop, mocks),
      options: { labels, context: plain('context', context), priority, memoryScope, limits },
    });
    checkBreaks(loop, submission.breaks);
    checkIntegers('the input', submission.input);
    checkIntegers('the context', submission.options?.context);
    return submission;
  } catch (error) {
    throw error instanceof UsageError ? error : new UsageError(`The input is not JSON: ${messageOf(error)}`);
  }
}

export type References = Pick<Submit, 'attachments' | 'from_task'>;

/** Stores the files that the options attach, and checks the task that they start from. */
export async function referencesOf(
  bus: Bus,
  loop: Loop,
  { attachments: given, fromTask }: TaskOptions,
): Promise<References> {
  if (fromTask !== undefined) await takeOverFrom(bus, fromTask, loop.workspace !== undefined);
  const earlier = fromTask === undefined ? {} : { from_task: fromTask };
  if (given === undefined) return earlier;
  const { storeAttachments } = await import('../effects/attachments/attach.ts');
  const attachments = await storeAttachments(bus, given, redactor(loop.secrets));
  return attachments.length > 0 ? { ...earlier, attachments } : earlier;
}

/** Reads the `mocks` option from a JSON file. */
export function readMocks(file: string | undefined): TaskOptions['mocks'] {
  if (file === undefined) return undefined;
  const text = readText(file);
  const advice = 'Write an object with a result for each tool, such as {"send_email": "sent"}.';
  let mocks: unknown;
  try {
    mocks = parseExternalJsonOrThrow(text);
  } catch (error) {
    throw new UsageError(`${file}: this is not JSON (${messageOf(error)}). ${advice}`);
  }
  if (!isObject(mocks)) throw new UsageError(`${file}: this is not an object. ${advice}`);
  return mocks;
}
