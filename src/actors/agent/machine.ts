/**
 * The statechart of an assignment, for every kind of role. Each state from `gathering` to `remembering` names one effect,
 * whose result is the next message. In an `always` list, the first row whose guard holds is taken.
 */

import { and, assign, or, setup } from 'xstate';
import type { Call } from '../../protocol/steps.ts';
import { SUPERVISOR } from '../../protocol/subjects.ts';
import type { Arrival } from '../base/actor.ts';
import { mapValues } from '../base/chart.ts';
import type { StateOf } from '../base/runner.ts';
import { CALL_ACTIONS, CALL_GUARDS } from './calls.ts';
import { CODING_ACTIONS, CODING_GUARDS } from './coding.ts';
import { GUARD_ACTIONS, GUARD_GUARDS } from './guard.ts';
import { carriesResume, receive } from './handlers.ts';
import { LIMIT_ACTIONS, LIMIT_GUARDS } from './limits.ts';
import { type Agent, currentCall, sequenceNumberOf } from './state.ts';
import { TURN_ACTIONS, TURN_GUARDS } from './turn.ts';

interface Context {
  agent: Agent | undefined;
  /** The number of the supervisor's latest message. A revocation counts also before the assignment has begun. */
  lastFromSupervisor: number;
}
type Args = { context: Context; event: Arrival };

const types: { context?: Context; events?: Arrival } = {};

const guard =
  (holds: (agent: Agent, event: Arrival) => boolean) =>
  ({ context: { agent }, event }: Args) =>
    agent !== undefined && holds(agent, event);

const action = (change: (agent: Agent) => unknown) =>
  assign<Context, Arrival, undefined, Arrival, never>(({ context }) => {
    if (context.agent) change(context.agent);
    return context;
  });

const withCall = (use: (agent: Agent, call: Call) => unknown) => (agent: Agent) => {
  const call = currentCall(agent);
  return call !== undefined && use(agent, call) === true;
};

/** A message from the supervisor that a later one has overtaken is dropped. */
export const isSuperseded = (context: Context, event: Arrival) => sequenceNumberOf(event) <= context.lastFromSupervisor;

const transitionTo = <Target extends string>(target: Target) => ({ actions: 'receive', target }) as const;

/**
 * An effect can be cut off by a crash or by the clock. It is revoked when its task is cancelled or fails, and a
 * retry reopens it, perhaps before the revocation is on record.
 */
const DURING_EFFECT = {
  claim: transitionTo('deciding'),
  expired: transitionTo('deciding'),
  failure: transitionTo('deciding'),
  amend: transitionTo('deciding'),
  revoke: { guard: 'isLatest', actions: ['receive', 'noteWorking'], target: 'closed' },
  reopen: { guard: 'isLatest', actions: ['receive', 'cutOffEffect'], target: 'deciding' },
} as const;

export const agentMachine = setup({
  types,
  guards: {
    ...mapValues({ ...TURN_GUARDS, ...LIMIT_GUARDS, ...CODING_GUARDS, ...GUARD_GUARDS, carriesResume }, guard),
    ...mapValues(CALL_GUARDS, (holds) => guard(withCall(holds))),
    isLatest: ({ context, event }) => !isSuperseded(context, event),
    neverStarted: ({ context }) => context.agent === undefined,
  },
  actions: {
    ...mapValues({ ...TURN_ACTIONS, ...LIMIT_ACTIONS, ...CODING_ACTIONS, ...GUARD_ACTIONS }, action),
    ...mapValues(CALL_ACTIONS, (change) => action(withCall(change))),
    receive: assign(({ context, event }) => ({
      agent: receive(context.agent, event),
      lastFromSupervisor: Math.max(context.lastFromSupervisor, event.from === SUPERVISOR ? sequenceNumberOf(event) : 0),
    })),
  },
}).createMachine({
  id: 'agent',
  context: { agent: undefined, lastFromSupervisor: 0 },
  initial: 'idle',
  states: {
    idle: {
      on: { assignment: transitionTo('deciding'), reopen: transitionTo('deciding'), revoke: transitionTo('closed') },
    },

    deciding: {
      always: [
        { guard: 'mustStopAgent', target: 'stopping' },
        { guard: 'hasResult', actions: 'reportResult', target: 'closed' },
        { guard: 'mustLearnByRule', actions: 'learnByRule', target: 'remembering' },
        { guard: 'hasTrouble', actions: 'reportTrouble', target: 'waiting' },
        { guard: 'hasMemories', target: 'remembering' },
        { guard: 'lacksEvidence', target: 'gathering' },
        { guard: 'hasCalls', target: 'calling' },
        { guard: 'lacksPermission', actions: 'askForPermission', target: 'waiting' },
        { guard: 'installChangesNeedApproval', actions: 'askAboutInstallChanges', target: 'waiting' },
        { guard: and(['hasCheckToRun', 'isOutOfTime']), actions: 'raiseTimeout' },
        { guard: 'hasCheckToRun', target: 'checking' },
        // Every check has run by now, even if an earlier one failed.
        // Work that passes only with its own changes to the tests has failed, unless a person approves them.
        { guard: 'testChangesNeedApproval', actions: 'askAboutTestChanges', target: 'waiting' },
        { guard: 'testChangesWereApproved', actions: 'passApprovedChecks' },
        // No model is asked about work that failed a check, so none can pass it.
        { guard: or(['checkFailed', 'hasOnlyChecks']), actions: 'reportVerdictOfChecks', target: 'closed' },
        { actions: 'updateWorkingMemory', target: 'preparing' },
      ],
    },

    preparing: {
      always: [
        { guard: 'isOutOfTime', actions: 'raiseTimeout', target: 'deciding' },
        { guard: 'isOutOfSteps', actions: 'raiseStepLimit', target: 'deciding' },
        // Reported as trouble. The agent waits, until the supervisor grants another slice or a limit is raised.
        { guard: 'hasSpentItsSlice', actions: 'askForMoreBudget', target: 'deciding' },
        { guard: 'isAtCheckpoint', actions: 'raiseCheckpoint', target: 'deciding' },
        { guard: 'hitsStepBreakpoint', actions: 'pauseBeforeStep', target: 'waiting' },
        { guard: 'commandLacksForkApproval', actions: 'askToRunCommand', target: 'waiting' },
        { target: 'thinking' },
      ],
    },

    /** The calls of one reply, in order. A row without a target gives the call its result, and goes on to the next. */
    calling: {
      always: [
        { guard: 'isStepDone', actions: 'endStep', target: 'deciding' },
        // A coding agent runs its own tools, so only the result is left to journal.
        { guard: 'agentMadeCall', target: 'acting' },
        { guard: 'isMalformed', actions: 'giveError' },
        { guard: 'hitsToolBreakpoint', actions: 'pauseBeforeCall', target: 'waiting' },
        { guard: 'isMocked', actions: 'giveMock' },
        { guard: 'lacksApproval', actions: 'askForApproval', target: 'waiting' },
        { guard: 'wasDenied', actions: 'giveDenial' },
        { guard: 'hasUnknownOutcome', actions: 'askAboutOutcome', target: 'waiting' },
        { guard: 'personSettledOutcome', actions: 'giveSettledOutcome' },
        { guard: 'mayRepeatOriginal', actions: 'askForOriginalResult', target: 'waiting' },
        { guard: 'wasDeniedInFork', actions: 'giveDenial' },
        { guard: 'asksPerson', actions: 'askPerson', target: 'waiting' },
        { guard: 'personAnswered', actions: 'givePersonsAnswer' },
        { guard: 'writesBlackboard', actions: 'sendNote', target: 'waiting' },
        { guard: 'isDispatch', actions: 'acceptDispatch' },
        { guard: 'isOutOfTime', actions: 'raiseTimeout', target: 'deciding' },
        { target: 'acting' },
      ],
    },

    gathering: { on: { evidence: transitionTo('deciding'), ...DURING_EFFECT } },
    checking: { on: { check: transitionTo('deciding'), ...DURING_EFFECT } },
    thinking: {
      on: {
        action: transitionTo('deciding'),
        summary: transitionTo('deciding'),
        model_call: transitionTo('deciding'),
        activity: transitionTo('deciding'),
        check_in: { actions: ['receive', 'checkIn'], target: 'waiting' },
        ...DURING_EFFECT,
      },
    },
    acting: {
      on: {
        observation: transitionTo('calling'),
        interrupted: transitionTo('calling'),
        revision: transitionTo('calling'),
        ...DURING_EFFECT,
      },
    },
    stopping: { on: { model_call: transitionTo('deciding'), activity: transitionTo('deciding'), ...DURING_EFFECT } },
    remembering: { on: { remembered: transitionTo('deciding'), ...DURING_EFFECT } },

    /** For the supervisor. It holds no process and no budget. */
    waiting: {
      on: {
        resume: { guard: 'isLatest', ...transitionTo('deciding') },
        amend: { actions: 'receive' },
        revoke: { guard: 'isLatest', actions: ['receive', 'noteWaiting'], target: 'closed' },
        reopen: [
          { guard: and(['isLatest', 'carriesResume']), ...transitionTo('deciding') },
          { guard: 'isLatest', actions: ['receive', 'repeatReport'] },
        ],
      },
    },

    /** It has given its result, or was revoked. Only a retry of its task sends it more. */
    closed: {
      on: {
        revoke: { guard: 'isLatest', actions: 'receive' },
        resume: { guard: and(['isLatest', 'wasWaiting']), ...transitionTo('deciding') },
        reopen: [
          { guard: and(['isLatest', 'neverStarted']), ...transitionTo('deciding') },
          { guard: and(['isLatest', 'carriesResume']), ...transitionTo('deciding') },
          { guard: and(['isLatest', 'wasWorking']), actions: ['receive', 'cutOffEffect'], target: 'deciding' },
          { guard: and(['isLatest', 'wasWaiting']), actions: ['receive', 'repeatReport'], target: 'waiting' },
          { guard: 'isLatest', actions: ['receive', 'repeatReport'] },
        ],
      },
    },
  },
});

export type AgentState = StateOf<typeof agentMachine>;
