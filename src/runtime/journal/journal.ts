/** An actor with its journal: the state that the records come to, and the one way to add a record. */

import { type Actor, arrivalOf } from '../../actors/base/actor.ts';
import { Recorder } from '../../actors/base/recorder.ts';
import type { Envelope } from '../../protocol/envelope.ts';
import { extend } from '../../protocol/extend.ts';
import { ENGINE, envelopesOf, type JournalRecord, parseRecord } from '../../protocol/record.ts';
import type { JournalId } from '../../protocol/subjects.ts';
import type { Bus, Outgoing, Position } from '../bus/bus.ts';
import type { Clock } from '../common/clock.ts';
import { Playback, restore, sinceTombstone } from './restore.ts';

/** What became of an earlier message with the same idempotency key. */
export interface SeenMessage {
  version: number;
  position: Position;
  claim: number | undefined;
}

export type Entry = Pick<JournalRecord, 'input' | 'at' | 'claim' | 'hold'>;

export class Journal<State> {
  state: State;
  head: Position = 0;
  length = 0;
  /** The latest record whose input came from a mailbox. */
  claimed: Position = 0;
  /** Messages that wait for their dependencies. */
  held: readonly Envelope[] = [];
  readonly ids = new Set<string>();
  readonly seen = new Map<string, SeenMessage>();

  readonly id: JournalId;
  readonly actor: Actor<State>;
  readonly #core: { bus: Bus; clock: Clock };

  constructor(core: { bus: Bus; clock: Clock }, id: JournalId, actor: Actor<State>) {
    this.#core = core;
    this.id = id;
    this.actor = actor;
    this.state = actor.initial;
  }

  async read(after: Position): Promise<(JournalRecord & { position: Position })[]> {
    const stored = await this.#core.bus.read(this.id, after);
    return stored.map(({ data, position }) => extend(parseRecord(this.id, data), { position }));
  }

  /** Takes in what others have appended, and gives it. Throws `Diverged`. */
  async catchUp(): Promise<JournalRecord[]> {
    const records = await this.read(this.head);
    for (const record of sinceTombstone(records))
      this.#indexRecord(record, record.position, restore(this.actor, this.state, new Playback(record)));
    return records;
  }

  /**
   * Decides on an input and stores the decision as one record, then makes the writes that it asks for. Undefined if
   * another writer got there first: then nothing was done.
   */
  async append(
    entry: Entry,
    writes: (record: JournalRecord, state: State) => Outgoing[],
  ): Promise<JournalRecord | undefined> {
    const { input, at, hold } = entry;
    const recorder = new Recorder();
    const { state, output } = hold
      ? { state: this.state, output: [] }
      : this.actor.step(this.state, arrivalOf(input, at, recorder));
    const record: JournalRecord = {
      v: 1,
      engine: ENGINE,
      nonce: this.#core.clock.unique(),
      ...entry,
      output,
      facts: recorder.facts,
    };
    const position = await this.#core.bus.append(this.id, JSON.stringify(record), this.head, writes(record, state));
    if (position === 'conflict') return undefined;
    this.#indexRecord(record, position, state);
    return record;
  }

  #indexRecord(record: JournalRecord, position: Position, state: State): void {
    const { input, claim, hold } = record;
    this.state = state;
    this.head = position;
    this.length += 1;
    for (const { id } of envelopesOf(record)) this.ids.add(id);
    if (this.held.length > 0) this.held = this.held.filter((message) => !isSameMessage(message, input));
    if (input.type === 'pruned') this.held = [];
    if (hold === 'held') this.held = [...this.held, input];
    if (hold) return;
    this.seen.set(input.idempotency_key, { version: input.version, position, claim });
    if (claim !== undefined && input.type !== 'claim') this.claimed = position;
  }
}

export function isSameMessage(a: Envelope, b: Envelope): boolean {
  return a.idempotency_key === b.idempotency_key && a.version === b.version;
}
