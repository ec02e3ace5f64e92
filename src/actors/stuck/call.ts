/** Tells a call that was only reworded from a call about something else. */
import { isObject } from '../../protocol/json.ts';
import { asText } from '../../protocol/text.ts';
import { hash, MAX_DENOISED_CHARS } from './fingerprint.ts';

/** A call's arguments, in two parts. */
export interface CallFingerprint {
  /** Its numbers, paths, ids and code, in order. Calls that differ here are about different things. */
  readonly subject: number;
  /** Its plain words, whatever their case and order. */
  readonly words: readonly number[];
}

const PLAIN_WORD = /^["'(]?(\p{L}[\p{L}\p{M}']*?)["'),.:?!]{0,3}$/u;

export function fingerprintOf(args: unknown, maxWords: number): CallFingerprint {
  const text = asText(args);
  if (text.length > MAX_DENOISED_CHARS) return { subject: hash(text), words: [] };
  const subject: string[] = [];
  const words = new Set<string>();
  for (const [key, value] of argumentValues(args, '')) {
    for (const token of value.match(/\S+/g) ?? []) {
      const word = PLAIN_WORD.exec(token)?.[1];
      if (word === undefined) subject.push(key, token);
      else words.add(`${key} ${word.toLowerCase()}`);
    }
  }
  if (words.size > maxWords) return { subject: hash(text), words: [] };
  return { subject: hash(subject.join(' ')), words: [...words].map((word) => hash(word) % 2 ** 32) };
}

function argumentValues(value: unknown, key: string): [key: string, value: string][] {
  if (Array.isArray(value)) return value.flatMap((item) => argumentValues(item, key));
  if (!isObject(value)) return [[key, asText(value)]];
  return Object.keys(value)
    .sort()
    .flatMap((name) => argumentValues(value[name], name));
}

/**
 * Whether one request rewords the other. Swapping a word ("greet Ann", "greet Bo") is also how a batch looks,
 * so it counts only when the calls were `fruitless`; otherwise words may only be added, dropped or moved.
 */
export function isRewording(a: CallFingerprint, b: CallFingerprint, fruitless: boolean, minOverlap: number): boolean {
  if (a.subject !== b.subject) return false;
  const shared = a.words.filter((word) => b.words.includes(word)).length;
  const swapsWords = shared < Math.min(a.words.length, b.words.length);
  return (fruitless || !swapsWords) && shared >= minOverlap * (a.words.length + b.words.length - shared);
}

export function isSame(a: CallFingerprint, b: CallFingerprint): boolean {
  return (
    a.subject === b.subject && a.words.length === b.words.length && a.words.every((word) => b.words.includes(word))
  );
}
