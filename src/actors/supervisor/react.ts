/** The supervisor's answer to each message about a task that has started, and its reasons for refusing one. */

import { type Limits, limitOf } from '../../protocol/definition.ts';
import type { Arrival, Rejection } from '../base/actor.ts';
import { advance } from './advance.ts';
import { takeAnswer } from './answers.ts';
import { end } from './ending.ts';
import { takeFork } from './fork.ts';
import { questionFor } from './questions.ts';
import { openIncident } from './recovery/incident.ts';
import { reportRejection, takeLate, takeReport } from './reports.ts';
import { takeMerge } from './results.ts';
import { carryOn, obstacleToRetry, retry } from './retry.ts';
import { draftOf, type Task } from './state.ts';

/** Whether these limits would let a task that a limit stopped go on. */
export function liftsLimit({ outcome, ending, limits }: Task, raised: Limits): boolean {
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
      return event.payload.at === task.timer && !task.outcome
        ? undefined
        : { reason: 'the timer was replaced', stale: true };
    case 'limits':
      return liftsLimit(task, event.payload) ? undefined : { reason: 'No limit that stopped the task was raised' };
    case 'retry': {
      const reason = obstacleToRetry(task);
      return reason === undefined ? undefined : { reason };
    }
    default:
      return undefined;
  }
}

export function react(before: Task, event: Arrival): Task {
  const task = draftOf(before, event);
  take(task, event);
  advance(task);
  return task;
}

function take(task: Task, event: Arrival): void {
  switch (event.type) {
    case 'start':
      if (event.payload.problem)
        end(task, { status: 'failed', reason: event.payload.problem, explained: true, byFlow: true });
      break;
    case 'result':
    case 'note':
    case 'wait':
    case 'trouble':
      takeReport(task, event);
      break;
    case 'late':
      takeLate(task, event);
      break;
    case 'merge':
      takeMerge(task, event.payload);
      break;
    case 'timer':
      // The clock that fired it may be ahead of this one.
      task.at = Math.max(task.at, event.payload.at);
      task.timer = undefined;
      break;
    case 'answer': {
      const question = questionFor(task, event.payload, event.at);
      if (typeof question !== 'string') takeAnswer(task, question, event.payload);
      break;
    }
    case 'feedback':
      // After the end it is only kept on record, unless the task can be carried on.
      if (!task.ending || task.ending.limit) openIncident(task, 'feedback', event.payload.text);
      break;
    case 'cancel':
      end(task, { status: 'cancelled', reason: `Cancelled${event.payload.by ? ` by ${event.payload.by}` : ''}.` });
      break;
    case 'limits':
      carryOn(task, event.payload);
      break;
    case 'retry':
      retry(task);
      break;
    case 'fork':
      if (liftsLimit(task, event.payload.definition.limits)) carryOn(task, event.payload.definition.limits);
      takeFork(task, event);
      break;
  }
}
