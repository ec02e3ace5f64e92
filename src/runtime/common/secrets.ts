/** Takes secrets out of text and JSON values, in the spellings in which errors and tools echo them. */
import { isObject, isSameJson } from '../../protocol/json.ts';
import { unicodeEscape } from '../../protocol/text.ts';

export interface Redactor {
  text(text: string): string;
  /** For outside data, keys included, and never for a record. Whatever holds no secret is returned as the same object. */
  value<T>(value: T): T;
  /** For text that comes in pieces: how much of it is safe to pass on, since no secret can go on from there. */
  settledLength(text: string): number;
}

export const REDACTION_MARKER = '[redacted]';
/** Local endpoints take placeholders such as `none` or `test` for a key. Replacing those would wreck ordinary text. */
export const MIN_SECRET_CHARS = 8;

/** Inside longer base64 text a secret starts at one of three offsets, and its edges depend on its neighbours. */
function base64Encodings(secret: string): string[] {
  const bytes = Buffer.from(secret);
  const cores = [0, 1, 2].map((offset) =>
    Buffer.concat([Buffer.alloc(offset), bytes])
      .toString('base64')
      .slice(Math.ceil((offset * 4) / 3), Math.floor(((offset + bytes.length) * 4) / 3)),
  );
  const forms = [bytes.toString('base64'), ...cores];
  return [...forms, ...forms.map((form) => form.replaceAll('+', '-').replaceAll('/', '_'))];
}

function urlEncodings(secret: string): string[] {
  const asFormField = new URLSearchParams([['', secret]]).toString().slice(1);
  const forms = [encodeURIComponent(secret), encodeURI(secret), asFormField];
  return [...forms, ...forms.map((form) => form.replace(/%[0-9A-F]{2}/g, (code) => code.toLowerCase()))];
}

function jsonEncodings(secret: string): string[] {
  const escaped = (text: string) => JSON.stringify(text).slice(1, -1);
  const once = escaped(secret);
  const ascii = once.replace(/[^ -~]/g, unicodeEscape);
  return [once, escaped(once), ascii, once.replaceAll('/', '\\/')];
}

function allEncodings(secrets: string[]): string[] {
  const forms = secrets.flatMap((secret) => [
    secret,
    ...urlEncodings(secret),
    ...jsonEncodings(secret),
    ...base64Encodings(secret),
  ]);
  return [...new Set(forms)].sort((a, b) => b.length - a.length);
}

export function redactor(secrets: string[]): Redactor {
  const real = secrets.map((secret) => secret.trim().toWellFormed()).filter(({ length }) => length >= MIN_SECRET_CHARS);
  if (real.length === 0)
    return { text: (text) => text, value: (value) => value, settledLength: ({ length }) => length };
  const forms = allEncodings(real);
  const pattern = new RegExp(forms.map((form) => form.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&')).join('|'), 'g');
  const text = (source: string) =>
    source.length < MIN_SECRET_CHARS ? source : source.replace(pattern, REDACTION_MARKER);

  function value<T>(given: T): T;
  function value(given: unknown): unknown {
    if (typeof given === 'string') return text(given);
    if (Array.isArray(given)) {
      const items = given.map((item) => value(item));
      return items.every((item, index) => Object.is(item, given[index])) ? given : items;
    }
    if (!isObject(given)) return given;
    let changed = false;
    const entries = Object.entries(given).map(([key, child]) => {
      const entry = [text(key), value(child)];
      changed ||= entry[0] !== key || !Object.is(entry[1], child);
      return entry;
    });
    return changed ? Object.fromEntries(entries) : given;
  }

  function settledLength(source: string): number {
    const startsSecret = (tail: string) => forms.some((form) => form.startsWith(tail));
    let end = Math.max(0, source.length - (forms[0]?.length ?? 0));
    while (!startsSecret(source.slice(end))) end++;
    const split = [...source.matchAll(pattern)].find(
      ({ index, 0: found }) => index < end && end < index + found.length,
    );
    return split?.index ?? end;
  }

  return { text, value, settledLength };
}

/**
 * Whether `stored` is `given`, redacted. Its writer may have hidden more than this process would: an older release hid
 * every suspected secret.
 */
export function isStoredAs(
  stored: unknown,
  given: unknown,
  loop: { secrets: string[]; suspectedSecrets: string[] },
): boolean {
  return [[], loop.secrets, loop.suspectedSecrets].some((secrets) =>
    isSameJson(stored, redactor(secrets).value(given)),
  );
}
