/** Mail in LMDB. A message is either in its mailbox's queue or held by a consumer. Writes need an open commit. */
import type { Database } from 'lmdb';
import type { Delivery, Queue } from '../bus.ts';
import { liveness, type Process } from './process.ts';
import type { Store } from './store.ts';

export interface Message extends Delivery {
  /** For a timer, its task as a subject token. */
  task?: string;
}

/** One consumer. Its lease covers all that it holds, so one write renews any number of messages. */
interface Holder extends Process {
  until: number;
}

/** The due time of mail that waits for nothing. It is not a time, so setting the clock back cannot hold mail up. */
export const AT_ONCE = 0;

export class Mailboxes {
  readonly #store: Store;
  readonly #queued: Database<Message, [mailbox: string, due: number, sequence: number]>;
  readonly #held: Database<Message, [holder: string, sequence: number, count: number]>;
  readonly #holders: Database<Holder, [mailbox: string, holder: string]>;
  /** The due times of the queued timers. */
  readonly #timers: Database<number, [mailbox: string, task: string, sequence: number]>;

  constructor(store: Store) {
    this.#store = store;
    this.#queued = store.table('queued');
    this.#held = store.table('held');
    this.#holders = store.table('holders');
    this.#timers = store.table('timers');
  }

  enqueue(mailbox: string, message: Message, due: number): void {
    this.#queued.putSync([mailbox, due, message.sequence], message);
    if (message.task !== undefined) this.#timers.putSync([mailbox, message.task, message.sequence], due);
  }

  /** Removes and returns what is due. Delayed mail comes first, or a busy mailbox would starve it. */
  dequeue(mailbox: string, now: number, limit: number): Message[] {
    const range = (from: number, to: number, most: number) =>
      most > 0 ? [...this.#queued.getRange({ start: [mailbox, from], end: [mailbox, to + 1], limit: most })] : [];
    const delayed = range(AT_ONCE + 1, now, limit);
    return [...delayed, ...range(AT_ONCE, AT_ONCE, limit - delayed.length)].map(({ key, value }) => {
      this.#queued.removeSync(key);
      if (value.task !== undefined) this.#timers.removeSync([mailbox, value.task, value.sequence]);
      return value;
    });
  }

  /** When the next queued message is due, or Infinity. */
  nextDue(mailbox: string): number {
    for (const [, due] of this.#queued.getKeys({ start: [mailbox], end: [mailbox, Infinity], limit: 1 })) return due;
    return Infinity;
  }

  /** The mailboxes that have queued mail or a holder. It reads one key of each queue. */
  names(): string[] {
    const names = new Set(this.#holders.getKeys().map(([mailbox]) => mailbox));
    for (let name = ''; ; names.add(name)) {
      const [key] = this.#queued.getKeys({ start: name ? [name, Infinity] : undefined, limit: 1 });
      if (!key) return [...names].sort();
      [name] = key;
    }
  }

  /** The mail that is queued, or was left with a holder that no longer serves. */
  backlog(mailbox: string, now: number): Omit<Queue, 'mailbox'> {
    const left = this.holders(mailbox, now)
      .filter(({ state }) => state !== 'serving')
      .flatMap(({ id }) => [...this.#held.getRange({ start: [id], end: [id, Infinity] })]);
    const end = [mailbox, Infinity];
    // Mail that is due at once is in order of age. Delayed mail is not.
    let [oldest] = this.#queued.getKeys({ start: [mailbox], end, limit: 1 });
    for (const key of this.#queued.getKeys({ start: [mailbox, AT_ONCE + 1], end })) {
      if (!oldest || key[2] < oldest[2]) oldest = key;
    }
    const queuedAt = (oldest && this.#queued.get(oldest)?.storedAt) ?? Infinity;
    const oldestAt = left.reduce((at, { value }) => Math.min(at, value.storedAt), queuedAt);
    const waiting = left.length + this.#queued.getKeysCount({ start: [mailbox], end });
    return { waiting, oldestAt: waiting > 0 ? oldestAt : undefined };
  }

  remove(mailbox: string, matches: (data: string) => boolean): void {
    const queued = this.#queued.getRange({ start: [mailbox], end: [mailbox, Infinity] });
    for (const { key } of [...queued.filter(({ value }) => matches(value.data))]) this.#queued.removeSync(key);
  }

  dropTimers(mailbox: string, task: string): void {
    const timers = [...this.#timers.getRange({ start: [mailbox, task], end: [mailbox, task, Infinity] })];
    for (const { key, value: due } of timers) {
      this.#queued.removeSync([mailbox, due, key[2]]);
      this.#timers.removeSync(key);
    }
  }

  hold(holder: string, message: Message): void {
    this.#held.putSync([holder, message.sequence, message.count], message);
  }

  /** False if the message has been taken from this holder. */
  release(holder: string, message: Message): boolean {
    return this.#held.removeSync([holder, message.sequence, message.count]);
  }

  lease(mailbox: string, id: string, holder: Holder): void {
    this.#holders.putSync([mailbox, id], holder);
  }

  /** Puts all that the holder has back in the queue. */
  requeueHeld(mailbox: string, holder: string): void {
    for (const { key, value } of [...this.#held.getRange({ start: [holder], end: [holder, Infinity] })]) {
      this.#held.removeSync(key);
      this.enqueue(mailbox, value, AT_ONCE);
    }
  }

  removeHolder(mailbox: string, holder: string): void {
    this.requeueHeld(mailbox, holder);
    this.#holders.removeSync([mailbox, holder]);
  }

  /** An `expired` holder lives, but has let its lease run out while it holds messages. */
  holders(mailbox: string, now: number): { id: string; state: 'serving' | 'expired' | 'dead' }[] {
    const isAlive = liveness(this.#store);
    const holds = (id: string) => [...this.#held.getKeys({ start: [id], end: [id, Infinity], limit: 1 })].length > 0;
    return [...this.#holders.getRange({ start: [mailbox], end: [mailbox, '~'] })].map(({ key: [, id], value }) => {
      if (!isAlive(value)) return { id, state: 'dead' };
      return { id, state: value.until < now && holds(id) ? 'expired' : 'serving' };
    });
  }
}
