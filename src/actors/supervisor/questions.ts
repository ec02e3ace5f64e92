/** The one durable question: approvals, `ask_human`, unknown outcomes, gates, signals, recoveries and breakpoints. */

import type { Answer } from '../../protocol/control.ts';
import { isObject } from '../../protocol/json.ts';
import type { Question } from '../../protocol/outcome.ts';
import { USER } from '../../protocol/subjects.ts';
import { timestamp } from '../base/actor.ts';
import { allJobs, openQuestions } from './attempts.ts';
import { expiryOf } from './clock.ts';
import { emit, type OpenQuestion, type QuestionSubject, type Task } from './task.ts';

const ALLOWED_DECISIONS: Record<Question['kind'], Answer['decision'][]> = {
  approval: ['approve', 'reject'],
  gate: ['approve', 'reject'],
  ask: ['text', 'approve', 'reject'],
  unknown_outcome: ['approve', 'reject', 'text'],
  recovery: ['approve', 'reject', 'text'],
  breakpoint: ['approve', 'step'],
  mismatch: ['approve', 'reject'],
  signal: ['approve', 'reject'],
};

export function askQuestion(
  task: Task,
  subject: QuestionSubject,
  asked: Omit<Question, 'id'> & { id?: string },
  assignment_id?: string,
): void {
  const timeout = asked.kind === 'breakpoint' ? undefined : task.definition.approval_timeout;
  const { expires_at: own, id = `q${++task.counts.ids}`, ...rest } = asked;
  const byLoop = timeout === undefined ? undefined : timestamp(task.at + timeout);
  // A wait has a timeout of its own, and a child's question expires when the child says.
  const isChilds = assignment_id !== undefined && task.children.has(assignment_id);
  const expires_at = asked.kind === 'signal' || (isChilds && own) ? own : byLoop;
  const question = { id, ...rest, ...(expires_at !== undefined && { expires_at }) };
  const message = emit(task, { type: 'question', payload: question }, { to: USER, assignment_id });
  task.questions.open = [
    ...task.questions.open,
    { ...subject, question: message.type === 'question' ? message.payload : question },
  ];
  // After a retry, a role asks again what the task's failure closed.
  if (task.questions.decided.has(id))
    task.questions.decided = new Map([...task.questions.decided].filter(([other]) => other !== id));
}

/** The stage goes on when the question is answered. */
export function haltStage(task: Task, question: Omit<Question, 'id'>): void {
  task.flow.stage &&= { ...task.flow.stage, halted: true };
  askQuestion(task, { about: 'stage' }, question);
}

export function closeQuestion(task: Task, open: OpenQuestion, answer: Answer): void {
  const { id } = open.question;
  task.questions.open = task.questions.open.filter(({ question }) => question.id !== id);
  task.questions.decided = new Map(task.questions.decided).set(id, answer);
  emit(task, { type: 'decision', payload: { ...answer, question: id } });
}

function describe(id: string, { decision, by }: Answer): string {
  if (by === 'timeout') return `Question ${id} has expired, and was denied`;
  const verb = {
    approve: 'approved',
    edit: 'approved with other arguments',
    reject: 'rejected',
    text: 'answered',
    step: 'stepped past',
  }[decision];
  return `Question ${id} was already ${verb}${by ? ` by ${by}` : ''}, and that decision stands`;
}

/** The question that the answer decides, or why it decides none. */
export function questionFor(task: Task, answer: Answer, at: number): OpenQuestion | string {
  const open = task.end.outcome ? [] : openQuestions(task);
  const ids = open.map(({ question }) => question.id);
  if (answer.question === undefined && ids.length > 1)
    return `${ids.length} questions are open. Name one: ${ids.join(', ')}`;
  const id = answer.question ?? ids[0] ?? [...task.questions.decided.keys()].at(-1);
  const earlier = id === undefined ? undefined : task.questions.decided.get(id);
  if (id !== undefined && earlier) return describe(id, earlier);
  const found = open.find(({ question }) => question.id === id);
  if (!found)
    return ids.length > 0 ? `There is no question ${id}. Open: ${ids.join(', ')}` : 'The task has no open question';
  const { kind } = found.question;
  if ((expiryOf(found) ?? Number.POSITIVE_INFINITY) <= at)
    return describe(found.question.id, { decision: 'reject', by: 'timeout' });
  if (answer.decision === 'edit') {
    if (kind !== 'approval' || found.question.tool === undefined)
      return `Question ${id} (${kind}) is not the approval of a call, so it takes no arguments`;
    const jobs = allJobs(task);
    if (jobs.some(({ attempt, role }) => role.runs === 'agent' && found.question.id.startsWith(`${attempt?.id}-`)))
      return `Question ${id} is about a coding agent's own call, which can be approved or rejected, but not edited`;
    return isObject(answer.args) ? found : 'The arguments must be one JSON object';
  }
  if (ALLOWED_DECISIONS[kind].includes(answer.decision)) return found;
  return `Question ${id} (${kind}) takes ${ALLOWED_DECISIONS[kind].join(' or ')}, not ${answer.decision}`;
}
