/** Makes the writes that need no condition. Those of one kind that stand together share a round trip. */
import type { Outgoing } from '../bus.ts';
import { DUE_HEADER } from './consumer.ts';
import { header, publish, removeAll, walk } from './entries.ts';
import type { Journals } from './journals.ts';
import type { Link } from './link.ts';
import type { Names } from './names.ts';
import type { Values } from './values.ts';

const IN_FLIGHT = 256;

export function sender(link: Link, names: Names, values: Values, journals: Journals) {
  async function dropTimers(loop: string, task: string): Promise<void> {
    const place = names.timers(loop, task);
    const sequences = [];
    for await (const { sequence } of walk(link, place)) sequences.push(sequence);
    await removeAll(link, place.stream, sequences);
  }

  /** Stores the write's blob, if it needs one, and resolves to what makes the write. */
  async function prepare(write: Outgoing): Promise<() => Promise<void>> {
    if (write.kind === 'untimer') return () => dropTimers(write.loop, write.task);
    const { subject } = placeOf(write);
    const bytes = await values.pack(write.data, subject);
    if (write.kind === 'log') return () => journals.add(write.journal, bytes);
    return () => publish(link, subject, bytes, write.kind === 'timer' ? header(DUE_HEADER, write.at) : undefined);
  }

  function placeOf(write: Exclude<Outgoing, { kind: 'untimer' }>) {
    switch (write.kind) {
      case 'mail':
        return names.mailbox(write.mailbox);
      case 'log':
        return names.journal(write.journal);
      case 'timer':
        return names.timers(write.loop, write.task);
      case 'dead':
        return names.place('dead');
    }
  }

  /** Records for one journal go one by one, so that a retry cannot change their order. */
  const joins = (run: Outgoing[], write: Outgoing) =>
    run.length < IN_FLIGHT &&
    run[0]?.kind === write.kind &&
    !(write.kind === 'log' && run.some((other) => other.kind === 'log' && other.journal === write.journal));

  return async (writes: Outgoing[]): Promise<void> => {
    const runs: Outgoing[][] = [];
    for (const write of writes) {
      const run = runs.at(-1);
      if (run && joins(run, write)) run.push(write);
      else runs.push([write]);
    }
    for (const run of runs) await Promise.all((await Promise.all(run.map(prepare))).map((make) => make()));
  };
}
