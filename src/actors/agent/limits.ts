/** The limits at which an agent must stop and report, and what it then says. */
import { formatDuration } from '../../protocol/duration.ts';
import type { Agent } from './state.ts';

/** When an effect that starts now must be given up. */
export function deadlineOf({ budget, activeMs }: Agent, now: number): number {
  return Math.min(now + budget.role_timeout - activeMs, budget.until ?? Number.POSITIVE_INFINITY);
}

const asksModel = ({ role }: Agent) => role.runs === 'model' || role.runs === 'agent';

const stepsOf = ({ role, step, coding }: Agent) => (role.runs === 'agent' ? coding.modelCalls : step);

/** What is left of its slice. */
export function sliceLeft({ budget, unreported: { usage, steps } }: Agent) {
  const { tokens = Number.POSITIVE_INFINITY, cost = Number.POSITIVE_INFINITY } = budget;
  return {
    steps: budget.steps - steps,
    tokens: tokens - (usage.input_tokens + usage.output_tokens),
    cost: cost - (usage.cost ?? 0),
  };
}

export const stepsLeft = (agent: Agent): number => agent.budget.max_steps - stepsOf(agent);

/** A running coding agent may still act on its last reply. Its gateway refuses the next call. */
const isAboutToSpend = (agent: Agent) => asksModel(agent) && agent.coding.phase === 'stopped';

export const LIMIT_GUARDS = {
  isOutOfTime: (agent: Agent) => deadlineOf(agent, agent.at) <= agent.at,
  isOutOfSteps: (agent: Agent) => isAboutToSpend(agent) && stepsLeft(agent) <= 0,
  hasSpentItsSlice: (agent: Agent) =>
    isAboutToSpend(agent) && Object.values(sliceLeft(agent)).some((left) => left <= 0),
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
    agent.trouble = { trigger: 'step_limit', evidence: `it took ${stepsOf(agent)} steps without an answer` };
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
