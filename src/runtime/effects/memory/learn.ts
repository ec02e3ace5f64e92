/** KeyedQueue what a task taught into one change: new entries, merges, and the confidence of the entries that it used. */
import { saysTheSame } from './duplicates.ts';
import type { Embedding } from './embedder/embedder.ts';
import type { Item } from './items.ts';
import type { Change, Entry } from './records.ts';
import type { Scope } from './scope.ts';
import { similarity } from './search/fuse.ts';
import { cosine } from './search/vectors.ts';

/** The share of the way to 1 or to 0 that confidence moves. */
const STEP = 0.2;
const NEIGHBOURS = 10;

export interface Lesson {
  key: string;
  items: Item[];
  /** One for each item, or none. */
  embeddings: Embedding[];
  used: string[];
  succeeded: boolean;
}

/** Undefined if the key has been settled. */
export async function decideLesson(scope: Scope, lesson: Lesson): Promise<Change | undefined> {
  const { ledger } = scope;
  if (ledger.lesson(lesson.key)) return undefined;
  const confidences = new Map<string, number>();
  for (const id of lesson.used) {
    const entry = ledger.withId(id);
    if (entry) confidences.set(id, moved(entry.confidence, lesson.succeeded ? 1 : 0));
  }
  const drafts = new Map<Entry, Embedding | undefined>();
  const ids = new Set<string>();
  for (const [at, item] of lesson.items.entries()) {
    const embedding = lesson.embeddings[at];
    const known = await storedTwin(scope, item.text, embedding);
    const entry = known ?? draftTwin(drafts, item.text, embedding) ?? ledger.draft(item);
    // Learning it again confirms it, unless the task had read it: then the outcome has spoken.
    if (known && !confidences.has(known.id)) confidences.set(known.id, moved(known.confidence, 1));
    if (!known && !drafts.has(entry)) drafts.set(entry, embedding);
    ids.add(entry.id);
  }
  return {
    entries: [...drafts.keys()],
    confidences: [...confidences].map(([id, confidence]) => ({ id, confidence })),
    lesson: { key: lesson.key, ids: [...ids] },
  };
}

function moved(confidence: number, towards: number): number {
  return Math.round((confidence + STEP * (towards - confidence)) * 1000) / 1000;
}

async function storedTwin(scope: Scope, text: string, embedding: Embedding | undefined): Promise<Entry | undefined> {
  const same = scope.ledger.withText(text);
  if (same) return same;
  const neighbours = await scope.match(text, embedding ? [embedding] : [], NEIGHBOURS);
  return neighbours.find((match) => saysTheSame(text, match.entry.text, match.similarity))?.entry;
}

function draftTwin(drafts: Map<Entry, Embedding | undefined>, text: string, own: Embedding | undefined) {
  for (const [entry, other] of drafts) {
    const close = own && other ? own.legibility * similarity(cosine(own.vector, other.vector), own) : 0;
    if (entry.text === text || saysTheSame(text, entry.text, close)) return entry;
  }
  return undefined;
}
