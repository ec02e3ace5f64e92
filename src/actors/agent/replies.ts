/** What an agent makes of a model's reply, or of the lack of one. */

import { produces, traitsOf } from '../../protocol/role-kinds.ts';
import type { Action, Failure, Summary } from '../../protocol/steps.ts';
import type { Trigger } from '../../protocol/work.ts';
import { handoffProblem } from '../roles/handoff.ts';
import { countFailure, noteAction } from './coding.ts';
import { type Agent, addSpending, NO_STREAKS } from './state.ts';

/** An answer given with less confidence goes to the supervisor first, once. */
const MIN_CONFIDENCE = 0.4;

const TRIGGER_BY_FAILURE: Record<Failure['kind'], Trigger> = {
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
  agent_fault: 'agent_fault',
};

export function takeAction(agent: Agent, action: Action): void {
  const { invalid, errors } = agent.streaks;
  agent.step += 1;
  noteAction(agent, action);
  addSpending(agent, action, agent.role.runs === 'model' ? 1 : 0);
  agent.setup = action.setup ?? agent.setup;
  agent.tree = action.tree ?? agent.tree;
  agent.streaks = { ...NO_STREAKS, errors, invalid: action.action === 'invalid' ? invalid + 1 : 0 };
  if (action.action === 'call_tool') {
    agent.pending = { action, results: [], interruptions: 0, isNovel: false, allFailed: true };
    return;
  }
  agent.turns = [...agent.turns, { step: agent.step, action, results: [] }];
  agent.uselessTurns += 1;
  takeFinalAction(agent, action);
}

function hasLowConfidence({ reportedLowConfidence, role }: Agent, confidence = 1): boolean {
  return confidence < MIN_CONFIDENCE && !reportedLowConfidence && !traitsOf(role).auxiliary;
}

/** A reply without calls is the agent's result, or trouble, or is simply asked for again. */
function takeFinalAction(agent: Agent, action: Exclude<Action, { action: 'call_tool' }>): void {
  if (action.action === 'need_reflection') {
    agent.trouble = { trigger: 'need_reflection', evidence: action.reason };
  } else if (action.action === 'invalid') {
    if (agent.streaks.invalid > agent.assignment.payload.max_retries)
      agent.trouble = { trigger: 'invalid_answer', evidence: action.problem };
  } else if (action.action === 'handoff') {
    const handoff = { next_agent_id: action.next_agent_id, handover_context: action.handover_context };
    const problem = handoffProblem(agent.role, handoff);
    if (problem) agent.trouble = { trigger: 'handoff_failed', evidence: problem };
    else agent.result = { handoff };
  } else if (produces(agent.role, 'memories')) {
    agent.memories = { output: action.answer };
  } else if (agent.recorder.decide('low_confidence', () => hasLowConfidence(agent, action.confidence) || undefined)) {
    agent.reportedLowConfidence = true;
    agent.trouble = { trigger: 'low_confidence', evidence: `it answered with a confidence of ${action.confidence}` };
  } else {
    agent.result = { output: action.answer };
  }
}

export function takeFailure(agent: Agent, failure: Failure): void {
  const failures = agent.streaks.failures + 1;
  addSpending(agent, failure);
  agent.streaks = { ...agent.streaks, failures, claims: 0 };
  // Only the call is made again: the steps before it were not at fault.
  agent.uselessTurns = 0;
  const { kind, window, reason, retry_after_ms, never_answered, definition } = failure;
  if (kind === 'overflow' && window !== undefined && window < (agent.window ?? Number.POSITIVE_INFINITY)) {
    agent.window = window;
    return;
  }
  agent.trouble = {
    trigger: TRIGGER_BY_FAILURE[kind],
    evidence: reason,
    attempts: countFailure(agent, failure, failures),
    retry_after_ms,
    never_answered,
    definition,
  };
}

export function takeSummary(agent: Agent, summary: Summary): void {
  addSpending(agent, summary);
  agent.streaks = { ...agent.streaks, claims: 0 };
  agent.turns = agent.turns.slice(summary.turns);
  agent.uselessTurns = Math.min(agent.uselessTurns, agent.turns.length);
  agent.summary = summary.text;
  agent.clip = summary.clip ?? agent.clip;
}
