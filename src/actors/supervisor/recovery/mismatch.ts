/** What becomes of a task when workers are up and none fits the definition that it is pinned to. */
import { lowerLimits } from '../../../protocol/definition.ts';
import type { Decision } from '../../../protocol/work.ts';
import { adoptDefinition, whyCannotAdopt } from '../definition.ts';
import { askQuestion } from '../questions.ts';
import type { IncidentContext } from './incident.ts';

/** The assignment only has to be told of a definition that the task has taken, or a person has allowed it to take this one. */
export function retryUnderCurrentDefinition({
  task,
  job,
  incident: { offered },
}: IncidentContext): Decision | undefined {
  if (job?.attempt?.outdated) return { strategy: 'retry' };
  const isAllowed = offered && job?.mayAdopt && offered.hash !== task.definition.hash;
  return isAllowed && !whyCannotAdopt(task, offered) ? { strategy: 'retry', mismatch: 'adopt' } : undefined;
}

/** A worker that has the task's own definition lacks something else, such as a tool of an MCP server. */
export function askToAdopt({ task, incident: { offered } }: IncidentContext): Decision | undefined {
  const aborts = task.definition.supervisor.on_mismatch ?? offered?.supervisor.on_mismatch;
  return aborts || offered?.hash === task.definition.hash ? undefined : { strategy: 'human', mismatch: 'ask' };
}

export function adoptOfferedDefinition({ task, incident: { offered } }: IncidentContext): void {
  if (!offered) return;
  adoptDefinition(task, offered, 'its role now runs in another way');
  task.limits = lowerLimits(task.limits, task.start.limits);
}

/** One question stands for all of the task's assignments that no worker fits. */
export function askAboutMismatch({ task, job, incident }: IncidentContext): void {
  task.recovery.incidents.push({ ...incident, referred: true });
  if (task.questions.open.some(({ question }) => question.kind === 'mismatch')) return;
  const obstacle = incident.offered && whyCannotAdopt(task, incident.offered);
  const choices = obstacle
    ? `It cannot take their loop file, since ${obstacle}. Start a worker with the earlier file and approve, or reject to fail it.`
    : 'Approve to carry it on under their loop file, or reject to fail it.';
  const text = `No worker of "${job?.role.name}" fits the definition that the task began with. ${incident.evidence} ${choices}`;
  askQuestion(task, { about: 'incident', id: incident.id }, { kind: 'mismatch', text }, incident.assignment_id);
}
