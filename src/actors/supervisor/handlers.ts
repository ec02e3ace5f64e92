/** What each message changes in a task that has started, and the reasons for refusing one. The chart says what follows. */

import type { TakenBy } from '../../protocol/envelope.ts';
import { withBranch } from '../../protocol/outcome.ts';
import type { Arrival, Rejection } from '../base/actor.ts';
import { type Handlers, handle } from '../base/chart.ts';
import { answerQuestion } from './answers.ts';
import { switchToBestAttempt } from './attempt-endings.ts';
import { attemptsOf, inEachAttempt, numberOf, scheduleVisits, startAttempts, switchTo } from './attempts.ts';
import { childRejection, takeChildReport } from './child-reports.ts';
import { startClock } from './clock.ts';
import { endTask } from './ending.ts';
import { takeFork } from './fork.ts';
import { directiveRejection, takeDirective } from './parent.ts';
import { questionFor } from './questions.ts';
import { openIncident } from './recovery/incident.ts';
import { jobOf, reportRejection, takeLateResult, takeReport } from './reports.ts';
import { takeMerge } from './results.ts';
import { raisesReachedLimit, resumeStoppedTask, retry, whyCannotRetry } from './retry.ts';
import { draftOf, type Task } from './task.ts';
import { signalRejection, takeSignal } from './waits.ts';

/** The attempt that a message is about, in a task that has several. */
function attemptFor(task: Task, event: Arrival): Task {
  if (!task.attempts) return task;
  const asks = (id: string) => (each: Task) => each.questions.open.some(({ question }) => question.id === id);
  switch (event.type) {
    case 'result':
    case 'note':
    case 'wait':
    case 'trouble':
    case 'child':
      return attemptsOf(task).find((each) => jobOf(each, event)) ?? task;
    case 'answer': {
      const open = questionFor(task, event.payload, event.at);
      return (typeof open !== 'string' && attemptsOf(task).find(asks(open.question.id))) || task;
    }
    case 'directive':
      return (
        (event.payload.action === 'answer' && attemptsOf(task).find(asks(event.payload.answer.question ?? ''))) || task
      );
    case 'late':
      return attemptsOf(task).find(asks(event.payload.question)) ?? task;
    default:
      return task;
  }
}

export function rejectionOf(task: Task, event: Arrival): Rejection | undefined {
  switch (event.type) {
    case 'result':
    case 'note':
    case 'wait':
    case 'trouble':
      return reportRejection(attemptFor(task, event), event);
    case 'answer': {
      const question = questionFor(task, event.payload, event.at);
      return typeof question === 'string' ? { reason: question } : undefined;
    }
    case 'child':
      return childRejection(task, event);
    case 'directive':
      return directiveRejection(task, event.payload);
    case 'signal':
      return signalRejection(task, event.payload);
    case 'timer':
      return event.payload.at === task.clock.timer && !task.end.outcome
        ? undefined
        : { reason: 'the timer was replaced', stale: true };
    case 'limits':
      return raisesReachedLimit(task, event.payload)
        ? undefined
        : { reason: 'No limit that stopped the task was raised' };
    case 'retry': {
      const reason = whyCannotRetry(task);
      return reason === undefined ? undefined : { reason };
    }
    default:
      return undefined;
  }
}

const HANDLERS: Handlers<Task, Exclude<TakenBy<'supervisor'>, 'submit' | 'pruned'>> = {
  start(task, { payload: { problem } }) {
    if (problem) endTask(task, { status: 'failed', reason: problem, explained: true, byFlow: true });
    else startAttempts(task);
  },
  fork(task, event) {
    const { limits } = event.payload.definition;
    if (raisesReachedLimit(task, limits)) resumeStoppedTask(task, limits);
    takeFork(task, event);
  },
  branch({ end }, { payload }) {
    end.outcome &&= withBranch(end.outcome, payload);
  },
  merge: (task, { payload }) => takeMerge(task, payload),
  timer(task, { payload }) {
    // The clock that fired it may be ahead of this one.
    task.at = Math.max(task.at, payload.at);
    task.clock.timer = undefined;
  },

  result: takeReport,
  note: takeReport,
  wait: takeReport,
  trouble: takeReport,
  late: takeLateResult,
  child: takeChildReport,
  directive: (task, { payload }) => takeDirective(task, payload),

  answer: (task, { payload }) => answerQuestion(task, payload),
  feedback(task, { payload }) {
    // After the end it is only kept on record, unless the task can be carried on.
    inEachAttempt(task, ({ end }) => {
      if (!end.ending || end.ending.limit) openIncident(task, 'feedback', payload.text);
    });
  },
  cancel(task, { payload: { by } }) {
    switchToBestAttempt(task);
    endTask(task, { status: 'cancelled', reason: `Cancelled${by ? ` by ${by}` : ''}.` });
  },
  limits: (task, { payload }) => resumeStoppedTask(task, payload),
  retry,
  signal: (task, { payload }) => takeSignal(task, payload),
};

/** A draft of the task, with the message taken in. */
export function receive(before: Task, event: Arrival): Task {
  const task = draftOf(before, event);
  switchTo(task, numberOf(attemptFor(task, event)));
  handle(HANDLERS, task, event);
  if (task.end.outcome) switchTo(task, numberOf(before));
  else startClock(task);
  scheduleVisits(task);
  return task;
}
