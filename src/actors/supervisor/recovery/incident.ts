/** An incident: something that went wrong, until a strategy is decided for it. */
import { BOUNDS } from '../../../protocol/bounds.ts';
import { clip } from '../../../protocol/text.ts';
import type { Trigger, Trouble } from '../../../protocol/work.ts';
import type { Incident, Job, Task } from '../state.ts';

export function openIncident(
  task: Task,
  trigger: Trigger,
  evidence: string,
  job?: Job,
  { attempts, retry_after_ms, definition }: Partial<Trouble> = {},
): void {
  if (job) job.phase = 'troubled';
  task.incidents.push({
    id: ++task.made,
    job: job?.id,
    assignment_id: job?.attempt?.id,
    trigger,
    evidence: clip(evidence, BOUNDS.errorChars),
    attempts: attempts ?? (job ? ++job.failures : 1),
    retry_after_ms,
    offered: definition,
    referred: false,
  });
}

/** An incident with what it concerns. */
export interface Situation {
  task: Task;
  incident: Incident;
  job: Job | undefined;
}

export function situationOf(task: Task, incident: Incident): Situation {
  return { task, incident, job: task.jobs.find(({ id }) => id === incident.job) };
}
