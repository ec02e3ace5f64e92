/** Streams one task to the page: all its rows, then each new batch with the task's current outcome. */
import { setTimeout as sleep } from 'node:timers/promises';
import type { Envelope } from '../protocol/envelope.ts';
import { hasEnded } from '../protocol/outcome.ts';
import { flowStatesOf, type MessageLocation, type StreamedText, unreleased } from '../runtime/index.ts';
import type { FeedEvent, Row, TaskHeader } from './api.ts';
import { rowMaker } from './rows.ts';
import type { Backend } from './runner.ts';

const BATCH_MS = 80;
/** Whether anyone serves a task changes without a record. */
const RECHECK_MS = 3000;
/** Reading a long task takes time, so the feed rests this many times as long as it worked. */
const IDLE_RATIO = 4;

/** Ends when `signal` is aborted. Rejects with a `UsageError` if there is no such task. */
export async function feed(
  { runtime, runner, busFlags }: Backend,
  id: string,
  send: (event: FeedEvent) => void,
  signal: AbortSignal,
): Promise<void> {
  const rowOf = rowMaker();
  let [sent, unsent]: [number, Row[]] = [0, []];
  let pinned: Pick<TaskHeader, 'states' | 'roles' | 'forked' | 'attachments' | 'thread' | 'from_task'> = {
    states: [],
    roles: [],
  };

  function onMessage(message: Envelope, location: MessageLocation): void {
    unsent.push(rowOf(message, location));
    const { type, payload } = message;
    if (type === 'submit' || type === 'start')
      pinned = { ...pinned, attachments: payload.attachments, thread: payload.thread, from_task: payload.from_task };
    if (type !== 'start' && type !== 'fork') return;
    pinned = {
      ...pinned,
      states: flowStatesOf(payload.definition),
      roles: payload.definition.roles.map(({ name }) => name),
      ...(type === 'fork' && { forked: { task_id: payload.task_id, at: payload.at } }),
    };
  }

  async function readHead(): Promise<TaskHeader> {
    const outcome = await runtime.show(id);
    const isStopped = outcome.status === 'failed' || outcome.status === 'incomplete';
    const waysOn = isStopped ? await runtime[unreleased].waysOn(id) : undefined;
    return { outcome, hasEnded: hasEnded(outcome.status), busFlags, waysOn, ...pinned, ...runner.hostingOf(outcome) };
  }

  async function report(): Promise<void> {
    for (let due = 0; !signal.aborted; ) {
      const began = performance.now();
      if (unsent.length > 0 || began >= due) {
        const [from, rows] = [sent, unsent];
        [sent, unsent] = [sent + rows.length, []];
        const head = await readHead();
        send({ kind: 'task', head, from, rows });
        due = head.hasEnded ? Number.POSITIVE_INFINITY : performance.now() + RECHECK_MS;
      }
      await sleep(Math.max(BATCH_MS, IDLE_RATIO * (performance.now() - began)), undefined, { signal });
    }
  }

  const onText = (text: StreamedText) => send({ kind: 'text', ...text });
  const watch = await runtime[unreleased].watch(id, { fromStart: true, signal, onMessage, onText });
  await Promise.all([watch.ended, report()]);
}
