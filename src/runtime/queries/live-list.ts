/** Lists tasks for a view that asks again every second. A task's journals are read again only when it has changed. */
import { LRUCache } from 'lru-cache';
import pLimit from 'p-limit';
import type { Outcome } from '../../protocol/outcome.ts';
import { journals, SUPERVISOR } from '../../protocol/subjects.ts';
import type { Position } from '../bus/bus.ts';
import type { Core } from '../core/core.ts';
import { type IndexQuery, indexedLoops } from '../journal/cache/task-index.ts';
import { readOutcome } from '../journal/read.ts';
import { findTasks, type ListOptions } from './list.ts';
import { withUnreportedUsage } from './show.ts';

const AT_ONCE = 32;
const KEPT_TASKS = 2000;
const GOAL_CHARS = 400;
/** A running task's roles spend without a record in its supervisor's journal, so that is added up again this often. */
const RECOUNT_MS = 5000;

export type TaskSummary = ReturnType<typeof summaryOf>;

export interface LiveListOptions extends Omit<ListOptions, 'search'>, Pick<IndexQuery, 'words'> {
  limit: number;
  /** Counts all that `show` does, which for a task that did not succeed means reading its roles' journals. */
  fullUsage?: boolean;
}

export interface TaskPage {
  tasks: TaskSummary[];
  /** The `after` of the next page, if there is one. */
  next?: string;
}

export interface LiveList {
  page(options: LiveListOptions): Promise<TaskPage>;
  loops(): Promise<string[]>;
}

interface Known {
  head: Position;
  summary: TaskSummary;
  /** When its full usage was added up. */
  countedAt?: number;
}

function summaryOf(outcome: Outcome) {
  const { task_id, loop, goal, labels, priority, parent, created_at, status, rounds, usage, roles, questions } =
    outcome;
  const start = goal.slice(0, GOAL_CHARS).toWellFormed();
  return { task_id, loop, goal: start, labels, priority, parent, created_at, status, rounds, usage, roles, questions };
}

export function liveList(core: Core): LiveList {
  const { bus, clock } = core;
  const known = new LRUCache<string, Known>({ max: KEPT_TASKS });

  const isCounted = ({ summary, countedAt }: Known) =>
    countedAt !== undefined && (summary.status !== 'running' || clock.now() - countedAt < RECOUNT_MS);

  async function read(id: string, fullUsage: boolean): Promise<TaskSummary | undefined> {
    const head = await bus.head(journals.of(id, SUPERVISOR));
    const before = known.get(id);
    if (before?.head === head && (!fullUsage || isCounted(before))) return before.summary;
    known.delete(id);
    const outcome = await readOutcome(bus, id);
    if (!outcome) return undefined;
    const summary = summaryOf(fullUsage ? await withUnreportedUsage(bus, outcome) : outcome);
    known.set(id, { head, summary, ...(fullUsage && { countedAt: clock.now() }) });
    return summary;
  }

  return {
    async page({ limit, fullUsage = false, ...query }) {
      const found = await findTasks(core, { ...query, limit: limit + 1 });
      const ids = found.slice(0, limit).map(({ task_id }) => task_id);
      const tasks = await pLimit(AT_ONCE).map(ids, (id) => read(id, fullUsage));
      return { tasks: tasks.filter((task) => task !== undefined), ...(found.length > limit && { next: ids.at(-1) }) };
    },
    loops: () => indexedLoops(core),
  };
}
