/** One scope as this process holds it: its entries, and the indexes that are derived from them when first needed. */

import pLimit from 'p-limit';
import type { Logger } from 'pino';
import type { Bus } from '../../bus/bus.ts';
import { pace } from '../../common/yield.ts';
import type { Embedder, Embedding } from './embedder/embedder.ts';
import { type Held, Ledger } from './ledger.ts';
import { fuse, type Match } from './search/fuse.ts';
import { KeywordIndex } from './search/keywords.ts';
import { termsOf } from './search/terms.ts';
import { quantize, VectorIndex } from './search/vectors.ts';
import type { VectorCache } from './vector-cache.ts';

const EMBED_BATCH = 64;
const REPORT_EVERY_MS = 5_000;

export interface ScopeOptions {
  bus: Bus;
  log: Logger;
  cache: VectorCache;
  notify(text: string): void;
}

/** The vectors of one model. The slots before `next` are in the index, or are listed as `missing`. */
interface Space {
  vectors: VectorIndex;
  next: number;
  missing: number[];
}

export class Scope {
  readonly ledger: Ledger;
  readonly #keywords = new KeywordIndex();
  readonly #spaces = new Map<string, Space>();
  readonly #inTurn = pLimit(1);

  constructor(
    name: string,
    private readonly options: ScopeOptions,
  ) {
    this.ledger = new Ledger(name, { ...options, purge: (id, held) => this.#purge(id, held) });
  }

  /** Gives at most `most` entries the vectors that they lack, newest first. The others are still found by keywords. */
  async embed(embedder: Embedder, most = Infinity): Promise<void> {
    const model = await embedder.identify();
    if (model === undefined) return;
    const space = this.#spaces.get(model) ?? { vectors: new VectorIndex(), next: 0, missing: [] };
    this.#spaces.set(model, space);
    await this.#inTurn(() => this.#scan(space, model));
    let reportAt = performance.now() + REPORT_EVERY_MS;
    for (let done = 0; done < most && space.missing.length > 0; done += EMBED_BATCH) {
      if (!(await this.#inTurn(() => this.#embedBatch(space, model, embedder)))) return;
      if (performance.now() < reportAt || space.missing.length === 0) continue;
      this.options.notify(`Embedding memories: ${space.missing.length} to go`);
      reportAt = performance.now() + REPORT_EVERY_MS;
    }
  }

  /** The best matches of the query, given the embeddings of its passages if there are any. */
  async match(query: string, embeddings: Embedding[], limit: number): Promise<Match[]> {
    const { slots } = this.ledger;
    const keywords = this.#keywords;
    while (keywords.next < slots.length) {
      keywords.push(slots[keywords.next]?.text);
      await pace();
    }
    const vectors = this.#spaces.get(embeddings[0]?.model ?? '')?.vectors;
    return fuse(slots, keywords.score(termsOf(query)), vectors && { vectors, embeddings }, limit);
  }

  async #scan(space: Space, model: string): Promise<void> {
    if (space.next === this.ledger.slots.length) return;
    const cached = await this.options.cache.reader(model);
    while (space.next < this.ledger.slots.length) {
      const slot = space.next++;
      if (!this.#restore(space, slot, cached)) space.missing.push(slot);
      await pace();
    }
  }

  /** Whether the slot needs no embedding, being a gap or in the cache. */
  #restore(space: Space, slot: number, cached: (id: string) => Int8Array | undefined): boolean {
    const entry = this.ledger.slots[slot];
    const vector = entry && cached(entry.id);
    if (vector) space.vectors.set(slot, vector);
    return !entry || vector !== undefined;
  }

  /** Whether the model could be used. */
  async #embedBatch(space: Space, model: string, embedder: Embedder): Promise<boolean> {
    const { cache } = this.options;
    const { slots } = this.ledger;
    // Another process on this data folder may have embedded them since the scan.
    const cached = await cache.reader(model);
    const batch = space.missing.slice(-EMBED_BATCH);
    const wanted = batch.filter((slot) => !this.#restore(space, slot, cached));
    const texts = wanted.map((slot) => slots[slot]?.text ?? '');
    const embeddings = await embedder.embed(texts, 'entry');
    if (embeddings.length < wanted.length) return false;
    const made = new Map<string, Int8Array>();
    for (const [at, slot] of wanted.entries()) {
      const [entry, embedding] = [slots[slot], embeddings[at]];
      if (!entry || !embedding) continue;
      const vector = quantize(embedding.vector);
      space.vectors.set(slot, vector);
      made.set(entry.id, vector);
    }
    space.missing.length -= batch.length;
    await cache.put(model, made);
    return true;
  }

  async #purge(id: string, held: Held | undefined): Promise<void> {
    if (held) {
      this.#keywords.remove(held.slot, held.entry.text);
      for (const { vectors } of this.#spaces.values()) vectors.remove(held.slot);
    }
    await this.options.cache.remove(id);
  }
}
