/** The agent's chart, as the host runs it. */
import { SUPERVISOR } from '../../protocol/subjects.ts';
import type { Actor } from '../base/actor.ts';
import { runnerOf } from '../base/runner.ts';
import { type AgentState, agentMachine, isSuperseded } from './machine.ts';
import { address } from './state.ts';

const EFFECTS = ['gathering', 'checking', 'thinking', 'acting', 'stopping', 'remembering'] as const;
export type AgentEffect = (typeof EFFECTS)[number];

/** What the runtime must do next for the agent. */
export function effectOf(state: AgentState): AgentEffect | undefined {
  return EFFECTS.find((effect) => effect === state.value);
}

const runner = runnerOf(agentMachine);

export const agentActor: Actor<AgentState> = {
  initial: runner.initial,
  rejection(state, arrival) {
    if (runner.can(state, arrival)) return undefined;
    const reason = `the assignment is ${state.value}, and takes no ${arrival.type}`;
    const isStale = state.value === 'closed' || (arrival.from === SUPERVISOR && isSuperseded(state.context, arrival));
    return isStale ? { reason, stale: true } : { reason };
  },
  // A revocation is appended whatever the state is.
  takes: (state, arrival) => arrival.type === 'revoke' || runner.can(state, arrival),
  step(before, arrival) {
    const state = runner.next(before, arrival);
    const { agent } = state.context;
    return { state, output: agent && agent !== before.context.agent ? agent.outbox : [] };
  },
  address({ context: { agent } }, body, at) {
    if (!agent) throw new Error('An agent without an assignment has no effects');
    return address(agent, body, at);
  },
};
