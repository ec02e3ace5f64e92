/** `submit`: queues one task or a batch, and may wait for the outcomes. */

import pLimit from 'p-limit';
import { UsageError } from '../../protocol/errors.ts';
import { type Outcome, Status } from '../../protocol/outcome.ts';
import {
  type BranchOptions,
  type Loop,
  loadLoop,
  newTaskId,
  type Runtime,
  type TaskOptions,
  unreleased,
} from '../../runtime/index.ts';
import { action, fileOrStdin, Switch, Text } from '../action.ts';
import { deliverBranch, deliveryOf } from '../delivery.ts';
import { EXIT, exitCodeOf } from '../exit.ts';
import { taskTable } from '../present/outcome.ts';
import { printOutcome } from '../present/report.ts';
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

async function submitBatch(
  session: Session,
  loop: Loop,
  file: string,
  shared: TaskOptions,
  wait: boolean,
  branch?: BranchOptions,
) {
  const runtime = await session.runtime();
  const queued = await runtime.submitBatch(loop, fileOrStdin(file), { ...shared, onProgress: progressBar('Sent') });
  await warnIfUnserved(runtime, queued.at(-1));
  if (!wait && !branch) {
    await session.print(queued, () => queued.map(({ task_id }) => oneLine(task_id)));
    return EXIT.ok;
  }
  const draw = progressBar('Done');
  let done = 0;
  draw(done, queued.length);
  const oneAtATime = pLimit(1);
  const delivered = await pLimit(AT_ONCE).map(queued, async ({ task_id }) => {
    const outcome = await runtime.wait(task_id).finally(() => draw(++done, queued.length));
    return oneAtATime(deliverBranch, session, outcome, branch);
  });
  const outcomes = delivered.map(({ outcome }) => outcome);
  const problems = delivered.flatMap(({ problem }) => problem ?? []);
  await session.print(outcomes, () => taskTable(outcomes));
  const tally = Status.options.flatMap((status) => {
    const { length } = outcomes.filter((outcome) => outcome.status === status);
    return length > 0 ? `${count(length)} ${status}` : [];
  });
  stderr.line(`${tally.join(', ')}.`);
  for (const problem of problems) stderr.line(problem);
  return problems.length > 0 ? EXIT.failed : exitCodeOf(outcomes);
}

export const submit = action({ ...TaskArguments.shape, batch: Text, wait: Switch }, async (given, session) => {
  const { file, batch, wait, apply } = given;
  const task = taskOptionsOf(given);
  if (batch !== undefined && (task.goal !== undefined || task.id !== undefined || apply)) {
    throw new UsageError('--batch takes its goals and ids from the file, so it goes with no goal, --id or --apply.');
  }
  // Whoever serves the loop has its keys; whoever submits need not.
  const loop = await loadLoop(file, { lenient: true });
  const runtime = await session.runtime();
  const delivery = deliveryOf(batch === undefined ? given : { ...given, branch: given.branch?.replace(/\/?$/, '/') });
  const { branch } = delivery;
  if (branch) await runtime[unreleased].checkBranch(loop, { ...task, id: task.id ?? newTaskId() }, branch);
  if (batch !== undefined) return submitBatch(session, loop, batch, task, wait, branch);

  const queued = await runtime.submit(loop, task);
  await warnIfUnserved(runtime, queued);
  if (!wait && !apply && !branch) {
    await session.print(queued, () => [oneLine(queued.task_id)]);
    return EXIT.ok;
  }
  stderr.line(
    `Task ${oneLine(queued.task_id)} is submitted. Watch it with: ${session.suggest('tail', queued.task_id)}`,
  );
  return printOutcome(session, await runtime.wait(queued.task_id), delivery);
});
