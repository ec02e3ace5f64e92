/** The view of the task index, from which a page of tasks is read without reading the rest. */
import { createHash } from 'node:crypto';
import pLimit from 'p-limit';
import { BOUNDS } from '../../../protocol/bounds.ts';
import { parseJson } from '../../../protocol/json.ts';
import { IndexEntry, type Status } from '../../../protocol/outcome.ts';
import { decodeToken, encodeToken, journals } from '../../../protocol/subjects.ts';
import type { Position } from '../../bus/bus.ts';
import { outcomeIn, readSupervisor } from '../read.ts';
import { indexKeysOf } from './index-keys.ts';
import type { BusAndViews, IndexedTask, Views } from './store.ts';

const PAGE = 5000;
const PARALLEL_READS = 32;
const MARK = '~index';
/** Two lists: of all tasks, and of those whose entry does not say what they are found by. */
const ANY = 'any';
const KEYLESS = 'keyless';
/** Starts the name of each loop's list, so that the loops can be read off the lists. */
const LOOP = 'loop ';

export interface IndexQuery {
  status?: Status;
  loop?: string;
  /** Tasks that have all of these. */
  labels?: Record<string, string>;
  thread?: string;
  /** A task's id: only its forks, and the tasks that start from it. */
  source?: string;
  /** Tasks whose goal or answer holds this text, in any case. */
  search?: string;
  /** In place of `search`: its goal and answer hold these words in any order, or this is a part of its id. */
  words?: string;
  /** An ISO time: only tasks created since. */
  since?: string;
  /** The id of the last task of the page before. */
  after?: string;
  limit?: number;
}

const hashOf = (text: string) => createHash('sha1').update(text).digest('base64').slice(0, 20);
const fold = (text: string) => text.normalize('NFKC').toLowerCase().replace(/\s+/g, ' ').trim();

/** The lists that hold the tasks with these traits. */
function listsFor({ status, loop, labels = {}, thread, source }: IndexQuery): string[] {
  const traits = [
    ...Object.entries({ thread, source }).filter(([, value]) => value !== undefined),
    ...Object.entries(labels).map((label) => ['label', ...label]),
  ];
  return [
    ...(status ? [status] : []),
    ...(loop === undefined ? [] : [LOOP + encodeToken(loop.slice(0, BOUNDS.idBytes))]),
    ...traits.map((trait) => hashOf(JSON.stringify(trait))),
  ];
}

/** Whether the task with this text and encoded id is one that the query searches for. Undefined if any is. */
function matcherFor({ search, words }: IndexQuery): ((text: string, id: string) => boolean) | undefined {
  const phrase = fold(words ?? search ?? '');
  if (phrase === '') return undefined;
  if (words === undefined) return (text) => text.includes(phrase);
  const each = [...new Set(phrase.split(' '))];
  const spelt = (id: string) => (id.includes('=') ? fold(decodeToken(id)) : id.toLowerCase());
  return (text, id) => each.every((word) => text.includes(word)) || spelt(id).includes(phrase);
}

const listsOf = ({ status, loop, keys }: IndexedTask) =>
  status === 'pruned' ? [] : [ANY, ...(keys ? [] : [KEYLESS]), ...listsFor({ status, loop, ...keys })];

function indexEntry({ tasks, order, texts }: Views, { keys, ...entry }: IndexEntry, added: Position[]): void {
  const id = encodeToken(entry.task_id);
  const before = tasks.get(id);
  const positions = [...(before?.positions ?? []), ...added];
  if (before && before.records > entry.records) return void tasks.putSync(id, { ...before, positions });
  const { text, ...traits } = keys ?? {};
  const task = { ...entry, ...(keys && { keys: traits }), positions };
  const [left, joined] = [before ? listsOf(before) : [], listsOf(task)];
  // A fork's time of creation changes when it is made.
  const kept = before?.created_at === task.created_at ? left.filter((list) => joined.includes(list)) : [];
  if (before) {
    for (const list of left) if (!kept.includes(list)) order.removeSync([list, before.created_at, id]);
    texts.removeSync([before.created_at, id]);
  }
  for (const list of joined) if (!kept.includes(list)) order.putSync([list, task.created_at, id], true);
  if (text) texts.putSync([task.created_at, id], text.map(fold).join('\n'));
  tasks.putSync(id, task);
}

async function currentViews(core: BusAndViews): Promise<Views> {
  const { bus } = core;
  const views = await core.views();
  const { marks, tasks, order, texts } = views;
  const read = () => marks.get(MARK)?.position ?? 0;
  views.refresh();
  const mark = marks.get(MARK);
  // The record that the view ends at is gone if the bus was replaced or pruned. Then the view is built again.
  if (mark && hashOf((await bus.read(journals.index, mark.position - 1, 1))[0]?.data ?? '') !== mark.hash) {
    views.commit(() => {
      for (const table of [tasks, order, texts]) table.clearSync();
      marks.removeSync(MARK);
    });
  }
  for (;;) {
    views.refresh();
    const from = read();
    const page = await bus.read(journals.index, from, PAGE);
    const last = page.at(-1);
    if (!last) return views;
    views.commit(() => {
      if (read() !== from) return;
      for (const { data, position } of page) {
        const entry = IndexEntry.safeParse(parseJson(data)).data;
        if (entry) indexEntry(views, entry, [position]);
      }
      marks.putSync(MARK, { position: last.position, hash: hashOf(last.data) });
    });
  }
}

const newestFirst = (list: string[], since = '', from = ['~']) => ({
  start: [...list, ...from],
  end: [...list, since],
  reverse: true,
});

/** Reads the journals of the first release's tasks, once, for what their entries leave out. */
async function addMissingKeys({ bus }: BusAndViews, views: Views): Promise<void> {
  const keyless = [...views.order.getKeys(newestFirst([KEYLESS]))].flatMap(
    ([, , id = '']) => views.tasks.get(id) ?? [],
  );
  if (keyless.length === 0) return;
  const entries = await pLimit(PARALLEL_READS).map(keyless, async (task) => {
    const records = await readSupervisor(bus, task.task_id);
    const first = records[0]?.input;
    const hasOrigin = first?.type === 'submit' || first?.type === 'start';
    return { ...task, keys: hasOrigin ? indexKeysOf(first.payload, outcomeIn(records)?.output) : { text: [] } };
  });
  views.commit(() => {
    for (const entry of entries) indexEntry(views, entry, []);
  });
  views.refresh();
}

/** The names of the loops that have tasks. It reads one key for each. */
export async function indexedLoops(core: BusAndViews): Promise<string[]> {
  const views = await currentViews(core);
  const loops: string[] = [];
  for (let start = [LOOP]; ; ) {
    const [[list = ''] = []] = views.order.getKeys({ start, limit: 1 });
    if (!list.startsWith(LOOP)) return loops;
    loops.push(decodeToken(list.slice(LOOP.length)));
    start = [list, '~'];
  }
}

/** Newest first. It walks the shortest list that the query names, or for a search alone, the table of texts. */
export async function taskIndex(core: BusAndViews, query: IndexQuery): Promise<IndexedTask[]> {
  const { labels, thread, source, since, after, limit } = query;
  const views = await currentViews(core);
  const { tasks, order, texts } = views;
  const matches = matcherFor(query);
  if ((labels ?? thread ?? source ?? matches) !== undefined) await addMissingKeys(core, views);

  const lists = listsFor(query);
  const lengths = new Map(lists.map((list) => [list, lists.length > 1 ? order.getKeysCount(newestFirst([list])) : 0]));
  const [shortest, ...others] = lists.sort((a, b) => Number(lengths.get(a)) - Number(lengths.get(b)));
  const last = after === undefined ? undefined : tasks.get(encodeToken(after));
  const from = last && [last.created_at, encodeToken(last.task_id)];
  const places =
    matches && shortest === undefined
      ? texts
          .getRange(newestFirst([], since, from))
          .filter(({ key: [, id = ''], value }) => matches(value, id))
          .map(({ key }) => key)
      : order
          .getKeys(newestFirst([shortest ?? ANY], since, from))
          .map(([, ...place]) => place)
          .filter((place) => others.every((list) => order.doesExist([list, ...place])))
          .filter((place) => !matches || matches(texts.get(place) ?? '', place[1] ?? ''));

  const found: IndexedTask[] = [];
  for (const [, id = ''] of places) {
    if (found.length === limit) break;
    const task = tasks.get(id);
    if (task && task.task_id !== after) found.push(task);
  }
  return found;
}

/** By id, also those that were deleted. */
export async function indexedTasks(core: BusAndViews, ids: string[]): Promise<IndexedTask[]> {
  const views = await currentViews(core);
  return ids.flatMap((id) => views.tasks.get(encodeToken(id)) ?? []);
}
