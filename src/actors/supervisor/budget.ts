/** The task's budgets. Each running job holds a slice, so parallel jobs overshoot by at most one call each. */
import { type Limits, limitOf } from '../../protocol/definition.ts';
import { formatDuration } from '../../protocol/duration.ts';
import { addRoleUsage } from '../../protocol/outcome.ts';
import { addUsage, type Budget } from '../../protocol/usage.ts';
import type { Report } from '../../protocol/work.ts';
import { ANALYST_STEPS, ANALYST_TIMEOUT_MS } from '../roles/analyst.ts';
import type { Ending, Job, Task } from './state.ts';

/** A shorter gap is the ordinary delay of a message. */
const IDLE_MS = 1000;

const MEASURES = [
  { part: 'steps', limit: 'max_task_steps', spent: (task: Task) => task.steps },
  { part: 'tokens', limit: 'max_tokens', spent: ({ usage }: Task) => usage.input_tokens + usage.output_tokens },
  { part: 'cost', limit: 'max_cost', spent: ({ usage }: Task) => usage.cost ?? 0 },
] as const;

/** An ending that raising a limit undoes. */
export function stoppedBy(task: Task, limit: keyof Limits, what: string): Ending {
  const value = limitOf(task.limits, limit) ?? 0;
  const key = limit === 'max_rounds' ? 'loop.max_rounds' : `limits.${limit}`;
  const shown = limit.endsWith('timeout') || limit === 'max_outage' ? formatDuration(value) : value;
  return { status: 'incomplete', reason: `${what}. Raise ${key} (now ${shown}) and run the task again.`, limit };
}

export function charge(task: Task, role: string, report: Report): void {
  const { usage = {}, steps = usage.model_calls ?? 0 } = report;
  task.usage = addUsage(task.usage, usage);
  task.steps += steps;
  task.roles = new Map(task.roles).set(role, addRoleUsage(task.roles.get(role), report));
}

/** The ending that is due because a budget is used up, if one is. */
export function exhaustion(task: Task): Ending | undefined {
  const measure = MEASURES.find(({ limit, spent }) => spent(task) >= (task.limits[limit] ?? Number.POSITIVE_INFINITY));
  if (!measure) return undefined;
  const spent = Number(measure.spent(task).toFixed(6));
  const amount = measure.part === 'cost' ? `a cost of ${spent}` : `${spent} ${measure.part}`;
  return { ...stoppedBy(task, measure.limit, `The task has used up its budget, at ${amount}`), explained: true };
}

export function deadlineOf({ limits, clock }: Task): number | undefined {
  if (limits.task_timeout === undefined || clock.since === undefined) return undefined;
  return clock.since + limits.task_timeout - clock.spentMs;
}

/**
 * A person may answer long before anyone runs the task again, and that time is not work. It shows in the first report,
 * which accounts for less than has passed, or in a deadline that no supervisor was there to notice.
 */
export function skipIdleTime(task: Task, workedMs?: number): void {
  const { spentMs, since, woken } = task.clock;
  const deadline = deadlineOf(task);
  if (!woken || since === undefined || deadline === undefined) return;
  const isIdle = (gapMs: number) => task.recorder.decide('idle', () => gapMs > IDLE_MS || undefined, { gapMs });
  if (workedMs !== undefined) {
    const began = task.at - workedMs;
    task.clock = { spentMs, since: isIdle(began - since) ? began : since };
  } else if (isIdle(task.at - deadline)) {
    task.clock = { spentMs, since: task.at, woken };
  }
}

/** An orchestrator always counts, since nothing else bounds how often it is asked. */
function spends({ role }: Job): boolean {
  return role.runs === 'model' || role.runs === 'external' || role.kind === 'orchestrator';
}

/** Splits what is free among the jobs that hold none. Undefined if nothing is free. */
export function sliceFor(task: Task, job: Job): Budget | undefined {
  const isAnalyst = job.advises !== undefined;
  const until = deadlineOf(task);
  const budget: Budget = {
    steps: 0,
    max_steps: isAnalyst ? ANALYST_STEPS : task.limits.max_steps,
    role_timeout: isAnalyst ? Math.min(ANALYST_TIMEOUT_MS, task.limits.role_timeout) : task.limits.role_timeout,
    ...(until !== undefined && { until }),
  };
  if (!spends(job)) return budget;
  const sharers = task.jobs.filter((other) => !other.slice && spends(other) && other.phase !== 'blocked').length;
  for (const { part, limit, spent } of MEASURES) {
    const total = task.limits[limit];
    if (total === undefined) continue;
    const free = task.jobs.reduce((rest, { slice }) => rest - (slice?.[part] ?? 0), total - spent(task));
    if (free <= 0) return undefined;
    budget[part] = free / sharers;
  }
  const stepsLeft = budget.max_steps - (job.attempt?.open ? job.attempt.steps : 0);
  budget.steps = Math.max(1, Math.min(Math.ceil(budget.steps), stepsLeft));
  return budget;
}
