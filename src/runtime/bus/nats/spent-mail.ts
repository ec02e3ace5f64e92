/** A work queue's files keep acknowledged mail until all in them is gone, and the newest file for longer. */
import { z } from 'zod';
import type { JetStreamClient } from './client.ts';
import type { Names } from './names.ts';

const Info = z.object({ state: z.object({ messages: z.number(), first_seq: z.number(), last_seq: z.number() }) });

/** Purges each queue up to its oldest waiting message, so mail that comes meanwhile is safe. Gives those that hold any. */
export async function dropSpentMail(js: JetStreamClient, names: Names): Promise<string[]> {
  const inUse: string[] = [];
  for (const kind of ['inbox', 'submit', 'control', 'timer'] as const) {
    const { stream } = names.streamSubject(kind);
    const { messages, first_seq, last_seq } = (await js.api(`STREAM.INFO.${stream}`, undefined, Info)).state;
    const seq = messages > 0 ? first_seq : last_seq + 1;
    // To the server, a purge up to 0 or 1 is a purge of everything.
    if (seq > 1) await js.api(`STREAM.PURGE.${stream}`, { seq }, z.unknown());
    // A task's timer holds none of its text.
    if (messages > 0 && kind !== 'timer') inUse.push(stream);
  }
  return inUse;
}
