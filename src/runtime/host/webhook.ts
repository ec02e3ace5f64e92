/** Announces stored questions to the loop's webhook. A question stands whether or not the call gets through. */
import { setMaxListeners } from 'node:events';
import type { Envelope } from '../../protocol/envelope.ts';
import { messageOf } from '../../protocol/text.ts';
import type { Loop } from '../config/loop.ts';
import type { Core } from '../core/core.ts';

const TIMEOUT_MS = 5000;
const WAITS_MS = [500, 2000];
/** `run` closes right after it asks. This lets a call and its first retry out, and bounds what a dead receiver costs. */
const GRACE_MS = 2000;

export interface Webhook {
  announce(message: Envelope<'question'>): void;
  /** Resolves when the calls in flight have ended, or have been given up. */
  close(): Promise<void>;
}

export function openWebhook({ clock, log }: Core, loop: Loop): Webhook {
  const { approvals, definition } = loop;
  const calls = new Set<Promise<void>>();
  const closed = new AbortController();
  setMaxListeners(0, closed.signal);

  const pause = (ms: number) =>
    new Promise<void>((resolve) => {
      const wake = () => {
        cancelTimer();
        closed.signal.removeEventListener('abort', wake);
        resolve();
      };
      const cancelTimer = clock.after(ms, wake);
      closed.signal.addEventListener('abort', wake);
    });

  /** Gives the status, or why there is none. The URL is often a secret, so no message quotes it. */
  async function post(url: string, { task_id, payload: question, idempotency_key }: Envelope<'question'>) {
    const late = new AbortController();
    const cancelTimer = clock.after(TIMEOUT_MS, () => late.abort(new Error('it gave no answer in time')));
    const response = await fetch(url, {
      method: 'POST',
      headers: { 'content-type': 'application/json', 'idempotency-key': encodeURI(idempotency_key.toWellFormed()) },
      // Chat services show `text`.
      body: JSON.stringify({
        text: `Task ${task_id} asks: ${question.text}`,
        task_id,
        loop: definition.name,
        question,
      }),
      signal: AbortSignal.any([closed.signal, late.signal]),
    }).catch((error) => messageOf(error.cause ?? error).replaceAll(url, 'approvals.notify'));
    cancelTimer();
    if (typeof response === 'string') return response;
    await response.body?.cancel().catch(() => {});
    return response.status;
  }

  async function deliver(url: string, message: Envelope<'question'>): Promise<void> {
    let result = await post(url, message);
    for (const wait of WAITS_MS) {
      if (closed.signal.aborted || (typeof result === 'number' && result < 500 && result !== 429)) break;
      await pause(wait);
      if (!closed.signal.aborted) result = await post(url, message);
    }
    if (typeof result === 'number' && result < 300) return;
    const { trace_id, task_id, payload } = message;
    const problem = typeof result === 'number' ? `status ${result}` : result;
    log.warn({ trace_id, task_id, question: payload.id, problem }, 'the webhook was not told');
  }

  return {
    announce(message) {
      if (!approvals.notify) return;
      const call = deliver(approvals.notify, message).finally(() => calls.delete(call));
      calls.add(call);
    },
    async close() {
      if (calls.size === 0) return;
      const cancelTimer = clock.after(GRACE_MS, () =>
        closed.abort(new Error('it gave no answer before the process ended')),
      );
      await Promise.all(calls);
      cancelTimer();
    },
  };
}
