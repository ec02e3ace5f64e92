/** Sets a task going again after it has ended: when a limit is raised, or when a person retries a failure. */

import { type Limits, limitOf } from '../../protocol/definition.ts';
import { ENGINE } from '../../protocol/record.ts';
import type { Trigger } from '../../protocol/work.ts';
import { inEachAttempt } from './attempts.ts';
import type { Job } from './job.ts';
import { addressOf } from './jobs.ts';
import { emit, type Task, withinOwnLimits } from './task.ts';

/** Faults outside the task, which a person may have mended before retrying it. */
const EXTERNAL_FAULTS: Trigger[] = [
  'model_error',
  'model_timeout',
  'model_unavailable',
  'no_credit',
  'role_error',
  'definition_mismatch',
  'child_failed',
];

/** Whether these limits would let a task that a limit stopped go on. */
export function raisesReachedLimit(task: Task, wanted: Limits): boolean {
  const key = task.end.outcome && task.end.ending?.limit;
  if (key === undefined) return false;
  const valueIn = (limits: Limits) => limitOf(limits, key) ?? Number.POSITIVE_INFINITY;
  return valueIn(withinOwnLimits(task, wanted)) > valueIn(task.limits);
}

/** Every attempt that a limit stopped goes on. */
export function resumeStoppedTask(task: Task, limits: Limits): void {
  task.limits = withinOwnLimits(task, limits);
  task.clock.timer = undefined;
  task.attempts &&= { ...task.attempts, kept: undefined };
  Object.assign(task.end, { outcome: undefined, carriedOnAt: task.at });
  inEachAttempt(task, ({ end }) => end.ending?.limit && resumeAttempt(task));
}

function resumeAttempt(task: Task): void {
  Object.assign(task.end, { ending: undefined, suspended: undefined });
  for (const job of task.jobs) {
    job.outage = undefined;
    if (job.phase === 'blocked') Object.assign(job, { phase: 'ready', reflections: 0 });
  }
}

const hasFailedStep = ({ ending, suspended }: Task['end']) =>
  ending?.status === 'failed' && !ending.byFlow && (ending.limit !== undefined || suspended !== undefined);

export function whyCannotRetry({ end }: Task): string | undefined {
  const { outcome, ending } = end;
  if (!outcome) return 'Only a failed task can be retried, and this one has not ended';
  if (outcome.status !== 'failed')
    return `Only a failed task can be retried, and this one is ${outcome.status}${ending?.limit ? '. Raise its limit, and run it again' : ''}`;
  return hasFailedStep(end)
    ? undefined
    : 'No step of this task failed, so a retry would end the same way. Fork it at an earlier message, or start a new task';
}

/** A role that fell back goes back to its own model, which may be the one that is up now. */
function undoFallback(task: Task, { role }: Job): void {
  const current = task.recovery.models.get(role.name);
  const seen = new Set<string | undefined>([undefined]);
  for (let alias = role.model; !seen.has(alias); alias = task.definition.models[alias ?? '']?.fallback) seen.add(alias);
  if (seen.has(current))
    task.recovery.models = new Map([...task.recovery.models].filter(([name]) => name !== role.name));
}

function resetFailureCounts(task: Task, job: Job): void {
  Object.assign(job, {
    phase: 'ready',
    slice: undefined,
    due: undefined,
    outage: undefined,
    failures: 0,
    reflections: 0,
  });
  job.resume = { ...job.resume, retried: true };
  undoFallback(task, job);
}

/** Trouble from before a retry is not held against it. Says whether this was such trouble. */
export function resumeAfterRetry(task: Task, job: Job, trigger: Trigger): boolean {
  if (EXTERNAL_FAULTS.includes(trigger)) resetFailureCounts(task, job);
  return EXTERNAL_FAULTS.includes(trigger);
}

/** Brings back the jobs that the failure revoked. Their assignments are reopened, so that no finished step runs again. */
function restoreRevokedJobs(task: Task, { jobs, incidents }: NonNullable<Task['end']['suspended']>): void {
  const { stage } = task.flow;
  task.jobs = jobs.filter(({ advises }) => advises === undefined).map((job) => ({ ...job, pausedFor: undefined }));
  task.recovery.incidents = incidents.map((incident) => ({ ...incident, referred: false }));
  if (stage)
    task.flow.stage = { ...stage, finished: stage.finished.filter(({ job }) => !jobs.some(({ id }) => id === job.id)) };
  for (const job of task.jobs) {
    if (job.attempt && job.role.runs === 'external') job.attempt = { ...job.attempt, open: false };
    if (job.attempt?.open && job.phase === 'working' && job.role.runs !== 'loop')
      emit(task, { type: 'reopen', payload: job.attempt.sent }, { ...addressOf(job), engine: ENGINE });
    else job.phase = 'blocked';
  }
}

function retryAttempt(task: Task): void {
  const { recovery, end } = task;
  if (end.suspended) restoreRevokedJobs(task, end.suspended);
  recovery.incidents = recovery.incidents.filter(
    ({ trigger, referred }) => referred || !EXTERNAL_FAULTS.includes(trigger),
  );
  recovery.reflections = 0;
  for (const job of task.jobs) {
    if (recovery.incidents.some((incident) => incident.job === job.id)) job.phase = 'troubled';
    else if (job.phase === 'working') job.justRetried = true;
    else if (job.phase !== 'asking') resetFailureCounts(task, job);
  }
  resumeAttempt(task);
}

export function retry(task: Task): void {
  inEachAttempt(task, ({ end }) => hasFailedStep(end) && retryAttempt(task));
  resumeStoppedTask(task, task.limits);
}
