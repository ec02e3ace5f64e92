/** Submits many tasks, or imports many memories, from a list or from JSON Lines. */

import { buffer } from 'node:stream/consumers';
import pLimit from 'p-limit';
import { UsageError } from '../../protocol/errors.ts';
import type { Outcome } from '../../protocol/outcome.ts';
import type { Memory } from '../../protocol/steps.ts';
import { SubmissionOptions } from '../../protocol/task-options.ts';
import { checked } from '../common/arguments.ts';
import { isStoredAs } from '../common/secrets.ts';
import { parseBatch, parseJsonLines } from '../config/json-lines.ts';
import type { Loop } from '../config/loop.ts';
import { readText } from '../config/text-file.ts';
import type { Core } from '../core/core.ts';
import { GivenItem } from '../effects/memory/items.ts';
import type { MemoryOptions } from '../effects/memory/memory.ts';
import { admit } from '../host/admit.ts';
import type { Dispatcher } from '../host/dispatcher.ts';
import { readOutcome } from '../journal/read.ts';
import { referencesOf, submissionOf, type TaskOptions } from './submission.ts';
import { submitTask } from './submit.ts';

/** A file's path, or a stream of bytes such as `process.stdin`. */
export type JsonLines = string | AsyncIterable<Uint8Array>;

/** The task options hold for each task that does not set its own. */
export interface BatchOptions extends Omit<TaskOptions, 'goal' | 'id'> {
  /** Called before the first task is sent, and after each. */
  onProgress?(sent: number, total: number): void;
}

const AT_ONCE = 64;
const PROBLEMS_SHOWN = 20;

const bytesOf = async (source: JsonLines) =>
  typeof source === 'string' ? Buffer.from(readText(source)) : buffer(source);

function nameOf(source: JsonLines | TaskOptions[]): string {
  if (typeof source === 'string') return source;
  return source === process.stdin ? 'standard input' : 'the input';
}

/** `submitTask` would refuse a taken id too, but only after the tasks before it had been sent. */
async function refuseTakenIds({ bus }: Core, loop: Loop, tasks: TaskOptions[], name: string): Promise<void> {
  const clashes = await pLimit(AT_ONCE).map(tasks, async ({ id, goal }) => {
    const known = id ? await readOutcome(bus, id) : undefined;
    const isSame = !known || (isStoredAs(known.goal, goal ?? known.goal, loop) && known.loop === loop.definition.name);
    return isSame ? [] : [`${name}: the id ${JSON.stringify(id)} belongs to a task with another goal or loop.`];
  });
  if (clashes.some(({ length }) => length)) throw new UsageError([...clashes.flat(), 'Nothing was sent.'].join('\n'));
}

async function refuseBadTasks(loop: Loop, tasks: TaskOptions[], name: string): Promise<void> {
  const problems: string[] = [];
  for (const [index, task] of tasks.entries()) {
    try {
      // An id alone may mean a task that exists.
      if (task.goal !== undefined || !task.id) await admit(loop, submissionOf(loop, task));
    } catch (error) {
      if (!(error instanceof UsageError)) throw error;
      if (problems.push(`${name}: task ${index + 1}: ${error.message}`) === PROBLEMS_SHOWN) break;
    }
  }
  if (problems.length > 0) throw new UsageError([...problems, 'Nothing was sent.'].join('\n'));
}

/** A line has its labels, context and the like under `options`. Its labels and limits add to the batch's. */
function withShared({ options, ...line }: TaskOptions & { options?: unknown }, shared: TaskOptions): TaskOptions {
  const own = { ...line, ...checked(SubmissionOptions.optional(), options) };
  return {
    ...shared,
    ...own,
    ...(shared.labels && { labels: { ...shared.labels, ...own.labels } }),
    ...(shared.limits && { limits: { ...shared.limits, ...own.limits } }),
  };
}

/** Sends many at a time, except that a thread's tasks go in order. */
export async function submitBatch(
  dispatcher: Dispatcher,
  loop: Loop,
  source: JsonLines | TaskOptions[],
  { onProgress, attachments, ...shared }: BatchOptions,
): Promise<Outcome[]> {
  const lines = Array.isArray(source) ? source : parseBatch(await bytesOf(source), nameOf(source));
  const tasks = lines.map((line) => withShared(line, shared));
  await refuseTakenIds(dispatcher.core, dispatcher.hosted(loop).loop, tasks, nameOf(source));
  await refuseBadTasks(loop, tasks, nameOf(source));
  const references = await referencesOf(dispatcher.core.bus, loop, { attachments });
  const lastOfThread = new Map<string | undefined, Promise<Outcome>>();
  let sent = 0;
  onProgress?.(sent, tasks.length);
  return pLimit(AT_ONCE).map(tasks, (task) => {
    const queued = Promise.resolve(lastOfThread.get(task.thread)).then(() =>
      submitTask(dispatcher, loop, task, references),
    );
    if (task.thread !== undefined) lastOfThread.set(task.thread, queued);
    return queued.finally(() => onProgress?.(++sent, tasks.length));
  });
}

export async function importMemories(core: Core, source: JsonLines, options?: MemoryOptions): Promise<Memory[]> {
  const lines = parseJsonLines(await bytesOf(source), nameOf(source), GivenItem);
  if (lines.length === 0)
    throw new UsageError(`${nameOf(source)}: it is empty. Write one entry a line, such as {"text": "…"}.`);
  const items = lines.map((line) => ({
    ...line,
    kind: line.kind ?? undefined,
    confidence: line.confidence ?? undefined,
  }));
  return (await core.memory()).add(items, options);
}
