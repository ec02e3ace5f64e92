/** What an agent makes of a model's reply, or of the lack of one. */
import type { Action, Failure, Summary } from '../../protocol/steps.ts';
import type { Trigger } from '../../protocol/work.ts';
import { handoffProblem } from '../roles/handoff.ts';
import { type Agent, finish, NO_STREAKS, spend } from './state.ts';
import { raise } from './trouble.ts';

/** An answer given with less confidence goes to the supervisor first, once. */
const LEAST_CONFIDENCE = 0.4;

const TRIGGERS: Record<Failure['kind'], Trigger> = {
  transient: 'model_error',
  timeout: 'model_timeout',
  unavailable: 'model_unavailable',
  no_credit: 'no_credit',
  refused: 'model_refused',
  overflow: 'context_overflow',
  too_large: 'context_overflow',
  mismatch: 'definition_mismatch',
  error: 'role_error',
  unknown_outcome: 'unknown_outcome',
};

export function takeAction(agent: Agent, action: Action): void {
  const { invalid, errors } = agent.streaks;
  agent.step += 1;
  spend(agent, action, agent.role.runs === 'model' ? 1 : 0);
  agent.setup = action.setup ?? agent.setup;
  agent.tree = action.tree ?? agent.tree;
  agent.streaks = { ...NO_STREAKS, errors, invalid: action.action === 'invalid' ? invalid + 1 : 0 };
  if (action.action === 'call_tool') {
    agent.pending = { action, results: [], interruptions: 0, novel: false, sound: false };
    return;
  }
  agent.turns = [...agent.turns, { step: agent.step, action, results: [] }];
  agent.fruitless += 1;
  conclude(agent, action);
}

function isUnsure({ doubted, role }: Agent, confidence = 1): boolean {
  return confidence < LEAST_CONFIDENCE && !doubted && role.kind !== 'analyst';
}

function conclude(agent: Agent, action: Exclude<Action, { action: 'call_tool' }>): void {
  if (action.action === 'need_reflection') {
    raise(agent, 'need_reflection', action.reason);
  } else if (action.action === 'invalid') {
    if (agent.streaks.invalid > agent.assignment.payload.max_retries) raise(agent, 'invalid_answer', action.problem);
  } else if (action.action === 'handoff') {
    const handoff = { next_agent_id: action.next_agent_id, handover_context: action.handover_context };
    const problem = handoffProblem(agent.role, handoff);
    if (problem) raise(agent, 'handoff_failed', problem);
    else finish(agent, { handoff });
  } else if (agent.role.kind === 'memory') {
    agent.distilled = { output: action.answer };
  } else if (agent.recorder.decide('low_confidence', () => isUnsure(agent, action.confidence) || undefined)) {
    agent.doubted = true;
    raise(agent, 'low_confidence', `it answered with a confidence of ${action.confidence}`);
  } else {
    finish(agent, { output: action.answer });
  }
}

export function takeFailure(agent: Agent, failure: Failure): void {
  const failures = agent.streaks.failures + 1;
  spend(agent, failure);
  agent.streaks = { ...agent.streaks, failures, claims: 0 };
  // Only the call is made again: the steps before it were not at fault.
  agent.fruitless = 0;
  const { kind, window, reason, retry_after_ms, never_answered, definition } = failure;
  if (kind === 'overflow' && window !== undefined && window < (agent.window ?? Number.POSITIVE_INFINITY)) {
    agent.window = window;
    return;
  }
  raise(agent, TRIGGERS[kind], reason, {
    attempts: failures,
    ...(retry_after_ms !== undefined && { retry_after_ms }),
    ...(never_answered && { never_answered }),
    ...(definition && { definition }),
  });
}

export function takeSummary(agent: Agent, summary: Summary): void {
  spend(agent, summary);
  agent.streaks = { ...agent.streaks, claims: 0 };
  agent.turns = agent.turns.slice(summary.turns);
  agent.fruitless = Math.min(agent.fruitless, agent.turns.length);
  agent.summary = summary.text;
  agent.clip = summary.clip ?? agent.clip;
}
