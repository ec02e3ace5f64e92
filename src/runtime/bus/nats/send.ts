/** Makes the writes that need no condition. Consecutive writes of one kind share a round trip. */
import type { Outgoing } from '../bus.ts';
import type { JetStreamClient } from './client.ts';
import type { Journals } from './journals.ts';
import { header, publish, readOneByOne, removeAll } from './messages.ts';
import { DUE_HEADER } from './names.ts';
import type { Payloads } from './payloads.ts';

const IN_FLIGHT = 256;

export function sender(js: JetStreamClient, payloads: Payloads, journals: Journals) {
  /** Stores the write's blob, if it needs one, and resolves to the function that makes the write. */
  async function prepare(write: Outgoing): Promise<() => Promise<void>> {
    const target = targetOf(write);
    if (write.kind === 'untimer') return () => removeAll(js, target.stream, readOneByOne(js, target));
    const bytes = await payloads.pack(write.data, target.subject);
    if (write.kind === 'log') return () => journals.add(write.journal, bytes);
    return () => publish(js, target.subject, bytes, write.kind === 'timer' ? header(DUE_HEADER, write.at) : undefined);
  }

  function targetOf(write: Outgoing) {
    switch (write.kind) {
      case 'mail':
        return js.names.mailbox(write.mailbox);
      case 'log':
        return js.names.journal(write.journal);
      case 'timer':
      case 'untimer':
        return js.names.timers(write.loop, write.task);
      case 'dead':
        return js.names.streamSubject('dead');
    }
  }

  /** Records for one journal go one by one, so that a retry cannot change their order. */
  const canJoin = (batch: Outgoing[], write: Outgoing) =>
    batch.length < IN_FLIGHT &&
    batch[0]?.kind === write.kind &&
    !(write.kind === 'log' && batch.some((other) => other.kind === 'log' && other.journal === write.journal));

  return async (writes: Outgoing[]): Promise<void> => {
    const batches: Outgoing[][] = [];
    for (const write of writes) {
      const batch = batches.at(-1);
      if (batch && canJoin(batch, write)) batch.push(write);
      else batches.push([write]);
    }
    for (const batch of batches) await Promise.all((await Promise.all(batch.map(prepare))).map((make) => make()));
  };
}
