/** A task's running time, and its one timer. Time spent asleep, or waiting for a person or a signal, is not counted. */
import { liveJobs, openQuestions, rivalsOf } from './attempts.ts';
import { emit, type OpenQuestion, type Task } from './task.ts';

/** A shorter gap is the ordinary delay of a message. */
const IDLE_MS = 1000;

export function deadlineOf({ limits, clock }: Task): number | undefined {
  if (limits.task_timeout === undefined || clock.since === undefined) return undefined;
  return clock.since + limits.task_timeout - clock.spentMs;
}

export function expiryOf({ question }: OpenQuestion): number | undefined {
  return question.expires_at === undefined ? undefined : Date.parse(question.expires_at);
}

export const wakeTimesOf = (task: Task): number[] =>
  [task, ...rivalsOf(task)]
    .map(({ flow, end }) => (end.ending ? undefined : flow.stage?.wakesAt))
    .filter((time) => time !== undefined);

export const hasPassed = (task: Task, time: number | undefined): boolean => time !== undefined && time <= task.at;

/**
 * A person may answer long before anyone runs the task again, and that time is not work. It shows in the first report,
 * which accounts for less than has passed, or in a deadline that no supervisor was there to notice.
 */
export function skipIdleTime(task: Task, workedMs?: number): void {
  const { clock, recorder } = task;
  const deadline = deadlineOf(task);
  if (!clock.justWoken || clock.since === undefined || deadline === undefined) return;
  const began = task.at - (workedMs ?? 0);
  const gapMs = began - (workedMs === undefined ? deadline : clock.since);
  if (recorder.decide('idle', () => gapMs > IDLE_MS || undefined, { gapMs })) clock.since = began;
  clock.justWoken = workedMs === undefined;
}

export function startClock(task: Task): void {
  if (task.clock.since === undefined) Object.assign(task.clock, { since: task.at, justWoken: true });
  skipIdleTime(task);
}

export function stopClock({ clock, at }: Task): void {
  Object.assign(clock, { spentMs: clock.spentMs + at - (clock.since ?? at), since: undefined, justWoken: false });
}

/** Restarts the task's clock now, with `spentMs` already used. */
export function resetClock({ clock, at }: Task, spentMs: number): void {
  Object.assign(clock, { spentMs, since: at, justWoken: false });
}

/** One timer, for the earliest deadline. A later one than that is set when it has fired. */
export function setTimer(task: Task): void {
  const deadlines = [
    task.end.ending ? undefined : deadlineOf(task),
    ...openQuestions(task).map(expiryOf),
    ...liveJobs(task).map(({ due }) => due),
    ...wakeTimesOf(task),
  ];
  const at = Math.min(...deadlines.filter((time) => time !== undefined));
  if (at >= (task.clock.timer ?? Number.POSITIVE_INFINITY)) return;
  Object.assign(task.clock, { timer: at, hadTimer: true });
  emit(task, { type: 'timer', payload: { at } });
}
