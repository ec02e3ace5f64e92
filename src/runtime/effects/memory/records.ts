/** The stored format of a scope's journal, and of an entry's id. */
import { randomBytes, randomUUID } from 'node:crypto';
import { z } from 'zod';
import { Memory } from '../../../protocol/steps.ts';
import { decodeToken, encodeToken } from '../../../protocol/subjects.ts';
import { SHARED } from './items.ts';

export const FORMAT = 1;

/** An id's text never changes, and an id is never used again. `order` counts the scope's entries as they came. */
export const Entry = z.looseObject({ ...Memory.shape, order: z.number() });
export type Entry = z.infer<typeof Entry>;

/** One atomic change to a scope. It holds results, never requests, so every reader ends with the same entries. */
export const Change = z.looseObject({
  /** New entries, or entries that move here from a record which is about to be erased. */
  entries: z.array(Entry).optional(),
  confidences: z.array(z.object({ id: z.string(), confidence: z.number() })).optional(),
  forgotten: z.array(z.string()).optional(),
  /** The `learn` call that this change settles, and its answer. */
  lesson: z.object({ key: z.string(), ids: z.array(z.string()) }).optional(),
});
export type Change = z.infer<typeof Change>;

export const Versioned = z.object({ v: z.number() });

export function encodeChange(change: Change): string {
  return JSON.stringify({ ...change, v: FORMAT, nonce: randomUUID() });
}

/** An id names its scope, so it is enough to find the entry. It says nothing about the text. */
export function newId(scope: string): string {
  const unique = randomBytes(8).toString('hex');
  return scope === SHARED ? unique : `${unique}.${encodeToken(scope)}`;
}

/** Undefined if this is not an id. */
export function scopeOf(id: string): string | undefined {
  const match = /^[0-9a-f]{16}(?:\.((?:[\w-]|=[0-9A-F]{2}){1,200}))?$/.exec(id);
  try {
    return match ? decodeToken(match[1] ?? SHARED) : undefined;
  } catch {
    return undefined;
  }
}

export function toMemory({ id, text, kind, source, confidence }: Entry): Memory {
  return { id, text, kind, source, confidence };
}
