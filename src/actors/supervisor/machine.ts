/** The life of a task. Each state lists the messages that it takes; the flow within `running` is the loop's statechart. */

import { assign, initialTransition, type SnapshotFrom, setup } from 'xstate';
import type { Envelope } from '../../protocol/envelope.ts';
import type { Outcome, Status } from '../../protocol/outcome.ts';
import { NO_USAGE } from '../../protocol/usage.ts';
import { type Actor, type Arrival, inertScope } from '../base/actor.ts';
import { isWaiting, needsMerge } from './advance.ts';
import { outcomeOf } from './ending.ts';
import { unfinishedForkProblem } from './fork.ts';
import { react, rejectionOf } from './react.ts';
import { address, newTask, type Task } from './state.ts';

interface Context {
  /** The first message about the task. */
  origin: Envelope<'submit' | 'start'> | undefined;
  task: Task | undefined;
}

const types: { context?: Context; events?: Arrival } = {};

const when =
  (holds: (task: Task) => boolean) =>
  ({ context }: { context: Context }) =>
    context.task !== undefined && holds(context.task);

const REACT = { target: '#supervisor.deciding', actions: 'react' } as const;
/** A memory role, a fenced worker and the user can all speak after the end, and a fork can begin there. */
const ANY_TIME = { result: REACT, late: REACT, feedback: REACT, fork: REACT };
const REPORTS = { ...ANY_TIME, note: REACT, wait: REACT, trouble: REACT };
const LIVE = { ...REPORTS, answer: REACT, timer: REACT, cancel: REACT };

export const supervisorMachine = setup({
  types,
  actions: {
    enqueue: assign(({ event }) => (event.type === 'submit' ? { origin: event } : {})),
    react: assign(({ context: { origin, task }, event }) => {
      if (event.type === 'fork' && origin && task)
        return { origin: { ...origin, timestamp: event.timestamp }, task: react(task, event) };
      if (event.type !== 'start') return { task: task && react(task, event) };
      return { origin: origin ?? event, task: react(newTask(event, (origin ?? event).timestamp), event) };
    }),
    forget: assign({ origin: undefined, task: undefined }),
  },
  guards: {
    isStopped: when((task) => task.outcome !== undefined && task.ending?.limit !== undefined),
    hasEnded: when((task) => task.outcome !== undefined),
    needsMerge: when(needsMerge),
    isWaiting: when(isWaiting),
  },
}).createMachine({
  id: 'supervisor',
  context: { origin: undefined, task: undefined },
  initial: 'new',
  on: { pruned: { target: '.pruned', actions: 'forget' } },
  states: {
    new: { on: { submit: { target: 'queued', actions: 'enqueue' }, start: REACT } },
    queued: { on: { start: REACT, cancel: 'withdrawn' } },
    deciding: {
      always: [
        { guard: 'isStopped', target: 'stopped' },
        { guard: 'hasEnded', target: 'ended' },
        { guard: 'needsMerge', target: 'merging' },
        { guard: 'isWaiting', target: 'waiting' },
        { target: 'running' },
      ],
    },
    running: { on: LIVE },
    merging: { on: { ...LIVE, merge: REACT } },
    waiting: { on: LIVE },
    /** By a limit, which can be raised. */
    stopped: { on: { ...REPORTS, limits: REACT, retry: REACT } },
    ended: { on: { ...ANY_TIME, retry: REACT } },
    /** Cancelled before any supervisor took it. */
    withdrawn: {},
    pruned: {},
  },
});

export type SupervisorState = SnapshotFrom<typeof supervisorMachine>;

/** Undefined for a task that does not exist, or no longer does. */
export function statusOf({ value, context: { task } }: SupervisorState): Status | undefined {
  if (value === 'queued' || value === 'waiting') return value;
  return value === 'withdrawn' ? 'cancelled' : task && (task.outcome?.status ?? 'running');
}

/** Where the task stands. */
export function currentOutcome(state: SupervisorState): Outcome | undefined {
  const { origin, task } = state.context;
  const status = statusOf(state);
  if (!origin || !status) return undefined;
  return task ? (task.outcome ?? outcomeOf(task, status)) : outcomeAtStart(origin, status);
}

/** The outcome of a task that has done nothing yet. */
export function outcomeAtStart(origin: Envelope<'submit' | 'start'>, status: Status): Outcome {
  return {
    task_id: origin.task_id,
    loop: origin.payload.loop,
    goal: origin.payload.goal,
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

function standing(state: SupervisorState): string {
  if (state.value === 'new') return 'There is no such task';
  if (state.value === 'pruned') return 'The task was pruned';
  if (state.value === 'queued') return 'The task has not started';
  const status = statusOf(state);
  return status === 'running' || status === 'waiting'
    ? `The task is ${status}`
    : `The task has already ended: ${status}`;
}

const scope = inertScope(supervisorMachine);

export const supervisorActor: Actor<SupervisorState> = {
  initial: initialTransition(supervisorMachine)[0],
  rejection(state, arrival) {
    const { task } = state.context;
    const unmade = task && arrival.type !== 'fork' && unfinishedForkProblem(task);
    if (unmade) return { reason: unmade };
    const rejection = task && rejectionOf(task, arrival);
    if (rejection || state.can(arrival)) return rejection;
    return arrival.type === 'timer' ? { reason: standing(state), stale: true } : { reason: standing(state) };
  },
  // A refusal is only a note on the record.
  takes: (state, arrival) => arrival.type === 'refusal' || state.can(arrival),
  step(before, arrival) {
    const state = supervisorMachine.transition(before, arrival, scope);
    const { origin, task } = state.context;
    const withdrawn = before.value === 'queued' && state.value === 'withdrawn' && currentOutcome(state);
    if (withdrawn && origin) {
      const { task_id, trace_id, from: to } = origin;
      const header = { v: 1, id: 's1', task_id, trace_id, from: arrival.to, to, timestamp: arrival.timestamp } as const;
      const order = { depends_on: [arrival.id], idempotency_key: `${task_id}/s1`, version: 1 };
      return { state, output: [arrival.recorder.send({ ...header, ...order, type: 'outcome', payload: withdrawn })] };
    }
    return { state, output: task && task !== before.context.task ? task.outbox : [] };
  },
  address({ context: { task } }, body, at) {
    if (!task) throw new Error('A task that has not started has no effects');
    return address(task, body, at);
  },
};
