/** The limits at which an agent must stop and report, and what it then says. */
import { formatDuration } from '../../protocol/duration.ts';
import type { Agent } from './state.ts';

/** When an effect that starts now must be given up. */
export function deadlineOf({ budget, activeMs }: Agent, now: number): number {
  return Math.min(now + budget.role_timeout - activeMs, budget.until ?? Number.POSITIVE_INFINITY);
}

const asksModel = ({ role }: Agent) => role.runs === 'model';

export const LIMIT_GUARDS = {
  isOutOfTime: (agent: Agent) => deadlineOf(agent, agent.at) <= agent.at,
  isOutOfSteps: (agent: Agent) => asksModel(agent) && agent.step >= agent.budget.max_steps,
  hasSpentItsSlice(agent: Agent) {
    const { steps, tokens = Number.POSITIVE_INFINITY, cost = Number.POSITIVE_INFINITY } = agent.budget;
    const { usage, steps: taken } = agent.unreported;
    return (
      asksModel(agent) &&
      (taken >= steps || usage.input_tokens + usage.output_tokens >= tokens || (usage.cost ?? 0) >= cost)
    );
  },
  isAtCheckpoint: (agent: Agent) =>
    asksModel(agent) &&
    agent.step >= agent.lastCheckpoint + (agent.assignment.payload.checkpoint_every ?? Number.POSITIVE_INFINITY),
};

export const LIMIT_ACTIONS = {
  raiseTimeout(agent: Agent) {
    const { until = Number.POSITIVE_INFINITY, role_timeout } = agent.budget;
    agent.trouble =
      agent.at >= until
        ? { trigger: 'task_timeout', evidence: 'the task ran out of time' }
        : { trigger: 'role_timeout', evidence: `it worked for ${formatDuration(role_timeout)} without an answer` };
  },
  raiseStepLimit(agent: Agent) {
    agent.trouble = { trigger: 'step_limit', evidence: `it took ${agent.step} steps without an answer` };
  },
  askForMoreBudget(agent: Agent) {
    agent.trouble = { trigger: 'budget', evidence: 'it has used its slice of the budget' };
  },
  raiseCheckpoint(agent: Agent) {
    agent.lastCheckpoint = agent.step;
    agent.uselessTurns = 0;
    agent.trouble = { trigger: 'checkpoint', evidence: `it has taken ${agent.step} steps` };
  },
};
