/**
 * The bus: mailboxes, journals, timers, blobs and hints. Nothing above it knows which one it runs on.
 *
 * Data is text of any size: a bus that has a payload limit stores larger values by reference. Every write resolves
 * once it is durable, is retried through a short outage, and rejects with a `RefusedError` that says what to do if
 * the store is full, the user lacks the permission, or the outage lasts.
 */
import type { JournalId, Mailbox } from '../../protocol/subjects.ts';

/** A record's place in the whole log: it grows with each append to any journal. 0 is the head of an empty journal. */
export type Position = number;

export interface Stored {
  journal: JournalId;
  position: Position;
  data: string;
}

/** A write that needs no condition. Each is made at least once, so its readers must tolerate duplicates. */
export type Outgoing =
  | { kind: 'mail'; mailbox: Mailbox; data: string }
  /** Adds to a journal whatever its head is. */
  | { kind: 'log'; journal: JournalId; data: string }
  /** Mail for the loop's `timer` mailbox, never delivered before `at` (epoch milliseconds). */
  | { kind: 'timer'; loop: string; task: string; at: number; data: string }
  /** Drops all of a task's timers. */
  | { kind: 'untimer'; loop: string; task: string }
  /** Goes to `loop.dead`, where it is kept for a while. */
  | { kind: 'dead'; data: string };

export interface Delivery {
  data: string;
  /** Identifies the stored message: a redelivery has the same sequence, and a copy sent again has another. */
  sequence: number;
  /** When it was stored, in epoch milliseconds. */
  storedAt: number;
  /** 1 the first time. */
  count: number;
}

/** `ack` deletes the message. `retry` hands it back. `abandon` leaves it to whoever holds its lease now. */
export type Settlement = { kind: 'ack' } | { kind: 'retry'; delayMs: number } | { kind: 'abandon' };

export interface ConsumeOptions {
  /** At most this many messages are held at once. It is read whenever more could be taken. */
  readonly slots: number;
  /** A message whose holder is silent for this long goes to another. The bus keeps it alive while `handle` runs. */
  leaseMs: number;
  /** Never rejects. */
  handle(delivery: Delivery): Promise<Settlement>;
}

export interface Consumer {
  /** Takes more at once, after `slots` has grown. */
  refill(): void;
  /** Takes no more messages, and resolves when those that it holds are settled. */
  stop(): Promise<void>;
  /** Resolves after `stop`. Rejects if the mailbox can no longer be served. */
  closed: Promise<void>;
}

export interface Queue {
  mailbox: Mailbox;
  /** The messages that no live consumer holds. On NATS, one handed back with a delay counts as held while any lives. */
  waiting: number;
  /** When the oldest of them was stored, in epoch milliseconds. Undefined if none waits. */
  oldestAt: number | undefined;
}

export interface Deletion {
  /** Overwrites the bytes too, where the store can. */
  overwrite?: boolean;
}

/** Tells which blobs to keep, by hash. */
export type Kept = Pick<ReadonlySet<string>, 'has'>;

export interface Bus {
  /** The lease for loops that set none. */
  readonly defaultLeaseMs: number;

  /**
   * Appends if the journal's head is `after`, then makes the writes in `then`: atomically if the bus can, and never
   * after a conflict. `data` must be unique to this call, which is how a bus knows its own append after a timeout.
   */
  append(journal: JournalId, data: string, after: Position, then?: Outgoing[]): Promise<Position | 'conflict'>;
  /** The records after a position, oldest first, at most `limit`. It sees every append that has resolved anywhere. */
  read(journal: JournalId, after?: Position, limit?: number): Promise<Stored[]>;
  head(journal: JournalId): Promise<Position>;
  /** Records in log order, then live until aborted: a task's from its start, or every task's from now. */
  follow(taskId: string | undefined, signal: AbortSignal): Promise<AsyncIterable<Stored>>;
  /** Deletes these records and frees their space. */
  erase(journal: JournalId, positions: Position[], options?: Deletion): Promise<void>;

  send(writes: Outgoing[]): Promise<void>;
  /** Makes the mailbox ready for programs that pull from it by name. `consume` does so too. */
  declare(mailbox: Mailbox, leaseMs: number): Promise<void>;
  consume(mailbox: Mailbox, options: ConsumeOptions): Promise<Consumer>;
  /** Whether some live process is taking or holding this mailbox's messages. */
  isServed(mailbox: Mailbox): Promise<boolean>;
  /** Every mailbox that has mail or a consumer, except those of timers. On NATS a consumer outlives its processes. */
  queues(): Promise<Queue[]>;
  /** Deletes the waiting mail that matches. It reads all of the mailbox. */
  removeMail(mailbox: Mailbox, matches: (data: string) => boolean): Promise<void>;
  /** Has a server drop the files that hold mail which was already taken. Gives the streams that it could not, being in use. */
  dropSpentMail(): Promise<string[]>;

  /** The dead letters still kept, oldest first. */
  deadLetters(): Promise<string[]>;
  /** Deletes the dead letters that have one of these texts. */
  removeDeadLetters(letters: string[]): Promise<void>;

  /** Stores bytes under the hash of their content (hex; the caller's choice of function). Storing again renews them. */
  putBlob(hash: string, bytes: Uint8Array): Promise<void>;
  getBlob(hash: string): Promise<Uint8Array | undefined>;
  /** Deletes the blobs stored before `before` that are not in `keep`, and says how many. */
  sweepBlobs(before: number, keep: Kept, options?: Deletion): Promise<number>;

  /** Tells whoever listens now, in any process. It may be lost. */
  hint(subject: string, data: string): void;
  /**
   * The subject may end in `.*`. Resolves, once listening, to the function that stops it.
   * `hear` runs in the caller's async context.
   */
  listen(subject: string, hear: (data: string) => void): Promise<() => void>;

  /** Ends followers and consumers, handing back what they still hold, and finishes the writes in flight. */
  close(): Promise<void>;
}
