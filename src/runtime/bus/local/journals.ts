/** Journals in LMDB: one log of all records in order, and an index of each journal's positions. */
import { setImmediate as yieldToEventLoop } from 'node:timers/promises';
import type { Database } from 'lmdb';
import { encodeToken, type JournalId, needsSecureErase } from '../../../protocol/subjects.ts';
import type { Position, Stored } from '../bus.ts';
import { checkName } from '../limits.ts';
import type { Commit, Commits } from './commits.ts';
import type { RecordFiles } from './record-files.ts';
import type { Store } from './store.ts';

const READ_BATCH = 256;

export class Journals {
  readonly #store: Store;
  readonly #commits: Commits;
  readonly #files: RecordFiles;
  readonly #log: Database<[JournalId, string], Position>;
  readonly #index: Database<string, [JournalId, Position]>;

  constructor(store: Store, commits: Commits, files: RecordFiles) {
    this.#store = store;
    this.#commits = commits;
    this.#files = files;
    this.#log = store.table('log');
    this.#index = store.table('journals', 'string');
  }

  head(journal: JournalId): Position {
    const range = { start: [checkName(journal), Infinity], end: [journal], reverse: true, limit: 1 };
    for (const [, position] of this.#index.getKeys(range)) return position;
    return 0;
  }

  read(journal: JournalId, after: Position, limit: number): Stored[] {
    const keys = this.#index.getKeys({ start: [checkName(journal), after + 1], end: [journal, Infinity], limit });
    return [...keys].flatMap(([, position]) => this.#at(position) ?? []);
  }

  add(commit: Commit, journal: JournalId, data: string): Position {
    const position = commit.next();
    this.#index.putSync([checkName(journal), position], '');
    const isInFile = needsSecureErase(journal);
    if (isInFile) this.#files.write(journal, position, data);
    this.#log.putSync(position, [journal, isInFile ? '' : data], { append: true });
    return position;
  }

  erase(journal: JournalId, positions: Position[]): void {
    for (const position of positions) {
      if (this.#index.removeSync([journal, position])) this.#log.removeSync(position);
    }
    if (needsSecureErase(journal))
      this.#files.keepOnly(journal, (position) => this.#index.doesExist([journal, position]));
  }

  follow(taskId: string | undefined, signal: AbortSignal): AsyncIterable<Stored> {
    const now = this.#commits.latest();
    if (taskId === undefined) return this.#stream([], now, (journal) => !journal.startsWith('~'), signal);
    const task = checkName(encodeToken(taskId));
    // "/" is the character after ".".
    const keys = this.#index.getKeys({ start: [`${task}.`], end: [`${task}/`] });
    const past = [...keys].map(([, position]) => position).sort((a, b) => a - b);
    return this.#stream(past, now, (journal) => journal.startsWith(`${task}.`), signal);
  }

  #at(position: Position): Stored | undefined {
    const found = this.#log.get(position);
    if (!found) return undefined;
    const [journal, inline] = found;
    const data = needsSecureErase(journal) ? this.#files.read(journal, position) : inline;
    return data === undefined ? undefined : { journal, position, data };
  }

  async *#stream(past: Position[], from: Position, wanted: (journal: JournalId) => boolean, signal: AbortSignal) {
    for (const position of past) {
      if (signal.aborted) return;
      const stored = this.#at(position);
      if (stored) yield stored;
    }
    for (let after = from; !signal.aborted; ) {
      this.#store.refresh();
      const page = [...this.#log.getRange({ start: after + 1, limit: READ_BATCH })];
      if (page.length === 0) await this.#nextCommit(signal);
      for (const { key, value } of page) {
        after = key;
        if (wanted(value[0]) && !signal.aborted) yield { journal: value[0], position: key, data: value[1] };
      }
      if (page.length === READ_BATCH) await yieldToEventLoop();
    }
  }

  #nextCommit(signal: AbortSignal): Promise<void> {
    return new Promise((resolve) => {
      const wake = () => {
        unwatch();
        signal.removeEventListener('abort', wake);
        resolve();
      };
      const unwatch = this.#commits.watch({ onOwnCommit: wake, onOtherCommit: wake });
      signal.addEventListener('abort', wake);
    });
  }
}
