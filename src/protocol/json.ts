/** Parses and compares plain JSON values. */
import { isLargeInteger, losesDigits, quoteIntegers } from './integers.ts';

export function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** Whether arrays and objects are nested more than `limit` deep. */
export function nestsDeeperThan(value: unknown, limit: number): boolean {
  if (typeof value !== 'object' || value === null) return false;
  return limit === 0 || Object.values(value).some((child) => nestsDeeperThan(child, limit - 1));
}

function parseQuoting(text: string, needsQuotes: (digits: string) => boolean): unknown {
  try {
    const value: unknown = JSON.parse(text);
    const quoted = quoteIntegers(text, needsQuotes);
    return quoted === text ? value : JSON.parse(quoted);
  } catch {
    return undefined;
  }
}

/**
 * The value that the text spells, or undefined if it is not JSON. An integer that would lose digits becomes a string
 * of them. `JSON.stringify` writes no such integer, so what we stored reads back as it was.
 */
export function parseJson(text: string): unknown {
  return parseQuoting(text, losesDigits);
}

/** As `parseJson`, for what others wrote. Every large integer becomes a string, so that ids of one kind have one type. */
export function parseExternalJson(text: string): unknown {
  return parseQuoting(text, isLargeInteger);
}

/** As `parseExternalJson`, but throws the parser's error, which says where the text is wrong. */
export function parseExternalJsonOrThrow(text: string): unknown {
  return parseExternalJson(text) ?? JSON.parse(text);
}

/** A copy of a program's value, as JSON would carry it, with each BigInt as a string. Throws if it holds itself. */
export function toPlainJson(value: unknown): unknown {
  try {
    return JSON.parse(JSON.stringify(value) ?? 'null');
  } catch {
    // A replacer doubles the time, so it is used only where it is needed.
    return JSON.parse(
      JSON.stringify(value, (_key, inner: unknown) => (typeof inner === 'bigint' ? String(inner) : inner)),
    );
  }
}

/** Whether two values are the same JSON. The order of keys does not count, nor does a key that is undefined. */
export function isSameJson(a: unknown, b: unknown): boolean {
  if (a === b) return true;
  if (Array.isArray(a) && Array.isArray(b))
    return a.length === b.length && a.every((item, index) => isSameJson(item, b[index]));
  if (!isObject(a) || !isObject(b)) return false;
  const own = (object: Record<string, unknown>, key: string) => (Object.hasOwn(object, key) ? object[key] : undefined);
  return Object.keys({ ...a, ...b }).every((key) => isSameJson(own(a, key), own(b, key)));
}

/** JSON text that does not depend on the order of keys, for hashing. */
export function canonicalJson(value: unknown): string {
  return JSON.stringify(value, (_key, inner: unknown) =>
    isObject(inner) ? Object.fromEntries(Object.entries(inner).sort(([a], [b]) => (a < b ? -1 : 1))) : inner,
  );
}

/** What a `$ref` such as `#/$defs/item` points at. Undefined if that is missing, or in another document. */
export function resolveReference(reference: string, root: unknown): unknown {
  const [document, ...path] = reference.split('/');
  if (document !== '#') return undefined;
  return path.reduce((node, key) => (isObject(node) ? node[key] : undefined), root);
}
