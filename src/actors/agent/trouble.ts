/** How an agent asks the supervisor for help, and the limits at which it must. */
import { BOUNDS } from '../../protocol/bounds.ts';
import { formatDuration } from '../../protocol/duration.ts';
import { clip } from '../../protocol/text.ts';
import type { Trigger, Trouble } from '../../protocol/work.ts';
import { memoriesByRule } from '../roles/memory.ts';
import { type Agent, report } from './state.ts';

export function raise(agent: Agent, trigger: Trigger, evidence: string, more?: Partial<Trouble>): void {
  if (agent.role.kind === 'memory') {
    // The task has ended, so nobody recovers this work: rules take over from the model.
    agent.distilled ??= { output: memoriesByRule(agent.assignment.payload) };
    return;
  }
  const trouble = { trigger, evidence: clip(evidence, BOUNDS.errorChars), progressed: agent.progressed, ...more };
  report(agent, (spent) => ({ type: 'trouble', payload: { ...trouble, ...spent } }));
  if (trigger !== 'budget' && trigger !== 'checkpoint') agent.progressed = false;
}

/** When an effect that starts now must be given up. */
export function deadlineOf({ budget, activeMs }: Agent, now: number): number {
  return Math.min(now + budget.role_timeout - activeMs, budget.until ?? Number.POSITIVE_INFINITY);
}

export function raiseTimeout(agent: Agent): void {
  const { until, role_timeout } = agent.budget;
  if (until !== undefined && agent.at >= until) raise(agent, 'task_timeout', 'the task ran out of time');
  else raise(agent, 'role_timeout', `it worked for ${formatDuration(role_timeout)} without an answer`);
}

/** Raises whatever forbids another model call, and says whether something did. */
export function raiseLimit(agent: Agent): boolean {
  const { budget, step, unreported } = agent;
  const { input_tokens, output_tokens, cost } = unreported.usage;
  const every = agent.assignment.payload.checkpoint_every;
  if (step >= budget.max_steps) {
    raise(agent, 'step_limit', `it took ${step} steps without an answer`);
  } else if (
    unreported.steps >= budget.steps ||
    input_tokens + output_tokens >= (budget.tokens ?? Number.POSITIVE_INFINITY) ||
    (cost ?? 0) >= (budget.cost ?? Number.POSITIVE_INFINITY)
  ) {
    raise(agent, 'budget', 'it has used its slice of the budget');
  } else if (every !== undefined && step >= agent.checkpoint + every) {
    agent.checkpoint = step;
    agent.fruitless = 0;
    raise(agent, 'checkpoint', `it has taken ${step} steps`);
  } else {
    return false;
  }
  return true;
}
