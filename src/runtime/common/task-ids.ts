/** Ids for tasks that were given none. */
import { type Clock, realClock } from './clock.ts';

/** Short enough to type, and long enough that a billion tasks are unlikely to share one. */
export const ID_DIGITS = 16;

export function newTaskId(clock: Clock = realClock): string {
  const digits = clock.unique();
  return `t${digits.slice(0, ID_DIGITS / 2)}${digits.slice(-ID_DIGITS / 2)}`;
}
