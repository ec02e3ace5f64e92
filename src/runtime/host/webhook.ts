/** Announces a stored question to the loop's webhook. The question stands whether or not the call gets through. */
import type { Envelope } from '../../protocol/envelope.ts';
import { messageOf } from '../../protocol/text.ts';
import { sleep } from '../clock.ts';
import type { Core } from '../core.ts';
import type { Hosted } from './hosted.ts';

const TIMEOUT_MS = 5000;
const WAITS_MS = [0, 500, 2000];

export function notifyOf({ clock, log }: Core, { loop, name, redactor }: Hosted, message: Envelope<'question'>): void {
  const url = loop.approvals.notify;
  if (!url) return;
  const { task_id, trace_id, payload: question, idempotency_key } = message;
  // Chat services show `text`.
  const body = JSON.stringify({ text: `Task ${task_id} asks: ${question.text}`, task_id, loop: name, question });
  const headers = { 'content-type': 'application/json', 'idempotency-key': encodeURI(idempotency_key.toWellFormed()) };

  async function post(target: string): Promise<void> {
    let problem = '';
    for (const wait of WAITS_MS) {
      await sleep(clock, wait);
      const response = await fetch(target, {
        method: 'POST',
        headers,
        body,
        signal: AbortSignal.timeout(TIMEOUT_MS),
      }).catch(messageOf);
      problem = typeof response === 'string' ? response : `status ${response.status}`;
      if (typeof response === 'string') continue;
      await response.body?.cancel().catch(() => {});
      if (response.ok) return;
      if (response.status < 500 && response.status !== 429) break;
    }
    log.warn({ trace_id, task_id, question: question.id, problem: redactor.text(problem) }, 'the webhook was not told');
  }
  void post(url);
}
