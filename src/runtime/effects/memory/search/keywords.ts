/** An inverted index in memory, scored by BM25. */
import { type Term, tokenize } from './terms.ts';

/** Anserini's defaults, which suit short passages. */
const K1 = 0.9;
const B = 0.4;

/** A pair repeats what its two characters have already scored. Fillers only settle ties, or a query of nothing else. */
const WEIGHT_BY_TERM_KIND: Record<Term['kind'], number> = {
  word: 1,
  identifier: 1,
  character: 1,
  pair: 0.3,
  filler: 0.05,
};

/** A posting is one small integer: the slot, and in the low bits how often the term occurs there. */
const COUNT_BITS = 4;
const MAX_COUNT = 2 ** COUNT_BITS - 1;

export interface KeywordScores {
  /** BM25, by slot. */
  scores: Float32Array;
  /** By slot, the rarity (0 to 1) of the rarest identifier of the query that the entry holds. */
  exact: Float32Array;
}

export class KeywordIndex {
  readonly #postings = new Map<string, number[]>();
  readonly #lengths: number[] = [];
  #entries = 0;
  #totalLength = 0;

  /** The slots before this one have been indexed. */
  get next(): number {
    return this.#lengths.length;
  }

  /** Indexes the next slot, which is a gap if there is no text. */
  push(text: string | undefined): void {
    const slot = this.next;
    const terms = tokenize(text ?? '');
    const counts = new Map<string, number>();
    for (const { key } of terms) counts.set(key, (counts.get(key) ?? 0) + 1);
    for (const [key, count] of counts) {
      const posting = (slot << COUNT_BITS) | Math.min(count, MAX_COUNT);
      if (!this.#postings.get(key)?.push(posting)) this.#postings.set(key, [posting]);
    }
    this.#lengths.push(terms.length);
    this.#totalLength += terms.length;
    if (text !== undefined) this.#entries++;
  }

  remove(slot: number, text: string): void {
    if (slot >= this.next) return;
    for (const key of new Set(tokenize(text).map((term) => term.key))) {
      const others = this.#postings.get(key)?.filter((posting) => posting >> COUNT_BITS !== slot) ?? [];
      if (others.length) this.#postings.set(key, others);
      else this.#postings.delete(key);
    }
    this.#totalLength -= this.#lengths[slot] ?? 0;
    this.#entries--;
  }

  score(query: Term[]): KeywordScores {
    const scores = new Float32Array(this.next);
    const exact = new Float32Array(this.next);
    const lengths = this.#lengths;
    const perTerm = (K1 * B * this.#entries) / this.#totalLength;
    for (const { key, kind } of new Map(query.map((term) => [term.key, term])).values()) {
      const postings = this.#postings.get(key) ?? [];
      const idf = this.#idf(postings.length);
      const weight = WEIGHT_BY_TERM_KIND[kind] * idf * (K1 + 1);
      const rarity = kind === 'identifier' ? idf / this.#idf(1) : 0;
      for (const posting of postings) {
        const slot = posting >> COUNT_BITS;
        const count = posting & MAX_COUNT;
        scores[slot] = (scores[slot] ?? 0) + (weight * count) / (count + K1 * (1 - B) + perTerm * (lengths[slot] ?? 0));
        if (rarity > (exact[slot] ?? 0)) exact[slot] = rarity;
      }
    }
    return { scores, exact };
  }

  #idf(holders: number): number {
    return Math.log(1 + (this.#entries - holders + 0.5) / (holders + 0.5));
  }
}
