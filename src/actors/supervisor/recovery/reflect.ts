/** Who decides an incident: rules first, then the analyst, and a person when both are out of ideas. */

import type { Answer } from '../../../protocol/control.ts';
import type { Fact } from '../../../protocol/facts.ts';
import type { Decision } from '../../../protocol/work.ts';
import { budgetEnding } from '../budget.ts';
import type { Incident, Job } from '../job.ts';
import { addJob, removeJob, revoke } from '../jobs.ts';
import { askQuestion } from '../questions.ts';
import { emit, roleFor, type Task } from '../task.ts';
import { checkAdvice, strategiesFor, substituteRolesFor } from './advice.ts';
import { type IncidentContext, incidentContextOf } from './incident.ts';
import { cheapestRemedy, escalate, type Remedy, RULES } from './rules.ts';
import { applyDecision } from './strategies.ts';

function decideByRule(situation: IncidentContext, remedies: Remedy[]): Decision {
  const { on_exhausted } = situation.task.definition.supervisor;
  return cheapestRemedy(situation, remedies) ?? { strategy: on_exhausted };
}

function remedyFor(situation: IncidentContext): Fact<'remedy'> {
  const { task, job, incident } = situation;
  const { known = [], otherwise, routine } = RULES[incident.trigger];
  const decision = cheapestRemedy(situation, known);
  if (decision || !otherwise) return { decision: decision ?? decideByRule(situation, []) };
  if (!routine && (job ?? task.recovery).reflections >= task.limits.max_reflections)
    return { decision: decideByRule(situation, [escalate]) };
  const hasAnalyst = roleFor(task, 'advice') && !budgetEnding(task) && !task.end.ending?.explained;
  const isReferred = hasAnalyst && strategiesFor(situation).length > 0;
  return { ...(!isReferred && { decision: decideByRule(situation, otherwise) }), ...(!routine && { counts: true }) };
}

export function reflect(task: Task, incident: Incident): void {
  const situation = incidentContextOf(task, incident);
  const { trigger, evidence, assignment_id } = incident;
  if (task.breaks.includes('reflection') && !incident.paused && !task.end.ending) {
    Object.assign(incident, { paused: true, referred: true });
    const text = `Paused before the supervisor reflects on ${trigger}: ${evidence}`;
    askQuestion(task, { about: 'incident', id: incident.id }, { kind: 'breakpoint', text }, assignment_id);
    return;
  }

  const concerned = situation.job ?? task.recovery;
  const subject = { incident, reflections: concerned.reflections, limits: task.limits };
  const { decision, counts } = task.recorder.decide('remedy', () => remedyFor(situation), subject) ?? {};
  const analyst = roleFor(task, 'advice');
  if (counts) concerned.reflections += 1;
  if (decision || !analyst) {
    applyDecision(situation, decision ?? { strategy: 'abort' }, 'rules');
    return;
  }
  const asked = {
    trigger,
    evidence,
    assignment_id,
    strategies: strategiesFor(situation),
    roles: substituteRolesFor(situation),
  };
  const order = { role: analyst, goal: situation.job?.goal ?? task.start.goal, extra: { incident: asked } };
  const job = addJob(task, order, -1);
  job.advises = incident.id;
  job.tree = situation.job?.tree ?? task.work.tree;
  incident.referred = true;
}

/** Follows the analyst's answer if it passes the check. If not, or if the analyst failed, the rules decide. */
export function takeAdvice(task: Task, analyst: Job, advice: { answer: unknown } | { failure: string }): void {
  revoke(task, analyst, 'the rules decide');
  removeJob(task, analyst);
  const incident = task.recovery.incidents.find(({ id }) => id === analyst.advises);
  if (!incident) return;
  const situation = incidentContextOf(task, incident);
  const { recorder } = task;
  const decision = recorder.decide('advice', () =>
    'failure' in advice ? advice.failure : checkAdvice(situation, advice.answer),
  );
  if (typeof decision === 'object') {
    applyDecision(situation, decision, 'analyst');
    return;
  }
  emit(
    task,
    { type: 'refusal', payload: { reason: `The analyst's advice is not followed: ${decision}` } },
    { assignment_id: analyst.attempt?.id },
  );
  const fallback = () => ({ decision: decideByRule(situation, RULES[incident.trigger].otherwise ?? []) });
  const remedy = recorder.decide('remedy', fallback, { incident });
  applyDecision(situation, remedy?.decision ?? { strategy: 'abort' }, 'rules');
}

export function takeHumanDecision(task: Task, incident: Incident, { decision, text, by }: Answer): void {
  const situation = incidentContextOf(task, incident);
  (situation.job ?? task.recovery).reflections = 0;
  if (situation.job) situation.job.outage = undefined;
  incident.unanswered = by === 'timeout';
  if (decision === 'reject') applyDecision(situation, { strategy: 'abort' }, incident.unanswered ? 'rules' : 'human');
  else if (text) applyDecision(situation, { strategy: 'adjust_and_retry', instruction: text }, 'human');
  else applyDecision(situation, { strategy: 'retry' }, 'human');
}

/** The ruling holds for every assignment that waits on a mismatch. Each then reports the definition that is current. */
export function takeMismatchDecision(task: Task, answer: Answer): void {
  for (const incident of task.recovery.incidents.filter(
    ({ trigger, referred }) => trigger === 'definition_mismatch' && referred,
  )) {
    if (task.end.ending) return;
    const { job } = incidentContextOf(task, incident);
    takeHumanDecision(task, incident, answer);
    if (job && answer.decision === 'approve')
      Object.assign(job, { mayAdopt: true, resume: { ...job.resume, may_adopt: true } });
  }
}
