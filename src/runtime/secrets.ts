/** Takes secrets out of text and JSON values, in the spellings in which errors and tools echo them. */
import { isObject } from '../protocol/json.ts';
import { unicodeEscape } from '../protocol/text.ts';

export interface Redactor {
  text(text: string): string;
  /** For plain JSON. Whatever holds no secret is returned as the same object. */
  value<T>(value: T): T;
}

const MARKER = '[redacted]';
/** Local endpoints take placeholders such as `none` or `test` for a key. Replacing those would wreck ordinary text. */
const SHORTEST_SECRET = 8;

/** Opaque fields that a provider wants back byte for byte: anywhere, and inside `reasoning_details`. */
const SIGNATURES = new Set(['thought_signature', 'thoughtSignature']);
const REASONING_SIGNATURES = new Set([...SIGNATURES, 'signature', 'data']);

/** Inside longer base64 text a secret starts at one of three offsets, and its edges depend on its neighbours. */
function base64Forms(secret: string): string[] {
  const bytes = Buffer.from(secret);
  const cores = [0, 1, 2].map((offset) =>
    Buffer.concat([Buffer.alloc(offset), bytes])
      .toString('base64')
      .slice(Math.ceil((offset * 4) / 3), Math.floor(((offset + bytes.length) * 4) / 3)),
  );
  const forms = [bytes.toString('base64'), ...cores];
  return [...forms, ...forms.map((form) => form.replaceAll('+', '-').replaceAll('/', '_'))];
}

function urlForms(secret: string): string[] {
  const asFormField = new URLSearchParams([['', secret]]).toString().slice(1);
  const forms = [encodeURIComponent(secret), encodeURI(secret), asFormField];
  return [...forms, ...forms.map((form) => form.replace(/%[0-9A-F]{2}/g, (code) => code.toLowerCase()))];
}

function jsonForms(secret: string): string[] {
  const escaped = (text: string) => JSON.stringify(text).slice(1, -1);
  const once = escaped(secret);
  const ascii = once.replace(/[^ -~]/g, unicodeEscape);
  return [once, escaped(once), ascii, once.replaceAll('/', '\\/')];
}

function patternOf(secrets: string[]): RegExp {
  const forms = secrets.flatMap((secret) => [
    secret,
    ...urlForms(secret),
    ...jsonForms(secret),
    ...base64Forms(secret),
  ]);
  const longestFirst = [...new Set(forms)].sort((a, b) => b.length - a.length);
  return new RegExp(longestFirst.map((form) => form.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&')).join('|'), 'g');
}

export function redactor(secrets: string[]): Redactor {
  const real = secrets.map((secret) => secret.trim().toWellFormed()).filter(({ length }) => length >= SHORTEST_SECRET);
  if (real.length === 0) return { text: (text) => text, value: (value) => value };
  const pattern = patternOf(real);
  const text = (source: string) => (source.length < SHORTEST_SECRET ? source : source.replace(pattern, MARKER));

  function walk<T>(value: T, spared: ReadonlySet<string>): T;
  function walk(value: unknown, spared: ReadonlySet<string>): unknown {
    if (typeof value === 'string') return text(value);
    if (Array.isArray(value)) {
      const items = value.map((item) => walk(item, spared));
      return items.every((item, index) => Object.is(item, value[index])) ? value : items;
    }
    if (!isObject(value)) return value;
    let changed = false;
    const entries = Object.entries(value).map(([key, child]) => {
      if (typeof child === 'string' && spared.has(key)) return [key, child];
      const entry = [text(key), walk(child, key === 'reasoning_details' ? REASONING_SIGNATURES : spared)];
      changed ||= entry[0] !== key || !Object.is(entry[1], child);
      return entry;
    });
    return changed ? Object.fromEntries(entries) : value;
  }

  return { text, value: (value) => walk(value, SIGNATURES) };
}
