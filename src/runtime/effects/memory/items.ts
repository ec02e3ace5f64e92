/** Validates the items, scopes, limits and queries that callers pass to memory. */
import { z } from 'zod';
import { MemoryKind } from '../../../protocol/answers.ts';
import { BOUNDS } from '../../../protocol/bounds.ts';
import { UsageError } from '../../../protocol/errors.ts';
import type { Memory } from '../../../protocol/steps.ts';
import { byteLength, clip, clipMiddle } from '../../../protocol/text.ts';
import type { NewMemory } from './memory.ts';

export const SHARED_SCOPE = 'shared';

const MEMORY_BOUNDS = {
  textChars: 20_000,
  sourceChars: 1_000,
  /** Of a longer query, only the start and the end are looked at. */
  queryChars: 20_000,
  lessonChars: 2_000,
  lessonsPerTask: 50,
} as const;

export type MemoryItem = Omit<Memory, 'id'>;

const NOT_A_FRACTION = 'must be a number from 0 to 1';

export const GivenItem = z.object(
  {
    text: z
      .string('must be a string')
      .overwrite(normalizeText)
      .min(1, 'is empty')
      .max(MEMORY_BOUNDS.textChars, `is longer than ${MEMORY_BOUNDS.textChars} characters: split it`),
    kind: z.enum(MemoryKind.options, `must be one of ${MemoryKind.options.join(', ')}`).nullish(),
    source: z
      .string('must be a string')
      .max(MEMORY_BOUNDS.sourceChars, `is longer than ${MEMORY_BOUNDS.sourceChars} characters`)
      .nullish(),
    confidence: z.number(NOT_A_FRACTION).min(0, NOT_A_FRACTION).max(1, NOT_A_FRACTION).nullish(),
  },
  'must be an object such as {"text": "…"}',
);

/** One spelling for texts that differ only in how they were saved. */
function normalizeText(text: string): string {
  return text.toWellFormed().normalize().replaceAll('\r\n', '\n').trim();
}

/** `where` names the item in an error: a file and line, or a place in a list. */
function parseItem(given: unknown, where: string): MemoryItem {
  const { data, error } = GivenItem.safeParse(given);
  if (error) {
    const faults = error.issues.map(({ path, message }) => `${path.length ? `"${path.join('.')}" ` : ''}${message}`);
    throw new UsageError(`${where}: ${faults.join('; ')}. Nothing was added.`);
  }
  const { text, kind, source, confidence } = data;
  return { text, kind: kind ?? 'fact', source: source ?? null, confidence: confidence ?? 0.8 };
}

export function parseItems(given: unknown): MemoryItem[] {
  if (!Array.isArray(given)) throw new UsageError('Memories are added as an array, such as [{"text": "…"}].');
  return Array.from(given, (item, index) => parseItem(item, `Memory ${index + 1}`));
}

/** A model wrote these and cannot be asked again, so they are cut to size where a user's would be refused. */
export function parseLessons(given: NewMemory[]): MemoryItem[] {
  const written = given.filter(({ text }) => text.trim()).slice(0, MEMORY_BOUNDS.lessonsPerTask);
  return parseItems(written.map((item) => ({ ...item, text: clip(item.text, MEMORY_BOUNDS.lessonChars) })));
}

export function parseScope(scope: unknown = SHARED_SCOPE): string {
  if (typeof scope === 'string' && scope && byteLength(scope) <= BOUNDS.idBytes) return scope;
  throw new UsageError(`A memory scope is a name of 1 to ${BOUNDS.idBytes} bytes.`);
}

export function parseLimit(limit: unknown, byDefault: number): number {
  if (limit === undefined) return byDefault;
  if (typeof limit === 'number' && Number.isInteger(limit) && limit > 0) return limit;
  throw new UsageError(`The limit must be a whole number above 0, not ${String(limit)}.`);
}

export function parseQuery(query: unknown): string {
  if (typeof query !== 'string') throw new UsageError('A memory query must be a string.');
  return normalizeText(clipMiddle(query, MEMORY_BOUNDS.queryChars / 2, '\n'));
}
