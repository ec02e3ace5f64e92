/** Ranks one scope's entries by keywords and by meaning together. */
import type { Embedding } from '../embedder/messages.ts';
import type { MemoryEntry } from '../records.ts';
import type { VectorIndex } from '../vectors.ts';
import type { KeywordScores } from './keywords.ts';
import { topSlots } from './top-slots.ts';

/** How many entries each method puts forward, at the least. Each of them is then scored by all methods. */
const MIN_CANDIDATES = 100;

/** Meaning counts as much as keywords, in a script that the model reads. */
const SEMANTIC_WEIGHT = 0.5;

/** The share of the score that goes to holding an identifier which the query names and few entries have. */
const IDENTIFIER_WEIGHT = 0.4;

export interface Match {
  entry: MemoryEntry;
  /** From 0 to 1, relative to the best matches of this query. */
  score: number;
  /** The rarity, from 0 to 1, of an identifier that it shares with the query. */
  exact: number;
  /** From 0 (unrelated) to 1, for the closest passage of the query. Undefined if the model cannot tell. */
  similarity: number | undefined;
}

export interface SemanticQuery {
  vectors: VectorIndex;
  /** One for each passage of the query. */
  embeddings: Embedding[];
}

/** Rescales a cosine so that unrelated texts are near 0 whichever model made it. */
export function similarity(cosine: number, { baseline }: Embedding): number {
  return Math.max(0, (cosine - baseline) / (1 - baseline));
}

export function rankMatches(
  slots: (MemoryEntry | undefined)[],
  words: KeywordScores,
  meaning: SemanticQuery | undefined,
  limit: number,
) {
  const count = Math.max(MIN_CANDIDATES, limit);
  const legible = meaning?.embeddings.filter(({ legibility }) => legibility > 0) ?? [];
  const candidates = new Set([
    ...topSlots(words.scores, count, 0),
    ...topSlots(words.exact, count, 0),
    ...legible.flatMap(({ vector }) => meaning?.vectors.nearest(vector, count) ?? []),
  ]);
  const found = [...candidates].flatMap((slot) => {
    const entry = slots[slot];
    const similarities = legible.flatMap((embedding) => {
      const cosine = meaning?.vectors.cosine(embedding.vector, slot);
      return cosine === undefined ? [] : similarity(cosine, embedding);
    });
    const closest = similarities.length ? Math.max(...similarities) : undefined;
    return entry ? { entry, bm25: words.scores[slot] ?? 0, exact: words.exact[slot] ?? 0, similarity: closest } : [];
  });

  const topBm25 = found.reduce((top, { bm25 }) => Math.max(top, bm25), Number.MIN_VALUE);
  const topSimilarity = found.reduce((top, { similarity = 0 }) => Math.max(top, similarity), Number.MIN_VALUE);
  const meaningShare = SEMANTIC_WEIGHT * Math.max(0, ...legible.map(({ legibility }) => legibility));
  const exactShare = found.some(({ exact }) => exact > 0) ? IDENTIFIER_WEIGHT : 0;
  return found
    .map(({ entry, bm25, exact, similarity }): Match => {
      const share = similarity === undefined ? 0 : meaningShare;
      const blend = (1 - share) * (bm25 / topBm25) + share * ((similarity ?? 0) / topSimilarity);
      return { entry, exact, similarity, score: (1 - exactShare) * blend + exactShare * exact ** 2 };
    })
    .filter(({ score }) => score > 0)
    .sort((a, b) => b.score - a.score || a.entry.order - b.entry.order)
    .slice(0, limit);
}
