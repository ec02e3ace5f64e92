/** The view of the task index, from which a page of tasks is read without reading the rest. */
import { parseJson } from '../../../protocol/json.ts';
import { IndexEntry, type Status } from '../../../protocol/outcome.ts';
import { encodeToken, journals } from '../../../protocol/subjects.ts';
import type { Stored } from '../../bus/bus.ts';
import type { BusAndViews, IndexedTask, Views } from './store.ts';

/** A task's entry, with the positions of all its records in the index. */

const PAGE = 5000;
const ANY = 'any';

const indexKeysOf = ({ status, created_at, task_id }: IndexEntry) =>
  status === 'pruned' ? [] : [ANY, status].map((kind) => [kind, created_at, encodeToken(task_id)]);

function indexEntry({ tasks, order }: Views, { data, position }: Stored): void {
  const entry = IndexEntry.safeParse(parseJson(data)).data;
  if (!entry) return;
  const key = encodeToken(entry.task_id);
  const before = tasks.get(key);
  const latest = before && before.records > entry.records ? before : entry;
  for (const place of before ? indexKeysOf(before) : []) order.removeSync(place);
  for (const place of indexKeysOf(latest)) order.putSync(place, true);
  tasks.putSync(key, { ...latest, positions: [...(before?.positions ?? []), position] });
}

async function catchUp({ bus }: BusAndViews, views: Views): Promise<void> {
  const { marks, tasks, order } = views;
  const read = () => marks.get(journals.index)?.position ?? 0;
  views.refresh();
  const mark = marks.get(journals.index);
  // The record that the view ends at is gone if the bus was replaced or pruned. Then the view is built again.
  if (mark && (await bus.read(journals.index, mark.position - 1, 1))[0]?.data !== mark.data) {
    views.commit(() => {
      for (const table of [tasks, order]) table.clearSync();
      marks.removeSync(journals.index);
    });
  }
  for (;;) {
    views.refresh();
    const from = read();
    const page = await bus.read(journals.index, from, PAGE);
    const last = page.at(-1);
    if (!last) return;
    views.commit(() => {
      if (read() !== from) return;
      for (const record of page) indexEntry(views, record);
      marks.putSync(journals.index, { position: last.position, data: last.data });
    });
  }
}

export interface IndexQuery {
  status?: Status;
  loop?: string;
  /** An ISO time: only tasks created since. */
  since?: string;
  /** A task's id: only tasks that come after it. */
  after?: string;
  limit?: number;
}

/** Newest first. */
export async function taskIndex(
  core: BusAndViews,
  { status, loop, since = '', after, limit }: IndexQuery,
): Promise<IndexedTask[]> {
  const views = await core.views();
  await catchUp(core, views);
  const kind = status ?? ANY;
  const last = after === undefined ? undefined : views.tasks.get(encodeToken(after));
  const start = last ? [kind, last.created_at, encodeToken(last.task_id)] : [kind, '~'];
  const found: IndexedTask[] = [];
  for (const [, , key = ''] of views.order.getKeys({ start, end: [kind, since], reverse: true })) {
    if (found.length === limit) break;
    const entry = views.tasks.get(key);
    if (entry && entry.task_id !== after && (loop === undefined || entry.loop === loop)) found.push(entry);
  }
  return found;
}
