/** A child task's side: it does as its parent directs, and reports whatever changes. */

import type { ChildReport, Directive } from '../../protocol/child.ts';
import type { Status } from '../../protocol/outcome.ts';
import { USER } from '../../protocol/subjects.ts';
import type { Rejection } from '../base/actor.ts';
import { answerQuestion } from './answers.ts';
import { switchToBestAttempt } from './attempt-endings.ts';
import { inEachAttempt, openQuestions } from './attempts.ts';
import { needsLargerGrant } from './budget.ts';
import { endTask } from './ending.ts';
import { raisesReachedLimit, resumeStoppedTask, retry, whyCannotRetry } from './retry.ts';
import { emit, type Task, withinOwnLimits } from './task.ts';

export function directiveRejection({ parent }: Task, { number }: Directive): Rejection | undefined {
  return parent && number === parent.directives + 1 ? undefined : { reason: `directive ${number} is out of turn` };
}

function goOn(task: Task, { limits = task.definition.limits }: Extract<Directive, { action: 'go' }>): void {
  const isRaised = raisesReachedLimit(task, limits);
  task.limits = withinOwnLimits(task, limits);
  if (whyCannotRetry(task) === undefined) retry(task);
  else if (isRaised) resumeStoppedTask(task, limits);
}

function stop(task: Task, { status, reason }: Extract<Directive, { action: 'stop' }>): void {
  if (status === 'failed') {
    inEachAttempt(task, ({ end }) => end.ending ?? endTask(task, { status, reason, explained: true }));
  } else {
    switchToBestAttempt(task);
    endTask(task, { status, reason });
  }
}

export function takeDirective(task: Task, directive: Directive): void {
  if (!task.parent) return;
  const grant = directive.action === 'go' ? directive.grant : task.parent.grant;
  task.parent = { ...task.parent, directives: directive.number, grant };
  if (directive.action === 'go') goOn(task, directive);
  else if (directive.action === 'answer') answerQuestion(task, directive.answer);
  else if (!task.end.outcome) stop(task, directive);
}

function needsOf(task: Task): ChildReport['needs'] {
  const { outcome, ending } = task.end;
  if (!outcome) return undefined;
  if (needsLargerGrant(task, ending?.limit)) return 'budget';
  return ending?.limit !== undefined || whyCannotRetry(task) === undefined ? 'retry' : undefined;
}

export function reportToParent(task: Task, status: Status): void {
  const { parent, spending, clock, end, start } = task;
  if (!parent) return;
  const questions = end.outcome ? [] : openQuestions(task).map(({ question }) => question);
  const news = JSON.stringify([
    status,
    parent.directives,
    questions.map(({ id }) => id),
    spending.usage,
    spending.steps,
  ]);
  if (news === parent.reported) return;
  const { output, tree } = status === 'succeeded' ? task.work : { output: undefined, tree: undefined };
  const payload: ChildReport = {
    number: parent.reports + 1,
    task_id: task.id,
    directives: parent.directives,
    status,
    reason: end.outcome?.reason ?? null,
    needs: needsOf(task),
    questions,
    usage: { ...spending.usage, duration_ms: clock.spentMs + task.at - (clock.since ?? task.at) },
    steps: spending.steps,
    output,
    tree: start.parent?.shares_files && tree,
  };
  task.parent = { ...parent, reports: payload.number, reported: news };
  emit(task, { type: 'child', payload }, { to: USER });
}
