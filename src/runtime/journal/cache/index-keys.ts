/** What a task is found by in the index. */
import { BOUNDS } from '../../../protocol/bounds.ts';
import type { Start, Submit } from '../../../protocol/control.ts';
import type { IndexEntry } from '../../../protocol/outcome.ts';
import { asText } from '../../../protocol/text.ts';

export type IndexKeys = NonNullable<IndexEntry['keys']>;

const startOf = (text: string) => text.slice(0, BOUNDS.searchedChars).toWellFormed();

/** Each word that the goal's start lacks, once. */
function laterWordsOf(goal: string): string[] {
  if (goal.length <= BOUNDS.searchedChars) return [];
  const known = new Set(startOf(goal).split(/\s+/));
  const words = new Set(goal.split(/\s+/).filter((word) => !known.has(word)));
  return [[...words].join(' ').slice(0, BOUNDS.searchedWordsChars).toWellFormed()];
}

export function indexKeysOf(task: Submit & Pick<Start, 'copy_of' | 'parent'>, output: unknown = null): IndexKeys {
  const { goal, labels, thread, copy_of, parent, from_task } = task;
  return {
    labels,
    thread,
    source: copy_of?.task_id ?? parent?.task_id ?? from_task,
    text: [startOf(goal), ...(output === null ? [] : [startOf(asText(output))]), ...laterWordsOf(goal)],
  };
}
