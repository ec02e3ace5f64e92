/** Finds the tasks that hold copies of others' text. */
import { BOUNDS } from '../../../protocol/bounds.ts';
import { journals, SUPERVISOR } from '../../../protocol/subjects.ts';
import { groupBy } from '../../common/lists.ts';
import { assignmentOfChild, CHILD_MARK } from '../../common/task-ids.ts';
import type { Core } from '../../core/core.ts';
import type { IndexedTask } from '../../journal/cache/store.ts';
import { taskIndex } from '../../journal/cache/task-index.ts';
import { startMessageIn, withPosition } from '../../journal/read.ts';
import { HISTORY_TASKS } from '../../journal/thread.ts';

export interface TaskCopy {
  task_id: string;
  /** The task whose text it holds. */
  of: string;
  /** `follow-up`: it was started from that task. */
  as: 'fork' | 'follow-up' | 'later turn' | 'parent';
}

export async function startOf({ bus }: Core, id: string) {
  const among = async (count: number) =>
    startMessageIn((await bus.read(journals.of(id, SUPERVISOR), 0, count)).map(withPosition))?.payload;
  return (await among(2)) ?? among(2 + BOUNDS.earlySignals);
}

/** A child is part of its parent, and no copy. Its id says so even once its records are gone. */
export async function childrenOf(core: Core, tasks: IndexedTask[]): Promise<IndexedTask[]> {
  const children: IndexedTask[] = [];
  for (const { task_id: source } of tasks) {
    const isChild = ({ task_id }: IndexedTask) => assignmentOfChild(task_id, source) !== undefined;
    children.push(...(await taskIndex(core, { source })).filter(isChild));
  }
  return children;
}

/** The turns that started after one of these tasks, and soon enough to be shown it. */
async function laterTurns(core: Core, loop: string, thread: string, ids: ReadonlySet<string>): Promise<TaskCopy[]> {
  const copies: TaskCopy[] = [];
  let latest: { of: string; turnsSince: number } | undefined;
  for (const { task_id } of (await taskIndex(core, { loop, thread })).reverse()) {
    if ((!latest && !ids.has(task_id)) || !(await startOf(core, task_id))) continue;
    if (ids.has(task_id)) latest = { of: task_id, turnsSince: 0 };
    else if (latest) {
      copies.push({ task_id, of: latest.of, as: 'later turn' });
      if (++latest.turnsSince === HISTORY_TASKS) latest = undefined;
    }
  }
  return copies;
}

/** Each thread of these tasks once, with its tasks among them. */
export function threadsOf(tasks: IndexedTask[]): { loop: string; thread: string; members: IndexedTask[] }[] {
  const threads = groupBy(tasks, ({ loop, keys }) => JSON.stringify([loop, keys?.thread]));
  return [...threads.values()].flatMap((members) => {
    const [{ loop, keys }] = members;
    return keys?.thread === undefined ? [] : { loop, thread: keys.thread, members };
  });
}

export async function copiesOf(core: Core, tasks: IndexedTask[]): Promise<TaskCopy[]> {
  const ids = new Set(tasks.map(({ task_id }) => task_id));
  const copies: TaskCopy[] = [];
  for (const { loop, thread } of threadsOf(tasks)) copies.push(...(await laterTurns(core, loop, thread, ids)));
  for (const { task_id } of tasks.filter((task) => task.task_id.includes(CHILD_MARK))) {
    const parent = (await startOf(core, task_id))?.parent?.task_id;
    if (parent !== undefined && !ids.has(parent)) copies.push({ task_id: parent, of: task_id, as: 'parent' });
  }
  const holders = new Set([...ids, ...copies.flatMap(({ task_id, as }) => (as === 'parent' ? [] : task_id))]);
  for (const source of holders) {
    for (const { task_id } of await taskIndex(core, { source })) {
      const start = !holders.has(task_id) && (await startOf(core, task_id));
      if (!start || (!start.copy_of && !ids.has(source))) continue;
      copies.push({ task_id, of: source, as: start.copy_of ? 'fork' : 'follow-up' });
      holders.add(task_id);
    }
  }
  return copies;
}
