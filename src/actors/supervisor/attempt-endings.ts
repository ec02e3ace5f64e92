/** Which attempt decides the task: the first to pass, or else the best once all have ended. Rows of the chart's `ending` state. */
import {
  attemptsOf,
  inEachAttempt,
  numberOf,
  rivalsOf,
  scheduleVisits,
  switchTo,
  visitNextAttempt,
} from './attempts.ts';
import { endTask, revokeAllWork } from './ending.ts';
import { bestRound, compareRounds } from './rounds.ts';
import { emit, type Task } from './task.ts';

const endsAllAttempts = ({ end: { ending } }: Task) => ending?.status === 'succeeded' || ending?.status === 'cancelled';

/** By best round. Without rounds, one that a raised limit can carry on comes before one that failed. */
function bestAttempt(task: Task): number | undefined {
  const canGoOn = ({ end: { ending } }: Task) => Number(!ending || ending.limit !== undefined);
  const ranked = attemptsOf(task).sort((a, b) => compareRounds(bestRound(a), bestRound(b)) || canGoOn(b) - canGoOn(a));
  return numberOf(ranked[0]);
}

export function switchToBestAttempt(task: Task): void {
  if (!task.attempts) return;
  const kept = task.attempts.kept ?? task.recorder.decide('best_attempt', () => bestAttempt(task));
  task.attempts = { ...task.attempts, kept };
  switchTo(task, kept);
}

/** Journals how the attempt ended. A limit leaves its assignments waiting, since it can be raised. */
function closeAttempt(task: Task): void {
  const { attempts, end } = task;
  if (!attempts || !end.ending || end.ending.attemptClosed) return;
  const { status, reason, limit } = end.ending;
  end.ending = { ...end.ending, attemptClosed: true };
  emit(task, { type: 'attempt', payload: { attempt: attempts.current, status, ...(reason && { reason }) } });
  if (!limit) revokeAllWork(task);
}

/** A task that has ended for good leaves no assignment open in any attempt. */
const mustCancel = (other: Task) =>
  !other.end.ending || (other.end.ending.limit !== undefined && other.jobs.length > 0);

export const ATTEMPT_GUARDS = {
  hasAttemptToVisit: ({ attempts }) => !!attempts?.unvisited.length,
  attemptJustEnded: ({ attempts, end }) => attempts !== undefined && !end.ending?.attemptClosed,
  anotherAttemptMayPass: (task) => !endsAllAttempts(task) && rivalsOf(task).length > 0,
  isNotTheKeptAttempt: (task) => !endsAllAttempts(task) && task.attempts?.kept !== task.attempts?.current,
  otherAttemptsHaveWork: (task) =>
    !task.end.ending?.limit && attemptsOf(task).some((other) => other !== task && mustCancel(other)),
} satisfies Record<string, (task: Task) => boolean>;

export const ATTEMPT_ACTIONS = {
  visitNextAttempt,
  closeAttempt,
  switchToBestAttempt,

  turnToOtherAttempts(task) {
    scheduleVisits(task);
    visitNextAttempt(task);
  },

  cancelOtherAttempts(task) {
    const kept = numberOf(task);
    const reason = task.end.ending?.status === 'succeeded' ? `Attempt ${kept} passed first.` : 'The task has ended.';
    inEachAttempt(task, () => {
      if (numberOf(task) === kept || !mustCancel(task)) return;
      endTask(task, { status: 'cancelled', reason });
      closeAttempt(task);
    });
  },
} satisfies Record<string, (task: Task) => void>;
