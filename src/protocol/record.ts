/** A journal record: one input, and all that the actor decided on it, stored atomically. */

import { z } from 'zod';
import { describeIssues, type Envelope, envelopeProblem, isEnvelope } from './envelope.ts';
import { RefusedError } from './errors.ts';
import { Facts } from './facts.ts';
import { isObject, parseJson } from './json.ts';

/** Raised whenever a release adds a type of message, or changes what an actor does with one. */
export const ENGINE = 2;

const Message = z.custom<Envelope>(isEnvelope, { error: ({ input }) => envelopeProblem(input) });

export const JournalRecord = z.looseObject({
  v: z.literal(1, 'it was written by a later release'),
  /** The `ENGINE` of its writer. */
  engine: z.number().optional(),
  /** Tells a writer whether an append that timed out was its own. */
  nonce: z.string(),
  /** The writer's clock, in epoch milliseconds: the only time that the actor sees. */
  at: z.number(),
  input: Message,
  output: z.array(Message),
  facts: Facts.optional(),
  /** The mailbox sequence of the delivery that answers for this record's messages and effects. */
  claim: z.number().optional(),
  /** `held`: the input waits for its dependencies. `expired`: they never came. Neither reaches the actor. */
  hold: z.enum(['held', 'expired']).optional(),
});
export type JournalRecord = z.infer<typeof JournalRecord>;

export function parseRecord(journal: string, data: string): JournalRecord {
  const value = parseJson(data);
  const record = JournalRecord.safeParse(value);
  if (record.success) return record.data;
  const problem = isFromLaterEngine(value) ? 'it was written by a later release' : describeIssues(record.error);
  throw new RefusedError(`A record in journal ${journal} cannot be read: ${problem}`);
}

/** Whether a record or a message says that a later engine than this one wrote it. */
export function isFromLaterEngine(value: unknown): boolean {
  return isObject(value) && typeof value.engine === 'number' && value.engine > ENGINE;
}

/** The envelopes of a record, in the order in which they happened. */
export function envelopesOf(record: Pick<JournalRecord, 'input' | 'output' | 'hold'>): Envelope[] {
  return record.hold ? record.output : [record.input, ...record.output];
}
