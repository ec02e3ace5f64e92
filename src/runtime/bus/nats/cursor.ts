/** Reads a stream in batches through a throwaway consumer, which is deleted after use or expires by itself. */
import { randomUUID } from 'node:crypto';
import { type Msg, nanos } from '@nats-io/transport-node';
import { z } from 'zod';
import { Outage } from './faults.ts';
import type { Link } from './link.ts';
import type { Place } from './names.ts';

const BATCH = 512;
/** Far below the 64 MB at which the server cuts off a slow client. */
const BATCH_BYTES = 4 * 1024 * 1024;
/** Short, because a pull that a dead leader took is only found out when it should have ended. */
export const PULL_MS = 2000;
export const PULL_GRACE_MS = 1000;
const ABANDONED_MS = 15_000;

export interface Entry {
  subject: string;
  sequence: number;
  storedAt: number;
  bytes: Uint8Array;
}

/** What a delivered message's reply subject says about it. Newer servers may put two more tokens before the names. */
export function receiptOf(reply: string) {
  const tokens = reply.split('.');
  const [count = 0, sequence = 0, ordinal = 0, nanoseconds = 0] = tokens.slice(tokens.length > 9 ? 6 : 4).map(Number);
  return { count, sequence, ordinal, storedAt: Math.floor(nanoseconds / 1e6) };
}

/**
 * Yields the entries after a sequence, until there are no more or, given a signal, until that aborts. Throws an
 * `Outage` if it may have missed one: start again from the last one seen.
 */
export async function* scan(link: Link, { stream, subject }: Place, after: number, live?: AbortSignal) {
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
  const next = `$JS.API.CONSUMER.MSG.NEXT.${stream}.${name}`;
  const inbox = link.inbox();
  const subscription = link.client.subscribe(inbox, { callback: (error, message) => arrive(error ?? message) });
  const unwatch = link.watch((fault, forbidden = next) => forbidden === next && arrive(fault));
  let silence: NodeJS.Timeout | undefined;
  let ended = false;
  const end = () => {
    if (ended) return;
    ended = true;
    clearTimeout(silence);
    unwatch();
    subscription.unsubscribe();
    live?.removeEventListener('abort', end);
    link.publish(`$JS.API.CONSUMER.DELETE.${stream}.${name}`, '', inbox);
    wake();
  };

  try {
    const request = JSON.stringify({ stream_name: stream, config });
    await link.ask(`$JS.API.CONSUMER.CREATE.${stream}.${name}.${subject}`, request, z.unknown());
    live?.addEventListener('abort', end);
    const max_bytes = Math.max(BATCH_BYTES, 2 * link.maxPayload);
    const pull = JSON.stringify({
      batch: BATCH,
      max_bytes,
      ...(live ? { expires: nanos(PULL_MS) } : { no_wait: true }),
    });
    for (let owed = 0, seen = 0; !live?.aborted; ) {
      if (owed === 0) {
        owed = BATCH;
        link.publish(next, pull, inbox);
        clearTimeout(silence);
        const overdue = new Outage('a read got no answer');
        silence = setTimeout(arrive, PULL_MS + PULL_GRACE_MS, overdue);
      }
      const item = arrived.shift();
      if (item instanceof Error) throw item;
      if (!item) {
        await new Promise<void>((resolve) => {
          wake = resolve;
        });
      } else if (item.reply) {
        const { sequence, ordinal, storedAt } = receiptOf(item.reply);
        if (ordinal !== ++seen) throw new Outage('a read missed a message');
        owed--;
        yield { subject: item.subject, sequence, storedAt, bytes: item.data } satisfies Entry;
      } else {
        const { code, description = '' } = item.headers ?? {};
        const drained = code === 404 || code === 408;
        if (drained && !live) return;
        if (!drained && !/MaxBytes|Batch Completed/i.test(description)) throw new Outage(description);
        owed = 0;
      }
    }
  } finally {
    end();
  }
}
