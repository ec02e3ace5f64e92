/** Makes the writes that need no condition. Consecutive writes of one kind share a round trip. */
import type { Outgoing } from '../bus.ts';
import type { JetStreamClient } from './client.ts';
import type { Journals } from './journals.ts';
import { header, publish, readOneByOne, removeAll } from './messages.ts';
import { DUE_HEADER, type Names } from './names.ts';
import type { Payloads } from './payloads.ts';

const IN_FLIGHT = 256;

export function sender(js: JetStreamClient, names: Names, payloads: Payloads, journals: Journals) {
  async function dropTimers(loop: string, task: string): Promise<void> {
    const target = names.timers(loop, task);
    const sequences = [];
    for await (const { sequence } of readOneByOne(js, target)) sequences.push(sequence);
    await removeAll(js, target.stream, sequences);
  }

  /** Stores the write's blob, if it needs one, and resolves to the function that makes the write. */
  async function prepare(write: Outgoing): Promise<() => Promise<void>> {
    if (write.kind === 'untimer') return () => dropTimers(write.loop, write.task);
    const { subject } = targetOf(write);
    const bytes = await payloads.pack(write.data, subject);
    if (write.kind === 'log') return () => journals.add(write.journal, bytes);
    return () => publish(js, subject, bytes, write.kind === 'timer' ? header(DUE_HEADER, write.at) : undefined);
  }

  function targetOf(write: Exclude<Outgoing, { kind: 'untimer' }>) {
    switch (write.kind) {
      case 'mail':
        return names.mailbox(write.mailbox);
      case 'log':
        return names.journal(write.journal);
      case 'timer':
        return names.timers(write.loop, write.task);
      case 'dead':
        return names.streamSubject('dead');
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
