/** A mailbox's durable consumer on the server: making it, and telling whether anyone pulls from it. */
import { setTimeout as sleep } from 'node:timers/promises';
import { millis, nanos } from '@nats-io/transport-node';
import { z } from 'zod';
import type { JetStreamClient } from './client.ts';
import { CODES, ignoring } from './errors.ts';
import type { Durable } from './names.ts';

/** How long to wait for a process that holds messages to renew one, and for an idle one to pull again. */
const HOLDER_MS = 4000;
const PULLER_MS = 150;
/** A healthy server never leaves a pull unanswered for this long while mail is pending. */
const STALL_MS = 1000;

export const ConsumerInfo = z.object({
  name: z.string(),
  config: z.looseObject({ ack_wait: z.number(), filter_subject: z.string().optional() }),
  num_waiting: z.number(),
  num_ack_pending: z.number(),
  num_pending: z.number(),
  created: z.string(),
  delivered: z.object({ stream_seq: z.number() }),
});
export type ConsumerInfo = z.infer<typeof ConsumerInfo>;

type Named = Pick<Durable, 'stream' | 'name'>;

const find = (js: JetStreamClient, { stream, name }: Named) =>
  js.api(`CONSUMER.INFO.${stream}.${name}`, undefined, ConsumerInfo).catch(ignoring(CODES.consumerNotFound));

export async function declare(js: JetStreamClient, durable: Durable, leaseMs: number): Promise<void> {
  const { stream, name, subject } = durable;
  const ack_wait = nanos(Math.ceil(leaseMs));
  const known = await find(js, durable);
  if (known?.config.ack_wait === ack_wait) return;
  // Pending messages have no limit: a timer is one until it is due, and each process bounds its own by its slots.
  const fresh = { durable_name: name, filter_subject: subject, ack_policy: 'explicit', max_ack_pending: -1 };
  const request = { stream_name: stream, config: { ...(known?.config ?? fresh), ack_wait } };
  await js.api(`CONSUMER.CREATE.${stream}.${name}.${subject}`, request, z.unknown()).catch(async (error) => {
    // On nats-server 2.9, of two processes that make it at once, one is told that the subject is taken.
    if ((await find(js, durable))?.config.ack_wait !== ack_wait) throw error;
  });
}

/**
 * After a crash, nats-server 2.9 can await acknowledgements of messages that it has already deleted. It then spends
 * its turns failing to redeliver them, and delivers nothing new. A work queue keeps what is not acknowledged, so a
 * consumer in that state is deleted, and the processes that serve it make it again.
 */
export async function dropIfStalled(js: JetStreamClient, durable: Durable): Promise<void> {
  async function stuckAt(): Promise<string | undefined> {
    const info = await find(js, durable);
    return info && info.num_pending > 0 && info.num_waiting > 0
      ? `${info.created} ${info.delivered.stream_seq}`
      : undefined;
  }
  const first = await stuckAt();
  if (first === undefined) return;
  await sleep(STALL_MS, undefined, { ref: false });
  if ((await stuckAt()) !== first) return;
  js.log.warn({ mailbox: durable.name }, 'the server has stopped delivering; its consumer is made again');
  await js
    .api(`CONSUMER.DELETE.${durable.stream}.${durable.name}`, undefined, z.unknown())
    .catch(ignoring(CODES.consumerNotFound));
}

/** The server counts a dead holder's messages as pending too, so only an acknowledgement shows that one lives. */
export async function isServed(js: JetStreamClient, durable: Named, holderMs = HOLDER_MS): Promise<boolean> {
  const info = await find(js, durable);
  if (!info || info.num_waiting > 0) return info !== undefined;
  const heard = new AbortController();
  const subscriptions = ['$JS.ACK', '$JS.ACK.*.*'].map((start) =>
    js.connection.subscribe(`${start}.${durable.stream}.${durable.name}.>`, {
      callback: (forbidden) => {
        if (!forbidden) heard.abort();
      },
    }),
  );
  const waitMs = info.num_ack_pending > 0 ? Math.min(millis(info.config.ack_wait), holderMs) : PULLER_MS;
  await sleep(waitMs, undefined, { signal: heard.signal }).catch(() => {});
  for (const subscription of subscriptions) subscription.unsubscribe();
  return heard.signal.aborted || ((await find(js, durable))?.num_waiting ?? 0) > 0;
}
