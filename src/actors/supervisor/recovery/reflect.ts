/** Who decides an incident: rules first, then the analyst, and a person when both are out of ideas. */
import type { Answer } from '../../../protocol/control.ts';
import { exhaustion } from '../budget.ts';
import { addJob, removeJob, revoke } from '../jobs.ts';
import { ask } from '../questions.ts';
import { emit, type Incident, type Job, roleOfKind, type Task } from '../state.ts';
import { checkAdvice, standIns, strategiesFor } from './advice.ts';
import { type Situation, situationOf } from './incident.ts';
import { askPerson, cheapest, escalate, type Remedy, RULES } from './rules.ts';
import { decide } from './strategies.ts';

function decideByRule(situation: Situation, remedies: Remedy[]): void {
  const { on_exhausted } = situation.task.definition.supervisor;
  const lastResort = on_exhausted === 'human' ? askPerson.offer(situation) : undefined;
  decide(situation, cheapest(situation, remedies) ?? lastResort ?? { strategy: 'abort' }, 'rules');
}

export function reflect(task: Task, incident: Incident): void {
  const situation = situationOf(task, incident);
  const { trigger, evidence, assignment_id } = incident;
  if (task.breaks.includes('reflection') && !incident.pausedFor && !task.ending) {
    Object.assign(incident, { pausedFor: true, referred: true });
    const text = `Paused before the supervisor reflects on ${trigger}: ${evidence}`;
    ask(task, { about: 'incident', id: incident.id }, { kind: 'breakpoint', text }, assignment_id);
    return;
  }

  const { known = [], otherwise, routine } = RULES[trigger];
  const remedy = cheapest(situation, known);
  const concerned = situation.job ?? task;
  const analyst = roleOfKind(task, 'analyst');
  if (remedy) {
    decide(situation, remedy, 'rules');
  } else if (!otherwise) {
    decideByRule(situation, []);
  } else if (!routine && concerned.reflections >= task.limits.max_reflections) {
    decideByRule(situation, [escalate]);
  } else {
    if (!routine) concerned.reflections += 1;
    const strategies = strategiesFor(situation);
    if (!analyst || exhaustion(task) || task.ending?.explained || strategies.length === 0) {
      decideByRule(situation, otherwise);
      return;
    }
    const asked = { trigger, evidence, assignment_id, strategies, roles: standIns(situation) };
    const job = addJob(
      task,
      { role: analyst, goal: situation.job?.goal ?? task.start.goal, extra: { incident: asked } },
      -1,
    );
    job.advises = incident.id;
    job.tree = situation.job?.tree ?? task.tree;
    incident.referred = true;
  }
}

/** Follows the analyst's answer if it passes the check. If not, or if the analyst failed, the rules decide. */
export function takeAdvice(task: Task, analyst: Job, advice: { answer: unknown } | { failure: string }): void {
  revoke(task, analyst, 'the rules decide');
  removeJob(task, analyst);
  const incident = task.incidents.find(({ id }) => id === analyst.advises);
  if (!incident) return;
  const situation = situationOf(task, incident);
  const decision = 'failure' in advice ? advice.failure : checkAdvice(situation, advice.answer);
  if (typeof decision !== 'string') {
    decide(situation, decision, 'analyst');
    return;
  }
  emit(
    task,
    { type: 'refusal', payload: { reason: `The analyst's advice is not followed: ${decision}` } },
    { assignment_id: analyst.attempt?.id },
  );
  decideByRule(situation, RULES[incident.trigger].otherwise ?? []);
}

export function takeRuling(task: Task, incident: Incident, { decision, text, by }: Answer): void {
  const situation = situationOf(task, incident);
  (situation.job ?? task).reflections = 0;
  incident.unanswered = by === 'timeout';
  if (decision === 'reject') decide(situation, { strategy: 'abort' }, incident.unanswered ? 'rules' : 'human');
  else if (text) decide(situation, { strategy: 'adjust_and_retry', instruction: text }, 'human');
  else decide(situation, { strategy: 'retry' }, 'human');
}
