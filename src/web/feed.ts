/** One task as it happens: all its rows, then each new batch with where the task then stands. */
import { setTimeout as sleep } from 'node:timers/promises';
import { chartOf } from '../actors/supervisor/flow/chart.ts';
import { pickedBy } from '../actors/supervisor/flow/nodes.ts';
import type { Definition } from '../protocol/definition.ts';
import { hasEnded } from '../protocol/outcome.ts';
import { placed, readTask, type StoredRecord } from '../runtime/journal/read.ts';
import { hearText } from '../runtime/queries/tail.ts';
import type { FeedEvent, Row, State, TaskHead } from './api.ts';
import type { Backend } from './backend.ts';
import { rowMaker } from './rows.ts';

const BATCH_MS = 80;
/** Whether anyone serves a task changes without a record. */
const RECHECK_MS = 3000;
/** Reading a long task takes time, so the feed rests this many times as long as it worked. */
const REST_TIMES = 4;

function statesOf(definition: Definition): State[] {
  return [...chartOf(definition).nodes.values()].map(({ name, kind, roles, edges }) => ({
    name,
    kind,
    roles,
    edges: [...edges].map(([event, to]) => ({ label: pickedBy(event) === undefined ? event : 'dispatch', to })),
  }));
}

/** Ends when `signal` is aborted. Rejects with a `UsageError` if there is no such task. */
export async function feed(
  { core: { bus }, runtime, runner }: Backend,
  id: string,
  send: (event: FeedEvent) => void,
  signal: AbortSignal,
): Promise<void> {
  const rowsOf = rowMaker();
  const taken = new Set<number>();
  let [sent, unsent]: [number, Row[]] = [0, []];
  let pinned: Pick<TaskHead, 'states' | 'roles' | 'forked'> = { states: [], roles: [] };

  function take(record: StoredRecord): void {
    unsent.push(...rowsOf(record));
    const { type, payload } = record.input;
    if (type !== 'start' && type !== 'fork') return;
    pinned = {
      states: statesOf(payload.definition),
      roles: payload.definition.roles.map(({ name }) => name),
      ...(type === 'fork' && { forked: { task_id: payload.task_id, at: payload.at } }),
    };
  }

  async function follow(): Promise<void> {
    for await (const stored of await bus.follow(id, signal)) if (!taken.delete(stored.position)) take(placed(stored));
  }

  async function report(): Promise<void> {
    for (let due = 0; !signal.aborted; ) {
      const began = performance.now();
      if (unsent.length > 0 || began >= due) {
        const [from, rows] = [sent, unsent];
        [sent, unsent] = [sent + rows.length, []];
        const outcome = await runtime.show(id);
        send({ kind: 'task', head: { outcome, ...pinned, ...runner.standing(outcome) }, from, rows });
        due = hasEnded(outcome.status) ? Number.POSITIVE_INFINITY : performance.now() + RECHECK_MS;
      }
      await sleep(Math.max(BATCH_MS, REST_TIMES * (performance.now() - began)), undefined, { signal });
    }
  }

  for (const record of (await readTask(bus, id)).records) {
    taken.add(record.position);
    take(record);
  }
  const stopHearing = await hearText(bus, id, (text) => send({ kind: 'text', ...text }));
  await Promise.all([follow(), report()]).finally(stopHearing);
}
