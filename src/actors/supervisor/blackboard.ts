/** The blackboard's rules. The supervisor is its one writer, and applies roles' notes in journal order. */

import { BOUNDS } from '../../protocol/bounds.ts';
import { failed, succeeded, type ToolResult } from '../../protocol/steps.ts';
import { byteLength } from '../../protocol/text.ts';
import type { Entry, Note } from '../../protocol/work.ts';
import { attemptField } from './attempts.ts';
import type { Job } from './job.ts';
import { emit, type Task } from './task.ts';

/** Keys that start so are the task's facts, which every role reads and none writes. */
export const TASK_KEY_PREFIX = 'task.';

const cellKey = (key: string, owner: string | undefined) => JSON.stringify([owner, key]);

export function writeCell(task: Task, entry: Omit<Entry, 'version'>, job?: Job): number {
  const key = cellKey(entry.key, entry.owner);
  const writes = task.blackboard.writes + 1;
  const version = (task.blackboard.cells.get(key)?.version ?? 0) + 1;
  const cell = {
    version,
    by: entry.by,
    job: job?.id,
    write: writes,
    isList: entry.append === true || Array.isArray(entry.value),
  };
  task.blackboard = { writes, cells: new Map(task.blackboard.cells).set(key, cell) };
  emit(task, { type: 'entry', payload: { ...entry, version, ...attemptField(task) } });
  return version;
}

/** Why the note cannot be applied. A write conflicts with any that its writer cannot have seen. */
export function noteProblem(task: Task, note: Note, by: string, job: Job | undefined): string | undefined {
  const { key, value, append, version } = note;
  if (key.startsWith(TASK_KEY_PREFIX))
    return `"${key}" is a fact of the task, which no role can change. Use another key.`;
  if (byteLength(JSON.stringify(value) ?? '') > BOUNDS.blackboardValueBytes) {
    return `The value of "${key}" is over the limit of ${BOUNDS.blackboardValueBytes} bytes.`;
  }
  const cell = task.blackboard.cells.get(cellKey(key, note.private ? by : undefined));
  if (!cell) return undefined;
  if (append) return cell.isList ? undefined : `"${key}" does not hold a list, so nothing can be appended to it.`;
  const isParallel = job !== undefined && cell.job !== job.id && cell.write > (task.flow.stage?.writesBefore ?? 0);
  if (version === undefined ? !isParallel : version === cell.version) return undefined;
  return `Conflict: ${cell.by} has written "${key}" meanwhile, now version ${cell.version}. Read it, then write again.`;
}

export function applyNote(task: Task, note: Note, by: string, job: Job | undefined): ToolResult {
  const problem = noteProblem(task, note, by, job);
  if (problem) return failed(problem);
  const { key, value } = note;
  const version = writeCell(
    task,
    { key, value, by, ...(note.append && { append: true }), ...(note.private && { owner: by }) },
    job,
  );
  return succeeded({ key, version });
}
