/** What a task that starts from another takes over: its files, its goal and its answer. */
import type { Start } from '../../protocol/control.ts';
import { UsageError } from '../../protocol/errors.ts';
import { hasEnded } from '../../protocol/outcome.ts';
import type { Bus } from '../bus/bus.ts';
import { requireTask } from './read.ts';
import { historyEntryOf } from './thread.ts';

/** Rejects with a `UsageError` unless the task has ended, and has files if and only if the new task's loop does. */
export async function takeOverFrom(
  bus: Bus,
  id: string,
  hasFiles: boolean,
): Promise<Pick<Start, 'workspace' | 'history'>> {
  const { outcome, workspace: files } = await requireTask(bus, id);
  if (!hasEnded(outcome.status))
    throw new UsageError(`Task "${id}" is ${outcome.status}. Another can start from it once it has ended.`);
  if (hasFiles && !files) throw new UsageError(`Task "${id}" has no files to start from.`);
  if (files && !hasFiles) throw new UsageError(`Task "${id}" has files, and this loop has no workspace for them.`);
  const workspace = files && {
    ...files,
    tree: outcome.tree ?? files.tree,
    original_tree: files.original_tree ?? files.tree,
  };
  return { history: [historyEntryOf(outcome)], ...(workspace && { workspace }) };
}
