/** Which jobs can be set to work now, and what passes a deadline: guards and actions of the chart's `deciding` state. */

import { formatDuration } from '../../protocol/duration.ts';
import { takeAnswer } from './answers.ts';
import { liveJobs, openQuestions } from './attempts.ts';
import { budgetEnding, budgetSliceFor, limitEnding } from './budget.ts';
import { deadlineOf, expiryOf, hasPassed } from './clock.ts';
import { endTask } from './ending.ts';
import type { Job } from './job.ts';
import { launchJob, revoke } from './jobs.ts';
import { askQuestion } from './questions.ts';
import { openIncident } from './recovery/incident.ts';
import { reflect, takeAdvice } from './recovery/reflect.ts';
import type { Task } from './task.ts';

const isUnderWay = (job: Job) => job.advises === undefined && (!job.conflicted || job.attempt?.open === true);

/** Files are merged once no job that started from the same base is left, or when the task stops. */
function needsMerge({ flow: { stage }, jobs, end: { ending } }: Task): boolean {
  if (!stage || stage.unmerged.length === 0) return false;
  return ending ? ending.status !== 'cancelled' : stage.started === stage.orders.length && !jobs.some(isUnderWay);
}

const breakpointOf = ({ role, goal }: Job) => `${role.name}/${goal}`;

/** What can be done with a job that is ready. A task that is ending starts only the analyst of its post-mortem. */
function nextStepOf(task: Task, job: Job): 'block' | 'pause' | 'launch' | 'unaffordable' | undefined {
  const { jobs, flow, end, recovery } = task;
  const isPostMortem = () => recovery.incidents.some(({ id, trigger }) => id === job.advises && trigger === 'task_end');
  if (job.phase !== 'ready' || (end.ending && !isPostMortem())) return undefined;
  if (job.depth > task.limits.max_depth) return 'block';
  const isNew = !job.attempt?.open;
  if (isNew && !end.ending && task.breaks.includes(`role:${job.role.name}`) && job.pausedFor !== breakpointOf(job))
    return 'pause';
  if (isNew && job.conflicted) {
    const first = jobs.find((other) => other.conflicted && other.phase !== 'blocked');
    if (first !== job || flow.stage?.unmerged.length || jobs.some(isUnderWay)) return undefined;
  }
  if (budgetSliceFor(task, job)) return 'launch';
  // A job that holds a slice may yet give part of it back.
  return !jobs.some((other) => other.slice?.steps) && budgetEnding(task) ? 'unaffordable' : undefined;
}

const stopsTask = (step: ReturnType<typeof nextStepOf>, job: Job) =>
  step === 'unaffordable' && job.advises === undefined;

function startJobs(task: Task): void {
  const { ending } = task.end;
  for (const job of [...task.jobs]) {
    const { role, depth } = job;
    const step = nextStepOf(task, job);
    if (task.end.ending !== ending || stopsTask(step, job)) return;
    const slice = step === 'launch' && budgetSliceFor(task, job);
    if (slice) launchJob(task, job, slice);
    else if (step === 'unaffordable') takeAdvice(task, job, { failure: 'no budget is left for it' });
    else if (step === 'block') {
      job.phase = 'blocked';
      job.blockedBy = limitEnding(task, 'max_depth', `The work was passed on ${depth} times, last to "${role.name}"`);
    } else if (step === 'pause') {
      Object.assign(job, { phase: 'asking', pausedFor: breakpointOf(job) });
      askQuestion(
        task,
        { about: 'job', id: job.id },
        { kind: 'breakpoint', text: `Paused before ${role.name} starts` },
      );
    }
  }
}

const expiredQuestion = (task: Task) => task.questions.open.find((open) => hasPassed(task, expiryOf(open)));
const dueJob = (task: Task) => task.jobs.find(({ due }) => hasPassed(task, due));
const newIncident = (task: Task) => task.recovery.incidents.find(({ referred }) => !referred);
const nextJob = (task: Task) => task.jobs.find((job) => nextStepOf(task, job));
const blockedJob = (task: Task) => task.jobs.find(({ phase }) => phase === 'blocked');

export const JOB_GUARDS = {
  needsMerge,
  isOutOfTime: (task) => hasPassed(task, deadlineOf(task)),
  hasExpiredQuestion: (task) => expiredQuestion(task) !== undefined,
  hasDueJob: (task) => dueJob(task) !== undefined,
  hasNewIncident: (task) => newIncident(task) !== undefined,
  canStartJob: (task) => nextJob(task) !== undefined,
  isBudgetSpent(task) {
    const job = budgetEnding(task) && nextJob(task);
    return job !== undefined && stopsTask(nextStepOf(task, job), job);
  },
  allJobsBlocked: (task) =>
    blockedJob(task) !== undefined &&
    task.recovery.incidents.length === 0 &&
    task.jobs.every(({ phase, conflicted }) => phase === 'blocked' || (conflicted && phase === 'ready')),
  needsAnswer: (task) =>
    openQuestions(task).length > 0 && !liveJobs(task).some(({ phase }) => phase === 'working' || phase === 'delayed'),
} satisfies Record<string, (task: Task) => boolean>;

export const JOB_ACTIONS = {
  startJobs,
  stopAtTimeout: (task) =>
    endTask(task, { ...limitEnding(task, 'task_timeout', 'The task ran out of time'), explained: true }),
  stopAtBudget: (task) => endTask(task, budgetEnding(task)),
  stopAtJobsLimit: (task) => endTask(task, blockedJob(task)?.blockedBy),

  denyExpiredQuestion(task) {
    const question = expiredQuestion(task);
    if (question) takeAnswer(task, question, { decision: 'reject', by: 'timeout' });
  },

  /** A delay is over, or an external role has been silent for too long. */
  wakeDueJob(task) {
    const job = dueJob(task);
    if (job?.phase === 'delayed') Object.assign(job, { phase: 'ready', due: undefined });
    else if (job) {
      const evidence = `it gave no result within ${formatDuration(task.limits.role_timeout)}`;
      revoke(task, job, evidence);
      openIncident(task, 'role_timeout', evidence, job);
    }
  },

  reflect(task) {
    const incident = newIncident(task);
    if (incident) reflect(task, incident);
  },
} satisfies Record<string, (task: Task) => void>;
