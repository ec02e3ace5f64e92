/** Opens incidents, and finds what each concerns. */
import { BOUNDS } from '../../../protocol/bounds.ts';
import { clip } from '../../../protocol/text.ts';
import type { Trigger, Trouble } from '../../../protocol/work.ts';
import type { Incident, Job } from '../job.ts';
import type { Task } from '../task.ts';

export function openIncident(
  task: Task,
  trigger: Trigger,
  evidence: string,
  job?: Job,
  { attempts, retry_after_ms, definition }: Partial<Trouble> = {},
): Incident {
  if (job) job.phase = 'troubled';
  const incident = {
    id: ++task.counts.ids,
    job: job?.id,
    assignment_id: job?.attempt?.id,
    trigger,
    evidence: clip(evidence, BOUNDS.errorChars),
    attempts: attempts ?? (job ? ++job.failures : 1),
    retry_after_ms,
    offered: definition,
    referred: false,
  };
  task.recovery.incidents.push(incident);
  return incident;
}

/** An incident with what it concerns. */
export interface IncidentContext {
  task: Task;
  incident: Incident;
  job: Job | undefined;
}

export function incidentContextOf(task: Task, incident: Incident): IncidentContext {
  return { task, incident, job: task.jobs.find(({ id }) => id === incident.job) };
}
