/** Turns a task's lessons into one change: new entries, merges, and new confidences for the entries that it used. */
import { isNearDuplicate } from './duplicates.ts';
import type { Embedding } from './embedder/messages.ts';
import type { MemoryItem } from './items.ts';
import type { MemoryChange, MemoryEntry } from './records.ts';
import type { MemoryScope } from './scope.ts';
import { similarity } from './search/rank.ts';
import { cosine } from './vectors.ts';

/** The share of the way to 1 or to 0 that confidence moves. */
const CONFIDENCE_STEP = 0.2;
const DUPLICATE_CANDIDATES = 10;

export interface Lesson {
  key: string;
  items: MemoryItem[];
  /** One for each item, or none. */
  embeddings: Embedding[];
  used: string[];
  succeeded: boolean;
}

/** Undefined if a lesson with this key is already stored. */
export async function changeForLesson(scope: MemoryScope, lesson: Lesson): Promise<MemoryChange | undefined> {
  const { journal } = scope;
  if (journal.lesson(lesson.key)) return undefined;
  const confidences = new Map<string, number>();
  for (const id of lesson.used) {
    const entry = journal.findById(id);
    if (entry) confidences.set(id, adjustConfidence(entry.confidence, lesson.succeeded ? 1 : 0));
  }
  const drafts = new Map<MemoryEntry, Embedding | undefined>();
  const ids = new Set<string>();
  for (const [at, item] of lesson.items.entries()) {
    const embedding = lesson.embeddings[at];
    const known = await findStoredDuplicate(scope, item.text, embedding);
    const entry = known ?? findDraftDuplicate(drafts, item.text, embedding) ?? journal.draft(item);
    // Learning an entry again raises its confidence, unless the task used it: then the task's outcome decides.
    if (known && !confidences.has(known.id)) confidences.set(known.id, adjustConfidence(known.confidence, 1));
    if (!known && !drafts.has(entry)) drafts.set(entry, embedding);
    ids.add(entry.id);
  }
  return {
    entries: [...drafts.keys()],
    confidences: [...confidences].map(([id, confidence]) => ({ id, confidence })),
    lesson: { key: lesson.key, ids: [...ids] },
  };
}

function adjustConfidence(confidence: number, towards: number): number {
  return Math.round((confidence + CONFIDENCE_STEP * (towards - confidence)) * 1000) / 1000;
}

async function findStoredDuplicate(
  scope: MemoryScope,
  text: string,
  embedding: Embedding | undefined,
): Promise<MemoryEntry | undefined> {
  const same = scope.journal.findByText(text);
  if (same) return same;
  const neighbours = await scope.match(text, embedding ? [embedding] : [], DUPLICATE_CANDIDATES);
  return neighbours.find((match) => isNearDuplicate(text, match.entry.text, match.similarity))?.entry;
}

function findDraftDuplicate(drafts: Map<MemoryEntry, Embedding | undefined>, text: string, own: Embedding | undefined) {
  for (const [entry, other] of drafts) {
    const close = own && other ? own.legibility * similarity(cosine(own.vector, other.vector), own) : 0;
    if (entry.text === text || isNearDuplicate(text, entry.text, close)) return entry;
  }
  return undefined;
}
