/** `submit`: queues one task or a batch, and may wait for the outcomes. */
import pLimit from 'p-limit';
import type { Submission } from '../../protocol/control.ts';
import { UsageError } from '../../protocol/errors.ts';
import { type Outcome, Status } from '../../protocol/outcome.ts';
import type { TaskOptions } from '../../runtime/client/submission.ts';
import { isStoredAs } from '../../runtime/common/secrets.ts';
import { parseBatch } from '../../runtime/config/json-lines.ts';
import { loadLoop } from '../../runtime/config/load.ts';
import type { Loop } from '../../runtime/config/loop.ts';
import type { Runtime } from '../../runtime/runtime.ts';
import { action, Switch, Text } from '../action.ts';
import { EXIT, exitCodeOf } from '../exit.ts';
import { readInput } from '../input-file.ts';
import { reportEnd } from '../present/report.ts';
import { taskTable } from '../present/tasks.ts';
import type { Session } from '../session.ts';
import { TaskArguments, taskOptionsOf } from '../task-options.ts';
import { progressBar } from '../terminal/bar.ts';
import { count } from '../terminal/figures.ts';
import { stderr } from '../terminal/streams.ts';
import { oneLine } from '../terminal/text.ts';

const AT_ONCE = 64;

/** A queued task's reason says so when nobody serves its loop. */
async function warnIfUnserved(runtime: Runtime, queued: Outcome | undefined): Promise<void> {
  const outcome = queued && (await runtime.show(queued.task_id));
  if (outcome?.status === 'queued' && outcome.reason) stderr.line(oneLine(`Queued. ${outcome.reason}`));
}

/** The runtime would refuse such a line too, but only after those before it had gone. */
async function refuseClashes(runtime: Runtime, loop: Loop, tasks: Submission[], file: string): Promise<void> {
  const clashes = await pLimit(AT_ONCE).map(tasks, async ({ id, goal }) => {
    if (id === undefined) return [];
    const known = await runtime.show(id).catch((error) => (error instanceof UsageError ? null : Promise.reject(error)));
    const isSame = !known || (isStoredAs(known.goal, goal, loop) && known.loop === loop.definition.name);
    return isSame ? [] : [`${file}: the id ${JSON.stringify(id)} belongs to a task with another goal or loop.`];
  });
  if (clashes.some(({ length }) => length)) throw new UsageError([...clashes.flat(), 'Nothing was sent.'].join('\n'));
}

/** Many at a time, except that a thread's tasks go in order. */
function sendAll(runtime: Runtime, loop: Loop, tasks: TaskOptions[]): Promise<Outcome[]> {
  const tick = progressBar('Sent', tasks.length);
  const latest = new Map<string | undefined, Promise<Outcome>>();
  return pLimit(AT_ONCE).map(tasks, (task) => {
    const sent = Promise.resolve(latest.get(task.thread)).then(() => runtime.submit(loop, task));
    if (task.thread !== undefined) latest.set(task.thread, sent);
    return sent.finally(tick);
  });
}

async function submitBatch(session: Session, loop: Loop, file: string, shared: TaskOptions, wait: boolean) {
  const lines = parseBatch(...(await readInput(file)));
  const runtime = await session.runtime();
  await refuseClashes(runtime, loop, lines, file);
  const tasks = lines.map((line) => ({ ...shared, ...line }));
  const queued = await sendAll(runtime, loop, tasks);
  await warnIfUnserved(runtime, queued.at(-1));
  if (!wait) {
    await session.print(queued, () => queued.map(({ task_id }) => oneLine(task_id)));
    return EXIT.ok;
  }
  const tick = progressBar('Done', queued.length);
  const outcomes = await pLimit(AT_ONCE).map(queued, ({ task_id }) => runtime.wait(task_id).finally(tick));
  await session.print(outcomes, () => taskTable(outcomes));
  const tally = Status.options.flatMap((status) => {
    const { length } = outcomes.filter((outcome) => outcome.status === status);
    return length > 0 ? `${count(length)} ${status}` : [];
  });
  stderr.line(`${tally.join(', ')}.`);
  return exitCodeOf(outcomes);
}

export const submit = action({ ...TaskArguments.shape, batch: Text, wait: Switch }, async (given, session) => {
  const { file, batch, wait, apply } = given;
  const task = taskOptionsOf(given);
  if (batch !== undefined && (task.goal !== undefined || task.id !== undefined || apply)) {
    throw new UsageError('--batch takes its goals and ids from the file, so it goes with no goal, --id or --apply.');
  }
  // Whoever serves the loop has its keys; whoever submits need not.
  const loop = await loadLoop(file, { lenient: true });
  if (batch !== undefined) return submitBatch(session, loop, batch, task, wait);

  const runtime = await session.runtime();
  const queued = await runtime.submit(loop, task);
  await warnIfUnserved(runtime, queued);
  if (!wait && !apply) {
    await session.print(queued, () => [oneLine(queued.task_id)]);
    return EXIT.ok;
  }
  stderr.line(
    `Task ${oneLine(queued.task_id)} is submitted. Watch it with: ${session.suggest('tail', queued.task_id)}`,
  );
  return reportEnd(session, await runtime.wait(queued.task_id), { apply });
});
