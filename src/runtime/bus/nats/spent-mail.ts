/** A work queue's files keep acknowledged mail until all in them is gone, and the newest file for longer. */
import { z } from 'zod';
import type { JetStreamClient } from './client.ts';
import { QUEUE_KINDS } from './names.ts';
import { streamState } from './stream-api.ts';

/** Purges each queue up to its oldest waiting message, so mail that comes meanwhile is safe. Gives those that hold any. */
export async function dropSpentMail(js: JetStreamClient): Promise<string[]> {
  const inUse: string[] = [];
  for (const kind of QUEUE_KINDS) {
    const { stream } = js.names.streamSubject(kind);
    const { messages, first_seq, last_seq } = await streamState(js, stream);
    const seq = messages > 0 ? first_seq : last_seq + 1;
    // To the server, a purge up to 0 or 1 is a purge of everything.
    if (seq > 1) await js.api(`STREAM.PURGE.${stream}`, { seq }, z.unknown());
    // A task's timer holds none of its text.
    if (messages > 0 && kind !== 'timer') inUse.push(stream);
  }
  return inUse;
}
