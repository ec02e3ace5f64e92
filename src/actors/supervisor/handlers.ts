/** What each message changes in a task that has started, and the reasons for refusing one. The chart says what follows. */

import { type Limits, limitOf } from '../../protocol/definition.ts';
import type { TakenBy } from '../../protocol/envelope.ts';
import { withBranch } from '../../protocol/outcome.ts';
import type { Arrival, Rejection } from '../base/actor.ts';
import { type Handlers, handle } from '../base/chart.ts';
import { takeAnswer } from './answers.ts';
import { startClock } from './clock.ts';
import { endTask } from './ending.ts';
import { takeFork } from './fork.ts';
import { questionFor } from './questions.ts';
import { openIncident } from './recovery/incident.ts';
import { reportRejection, takeLateResult, takeReport } from './reports.ts';
import { takeMerge } from './results.ts';
import { resumeStoppedTask, retry, whyCannotRetry } from './retry.ts';
import { draftOf, type Task } from './task.ts';

/** Whether these limits would let a task that a limit stopped go on. */
export function raisesReachedLimit({ end: { outcome, ending }, limits }: Task, raised: Limits): boolean {
  const key = outcome && ending?.limit;
  return (
    key !== undefined &&
    (limitOf(raised, key) ?? Number.POSITIVE_INFINITY) > (limitOf(limits, key) ?? Number.POSITIVE_INFINITY)
  );
}

export function rejectionOf(task: Task, event: Arrival): Rejection | undefined {
  switch (event.type) {
    case 'result':
    case 'note':
    case 'wait':
    case 'trouble':
      return reportRejection(task, event);
    case 'answer': {
      const question = questionFor(task, event.payload, event.at);
      return typeof question === 'string' ? { reason: question } : undefined;
    }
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

  answer(task, { payload, at }) {
    const question = questionFor(task, payload, at);
    if (typeof question !== 'string') takeAnswer(task, question, payload);
  },
  feedback(task, { payload }) {
    // After the end it is only kept on record, unless the task can be carried on.
    if (!task.end.ending || task.end.ending.limit) openIncident(task, 'feedback', payload.text);
  },
  cancel: (task, { payload: { by } }) =>
    endTask(task, { status: 'cancelled', reason: `Cancelled${by ? ` by ${by}` : ''}.` }),
  limits: (task, { payload }) => resumeStoppedTask(task, payload),
  retry,
};

/** A draft of the task, with the message taken in. */
export function receive(before: Task, event: Arrival): Task {
  const task = draftOf(before, event);
  handle(HANDLERS, task, event);
  if (!task.end.outcome) startClock(task);
  return task;
}
