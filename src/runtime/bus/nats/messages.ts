/**
 * The stored messages of one subject: conditional and plain writes, and reads that are never stale. A publish of
 * `@nats-io/jetstream` whose answer was lost cannot tell whether it won its compare-and-set, and `append` can.
 */
import { headers, type MsgHdrs, type Payload } from '@nats-io/transport-node';
import pLimit from 'p-limit';
import { z } from 'zod';
import type { JetStreamClient } from './client.ts';
import { CODES, ignoring, TransientError } from './errors.ts';
import type { StreamSubject } from './names.ts';
import { type StoredMessage, scan } from './scan.ts';

/** An ephemeral consumer costs about as much as this many single reads. */
const MAX_SINGLE_READS = 6;

const PublishAck = z.object({ seq: z.number() });
const MessageResponse = z.object({
  message: z.object({ subject: z.string(), seq: z.number(), time: z.string(), data: z.string().default('') }),
});

export function header(name: string, value: string | number): MsgHdrs {
  const made = headers();
  made.set(name, String(value));
  return made;
}

/** Asks the stream's leader: a direct get may be answered by a replica that is behind. */
async function get(js: JetStreamClient, stream: string, query: object): Promise<StoredMessage | undefined> {
  const found = await js.api(`STREAM.MSG.GET.${stream}`, query, MessageResponse).catch(ignoring(CODES.messageNotFound));
  if (!found) return undefined;
  const { subject, seq, time, data } = found.message;
  return { subject, sequence: seq, storedAt: Date.parse(time), bytes: Buffer.from(data, 'base64') };
}

export const lastMessage = (js: JetStreamClient, { stream, subject }: StreamSubject) =>
  get(js, stream, { last_by_subj: subject });

export const nextMessage = (js: JetStreamClient, { stream, subject }: StreamSubject, after: number) =>
  get(js, stream, { seq: after + 1, next_by_subj: subject });

/** One request for each message. A work queue can be read in no other way. */
export async function* readOneByOne(js: JetStreamClient, target: StreamSubject): AsyncGenerator<StoredMessage> {
  for (
    let message = await nextMessage(js, target, 0);
    message;
    message = await nextMessage(js, target, message.sequence)
  )
    yield message;
}

/** The messages after a sequence, up to the sequence `until` or else the one that is the last when the read starts. */
export async function* readRange(
  js: JetStreamClient,
  target: StreamSubject,
  from: number,
  until?: number,
): AsyncGenerator<StoredMessage> {
  const head = until === undefined ? await lastMessage(js, target) : undefined;
  const end = until ?? head?.sequence ?? 0;
  for (let after = from, singles = 0; after < end; singles++) {
    if (singles === MAX_SINGLE_READS) {
      // The batches may stop short, on an error or on a replica that is behind. Single reads then take over again.
      singles = 0;
      try {
        for await (const message of scan(js, target, after)) {
          yield message;
          after = message.sequence;
          if (after >= end) return;
        }
      } catch (error) {
        js.log.debug({ err: error, subject: target.subject }, 'a batched read stopped short');
      }
    }
    const message = after + 1 === head?.sequence ? head : await nextMessage(js, target, after);
    if (!message) return;
    yield message;
    after = message.sequence;
  }
}

/** Stores it at least once. */
export async function publish(js: JetStreamClient, subject: string, data: Payload, extra?: MsgHdrs): Promise<void> {
  await js.withRetries(() => js.request(subject, data, PublishAck, extra));
}

/**
 * Stores it if the subject's last sequence is `after`. It carries no `Nats-Msg-Id`, with which the loser of a race
 * would be told that it won: a try whose answer was lost is recognised by its bytes.
 */
export function append(
  js: JetStreamClient,
  target: StreamSubject,
  data: Payload,
  after: number,
  { replace = false } = {},
): Promise<number | 'conflict'> {
  const condition = header('Nats-Expected-Last-Subject-Sequence', after);
  if (replace) condition.set('Nats-Rollup', 'sub');
  return js.withRetries(async (again) => {
    const stored = await js
      .request(target.subject, data, PublishAck, condition)
      .catch(ignoring(CODES.wrongLastSequence));
    if (stored) return stored.seq;
    if (!again) return 'conflict';
    const winner = await nextMessage(js, target, after);
    if (winner) return Buffer.from(data).equals(winner.bytes) ? winner.sequence : 'conflict';
    if (((await lastMessage(js, target))?.sequence ?? 0) === after)
      throw new TransientError('an earlier try is still in flight');
    return 'conflict';
  });
}

/** One at a time, because on nats-server 2.9 a purge by subject does not give the space back. */
export async function remove(js: JetStreamClient, stream: string, seq: number, overwrite = false): Promise<void> {
  await js
    .api(`STREAM.MSG.DELETE.${stream}`, { seq, no_erase: !overwrite }, z.unknown())
    .catch(ignoring(CODES.sequenceNotFound, CODES.deleteFailed));
}

/** Reads the messages to their end before it deletes any. */
export async function removeAll(
  js: JetStreamClient,
  stream: string,
  messages: AsyncIterable<{ sequence: number }> | { sequence: number }[],
  overwrite = false,
): Promise<void> {
  const sequences = [];
  for await (const { sequence } of messages) sequences.push(sequence);
  await pLimit(32).map(sequences, (sequence) => remove(js, stream, sequence, overwrite));
}
