/** The supervisor's chart, as the host runs it, and where a task stands in each of its states. */

import { BOUNDS } from '../../protocol/bounds.ts';
import type { Envelope } from '../../protocol/envelope.ts';
import type { Outcome, Status } from '../../protocol/outcome.ts';
import { shownOptions } from '../../protocol/task-options.ts';
import { NO_USAGE } from '../../protocol/usage.ts';
import type { Actor } from '../base/actor.ts';
import { runnerOf } from '../base/runner.ts';
import { outcomeOf } from './ending.ts';
import { unfinishedForkProblem } from './fork.ts';
import { rejectionOf } from './handlers.ts';
import { type SupervisorState, supervisorMachine } from './machine.ts';
import { reportToParent } from './parent.ts';
import { nextMessage } from './task.ts';
import { TOO_MANY_SIGNALS } from './waits.ts';

/** Undefined for a task that does not exist, or no longer does. */
export function statusOf({ value, context: { task } }: SupervisorState): Status | undefined {
  if (value === 'queued' || value === 'waiting') return value;
  return value === 'withdrawn' ? 'cancelled' : task && (task.end.outcome?.status ?? 'running');
}

/** Where the task stands. */
export function currentOutcome(state: SupervisorState): Outcome | undefined {
  const { origin, task } = state.context;
  const status = statusOf(state);
  if (!origin || !status) return undefined;
  return task ? (task.end.outcome ?? outcomeOf(task, status)) : outcomeAtStart(origin, status);
}

/** The outcome of a task that has done nothing yet. */
export function outcomeAtStart(origin: Envelope<'submit' | 'start'>, status: Status): Outcome {
  return {
    task_id: origin.task_id,
    loop: origin.payload.loop,
    goal: origin.payload.goal,
    ...shownOptions(origin.payload),
    created_at: origin.timestamp,
    definition: null,
    status,
    output: null,
    reason: status === 'cancelled' ? 'Cancelled before it started.' : null,
    rounds: 0,
    changed_files: [],
    verdicts: [],
    questions: [],
    usage: NO_USAGE,
    roles: {},
  };
}

function describeStatus(state: SupervisorState): string {
  if (state.value === 'new') return 'There is no such task';
  if (state.value === 'pruned') return 'The task was pruned';
  if (state.value === 'queued') return 'The task has not started';
  const status = statusOf(state);
  return status === 'running' || status === 'waiting'
    ? `The task is ${status}`
    : `The task has already ended: ${status}`;
}

const runner = runnerOf(supervisorMachine);

export const supervisorActor: Actor<SupervisorState> = {
  initial: runner.initial,
  rejection(state, arrival) {
    const { task } = state.context;
    const unmade = task && arrival.type !== 'fork' && unfinishedForkProblem(task);
    if (unmade) return { reason: unmade };
    if (!task && arrival.type === 'signal' && Number(state.context.signals?.length) >= BOUNDS.earlySignals)
      return { reason: TOO_MANY_SIGNALS };
    const rejection = task && rejectionOf(task, arrival);
    if (rejection || runner.can(state, arrival)) return rejection;
    return arrival.type === 'timer' || state.context.isErased
      ? { reason: describeStatus(state), stale: true }
      : { reason: describeStatus(state) };
  },
  // A refusal is only a note on the record.
  takes: (state, arrival) => arrival.type === 'refusal' || runner.can(state, arrival),
  step(before, arrival) {
    const state = runner.next(before, arrival);
    const { origin, task } = state.context;
    const withdrawn = before.value === 'queued' && state.value === 'withdrawn' && currentOutcome(state);
    if (withdrawn && origin) {
      const { task_id, trace_id, from: to } = origin;
      const header = { v: 1, id: 's1', task_id, trace_id, from: arrival.to, to, timestamp: arrival.timestamp } as const;
      const order = { depends_on: [arrival.id], idempotency_key: `${task_id}/s1`, version: 1 };
      return { state, output: [arrival.recorder.send({ ...header, ...order, type: 'outcome', payload: withdrawn })] };
    }
    if (!task || task === before.context.task) return { state, output: [] };
    if (task.parent) reportToParent(task, statusOf(state) ?? 'running');
    return { state, output: task.outbox };
  },
  address({ context: { task } }, body, at) {
    if (!task) throw new Error('A task that has not started has no effects');
    return nextMessage(task, body, at);
  },
};
