/** Sets a task going again after it has ended: when a limit is raised, or when a person retries a failure. */
import type { Limits } from '../../protocol/definition.ts';
import { ENGINE } from '../../protocol/record.ts';
import { letterTo } from './jobs.ts';
import { emit, type Job, type Task } from './state.ts';

export function carryOn(task: Task, limits: Limits): void {
  Object.assign(task, { limits, ending: undefined, outcome: undefined, timer: undefined, carriedOn: task.at });
  for (const job of task.jobs)
    if (job.phase === 'blocked') Object.assign(job, { phase: 'ready', reflections: 0, outage: undefined });
}

export function obstacleToRetry({ outcome, ending, suspended }: Task): string | undefined {
  if (!outcome) return 'Only a failed task can be retried, and this one has not ended';
  if (outcome.status !== 'failed')
    return `Only a failed task can be retried, and this one is ${outcome.status}${ending?.limit ? '. Raise its limit, and run it again' : ''}`;
  return ending?.byFlow || !(ending?.limit || suspended)
    ? 'No step of this task failed, so a retry would end the same way. Fork it at an earlier message, or start a new task'
    : undefined;
}

/** A role that fell back goes back to its own model, which may be the one that is up now. */
function undoFallback(task: Task, { role }: Job): void {
  const current = task.models.get(role.name);
  const seen = new Set<string | undefined>([undefined]);
  for (let alias = role.model; !seen.has(alias); alias = task.definition.models[alias ?? '']?.fallback) seen.add(alias);
  if (seen.has(current)) task.models = new Map([...task.models].filter(([name]) => name !== role.name));
}

/** Brings back the jobs that the failure revoked. Their assignments are reopened, so that no finished step runs again. */
function restore(task: Task, { jobs, incidents }: NonNullable<Task['suspended']>): void {
  task.jobs = jobs.filter(({ advises }) => advises === undefined).map((job) => ({ ...job }));
  task.incidents = incidents.map((incident) => ({ ...incident, referred: false }));
  if (task.stage) {
    const finished = task.stage.finished.filter(({ job }) => !jobs.some(({ id }) => id === job.id));
    task.stage = { ...task.stage, finished };
  }
  for (const job of task.jobs) {
    const { attempt } = job;
    if (attempt && job.role.runs === 'external') job.attempt = { ...attempt, open: false };
    if (job.attempt?.open && job.phase === 'working') {
      emit(task, { type: 'reopen', payload: job.attempt.sent }, { ...letterTo(job), engine: ENGINE });
    } else if (!incidents.some((incident) => incident.job === job.id)) {
      Object.assign(job, { phase: 'blocked', slice: undefined, due: undefined, pausedFor: undefined });
    }
  }
}

export function retry(task: Task): void {
  if (task.suspended) restore(task, task.suspended);
  for (const job of task.jobs.filter(({ phase }) => phase === 'blocked')) {
    Object.assign(job, { failures: 0, resume: { ...job.resume, retried: true } });
    undoFallback(task, job);
  }
  Object.assign(task, { suspended: undefined, reflections: 0 });
  carryOn(task, task.limits);
}
