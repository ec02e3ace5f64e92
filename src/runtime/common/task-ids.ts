/** Ids for tasks that were given none, and for users' messages to tasks. */
import { BOUNDS } from '../../protocol/bounds.ts';
import { byteLength } from '../../protocol/text.ts';
import { type Clock, realClock } from './clock.ts';
import { sha256 } from './hash.ts';

/** Short enough to type, and long enough that a billion tasks are unlikely to share one. */
export const ID_DIGITS = 16;

export function newTaskId(clock: Clock = realClock): string {
  const digits = clock.unique();
  return `t${digits.slice(0, ID_DIGITS / 2)}${digits.slice(-ID_DIGITS / 2)}`;
}

export const newMessageId = (clock: Clock): string => `u${clock.unique().slice(-12)}`;

/** A child's id always has this in it. */
export const CHILD_MARK = '~';

export function childTaskId(parent: string, assignment: string): string {
  const id = `${parent}${CHILD_MARK}${assignment}`;
  if (byteLength(id) <= BOUNDS.idBytes) return id;
  return `t${sha256(parent, 32)}${CHILD_MARK}${assignment}`;
}

/** The parent's assignment, if the id is that of one of this task's children. */
export function assignmentOfChild(id: string, parent: string): string | undefined {
  const assignment = id.slice(id.lastIndexOf(CHILD_MARK) + 1);
  return id === childTaskId(parent, assignment) ? assignment : undefined;
}
