/** Finds the JSON values in a model's text, among prose and code fences, and repairs small syntax errors. */
import { jsonrepair } from 'jsonrepair';
import { parseExternalJson } from '../../../../protocol/json.ts';

export interface JsonSpan {
  start: number;
  end: number;
  /** `short` lacks only its closing brackets. `broken` stops in the middle of a value. */
  ending: 'closed' | 'short' | 'broken';
}

/** A bracket that is followed by something like JSON, so that brackets in prose start nothing. */
const JSON_START = /\{(?=\s*(?:["'“}]|\/[/*]|[\p{L}\w$]+\s*:))|\[(?=\s*(?:[{["'“\]\d-]|\/[/*]|true|false|null))/gu;
const CLOSING_QUOTES: Record<string, string> = { '"': '"', "'": "'", '“': '”' };
const COMMENT_ENDS: Record<string, string> = { '//': '\n', '/*': '*/' };
const COMPLETE_VALUE_END = /(?:["'”}\]\d]|true|false|null)$/i;
/** Mending takes more than linear time on some texts. */
const MAX_REPAIR_CHARS = 200_000;
const MAX_SPANS = 200;

function endOfString(text: string, from: number, quote: string): number {
  for (let at = from; at < text.length; at += text[at] === '\\' ? 2 : 1) if (text[at] === quote) return at;
  return -1;
}

function scanJsonSpan(text: string, start: number): JsonSpan {
  let depth = 0;
  /** The last character that is neither space nor comment. */
  let last = start;
  let at = start;
  for (; at < text.length && !text.startsWith('```', at); at++) {
    const char = text.charAt(at);
    if (char <= ' ') continue;
    const commentEnd = char === '/' ? COMMENT_ENDS[text.slice(at, at + 2)] : undefined;
    if (commentEnd) {
      const found = text.indexOf(commentEnd, at + 2);
      at = found < 0 ? text.length : found + commentEnd.length - 1;
      continue;
    }
    const quote = CLOSING_QUOTES[char];
    if (quote && (char === '"' || '{[,:'.includes(text.charAt(last)))) {
      at = endOfString(text, at + 1, quote);
      if (at < 0) return { start, end: text.length, ending: 'broken' };
    } else if (char === '{' || char === '[') depth++;
    else if ((char === '}' || char === ']') && --depth === 0) return { start, end: at + 1, ending: 'closed' };
    last = at;
  }
  const whole = COMPLETE_VALUE_END.test(text.slice(Math.max(start, last - 4), last + 1));
  return { start, end: last + 1, ending: whole ? 'short' : 'broken' };
}

/** The outermost objects and arrays of the text, in order. */
export function findJsonSpans(text: string): JsonSpan[] {
  const spans: JsonSpan[] = [];
  const opening = new RegExp(JSON_START);
  for (let found = opening.exec(text); found && spans.length < MAX_SPANS; found = opening.exec(text)) {
    const span = scanJsonSpan(text, found.index);
    spans.push(span);
    opening.lastIndex = span.end;
  }
  return spans;
}

function parseRepaired(source: string): unknown {
  if (source.length > MAX_REPAIR_CHARS) return undefined;
  try {
    return parseExternalJson(jsonrepair(source));
  } catch {
    return undefined;
  }
}

export interface FoundJson {
  value: unknown;
  /** It stands in a code block, which sets it apart from values that prose merely mentions. */
  fenced: boolean;
}

/** A value that stops half-way is never completed. Missing last brackets are, unless the reply may have been cut. */
export function findJson(text: string, mayBeCut: boolean): FoundJson[] {
  const whole = parseExternalJson(text) ?? parseExternalJson(text.replace(/^```\w*|```$/g, ''));
  if (whole !== undefined) return [{ value: whole, fenced: false }];
  return findJsonSpans(text).flatMap(({ start, end, ending }) => {
    if (ending === 'broken' || (ending === 'short' && mayBeCut)) return [];
    const source = text.slice(start, end);
    const value = parseExternalJson(source) ?? parseRepaired(source);
    const fenced = /```\w*\s*$/.test(text.slice(Math.max(0, start - 40), start));
    return value === undefined ? [] : [{ value, fenced }];
  });
}
