/**
 * The statechart of a task's life. After every message it does all that it can in `deciding`, so nothing depends on what
 * woke it. In an `always` list the first row whose guard holds is taken, and a row without a target looks again from
 * the top. The loop's own flow is a second chart, in `flow/`, which `moving` steps through.
 */

import { assign, setup } from 'xstate';
import type { Signal } from '../../protocol/control.ts';
import type { Envelope } from '../../protocol/envelope.ts';
import type { Arrival } from '../base/actor.ts';
import { mapValues } from '../base/chart.ts';
import type { StateOf } from '../base/runner.ts';
import { ATTEMPT_ACTIONS, ATTEMPT_GUARDS } from './attempt-endings.ts';
import { setTimer, stopClock } from './clock.ts';
import { receive } from './handlers.ts';
import { ENDING_ACTIONS, ENDING_GUARDS } from './post-mortem.ts';
import { recordStage } from './rounds.ts';
import { JOB_ACTIONS, JOB_GUARDS } from './scheduling.ts';
import { FLOW_ACTIONS, FLOW_GUARDS } from './stage.ts';
import { newTask, type Task } from './task.ts';
import { WAIT_ACTIONS, WAIT_GUARDS } from './waits.ts';

interface Context {
  /** The first message about the task. */
  origin: Envelope<'submit' | 'start'> | undefined;
  task: Task | undefined;
  /** Its text must be kept nowhere, not even in a dead letter. */
  isErased?: boolean;
  /** Those that came while it was queued. */
  signals?: Signal[];
}

const types: { context?: Context; events?: Arrival } = {};

const guard =
  (holds: (task: Task) => boolean) =>
  ({ context: { task } }: { context: Context }) =>
    task !== undefined && holds(task);

const action = (change: (task: Task) => void) =>
  assign<Context, Arrival, undefined, Arrival, never>(({ context }) => {
    if (context.task) change(context.task);
    return context;
  });

const wasCarriedOn = ({ end }: Task) => end.outcome === undefined;

const DECIDE = { actions: 'receive', target: 'deciding' } as const;
const RECORD_ONLY = { actions: 'receive' } as const;

const WHILE_OPEN = {
  result: DECIDE,
  note: DECIDE,
  wait: DECIDE,
  trouble: DECIDE,
  late: DECIDE,
  answer: DECIDE,
  feedback: DECIDE,
  signal: DECIDE,
  child: DECIDE,
  directive: DECIDE,
  timer: DECIDE,
  fork: DECIDE,
  cancel: { actions: 'receive', target: 'ending' },
} as const;

/** A memory role, a fenced worker, a child and the user can all speak after the end. A retry or a fork goes on from there. */
const AFTER_THE_END = {
  branch: RECORD_ONLY,
  result: RECORD_ONLY,
  late: RECORD_ONLY,
  feedback: RECORD_ONLY,
  child: RECORD_ONLY,
  directive: { actions: 'receive', target: 'directed' },
  retry: DECIDE,
  fork: DECIDE,
} as const;

export const supervisorMachine = setup({
  types,
  guards: mapValues(
    { ...JOB_GUARDS, ...FLOW_GUARDS, ...WAIT_GUARDS, ...ENDING_GUARDS, ...ATTEMPT_GUARDS, wasCarriedOn },
    guard,
  ),
  actions: {
    ...mapValues(
      {
        ...JOB_ACTIONS,
        ...FLOW_ACTIONS,
        ...WAIT_ACTIONS,
        ...ENDING_ACTIONS,
        ...ATTEMPT_ACTIONS,
        recordStage,
        setTimer,
        stopClock,
      },
      action,
    ),
    enqueue: assign(({ event }) => (event.type === 'submit' ? { origin: event } : {})),
    keepSignal: assign(({ context: { signals = [] }, event }) =>
      event.type === 'signal' ? { signals: [...signals, event.payload] } : {},
    ),
    forget: assign(({ event }) => ({
      signals: undefined,
      origin: undefined,
      task: undefined,
      isErased: event.type === 'pruned' && event.payload.erased,
    })),
    receive: assign(({ context: { origin, task, signals = [] }, event }) => {
      if (event.type === 'start')
        return { origin: origin ?? event, task: receive(newTask(event, (origin ?? event).timestamp, signals), event) };
      const since = event.type === 'fork' && origin && { origin: { ...origin, timestamp: event.timestamp } };
      return { task: task && receive(task, event), ...since };
    }),
  },
}).createMachine({
  id: 'supervisor',
  context: { origin: undefined, task: undefined },
  initial: 'new',
  on: { pruned: { target: '.pruned', actions: 'forget' } },
  states: {
    new: { on: { submit: { target: 'queued', actions: 'enqueue' }, start: DECIDE } },
    queued: { on: { start: DECIDE, signal: { actions: 'keepSignal' }, cancel: 'withdrawn' } },

    deciding: {
      always: [
        { guard: 'isEnding', target: 'ending' },
        { guard: 'isOutOfTime', actions: 'stopAtTimeout', target: 'ending' },
        { guard: 'hasExpiredQuestion', actions: 'denyExpiredQuestion' },
        { guard: 'hasAwaitedSignal', actions: 'endWait' },
        { guard: 'isSleepOver', actions: 'wakeUp' },
        { guard: 'hasDueJob', actions: 'wakeDueJob' },
        // The recovery rules, then the analyst, then a person. Giving up decides an ending.
        { guard: 'hasNewIncident', actions: 'reflect' },
        { guard: 'orchestratorHasNoMove', actions: 'stopAtMaxRounds', target: 'ending' },
        { guard: 'hasOrdersToStart', actions: 'addJobs' },
        // Each job works on a slice of the budget. When one needs another and none is left, the task stops.
        { guard: 'isBudgetSpent', actions: 'stopAtBudget', target: 'ending' },
        { guard: 'canStartJob', actions: 'startJobs' },
        { guard: 'needsMerge', actions: 'setTimer', target: 'merging' },
        { guard: 'allJobsBlocked', actions: 'stopAtJobsLimit', target: 'ending' },
        { guard: 'hasMove', target: 'moving' },
        { guard: 'isStageDone', target: 'leavingStage' },
        // With `loop.attempts`, the rows above are for one attempt. Each of the others gets its turn.
        { guard: 'hasAttemptToVisit', actions: 'visitNextAttempt' },
        { guard: 'isAsleep', actions: ['stopClock', 'setTimer'], target: 'running' },
        { guard: 'needsAnswer', actions: ['stopClock', 'setTimer'], target: 'waiting' },
        { actions: 'setTimer', target: 'running' },
      ],
    },

    leavingStage: {
      always: [
        { guard: 'isGate', actions: 'askAtGate', target: 'deciding' },
        { guard: 'isWait', actions: 'askForSignal', target: 'deciding' },
        { guard: 'isSleep', actions: 'startSleep', target: 'deciding' },
        { guard: 'everyItemFailed', actions: 'failStage', target: 'ending' },
        { actions: 'recordStage', target: 'judging' },
      ],
    },
    /** Only a stage with a verdict or a consensus can be rejected. Any other takes the pass edge. */
    judging: {
      always: [
        // A failed check is a rejection, whatever any model said. In a review, the fail edge leads back to the workers.
        { guard: 'wasRejected', actions: 'takeFailEdge', target: 'deciding' },
        { actions: 'takePassEdge', target: 'moving' },
      ],
    },
    moving: {
      always: [
        { guard: 'missedFeedback', actions: 'redoWithFeedback' },
        { guard: 'isIllegalMove', actions: 'refuseMove', target: 'ending' },
        { guard: 'isOutOfRounds', actions: 'stopAtMaxRounds', target: 'ending' },
        // Entering one of the flow's final states decides an ending.
        { actions: 'enterNextState', target: 'deciding' },
      ],
    },

    ending: {
      always: [
        // With `loop.attempts`, only a pass or a cancellation ends the task at once. Otherwise the last to end does.
        { guard: 'attemptJustEnded', actions: 'closeAttempt' },
        { guard: 'anotherAttemptMayPass', actions: 'turnToOtherAttempts', target: 'deciding' },
        { guard: 'isNotTheKeptAttempt', actions: 'switchToBestAttempt' },
        { guard: 'otherAttemptsHaveWork', actions: 'cancelOtherAttempts' },
        // A cancellation or a failure. A limit leaves its assignments waiting, since it can be raised.
        { guard: 'isFinalAndWorkIsOpen', actions: 'revokeAllWork' },
        { guard: 'needsMerge', actions: 'setTimer', target: 'merging' },
        { guard: 'needsPostMortem', actions: 'openPostMortem' },
        { guard: 'awaitsPostMortem', target: 'analysing' },
        { guard: 'isStoppedByLimit', actions: ['recordOutcome', 'stopClock'], target: 'stopped' },
        { actions: ['recordOutcome', 'stopClock'], target: 'ended' },
      ],
    },
    /** The analyst looks for the root cause of a task that failed or is incomplete. */
    analysing: {
      always: [
        { guard: 'hasExpiredQuestion', actions: 'denyExpiredQuestion', target: 'ending' },
        { guard: 'hasDueJob', actions: 'wakeDueJob', target: 'ending' },
        { guard: 'canStartJob', actions: 'startJobs', target: 'ending' },
        { guard: 'needsAnswer', actions: ['stopClock', 'setTimer'], target: 'waiting' },
        { actions: 'setTimer', target: 'running' },
      ],
    },

    /** A child that had stopped has heard from its parent, which may have more budget for it, or retry it. */
    directed: {
      always: [
        { guard: 'wasCarriedOn', target: 'deciding' },
        { guard: 'isStoppedByLimit', target: 'stopped' },
        { target: 'ended' },
      ],
    },

    running: { on: WHILE_OPEN },
    /** The one effect of a supervisor: it brings the files of a stage's jobs together. */
    merging: { on: { ...WHILE_OPEN, merge: DECIDE } },
    /** For a person, or a signal. */
    waiting: { on: WHILE_OPEN },
    /** By a limit. Raising it carries the task on, with its assignments as they stood. A `cancel` is refused here. */
    stopped: {
      on: {
        ...AFTER_THE_END,
        note: RECORD_ONLY,
        wait: RECORD_ONLY,
        trouble: RECORD_ONLY,
        signal: RECORD_ONLY,
        limits: DECIDE,
      },
    },
    ended: { on: AFTER_THE_END },
    /** Cancelled before any supervisor took it. */
    withdrawn: {},
    pruned: {},
  },
});

export type SupervisorState = StateOf<typeof supervisorMachine>;
