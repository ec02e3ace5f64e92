/** What changes for an agent in a fork: it takes the new terms, and does nothing outside the task unasked. */
import type { Answer } from '../../protocol/control.ts';
import type { Amend } from '../../protocol/fork.ts';
import type { Call } from '../../protocol/steps.ts';
import { BUILT_IN_TOOLS } from '../../protocol/tool-names.ts';
import { type Agent, report } from './state.ts';

/** An approval was given to the original, and to nothing else. */
export function withoutApprovals(answers: Readonly<Record<string, Answer>> = {}): Record<string, Answer> {
  return Object.fromEntries(Object.entries(answers).filter(([, { decision }]) => decision !== 'approve'));
}

export function amend(agent: Agent, { role, guard, mocks, breaks = [], budget = agent.budget }: Amend): void {
  const stale = agent.checks.findIndex(({ name }, index) => name !== role.checks?.[index]);
  if (stale >= 0) agent.checks = agent.checks.slice(0, stale);
  if (role.model !== agent.role.model) agent.window = undefined;
  Object.assign(agent, { role, guard, mocks, breaks, budget, opening: undefined });
  if (guard) agent.answers = withoutApprovals(agent.answers);
}

/** Whether a fork that made the call might repeat a side effect. The built-in tools change only the task's own state. */
export function actsOutside({ tool, effect }: Call, replaced: readonly string[]): boolean {
  return effect === 'external' || (effect === 'idempotent' && (!BUILT_IN_TOOLS.has(tool) || replaced.includes(tool)));
}

/** Holds back a role that is a command with effects of its own, until a person allows it. Says whether it did. */
export function holdCommand(agent: Agent): boolean {
  const { name } = agent.role;
  if (!agent.guard?.roles.includes(name)) return false;
  const id = `${agent.assignment.id}-${agent.step + 1}-fork`;
  if (agent.answers[id]?.decision === 'approve') return false;
  const text = `This is a fork, and the command of ${name} can act outside the task. May it run?`;
  report(agent, (spent) => ({ type: 'wait', payload: { questions: [{ id, kind: 'approval', text }], ...spent } }));
  return true;
}
