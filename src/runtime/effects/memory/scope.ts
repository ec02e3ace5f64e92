/** Holds one memory scope in this process: its entries, and the search indexes built from them on first use. */

import pLimit from 'p-limit';
import { yieldIfDue } from '../../common/yield.ts';
import type { Embedder } from './embedder/embedder.ts';
import type { Embedding } from './embedder/messages.ts';
import { type IndexedEntry, ScopeJournal, type ScopeJournalOptions } from './scope-journal.ts';
import { KeywordIndex } from './search/keywords.ts';
import { type Match, rankMatches } from './search/rank.ts';
import { tokenize } from './search/terms.ts';
import type { VectorCache } from './vector-cache.ts';
import { quantize, VectorIndex } from './vectors.ts';

const EMBED_BATCH_SIZE = 64;
const REPORT_EVERY_MS = 5_000;

export interface ScopeOptions extends Pick<ScopeJournalOptions, 'bus' | 'log'> {
  cache: VectorCache;
  notify(text: string): void;
}

/** The vectors of one model. The slots before `next` are in the index, or are listed as `missing`. */
interface ModelVectors {
  vectors: VectorIndex;
  next: number;
  missing: number[];
}

export class MemoryScope {
  readonly journal: ScopeJournal;
  readonly #keywords = new KeywordIndex();
  readonly #vectorsByModel = new Map<string, ModelVectors>();
  readonly #serially = pLimit(1);

  constructor(
    name: string,
    private readonly options: ScopeOptions,
  ) {
    this.journal = new ScopeJournal(name, { ...options, purge: (id, held) => this.#purge(id, held) });
  }

  /** Gives at most `most` entries the vectors that they lack, newest first. The others are still found by keywords. */
  async embed(embedder: Embedder, most = Infinity): Promise<void> {
    const model = await embedder.identify();
    if (model === undefined) return;
    const index = this.#vectorsByModel.get(model) ?? { vectors: new VectorIndex(), next: 0, missing: [] };
    this.#vectorsByModel.set(model, index);
    await this.#serially(() => this.#loadCachedVectors(index, model));
    let reportAt = performance.now() + REPORT_EVERY_MS;
    for (let done = 0; done < most && index.missing.length > 0; done += EMBED_BATCH_SIZE) {
      if (!(await this.#serially(() => this.#embedBatch(index, model, embedder)))) return;
      if (performance.now() < reportAt || index.missing.length === 0) continue;
      this.options.notify(`Embedding memories: ${index.missing.length} to go`);
      reportAt = performance.now() + REPORT_EVERY_MS;
    }
  }

  /** The best matches of the query, given the embeddings of its passages if there are any. */
  async match(query: string, embeddings: Embedding[], limit: number): Promise<Match[]> {
    const { slots } = this.journal;
    const keywords = this.#keywords;
    while (keywords.next < slots.length) {
      keywords.push(slots[keywords.next]?.text);
      await yieldIfDue();
    }
    const vectors = this.#vectorsByModel.get(embeddings[0]?.model ?? '')?.vectors;
    return rankMatches(slots, keywords.score(tokenize(query)), vectors && { vectors, embeddings }, limit);
  }

  async #loadCachedVectors(index: ModelVectors, model: string): Promise<void> {
    if (index.next === this.journal.slots.length) return;
    const cached = await this.options.cache.reader(model);
    while (index.next < this.journal.slots.length) {
      const slot = index.next++;
      if (!this.#loadCachedVector(index, slot, cached)) index.missing.push(slot);
      await yieldIfDue();
    }
  }

  /** Whether the slot needs no embedding, being a gap or in the cache. */
  #loadCachedVector(index: ModelVectors, slot: number, cached: (id: string) => Int8Array | undefined): boolean {
    const entry = this.journal.slots[slot];
    const vector = entry && cached(entry.id);
    if (vector) index.vectors.set(slot, vector);
    return !entry || vector !== undefined;
  }

  /** Whether the model could be used. */
  async #embedBatch(index: ModelVectors, model: string, embedder: Embedder): Promise<boolean> {
    const { cache } = this.options;
    const { slots } = this.journal;
    // Another process on this data folder may have embedded them since the scan.
    const cached = await cache.reader(model);
    const batch = index.missing.slice(-EMBED_BATCH_SIZE);
    const wanted = batch.filter((slot) => !this.#loadCachedVector(index, slot, cached));
    const texts = wanted.map((slot) => slots[slot]?.text ?? '');
    const embeddings = await embedder.embed(texts, 'entry');
    if (embeddings.length < wanted.length) return false;
    const made = new Map<string, Int8Array>();
    for (const [at, slot] of wanted.entries()) {
      const [entry, embedding] = [slots[slot], embeddings[at]];
      if (!entry || !embedding) continue;
      const vector = quantize(embedding.vector);
      index.vectors.set(slot, vector);
      made.set(entry.id, vector);
    }
    index.missing.length -= batch.length;
    await cache.put(model, made);
    return true;
  }

  async #purge(id: string, held: IndexedEntry | undefined): Promise<void> {
    if (held) {
      this.#keywords.remove(held.slot, held.entry.text);
      for (const { vectors } of this.#vectorsByModel.values()) vectors.remove(held.slot);
    }
    await this.options.cache.remove(id);
  }
}
