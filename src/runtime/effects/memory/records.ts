/** The stored format of a scope's journal, and of an entry's id. */
import { randomBytes, randomUUID } from 'node:crypto';
import { z } from 'zod';
import { Memory } from '../../../protocol/steps.ts';
import { decodeToken, encodeToken } from '../../../protocol/subjects.ts';
import { SHARED_SCOPE } from './items.ts';

export const MEMORY_FORMAT = 1;

/** An id's text never changes, and an id is never used again. `order` counts the scope's entries as they came. */
export const MemoryEntry = z.looseObject({ ...Memory.shape, order: z.number() });
export type MemoryEntry = z.infer<typeof MemoryEntry>;

/** One atomic change to a scope. It holds results, never requests, so every reader ends with the same entries. */
export const MemoryChange = z.looseObject({
  /** New entries, or entries that move here from a record which is about to be erased. */
  entries: z.array(MemoryEntry).optional(),
  confidences: z.array(z.object({ id: z.string(), confidence: z.number() })).optional(),
  forgotten: z.array(z.string()).optional(),
  /** The key of the `learn` call that made this change, and the ids that it returned. */
  lesson: z.object({ key: z.string(), ids: z.array(z.string()) }).optional(),
});
export type MemoryChange = z.infer<typeof MemoryChange>;

export const Versioned = z.object({ v: z.number() });

export function encodeChange(change: MemoryChange): string {
  return JSON.stringify({ ...change, v: MEMORY_FORMAT, nonce: randomUUID() });
}

/** An id names its scope, so it is enough to find the entry. It says nothing about the text. */
export function newMemoryId(scope: string): string {
  const unique = randomBytes(8).toString('hex');
  return scope === SHARED_SCOPE ? unique : `${unique}.${encodeToken(scope)}`;
}

/** Undefined if this is not an id. */
export function scopeOfId(id: string): string | undefined {
  const match = /^[0-9a-f]{16}(?:\.((?:[\w-]|=[0-9A-F]{2}){1,200}))?$/.exec(id);
  try {
    return match ? decodeToken(match[1] ?? SHARED_SCOPE) : undefined;
  } catch {
    return undefined;
  }
}

export function toMemory({ id, text, kind, source, confidence }: MemoryEntry): Memory {
  return { id, text, kind, source, confidence };
}
