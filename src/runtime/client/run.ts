/** Runs one task with its roles in this process, or carries on the task that has its id. */

import { statusOf } from '../../actors/supervisor/actor.ts';
import type { SupervisorState } from '../../actors/supervisor/machine.ts';
import { raisesReachedLimit } from '../../actors/supervisor/retry.ts';
import { UsageError } from '../../protocol/errors.ts';
import { hasEnded, type Outcome } from '../../protocol/outcome.ts';
import { produces } from '../../protocol/role-kinds.ts';
import { storedOptions } from '../../protocol/task-options.ts';
import { checkId } from '../common/arguments.ts';
import { sleep } from '../common/clock.ts';
import { childTaskId, newTaskId } from '../common/task-ids.ts';
import type { Loop } from '../config/loop.ts';
import { admit } from '../host/admit.ts';
import type { Dispatcher } from '../host/dispatcher.ts';
import { idConflictOf, type NamedSubmission } from '../host/enqueue.ts';
import type { HostedLoop } from '../host/hosted.ts';
import { requireModels, requireSandbox } from '../host/served-roles.ts';
import { startTask } from '../host/start.ts';
import { showIfDiverged, showTask } from '../queries/show.ts';
import { type StreamedText, subscribeToText } from '../queries/tail.ts';
import { sendControl } from './control.ts';
import { referencesOf, submissionOf, type TaskOptions } from './submission.ts';
import { waitFor } from './wait.ts';

export interface RunOptions extends TaskOptions {
  /** Hears the model's text as it is streamed. */
  onText?(text: StreamedText): void;
}

const POLL_MS = 100;
/** What takes longer after a task's end is left for the next process that hosts the task. */
const LAST_WORK_TIMEOUT_MS = 120_000;

/**
 * Returns whether the task started. It does not while an earlier task of its thread waits for an answer. Earlier tasks
 * are hosted here too, since there may be no other process to run them.
 */
async function startInThreadOrder(
  dispatcher: Dispatcher,
  hosted: HostedLoop,
  submission: NamedSubmission,
  known: SupervisorState | undefined,
): Promise<boolean> {
  const { core, supervisors } = dispatcher;
  for (let state = known; ; state = await supervisors.look(submission.id)) {
    const behind = await startTask(supervisors, hosted, submission, state);
    if (!behind) return true;
    core.notify(`Task ${behind.task_id} comes earlier in the thread, so it goes first.`);
    if (!hasEnded((await runTask(dispatcher, hosted.loop, { id: behind.task_id })).status)) return false;
  }
}

/** Another `run` may have raised them first, even one that died after mailing its request. That is no error. */
async function raiseLimits(dispatcher: Dispatcher, id: string, { definition: { limits } }: Loop): Promise<void> {
  await sendControl(dispatcher, id, () => ({ type: 'limits', payload: limits })).catch(async (error) => {
    const { task } = (await dispatcher.supervisors.look(id)).context;
    if (!task || raisesReachedLimit(task, limits)) throw error;
  });
}

/** Whether a task that has ended still has its memory role at work, or a child that has not heard of the end. */
async function hasLastWork(supervisors: Dispatcher['supervisors'], id: string): Promise<boolean> {
  const { task } = (await supervisors.look(id)).context;
  for (const [assignment, { stoppedAs, directives }] of task?.children ?? []) {
    const child = childTaskId(id, assignment);
    const heard = (await supervisors.look(child)).context.task?.parent?.directives;
    const isBehind = heard === undefined ? stoppedAs === 'failed' : heard < directives;
    if (stoppedAs && (isBehind || (await hasLastWork(supervisors, child)))) return true;
  }
  return Boolean(task?.end.learning.length);
}

async function waitForLastWork({ core: { clock }, supervisors }: Dispatcher, id: string): Promise<void> {
  const deadline = clock.now() + LAST_WORK_TIMEOUT_MS;
  while (clock.now() < deadline && (await hasLastWork(supervisors, id))) await sleep(clock, POLL_MS);
}

export function runTask(dispatcher: Dispatcher, loop: Loop, options: RunOptions): Promise<Outcome> {
  return hostTask(dispatcher, loop, options).catch((error) => showIfDiverged(dispatcher.core, error));
}

async function hostTask(dispatcher: Dispatcher, loop: Loop, options: RunOptions): Promise<Outcome> {
  const { core, supervisors, pendingWork } = dispatcher;
  const hosted = dispatcher.hosted(loop);
  const known = options.id ? await supervisors.look(checkId(options.id)) : undefined;
  const goal = known?.context.origin?.payload.goal;
  const given = await admit(loop, submissionOf(loop, options, goal), goal !== undefined);
  const references = await referencesOf(core.bus, loop, options);
  const submission = { ...given, ...references, id: given.id ?? newTaskId(core.clock) };
  const { id } = submission;
  const clash = known && idConflictOf(known, hosted, submission);
  if (clash) throw new UsageError(clash);

  const task = known?.context.task;
  const status = known && statusOf(known);
  const isRaised = task !== undefined && raisesReachedLimit(task, loop.definition.limits);
  if (status && hasEnded(status) && !isRaised && !task?.end.learning.length) return showTask(core, id);

  const willCallModel = isRaised || !status || (status !== 'waiting' && !hasEnded(status));
  if (willCallModel) requireModels(loop);
  await requireSandbox(core, loop);
  const { priority } = known?.context.origin?.payload ?? storedOptions(submission.options);
  const release = await dispatcher.runs.own(hosted, id, task?.definition, priority);
  let lastWork: Promise<unknown> = Promise.resolve();
  let unsubscribe = () => {};
  try {
    if (options.onText) unsubscribe = await subscribeToText(core.bus, id, options.onText);
    if (isRaised) await raiseLimits(dispatcher, id, loop);
    const isThreaded = (known?.context.origin?.payload ?? submission).thread !== undefined;
    if (isThreaded && !task && !(await startInThreadOrder(dispatcher, hosted, submission, known)))
      return await showTask(core, id);
    const outcome = await waitFor(dispatcher, id, undefined, async () => {
      // A task that is running may have lost its first messages with the process that started it.
      if (task ? status === 'running' : !isThreaded) await startTask(supervisors, hosted, submission, known);
      return task !== undefined || isThreaded;
    });
    const { roles } = task?.definition ?? loop.definition;
    if (hasEnded(outcome.status) && roles.some((role) => produces(role, 'memories') || role.runs === 'loop'))
      lastWork = waitForLastWork(dispatcher, id).catch(() => {});
    return outcome;
  } finally {
    unsubscribe();
    const cleanup = lastWork.then(release).finally(() => pendingWork.delete(cleanup));
    pendingWork.add(cleanup);
  }
}
