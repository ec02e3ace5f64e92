/**
 * The think-act-observe machine that serves every kind of role. Each working state names one effect, and the
 * effect's result is the next event.
 */

import { assign, initialTransition, type SnapshotFrom, setup } from 'xstate';
import { SUPERVISOR } from '../../protocol/subjects.ts';
import { type Actor, type Arrival, inertScope } from '../base/actor.ts';
import { nextCheck, react } from './react.ts';
import { lookupsOf } from './roles.ts';
import { type Agent, address, newAgent, numberOf } from './state.ts';

interface Context {
  agent: Agent | undefined;
}

const types: { context?: Context; events?: Arrival } = {};

const when =
  (holds: (agent: Agent) => boolean) =>
  ({ context }: { context: Context }) =>
    context.agent !== undefined && holds(context.agent);

const REACT = { target: '#agent.deciding', actions: 'react' } as const;
const REVOKE = { guard: 'isLatest', ...REACT } as const;
/** An effect can be cut off by a crash or by the clock, and can find that this worker lacks what it needs. */
const CUT_OFF = { claim: REACT, expired: REACT, failure: REACT, amend: REACT, revoke: REVOKE };

/** The agent that a first message starts. A `reopen` is the first if the assignment was revoked before it began. */
function startedBy(event: Arrival): Agent | undefined {
  if (event.type === 'assignment') return newAgent(event);
  if (event.type !== 'reopen' || event.payload.type !== 'assignment') return undefined;
  return newAgent({ ...event, ...event.payload });
}

const isOvertaken = ({ agent }: Context, event: Arrival) => agent !== undefined && numberOf(event) <= agent.heard;

export const agentMachine = setup({
  types,
  actions: {
    react: assign(({ context: { agent }, event }) => {
      const before = agent ?? startedBy(event);
      return { agent: before && react(before, event) };
    }),
  },
  guards: {
    isLatest: ({ context, event }) => !isOvertaken(context, event),
    isRevoked: ({ context, event }) => context.agent?.revoked !== undefined && !isOvertaken(context, event),
    isClosed: when((agent) => agent.standing === 'closed'),
    isWaiting: when((agent) => agent.standing === 'waiting'),
    hasDistilled: when((agent) => agent.distilled !== undefined),
    lacksEvidence: when((agent) => lookupsOf(agent).length > 0),
    hasCall: when((agent) => agent.pending !== undefined),
    hasCheck: when((agent) => nextCheck(agent) !== undefined),
  },
}).createMachine({
  id: 'agent',
  context: { agent: undefined },
  initial: 'idle',
  on: { reopen: { guard: 'isLatest', ...REACT } },
  states: {
    idle: { on: { assignment: REACT, revoke: 'closed' } },
    deciding: {
      always: [
        { guard: 'isClosed', target: 'closed' },
        { guard: 'isWaiting', target: 'waiting' },
        { guard: 'hasDistilled', target: 'remembering' },
        { guard: 'lacksEvidence', target: 'gathering' },
        { guard: 'hasCall', target: 'acting' },
        { guard: 'hasCheck', target: 'checking' },
        { target: 'thinking' },
      ],
    },
    gathering: { on: { evidence: REACT, ...CUT_OFF } },
    checking: { on: { check: REACT, ...CUT_OFF } },
    thinking: { on: { action: REACT, summary: REACT, check_in: REACT, ...CUT_OFF } },
    acting: { on: { observation: REACT, interrupted: REACT, revision: REACT, ...CUT_OFF } },
    remembering: { on: { remembered: REACT, ...CUT_OFF } },
    waiting: { on: { resume: { guard: 'isLatest', ...REACT }, amend: REACT, revoke: REVOKE } },
    /** A task that failed revokes its assignments, and a retry resumes them. */
    closed: { on: { resume: { guard: 'isRevoked', ...REACT } } },
  },
});

export type AgentState = SnapshotFrom<typeof agentMachine>;

const EFFECTS = ['gathering', 'checking', 'thinking', 'acting', 'remembering'] as const;
export type AgentEffect = (typeof EFFECTS)[number];

/** What the runtime must do next for the agent. */
export function effectOf(state: AgentState): AgentEffect | undefined {
  return EFFECTS.find((effect) => effect === state.value);
}

const scope = inertScope(agentMachine);

export const agentActor: Actor<AgentState> = {
  initial: initialTransition(agentMachine)[0],
  rejection(state, arrival) {
    if (state.can(arrival)) return undefined;
    const reason = `the assignment is ${state.value}, and takes no ${arrival.type}`;
    const isStale = state.value === 'closed' || (arrival.from === SUPERVISOR && isOvertaken(state.context, arrival));
    return isStale ? { reason, stale: true } : { reason };
  },
  // A revocation is appended whatever the state is.
  takes: (state, arrival) => arrival.type === 'revoke' || state.can(arrival),
  step(before, arrival) {
    const state = agentMachine.transition(before, arrival, scope);
    const { agent } = state.context;
    return { state, output: agent && agent !== before.context.agent ? agent.outbox : [] };
  },
  address({ context: { agent } }, body, at) {
    if (!agent) throw new Error('An agent without an assignment has no effects');
    return address(agent, body, at);
  },
};
