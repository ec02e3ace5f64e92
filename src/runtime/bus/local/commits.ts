/** Numbers what the bus commits, and tells its parts when this process or another has committed. */
import type { Database } from 'lmdb';
import { Batch } from './batch.ts';
import type { Store } from './store.ts';

/** The store is polled often for a while after another process has written, and otherwise seldom. */
const POLL_MS = { busy: 4, idle: 50 };
const FAST_POLLING_FOR_MS = 500;

/** The commit that is being made. */
export interface Commit {
  now: number;
  /** A number above every one given out before, in any process. */
  next(): number;
  /** Called after the commit has succeeded, and after it has failed. */
  onCommit: (() => void)[];
  onRollback: (() => void)[];
  /** Set when mail goes back to a queue, so that this process's consumers look at their queues again. */
  requeued?: boolean;
}

interface Watcher {
  /** Another process has committed, and reads see it. */
  onOtherCommit?(): void;
  onOwnCommit?(): void;
  tick?(now: number): void;
}

export class Commits extends Batch<Commit> {
  readonly #store: Store;
  readonly #counter: Database<number, string>;
  readonly #watchers = new Set<Watcher>();
  /** The counter when the watchers were last up to date. */
  #seen = 0;
  #busyUntil = 0;
  #poll: NodeJS.Timeout | undefined;

  constructor(store: Store) {
    super((changes) => this.#commit(changes));
    this.#store = store;
    this.#counter = store.table('about');
  }

  /** The highest number committed so far. */
  latest(): number {
    this.#store.refresh();
    return this.#read();
  }

  /** Returns the function that stops watching. The store is polled only while someone watches. */
  watch(watcher: Watcher): () => void {
    this.#watchers.add(watcher);
    this.#schedule();
    return () => {
      this.#watchers.delete(watcher);
      if (this.#watchers.size > 0) return;
      clearTimeout(this.#poll);
      this.#poll = undefined;
    };
  }

  #read(): number {
    return this.#counter.get('counter') ?? 0;
  }

  #schedule(): void {
    if (this.#watchers.size === 0) return;
    this.#poll ??= setTimeout(() => this.#tick(), performance.now() < this.#busyUntil ? POLL_MS.busy : POLL_MS.idle);
  }

  #tick(): void {
    this.#poll = undefined;
    this.#observe(this.latest());
    const now = Date.now();
    for (const watcher of this.#watchers) watcher.tick?.(now);
    this.#schedule();
  }

  #observe(counter: number): void {
    if (counter === this.#seen) return;
    this.#seen = counter;
    this.#busyUntil = performance.now() + FAST_POLLING_FOR_MS;
    this.#notifyWatchers();
  }

  #notifyWatchers(): void {
    for (const watcher of this.#watchers) watcher.onOtherCommit?.();
  }

  #commit(changes: (commit: Commit) => void): void {
    let counter = 0;
    const commit: Commit = { now: 0, next: () => ++counter, onCommit: [], onRollback: [] };
    try {
      this.#store.commit(() => {
        counter = this.#read();
        // Consumers must learn of mail that others queued first, or `offer` would let new mail overtake it.
        this.#observe(counter);
        commit.now = Date.now();
        changes(commit);
        this.#counter.putSync('counter', commit.next());
      });
    } catch (error) {
      for (const undo of commit.onRollback) undo();
      throw error;
    }
    this.#seen = counter;
    for (const effect of commit.onCommit) effect();
    if (commit.requeued) this.#notifyWatchers();
    for (const watcher of this.#watchers) watcher.onOwnCommit?.();
  }
}
