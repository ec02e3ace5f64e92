/** The stored messages of one subject: conditional and plain writes, and reads that are never stale. */
import { headers, type MsgHdrs, type Payload } from '@nats-io/transport-node';
import pLimit from 'p-limit';
import { z } from 'zod';
import { type Entry, scan } from './cursor.ts';
import { CODES, ignoring, Outage } from './faults.ts';
import type { Link } from './link.ts';
import type { Place } from './names.ts';

/** A throwaway consumer costs about as much as this many single reads. */
const SINGLE_READS = 6;

const Confirmation = z.object({ seq: z.number() });
const Found = z.object({
  message: z.object({ subject: z.string(), seq: z.number(), time: z.string(), data: z.string().default('') }),
});

export function header(name: string, value: string | number): MsgHdrs {
  const made = headers();
  made.set(name, String(value));
  return made;
}

/** Asks the stream's leader: a direct get may be answered by a replica that is behind. */
async function get(link: Link, stream: string, query: object): Promise<Entry | undefined> {
  const found = await link.api(`STREAM.MSG.GET.${stream}`, query, Found).catch(ignoring(CODES.messageNotFound));
  if (!found) return undefined;
  const { subject, seq, time, data } = found.message;
  return { subject, sequence: seq, storedAt: Date.parse(time), bytes: Buffer.from(data, 'base64') };
}

export const last = (link: Link, { stream, subject }: Place) => get(link, stream, { last_by_subj: subject });

export const next = (link: Link, { stream, subject }: Place, after: number) =>
  get(link, stream, { seq: after + 1, next_by_subj: subject });

/** One request an entry. A work queue can be read in no other way. */
export async function* walk(link: Link, place: Place): AsyncGenerator<Entry> {
  for (let entry = await next(link, place, 0); entry; entry = await next(link, place, entry.sequence)) yield entry;
}

/** The entries after a sequence, up to the sequence `until` or else the one that is the last when the read starts. */
export async function* range(link: Link, place: Place, from: number, until?: number): AsyncGenerator<Entry> {
  const head = until === undefined ? await last(link, place) : undefined;
  const end = until ?? head?.sequence ?? 0;
  for (let after = from, singles = 0; after < end; singles++) {
    if (singles === SINGLE_READS) {
      // The batches may stop short, on a fault or on a replica that is behind. Single reads then take over again.
      singles = 0;
      try {
        for await (const entry of scan(link, place, after)) {
          yield entry;
          after = entry.sequence;
          if (after >= end) return;
        }
      } catch (error) {
        link.log.debug({ err: error, subject: place.subject }, 'a batched read stopped short');
      }
    }
    const entry = after + 1 === head?.sequence ? head : await next(link, place, after);
    if (!entry) return;
    yield entry;
    after = entry.sequence;
  }
}

/** Stores it at least once. */
export async function publish(link: Link, subject: string, data: Payload, extra?: MsgHdrs): Promise<void> {
  await link.persist(() => link.ask(subject, data, Confirmation, extra));
}

/**
 * Stores it if the subject's last sequence is `after`. It carries no `Nats-Msg-Id`, with which the loser of a race
 * would be told that it won: a try whose answer was lost is recognised by its bytes.
 */
export function append(
  link: Link,
  place: Place,
  data: Payload,
  after: number,
  { replace = false } = {},
): Promise<number | 'conflict'> {
  const condition = header('Nats-Expected-Last-Subject-Sequence', after);
  if (replace) condition.set('Nats-Rollup', 'sub');
  return link.persist(async (again) => {
    const stored = await link
      .ask(place.subject, data, Confirmation, condition)
      .catch(ignoring(CODES.wrongLastSequence));
    if (stored) return stored.seq;
    if (!again) return 'conflict';
    const winner = await next(link, place, after);
    if (winner) return Buffer.from(data).equals(winner.bytes) ? winner.sequence : 'conflict';
    if (((await last(link, place))?.sequence ?? 0) === after) throw new Outage('an earlier try is still in flight');
    return 'conflict';
  });
}

/** One at a time, because on nats-server 2.9 a purge by subject does not give the space back. */
export async function remove(link: Link, stream: string, seq: number, overwrite = false): Promise<void> {
  await link
    .api(`STREAM.MSG.DELETE.${stream}`, { seq, no_erase: !overwrite }, z.unknown())
    .catch(ignoring(CODES.sequenceNotFound, CODES.deleteFailed));
}

export async function removeAll(link: Link, stream: string, sequences: number[], overwrite = false): Promise<void> {
  const limit = pLimit(32);
  await Promise.all(sequences.map((sequence) => limit(remove, link, stream, sequence, overwrite)));
}
