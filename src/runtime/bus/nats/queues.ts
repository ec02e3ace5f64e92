/** Counts the mail that waits in each mailbox, from the server's own figures and without reading the mail. */
import { z } from 'zod';
import type { Queue } from '../bus.ts';
import { mailboxOf } from '../subjects.ts';
import type { JetStreamClient } from './client.ts';
import { ConsumerInfo, isServed } from './durable.ts';
import { nextMessage } from './messages.ts';
import type { StreamSubject } from './names.ts';
import { countBySubject } from './stream-api.ts';

/** A consumer of ours whose slots are all full renews a lease four times a second. */
const HEARTBEAT_MS = 750;

const Page = z.object({ total: z.number(), consumers: z.array(ConsumerInfo).nullable() });

async function consumersBySubject(js: JetStreamClient, stream: string): Promise<Map<string, ConsumerInfo>> {
  const all: ConsumerInfo[] = [];
  for (;;) {
    const { total, consumers } = await js.api(`CONSUMER.LIST.${stream}`, { offset: all.length }, Page);
    all.push(...(consumers ?? []));
    if (!consumers?.length || all.length >= total)
      return new Map(all.map((each) => [each.config.filter_subject ?? '', each]));
  }
}

/** The server counts what a dead process held as delivered too, but that mail waits. */
async function backlogOf(
  js: JetStreamClient,
  target: StreamSubject,
  stored: number,
  consumer: ConsumerInfo | undefined,
) {
  const isHeld =
    consumer !== undefined &&
    consumer.num_ack_pending > 0 &&
    (consumer.num_waiting > 0 || (await isServed(js, { ...target, name: consumer.name }, HEARTBEAT_MS)));
  const waiting = stored - (isHeld ? consumer.num_ack_pending : 0);
  const oldest = waiting > 0 ? await nextMessage(js, target, isHeld ? consumer.delivered.stream_seq : 0) : undefined;
  return { waiting: oldest ? waiting : 0, oldestAt: oldest?.storedAt };
}

async function queuesIn(js: JetStreamClient, target: StreamSubject): Promise<Queue[]> {
  const { stream } = target;
  const [counts, consumers] = await Promise.all([countBySubject(js, target), consumersBySubject(js, stream)]);
  const queues = [...new Set([...counts.keys(), ...consumers.keys()])].map(async (subject) => {
    const mailbox = mailboxOf(subject.slice(js.names.subject('').length));
    if (!mailbox) return [];
    return {
      mailbox,
      ...(await backlogOf(js, { stream, subject }, counts.get(subject) ?? 0, consumers.get(subject))),
    };
  });
  return (await Promise.all(queues)).flat();
}

export async function listQueues(js: JetStreamClient): Promise<Queue[]> {
  const kinds = ['control', 'inbox', 'submit'] as const;
  return (await Promise.all(kinds.map((kind) => queuesIn(js, js.names.streamSubject(kind))))).flat();
}
