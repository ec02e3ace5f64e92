/** The latest dead letters, in LMDB. Writes need an open commit. */
import type { Database } from 'lmdb';
import { DEAD_LETTERS } from '../limits.ts';
import type { Store } from './store.ts';

export class DeadLetters {
  readonly #letters: Database<{ data: string; until: number }, number>;

  constructor(store: Store) {
    this.#letters = store.table('dead');
  }

  add(data: string, now: number): void {
    const [last = 0] = this.#letters.getKeys({ reverse: true, limit: 1 });
    this.#letters.putSync(last + 1, { data, until: now + DEAD_LETTERS.ageMs });
    this.#letters.removeSync(last + 1 - DEAD_LETTERS.count);
  }

  remove(letters: ReadonlySet<string>): void {
    const found = [...this.#letters.getRange().filter(({ value }) => letters.has(value.data))];
    for (const { key } of found) this.#letters.removeSync(key);
  }

  list(now: number): string[] {
    return [...this.#letters.getRange()].flatMap(({ value }) => (value.until > now ? [value.data] : []));
  }
}
