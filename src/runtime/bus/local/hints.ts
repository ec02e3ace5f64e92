/** Hints on the local bus. One is written to the store only if another process has said that it listens. */
import { randomUUID } from 'node:crypto';
import type { Database } from 'lmdb';
import type { Logger } from 'pino';
import { checkName, StoreFull } from '../limits.ts';
import type { Commit, Commits } from './commits.ts';
import { liveness, type Process, thisProcess } from './process.ts';
import type { Store } from './store.ts';

const KEEP_MS = 5000;

type Listener = { hear(data: string): void };
type Hint = { subject: string; data: string; from: string; at: number };

const patterns = (subject: string) => [subject, subject.replace(/[^.]*$/, '*')];

export class Hints {
  readonly #id = randomUUID();
  readonly #store: Store;
  readonly #commits: Commits;
  readonly #log: Logger;
  readonly #hints: Database<Hint, number>;
  readonly #subscribers: Database<Process, [pattern: string, bus: string]>;
  readonly #listeners = new Map<string, Set<Listener>>();
  /** The patterns that the store does not yet list for this process. */
  readonly #unregistered = new Set<string>();
  #unwatch: (() => void) | undefined;
  #lastRead = 0;
  #pruneAt = 0;

  constructor(store: Store, commits: Commits, log: Logger) {
    this.#store = store;
    this.#commits = commits;
    this.#log = log;
    this.#hints = store.table('hints');
    this.#subscribers = store.table('audience');
  }

  hint(subject: string, data: string): void {
    this.#deliver(subject, data);
    this.#store.refresh();
    if (!patterns(subject).some((pattern) => this.#othersListen(pattern))) return;
    this.#writeLazily((commit) => {
      this.#prune(commit);
      this.#hints.putSync(commit.next(), { subject, data, from: this.#id, at: commit.now });
    });
  }

  async listen(pattern: string, hear: (data: string) => void): Promise<() => void> {
    const listener = { hear };
    const listeners = this.#listeners.get(checkName(pattern)) ?? new Set();
    this.#listeners.set(pattern, listeners.add(listener));
    this.#unregistered.add(pattern);
    if (!this.#unwatch) {
      this.#lastRead = this.#commits.latest();
      this.#unwatch = this.#commits.watch({
        onOtherCommit: () => this.#catchUp(),
        onOwnCommit: () => this.#unregistered.size > 0 && this.#writeLazily((commit) => this.#register(commit)),
      });
    }
    const stop = () => {
      if (listeners.delete(listener) && listeners.size === 0) this.#drop(pattern);
    };
    try {
      await this.#commits.write((commit) => this.#register(commit));
    } catch (error) {
      // Hints may be lost, so a full disk only delays those of other processes, until the next commit succeeds.
      if (error instanceof StoreFull) return stop;
      stop();
      throw error;
    }
    return stop;
  }

  close(): void {
    for (const pattern of this.#listeners.keys()) this.#drop(pattern);
  }

  #register(commit: Commit): void {
    this.#prune(commit);
    for (const pattern of this.#unregistered) {
      this.#subscribers.putSync([pattern, this.#id], thisProcess());
      commit.onCommit.push(() => this.#unregistered.delete(pattern));
    }
  }

  #drop(pattern: string): void {
    this.#unregistered.delete(pattern);
    if (!this.#listeners.delete(pattern)) return;
    this.#writeLazily(() => this.#subscribers.removeSync([pattern, this.#id]));
    if (this.#listeners.size > 0) return;
    this.#unwatch?.();
    this.#unwatch = undefined;
  }

  #writeLazily(change: (commit: Commit) => void): void {
    this.#commits.write(change, 'lazily').catch((err) => this.#log.debug({ err }, 'a hint was lost'));
  }

  #othersListen(pattern: string): boolean {
    const keys = this.#subscribers.getKeys({ start: [pattern], end: [pattern, '~'], limit: 2 });
    return [...keys].some(([, bus]) => bus !== this.#id);
  }

  #deliver(subject: string, data: string): void {
    for (const listeners of patterns(subject).map((pattern) => this.#listeners.get(pattern))) {
      for (const listener of listeners ?? []) queueMicrotask(() => listeners?.has(listener) && listener.hear(data));
    }
  }

  #catchUp(): void {
    for (const { key, value } of this.#hints.getRange({ start: this.#lastRead + 1 })) {
      this.#lastRead = key;
      if (value.from !== this.#id) this.#deliver(value.subject, value.data);
    }
  }

  /** Now and then, deletes old hints and the listeners of dead processes. */
  #prune({ now }: Commit): void {
    if (now < this.#pruneAt) return;
    this.#pruneAt = now + KEEP_MS;
    const isAlive = liveness(this.#store);
    for (const { key, value } of [...this.#subscribers.getRange()])
      if (!isAlive(value)) this.#subscribers.removeSync(key);
    for (const { key, value } of [...this.#hints.getRange()]) if (value.at < now - KEEP_MS) this.#hints.removeSync(key);
  }
}
