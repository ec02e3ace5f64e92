/** The task's budgets. Each running job holds a slice, so parallel jobs overshoot by at most one call each. */

import { type Limits, limitOf } from '../../protocol/definition.ts';
import { formatDuration } from '../../protocol/duration.ts';
import { addRoleUsage } from '../../protocol/outcome.ts';
import { produces } from '../../protocol/role-kinds.ts';
import { addUsage, type Budget } from '../../protocol/usage.ts';
import type { Report } from '../../protocol/work.ts';
import { ANALYST_STEPS, ANALYST_TIMEOUT_MS } from '../roles/analyst.ts';
import { allJobs, rivalsOf } from './attempts.ts';
import { deadlineOf } from './clock.ts';
import type { Ending, Job } from './job.ts';
import type { Task } from './task.ts';

const BUDGETS = [
  { part: 'steps', limit: 'max_task_steps', spent: (task: Task) => task.spending.steps },
  {
    part: 'tokens',
    limit: 'max_tokens',
    spent: ({ spending: { usage } }: Task) => usage.input_tokens + usage.output_tokens,
  },
  { part: 'cost', limit: 'max_cost', spent: ({ spending: { usage } }: Task) => usage.cost ?? 0 },
] as const;

/** Whether this limit is the one that the task's parent set. */
export const needsLargerGrant = ({ parent, limits }: Task, limit: keyof Limits | undefined): boolean =>
  limit !== undefined && parent?.grant[limit] !== undefined && parent.grant[limit] === limits[limit];

/** An ending that raising a limit undoes. */
export function limitEnding(task: Task, limit: keyof Limits, what: string): Ending {
  if (needsLargerGrant(task, limit))
    return { status: 'incomplete', reason: `${what}. It goes on if its parent has more to give.`, limit };
  const value = limitOf(task.limits, limit) ?? 0;
  const key = limit === 'max_rounds' ? 'loop.max_rounds' : `limits.${limit}`;
  const shown = limit.endsWith('timeout') || limit === 'max_outage' ? formatDuration(value) : value;
  const advice =
    task.start.task_limits?.[limit] === value
      ? `It was submitted with a ${limit} of ${shown}, which it keeps. Start a new task to allow more`
      : `Raise ${key} (now ${shown}) and run the task again`;
  return { status: 'incomplete', reason: `${what}. ${advice}.`, limit };
}

export function chargeUsage(task: Task, role: string, report: Report): void {
  const { usage = {}, steps = usage.model_calls ?? 0 } = report;
  task.spending.usage = addUsage(task.spending.usage, usage);
  task.spending.steps += steps;
  task.spending.roles = new Map(task.spending.roles).set(role, addRoleUsage(task.spending.roles.get(role), report));
}

/** The ending that is due because a budget is used up, if one is. */
export function budgetEnding(task: Task): Ending | undefined {
  const measure = BUDGETS.find(({ limit, spent }) => spent(task) >= (task.limits[limit] ?? Number.POSITIVE_INFINITY));
  if (!measure) return undefined;
  const spent = Number(measure.spent(task).toFixed(6));
  const amount = measure.part === 'cost' ? `a cost of ${spent}` : `${spent} ${measure.part}`;
  return { ...limitEnding(task, measure.limit, `The task has used up its budget, at ${amount}`), explained: true };
}

/** An orchestrator always counts, since nothing else bounds how often it is asked. */
function usesBudget({ role }: Job): boolean {
  return ['model', 'agent', 'loop', 'external'].includes(role.runs) || produces(role, 'move');
}

/** How many jobs will want a slice. An attempt that holds none will want one soon, even if it has no such job yet. */
function countSharers(task: Task): number {
  const waiting = ({ jobs }: Task) =>
    jobs.filter((job) => !job.slice && usesBudget(job) && job.phase !== 'blocked').length;
  const least = ({ jobs }: Task) => Number(!jobs.some(({ slice }) => slice?.steps));
  return rivalsOf(task).reduce((sum, other) => sum + Math.max(waiting(other), least(other)), waiting(task));
}

/** Splits what is free among the jobs that hold none. Undefined if nothing is free. */
export function budgetSliceFor(task: Task, job: Job): Budget | undefined {
  const isAnalyst = job.advises !== undefined;
  const until = deadlineOf(task);
  const budget: Budget = {
    steps: 0,
    max_steps: isAnalyst ? ANALYST_STEPS : task.limits.max_steps,
    role_timeout: isAnalyst ? Math.min(ANALYST_TIMEOUT_MS, task.limits.role_timeout) : task.limits.role_timeout,
    ...(until !== undefined && { until }),
  };
  if (!usesBudget(job)) return budget;
  const sharers = countSharers(task);
  for (const { part, limit, spent } of BUDGETS) {
    const total = task.limits[limit];
    if (total === undefined) continue;
    const free = allJobs(task).reduce((rest, { slice }) => rest - (slice?.[part] ?? 0), total - spent(task));
    if (free <= 0) return undefined;
    budget[part] = free / sharers;
  }
  // A child's own limits say how many steps each of its roles may take.
  const most = job.role.runs === 'loop' ? Number.POSITIVE_INFINITY : budget.max_steps;
  const stepsLeft = most - (job.attempt?.open ? job.attempt.steps : 0);
  budget.steps = Math.max(1, Math.min(Math.ceil(budget.steps), stepsLeft));
  return budget;
}
