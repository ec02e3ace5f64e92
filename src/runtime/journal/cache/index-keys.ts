/** What a task is found by in the index. */
import { BOUNDS } from '../../../protocol/bounds.ts';
import type { Start, Submit } from '../../../protocol/control.ts';
import type { IndexEntry } from '../../../protocol/outcome.ts';
import { asText } from '../../../protocol/text.ts';

export type IndexKeys = NonNullable<IndexEntry['keys']>;

export function indexKeysOf(task: Submit & Pick<Start, 'copy_of' | 'parent'>, output: unknown = null): IndexKeys {
  const { goal, labels, thread, copy_of, parent, from_task } = task;
  const text = output === null ? [goal] : [goal, asText(output)];
  return {
    labels,
    thread,
    source: copy_of?.task_id ?? parent?.task_id ?? from_task,
    text: text.map((part) => part.slice(0, BOUNDS.searchedChars).toWellFormed()),
  };
}
