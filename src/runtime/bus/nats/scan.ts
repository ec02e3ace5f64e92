/**
 * Reads a stream in batches through an ephemeral consumer, which is deleted after use or expires by itself. An ordered
 * consumer of `@nats-io/jetstream` takes twice as long for a journal of 30 records, and has no pull that ends at once
 * when there are no more.
 */
import { randomUUID } from 'node:crypto';
import { type Msg, nanos } from '@nats-io/transport-node';
import { z } from 'zod';
import type { JetStreamClient } from './client.ts';
import { TransientError } from './errors.ts';
import type { StreamSubject } from './names.ts';

const BATCH = 512;
/** Far below the 64 MB at which the server cuts off a slow client. */
const BATCH_BYTES = 4 * 1024 * 1024;
/** Short, because a pull that was lost with a stream's leader is noticed only when it should have expired. */
export const PULL_MS = 2000;
export const PULL_GRACE_MS = 1000;
const ABANDONED_MS = 15_000;

export interface StoredMessage {
  subject: string;
  sequence: number;
  storedAt: number;
  bytes: Uint8Array;
}

/** What a delivered message's reply subject says about it. Newer servers may put two more tokens before the names. */
export function deliveryInfo(reply: string) {
  const tokens = reply.split('.');
  const [count = 0, sequence = 0, ordinal = 0, nanoseconds = 0] = tokens.slice(tokens.length > 9 ? 6 : 4).map(Number);
  return { count, sequence, ordinal, storedAt: Math.floor(nanoseconds / 1e6) };
}

/**
 * Yields the messages after a sequence, until there are no more or, given a signal, until that aborts. Throws a
 * `TransientError` if it may have missed one: start again from the last one seen.
 */
export async function* scan(
  js: JetStreamClient,
  { stream, subject }: StreamSubject,
  after: number,
  live?: AbortSignal,
) {
  const name = `read-${randomUUID()}`;
  const config = {
    name,
    filter_subject: subject,
    deliver_policy: 'by_start_sequence',
    opt_start_seq: after + 1,
    ack_policy: 'none',
    inactive_threshold: nanos(ABANDONED_MS),
    mem_storage: true,
    num_replicas: 1,
  };
  const arrived: (Msg | Error)[] = [];
  let wake = () => {};
  const arrive = (item: Msg | Error) => {
    arrived.push(item);
    wake();
  };
  const next = js.apiSubject(`CONSUMER.MSG.NEXT.${stream}.${name}`);
  const inbox = js.inbox();
  const subscription = js.connection.subscribe(inbox, { callback: (error, message) => arrive(error ?? message) });
  const stopListening = js.onError((error, forbidden = next) => forbidden === next && arrive(error));
  let timeout: NodeJS.Timeout | undefined;
  let ended = false;
  const end = () => {
    if (ended) return;
    ended = true;
    clearTimeout(timeout);
    stopListening();
    subscription.unsubscribe();
    live?.removeEventListener('abort', end);
    js.publish(js.apiSubject(`CONSUMER.DELETE.${stream}.${name}`), '', inbox);
    wake();
  };

  try {
    const request = JSON.stringify({ stream_name: stream, config });
    await js.request(js.apiSubject(`CONSUMER.CREATE.${stream}.${name}.${subject}`), request, z.unknown());
    live?.addEventListener('abort', end);
    const max_bytes = Math.max(BATCH_BYTES, 2 * js.maxPayload);
    const pull = JSON.stringify({
      batch: BATCH,
      max_bytes,
      ...(live ? { expires: nanos(PULL_MS) } : { no_wait: true }),
    });
    for (let remaining = 0, seen = 0; !live?.aborted; ) {
      if (remaining === 0) {
        remaining = BATCH;
        js.publish(next, pull, inbox);
        clearTimeout(timeout);
        const overdue = new TransientError('a read got no answer');
        timeout = setTimeout(arrive, PULL_MS + PULL_GRACE_MS, overdue);
      }
      const item = arrived.shift();
      if (item instanceof Error) throw item;
      if (!item) {
        await new Promise<void>((resolve) => {
          wake = resolve;
        });
      } else if (item.reply) {
        const { sequence, ordinal, storedAt } = deliveryInfo(item.reply);
        if (ordinal !== ++seen) throw new TransientError('a read missed a message');
        remaining--;
        yield { subject: item.subject, sequence, storedAt, bytes: item.data } satisfies StoredMessage;
      } else {
        const { code, description = '' } = item.headers ?? {};
        const drained = code === 404 || code === 408;
        if (drained && !live) return;
        if (!drained && !/MaxBytes|Batch Completed/i.test(description)) throw new TransientError(description);
        remaining = 0;
      }
    }
  } finally {
    end();
  }
}
