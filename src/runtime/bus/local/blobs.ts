/** Blobs in LMDB, with the time at which each was last stored. Writes need an open commit. */

import type { Database } from 'lmdb';
import type { Kept } from '../bus.ts';
import type { Store } from './store.ts';

export class Blobs {
  readonly #bytes: Database<Uint8Array, string>;
  readonly #times: Database<number, string>;

  constructor(store: Store) {
    this.#bytes = store.table('blobs', 'binary');
    this.#times = store.table('blob-times');
  }

  put(hash: string, bytes: Uint8Array, now: number): void {
    if (!this.#times.doesExist(hash)) this.#bytes.putSync(hash, bytes);
    this.#times.putSync(hash, now);
  }

  get(hash: string): Uint8Array | undefined {
    return this.#bytes.getBinary(hash);
  }

  sweep(before: number, keep: Kept): number {
    const unwanted = [...this.#times.getRange().filter(({ key, value }) => value < before && !keep.has(key))];
    for (const { key } of unwanted) {
      this.#bytes.removeSync(key);
      this.#times.removeSync(key);
    }
    return unwanted.length;
  }
}
