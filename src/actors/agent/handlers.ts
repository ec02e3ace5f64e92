/** What each message changes in an agent. Where the agent goes from there is in its chart. */

import type { TakenBy } from '../../protocol/envelope.ts';
import { type Amend, withoutApprovals } from '../../protocol/fork.ts';
import { isSameJson } from '../../protocol/json.ts';
import { produces } from '../../protocol/role-kinds.ts';
import type { Resume } from '../../protocol/work.ts';
import type { Arrival } from '../base/actor.ts';
import { type Handlers, handle } from '../base/chart.ts';
import { applyEdits, setCallResult } from './calls.ts';
import { loseProcess, takeActivity, takeModelCall } from './coding.ts';
import { LIMIT_ACTIONS } from './limits.ts';
import { takeObservation } from './observe.ts';
import { takeAction, takeFailure, takeSummary } from './replies.ts';
import { type Agent, addSpending, currentCall, NO_STREAKS, newAgent, sequenceNumberOf } from './state.ts';

/** After this many claims with no progress, the assignment itself is probably what kills its workers. */
const MAX_CLAIMS = 3;

/** The effect in flight will give no result. Any but an external call can simply be made again. */
export function markInterrupted(agent: Agent, interruption?: string): void {
  if (agent.pending && currentCall(agent)?.effect === 'external') {
    agent.pending = { ...agent.pending, interruptions: agent.pending.interruptions + 1, interruption };
  }
}

export function countClaim(agent: Agent, claims = agent.streaks.claims + 1): void {
  agent.streaks = { ...agent.streaks, claims };
}

function applyAmendment(agent: Agent, { role, guard, mocks, breaks = [], budget = agent.budget }: Amend): void {
  const stale = agent.checks.findIndex(
    ({ name }, index) => name !== role.checks?.[index] || !isSameJson(role.guard, agent.role.guard),
  );
  if (stale >= 0) agent.checks = agent.checks.slice(0, stale);
  if (role.model !== agent.role.model) agent.window = undefined;
  Object.assign(agent, { role, guard, mocks, breaks, budget, opening: undefined });
  loseProcess(agent);
  if (guard) agent.answers = withoutApprovals(agent.answers);
}

function resume(agent: Agent, message: { id: string; payload: Resume }): void {
  const { budget, answers, result, forget, retried, instruction, model, breaks = [] } = message.payload;
  if (message.payload.amend) applyAmendment(agent, message.payload.amend);
  Object.assign(agent, { budget, breaks, lastResume: sequenceNumberOf(message), revokedWhile: undefined });
  agent.streaks = retried ? NO_STREAKS : { ...agent.streaks, claims: 0 };
  if (retried) agent.coding = { ...agent.coding, crashes: 0 };
  if (answers) {
    agent.answers = { ...agent.answers, ...answers };
    applyEdits(agent, answers);
  }
  if (instruction !== undefined) agent.queuedInstructions = [...agent.queuedInstructions, instruction];
  if (model !== undefined && model !== agent.role.model) {
    agent.role = { ...agent.role, model };
    agent.window = undefined;
    // The old model's mistakes are not held against the new one.
    agent.streaks = NO_STREAKS;
    agent.detector = { ...agent.detector, stale: [] };
  }
  if (forget && !agent.pending) {
    const count = agent.recorder.decide('forgotten', () => agent.uselessTurns || undefined, agent) ?? 0;
    agent.turns = agent.turns.slice(0, agent.turns.length - count);
    agent.uselessTurns = 0;
  }
  if (result) setCallResult(agent, result);
}

/** Whether a `reopen` carries a `resume` that the revocation overtook. */
export const carriesResume = (agent: Agent, { type, payload }: Arrival): boolean =>
  type === 'reopen' && payload.type === 'resume' && sequenceNumberOf(payload) > agent.lastResume;

const HANDLERS: Handlers<Agent, TakenBy<'agent'>> = {
  assignment() {},
  revoke() {},
  check_in() {},
  resume,
  amend: (agent, { payload }) => applyAmendment(agent, payload),
  reopen(agent, event) {
    if (event.payload.type === 'resume' && carriesResume(agent, event)) resume(agent, event.payload);
    agent.revokedWhile = undefined;
  },

  evidence(agent, { payload }) {
    agent.evidence = payload;
    countClaim(agent, 0);
  },
  check(agent, { payload }) {
    addSpending(agent, payload);
    agent.checks = [...agent.checks, payload];
    countClaim(agent, 0);
  },
  action: (agent, { payload }) => takeAction(agent, payload),
  summary: (agent, { payload }) => takeSummary(agent, payload),
  failure: (agent, { payload }) => takeFailure(agent, payload),
  observation: (agent, { payload }) => takeObservation(agent, payload),
  model_call: (agent, { payload }) => takeModelCall(agent, payload),
  activity: (agent, { payload }) => takeActivity(agent, payload),
  revision(agent, { payload: call }) {
    if (!agent.pending) return;
    const { action, results } = agent.pending;
    agent.pending = { ...agent.pending, action: { ...action, calls: action.calls.with(results.length, call) } };
  },
  remembered(agent) {
    agent.result = { output: agent.memories?.output ?? null };
  },

  interrupted(agent, { payload: { reason, duration_ms } }) {
    addSpending(agent, { usage: { tool_calls: 1 }, duration_ms });
    markInterrupted(agent, reason);
  },
  expired(agent, { payload }) {
    markInterrupted(agent);
    addSpending(agent, payload);
    LIMIT_ACTIONS.raiseTimeout(agent);
  },
  claim(agent) {
    loseProcess(agent);
    markInterrupted(agent);
    countClaim(agent);
    if (!agent.recorder.decide('crashes', () => agent.streaks.claims > MAX_CLAIMS || undefined)) return;
    if (produces(agent.role, 'memories')) agent.result = { error: 'it kept stopping its workers' };
    else
      agent.trouble = {
        trigger: 'crashes',
        evidence: `${MAX_CLAIMS} workers in a row died on it without finishing a step`,
      };
  },
};

/** The agent that a first message starts. A `reopen` is the first if the assignment was revoked before it began. */
function agentStartedBy(event: Arrival): Agent | undefined {
  if (event.type === 'assignment') return newAgent(event);
  if (event.type !== 'reopen' || event.payload.type !== 'assignment') return undefined;
  return newAgent({ ...event, ...event.payload, idempotency_key: `${event.task_id}/${event.payload.key}` });
}

/** A draft of the agent, with the message taken in. */
export function receive(known: Agent | undefined, event: Arrival): Agent | undefined {
  const before = known ?? agentStartedBy(event);
  if (!before) return undefined;
  const { id, at, pins, recorder } = event;
  const sequence = before.sequence + Number(id === `${before.assignment.id}.${before.sequence + 1}`);
  const agent = { ...before, sequence, cause: id, at, pins, recorder, outbox: [] };
  handle(HANDLERS, agent, event);
  return agent;
}
