/** Serves one mailbox of the local bus: takes its mail, keeps the lease, and takes over from holders that are gone. */
import { randomUUID } from 'node:crypto';
import type { ConsumeOptions, Consumer, Settlement } from '../bus.ts';
import { Deferred } from '../deferred.ts';
import type { Commit, Commits } from './commits.ts';
import { AT_ONCE, type Mailboxes, type Message } from './mailboxes.ts';
import { thisProcess } from './process.ts';

const LEASE_CHECK_MS = 200;

export class LocalConsumer implements Consumer {
  readonly #id = randomUUID();
  readonly #done = new Deferred();
  readonly closed = this.#done.promise;
  readonly #mailbox: string;
  readonly #options: ConsumeOptions;
  readonly #mailboxes: Mailboxes;
  readonly #commits: Commits;
  readonly #unwatch: () => void;
  #state: 'serving' | 'draining' | 'ended' = 'serving';
  #heldCount = 0;
  /** No queued message is due before this. */
  #due = AT_ONCE;
  #taking = false;
  #renewAt = 0;
  #leasesCheckedAt = 0;

  constructor(mailbox: string, options: ConsumeOptions, mailboxes: Mailboxes, commits: Commits) {
    this.#mailbox = mailbox;
    this.#options = options;
    this.#mailboxes = mailboxes;
    this.#commits = commits;
    this.#unwatch = commits.watch({
      onOtherCommit: () => this.notifyQueued(mailboxes.nextDue(mailbox)),
      tick: (now) => this.#tick(now),
    });
  }

  async start(): Promise<void> {
    try {
      await this.#commits.write((commit) => {
        this.#renew(commit);
        this.#reclaim(commit);
      });
    } catch (error) {
      this.abort();
      throw error;
    }
    this.refill();
  }

  /** Takes a new message in the commit that sends it, if there is room and nothing is ahead of it. */
  offer(commit: Commit, message: Message): boolean {
    if (this.#freeSlots() === 0 || this.#due <= commit.now) return false;
    this.#hold(commit, message);
    return true;
  }

  /** Learns that a message is queued for this time. */
  notifyQueued(due: number): void {
    this.#due = Math.min(this.#due, due);
    this.refill();
  }

  refill(): void {
    if (this.#taking || this.#freeSlots() === 0 || this.#due > Date.now()) return;
    this.#taking = true;
    this.#write((commit) => {
      this.#taking = false;
      for (const message of this.#mailboxes.dequeue(this.#mailbox, commit.now, this.#freeSlots())) {
        this.#hold(commit, message);
      }
      this.#due = this.#mailboxes.nextDue(this.#mailbox);
      commit.onRollback.push(() => {
        this.#due = AT_ONCE;
      });
    });
  }

  stop(): Promise<void> {
    if (this.#state === 'serving') this.#state = 'draining';
    if (this.#heldCount === 0) this.abort();
    return this.#done.settled;
  }

  /** Ends at once, and hands back the messages that it holds. */
  abort(): void {
    if (this.#state === 'ended') return;
    this.#state = 'ended';
    this.#unwatch();
    this.#commits
      .write((commit) => {
        this.#mailboxes.removeHolder(this.#mailbox, this.#id);
        commit.requeued = true;
      })
      .then(this.#done.resolve, this.#done.reject);
  }

  #freeSlots(): number {
    return this.#state === 'serving' ? Math.max(0, this.#options.slots - this.#heldCount) : 0;
  }

  #write(change: (commit: Commit) => void, urgency?: 'lazily'): void {
    this.#commits.write(change, urgency).catch((error) => {
      this.#done.reject(error);
      this.abort();
    });
  }

  #tick(now: number): void {
    this.refill();
    if (this.#heldCount > 0 && now >= this.#renewAt) this.#write((commit) => this.#renew(commit));
    if (Math.abs(now - this.#leasesCheckedAt) < LEASE_CHECK_MS) return;
    this.#leasesCheckedAt = now;
    if (this.#expiredHolders(now).length > 0) this.#write((commit) => this.#reclaim(commit));
  }

  #expiredHolders(now: number) {
    return this.#mailboxes
      .holders(this.#mailbox, now)
      .filter(({ id, state }) => state !== 'serving' && id !== this.#id);
  }

  #reclaim(commit: Commit): void {
    for (const { id, state } of this.#expiredHolders(commit.now)) {
      if (state === 'dead') this.#mailboxes.removeHolder(this.#mailbox, id);
      else this.#mailboxes.requeueHeld(this.#mailbox, id);
      commit.requeued = true;
    }
  }

  #renew(commit: Commit): void {
    const { leaseMs } = this.#options;
    this.#mailboxes.lease(this.#mailbox, this.#id, { ...thisProcess(), until: commit.now + leaseMs });
    this.#renewAt = commit.now + leaseMs / 4;
    commit.onRollback.push(() => {
      this.#renewAt = 0;
    });
  }

  #hold(commit: Commit, queued: Message): void {
    const message = { ...queued, count: queued.count + 1 };
    if (commit.now >= this.#renewAt) this.#renew(commit);
    this.#mailboxes.hold(this.#id, message);
    this.#heldCount++;
    commit.onRollback.push(() => this.#heldCount--);
    commit.onCommit.push(() => queueMicrotask(() => this.#serve(message)));
  }

  async #serve(message: Message): Promise<void> {
    if (this.#state === 'ended') return;
    const { data, sequence, storedAt, count } = message;
    this.#settle(message, await this.#options.handle({ data, sequence, storedAt, count }));
  }

  #settle(message: Message, settlement: Settlement): void {
    if (this.#state === 'ended') return;
    this.#write((commit) => {
      if (!this.#mailboxes.release(this.#id, message) || settlement.kind === 'ack') return;
      const delayMs = settlement.kind === 'retry' ? settlement.delayMs : this.#options.leaseMs;
      this.#mailboxes.enqueue(this.#mailbox, message, commit.now + Math.ceil(delayMs));
      commit.requeued = true;
    }, 'lazily');
    this.#heldCount--;
    if (this.#state === 'serving') this.refill();
    else if (this.#heldCount === 0) this.abort();
  }
}
