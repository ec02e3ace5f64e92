/** The values on a task's blackboard, as its supervisor's journal has them. */
import { createHash } from 'node:crypto';
import { TASK_KEY_PREFIX } from '../../../actors/supervisor/blackboard.ts';
import type { Envelope } from '../../../protocol/envelope.ts';
import { envelopesOf, parseRecord } from '../../../protocol/record.ts';
import { journals, SUPERVISOR } from '../../../protocol/subjects.ts';
import { Entry } from '../../../protocol/work.ts';
import type { BusAndViews, Views } from './store.ts';

type TaskRef = Pick<Envelope, 'task_id' | 'trace_id'>;

function slot({ key, owner, attempt }: Pick<Entry, 'key' | 'owner' | 'attempt'>): string {
  const parts = attempt === undefined || key.startsWith(TASK_KEY_PREFIX) ? [owner, key] : [owner, key, attempt];
  return createHash('sha1').update(JSON.stringify(parts)).digest('hex');
}

const rangeOf = (trace_id: string) => ({ start: [trace_id], end: [trace_id, '~'] });
const parse = (json: string | undefined) => (json === undefined ? undefined : Entry.parse(JSON.parse(json)));

function writesIn({ type, payload }: Envelope): Entry[] {
  if (type === 'entry') return [payload];
  if (type !== 'start') return [];
  const facts = { goal: payload.goal, input: payload.input ?? null };
  return Object.entries(facts).map(([name, value]) => ({
    key: `${TASK_KEY_PREFIX}${name}`,
    value,
    version: 1,
    by: SUPERVISOR,
  }));
}

/** Puts the writes that the messages hold into a table of entries. */
export function applyWrites(
  messages: Envelope[],
  table: { get(slot: string): Entry | undefined; set(slot: string, entry: Entry): unknown },
): void {
  for (const { append, ...entry } of messages.flatMap(writesIn)) {
    const at = slot(entry);
    const list = append && (table.get(at)?.value ?? []);
    table.set(at, Array.isArray(list) ? { ...entry, value: [...list, entry.value] } : entry);
  }
}

/** A view counts only once it has read the journal to its head. */
async function current(cached: BusAndViews, task: TaskRef): Promise<Views> {
  const { task_id, trace_id } = task;
  const views = await cached.views();
  const read = () => views.marks.get(trace_id)?.position ?? 0;
  views.refresh();
  const from = read();
  const stored = await cached.bus.read(journals.of(task_id, SUPERVISOR), from);
  // The cache may be emptied at any time, and the rest of a journal must not be applied to nothing.
  if (read() < from) return current(cached, task);
  const last = stored.at(-1);
  if (!last) return views;
  views.commit(() => {
    const unread = stored.filter(({ position }) => position > read());
    if (unread.length === 0 || read() < from) return;
    applyWrites(
      unread.flatMap(({ journal, data }) => envelopesOf(parseRecord(journal, data))),
      {
        get: (at) => parse(views.entries.get([trace_id, at])),
        set: (at, entry) => views.entries.putSync([trace_id, at], JSON.stringify(entry)),
      },
    );
    views.marks.putSync(trace_id, { position: last.position });
  });
  views.refresh();
  return views;
}

/** One entry, or with no key, the list of keys. `owner` asks for that role's private entries. Each attempt has its own. */
export async function readBlackboard(
  core: BusAndViews,
  task: TaskRef,
  key: string | undefined,
  owner: string | undefined,
  attempt?: number,
): Promise<unknown> {
  const { entries } = await current(core, task);
  if (key !== undefined) {
    const { value = null, version = 0, by } = parse(entries.get([task.trace_id, slot({ key, owner, attempt })])) ?? {};
    return { key, value, version, by };
  }
  return [...entries.getRange(rangeOf(task.trace_id))]
    .flatMap(({ value }) => parse(value) ?? [])
    .filter((entry) => entry.owner === owner && (entry.attempt ?? attempt) === attempt)
    .map(({ key, version, by }) => ({ key, version, by }))
    .sort((a, b) => (a.key < b.key ? -1 : 1));
}

export async function forgetBlackboard(core: BusAndViews, trace_id: string): Promise<void> {
  const { marks, entries, commit } = await core.views();
  if (!marks.doesExist(trace_id)) return;
  commit(() => {
    for (const key of [...entries.getKeys(rangeOf(trace_id))]) entries.removeSync(key);
    marks.removeSync(trace_id);
  });
}
