/**
 * The one function that runs every actor: decide, append, then act, until the actor wants nothing more. A crash
 * anywhere in it is a redelivery, and the journal says what is left to do.
 */

import { arrivalOf, type Rejection } from '../../actors/base/actor.ts';
import type { Body, Envelope } from '../../protocol/envelope.ts';
import type { JournalRecord } from '../../protocol/record.ts';
import { USER } from '../../protocol/subjects.ts';
import type { Outgoing } from '../bus/bus.ts';
import { StoreFull } from '../bus/limits.ts';
import type { Core } from '../core/core.ts';
import type { ActorState } from '../effects/telemetry/telemetry.ts';
import type { Entry, Journal, SeenMessage } from '../journal/journal.ts';
import { newMessagesIn } from '../journal/read.ts';
import { logRecord } from './log.ts';

/** What differs between a supervisor and an agent. */
export interface ActorHooks<State> {
  /** What a record asks the bus for. `before` is absent when it is sent again. */
  writes(record: JournalRecord, state: State, before?: State): Outgoing[];
  /** Hears of a record once it is stored and sent. */
  announce(record: JournalRecord, state: State, before?: State): void;
  /** The effect that the actor waits for, if any. Its result is undefined if it was called off. */
  effect(state: State): (() => Promise<Body | undefined>) | undefined;
  /** Whether only one process may perform the actor's effects, so that another must claim them first. */
  exclusive: boolean;
  /** Waits a while when an effect's result finds the store full, and says whether to try again. */
  awaitRoom?(full: StoreFull): Promise<boolean>;
}

export type DeliveryResult =
  | { kind: 'taken' | 'duplicate' | 'stopped' }
  | ({ kind: 'refused' } & Rejection)
  /** Another writer took over, with these records, and this result could not be stored. */
  | { kind: 'fenced'; lost: Body; records: JournalRecord[] };

/** Why the message is a dead letter, if it is one. A stale message is dropped without a word. */
export function deadLetterReason(receipt: DeliveryResult): string | undefined {
  return receipt.kind === 'refused' && !receipt.stale ? receipt.reason : undefined;
}

export class Host<State extends ActorState> {
  readonly #core: Core;
  readonly #journal: Journal<State>;
  readonly #hooks: ActorHooks<State>;

  constructor(core: Core, journal: Journal<State>, hooks: ActorHooks<State>) {
    this.#core = core;
    this.#journal = journal;
    this.#hooks = hooks;
  }

  /** `claim` is the message's mailbox sequence, if it came from one. */
  async deliver(message: Envelope, claim: number | undefined): Promise<DeliveryResult> {
    return (await this.#appendInput(message, claim)) ?? this.#performEffects();
  }

  /** Stores a record, and says whether it was this writer's turn. `more` is written before what the record asks for. */
  async append(entry: Entry, more: Outgoing[] = []): Promise<boolean> {
    const journal = this.#journal;
    const before = journal.state;
    const record = await journal.append(entry, (made, state) => [...more, ...this.#hooks.writes(made, state, before)]);
    if (!record) return false;
    logRecord(this.#core, journal.id, record);
    for (const observe of this.#core.observers)
      for (const message of newMessagesIn({ ...record, journal: journal.id })) observe(message);
    this.#core.telemetry?.hear(record, journal.state, before);
    this.#hooks.announce(record, journal.state, before);
    return true;
  }

  /** Undefined once the message is this process's to see through. */
  async #appendInput(input: Envelope, claim: number | undefined): Promise<DeliveryResult | undefined> {
    const journal = this.#journal;
    for (;;) {
      const at = this.#core.clock.now();
      const earlier = journal.seen.get(input.idempotency_key);
      const isRepeat = earlier !== undefined && input.version <= earlier.version;
      const rejection = isRepeat ? undefined : journal.actor.rejection(journal.state, arrivalOf(input, at));
      if (!isRepeat && !rejection && (await this.append({ input, at, claim }))) return undefined;
      // The state may be out of date, and a message is never dropped on that.
      if ((await journal.catchUp()).length > 0) continue;
      if (rejection) return { kind: 'refused', ...rejection };
      if (!isRepeat) continue;
      if (!this.#isSameDelivery(earlier, input, claim)) return { kind: 'duplicate' };
      await this.#sendAgain(earlier);
      if (!this.#hooks.exclusive || !this.#hooks.effect(journal.state)) return undefined;
      const taking = journal.actor.address(journal.state, { type: 'claim', payload: {} }, at);
      if (await this.append({ input: taking, at, claim })) return undefined;
    }
  }

  /** The delivery that a record came from answers for it. A copy that was sent again has another sequence. */
  #isSameDelivery(earlier: SeenMessage, { version }: Envelope, claim: number | undefined): boolean {
    const isSuperseded = this.#hooks.exclusive && earlier.position < this.#journal.claimed;
    return version === earlier.version && !isSuperseded && (earlier.claim === undefined || earlier.claim === claim);
  }

  /** Its writer may have died between the append and the sends, of that record or of those that its effects made. */
  async #sendAgain({ position }: SeenMessage): Promise<void> {
    const { state } = this.#journal;
    // What a user said has mail of its own, which answers for it.
    const isEffect = ({ claim, input }: JournalRecord) =>
      (claim === undefined && input.from !== USER) || input.type === 'claim';
    const records = (await this.#journal.read(position - 1)).filter(
      (record) => record.position === position || isEffect(record),
    );
    await this.#core.bus.send(records.flatMap((record) => this.#hooks.writes(record, state)));
    for (const record of records) this.#hooks.announce(record, state);
  }

  async #performEffects(): Promise<DeliveryResult> {
    const journal = this.#journal;
    for (;;) {
      const effect = this.#hooks.effect(journal.state);
      if (!effect) return { kind: 'taken' };
      const body = await effect();
      if (!body) return { kind: 'stopped' };
      const at = this.#core.clock.now();
      if (await this.#appendResult({ input: journal.actor.address(journal.state, body, at), at })) continue;
      const records = await journal.catchUp();
      if (this.#hooks.exclusive) return { kind: 'fenced', lost: body, records };
    }
  }

  /** A result has been paid for. Dropped, it would be paid for again, and each new try would count as a crash. */
  async #appendResult(entry: Entry): Promise<boolean> {
    for (;;) {
      try {
        return await this.append(entry);
      } catch (error) {
        if (!(error instanceof StoreFull && (await this.#hooks.awaitRoom?.(error)))) throw error;
      }
    }
  }
}
