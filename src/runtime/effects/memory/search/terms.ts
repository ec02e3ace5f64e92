/** Splits text into the terms that keyword search matches: stems, whole identifiers, and characters and their pairs. */
import { stem } from 'porter2';

export interface Term {
  /** A `pair` is two neighbouring characters of a script that is written without spaces. */
  kind: 'word' | 'identifier' | 'character' | 'pair' | 'filler';
  key: string;
}

const UNSPACED_SCRIPTS = String.raw`\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}ー\p{sc=Hangul}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}`;
const LETTERS = String.raw`[[\p{L}\p{N}\p{M}_]--[${UNSPACED_SCRIPTS}]]+`;
const TOKEN = new RegExp(`([${UNSPACED_SCRIPTS}]+)|${LETTERS}(?:(?:[\\-.\\/'’]|::)${LETTERS})*`, 'gv');
const IDENTIFIER_SEPARATOR = /[-./:_]+|(?<=\p{Ll})(?=\p{Lu})|(?<=\p{Lu})(?=\p{Lu}\p{Ll}{2})/u;
/** snake_case, a.dotted.name, camelCase, letters with digits, a long number, or a code such as ENOENT. */
const IDENTIFIER = /\w_|_\w|\w\w(?:\.|::)\w|\p{Ll}\p{Lu}|\p{L}-?\d|\d\.\d+\.\d|\d\p{L}{3}|^\d{5,}$|^\p{Lu}{6,}$/u;
const MAX_TOKEN_CHARS = 200;

const STOP_WORDS = new Set(
  `a about after again all also am an and any are as at be because been before being both but by can cannot could did
  do does doing don during each for from had has have having he her here hers him his how i if in into is it its just
  me more most must my no nor not of off on once only or other our out over own please same shall she should so some
  such than that the their them then there these they this those through to too under until up us very was we were
  what when where which while who whom whose why will with would you your didn doesn isn wasn aren
  的 了 是 在 和 与 或 也 都 就 把 被 吗 呢 吧 啊 请 我 你 这 那 个`.split(/\s+/),
);

export function tokenize(text: string): Term[] {
  const terms: Term[] = [];
  for (const [token, unspaced] of text.normalize('NFKC').matchAll(TOKEN)) {
    if (unspaced) addCharacters(unspaced, terms);
    else if (/^[A-Za-z][a-z]*$/.test(token)) addWord(token.slice(0, MAX_TOKEN_CHARS), terms);
    else addToken(token.slice(0, MAX_TOKEN_CHARS), terms);
  }
  return terms;
}

function addCharacters(run: string, terms: Term[]): void {
  let previous = '';
  for (const key of run) {
    terms.push({ kind: STOP_WORDS.has(key) ? 'filler' : 'character', key });
    if (previous) terms.push({ kind: 'pair', key: previous + key });
    previous = key;
  }
}

/** An identifier counts whole, and by its parts: `src/getUser.ts` is found by `getUser.ts`, `getUser` and `user`. */
function addToken(written: string, terms: Term[]): void {
  const token = written.replace(/['’](?:s|t|d|m|re|ve|ll)$/i, '');
  const parts = token.split(IDENTIFIER_SEPARATOR).filter(Boolean);
  for (const name of new Set([token, ...token.split('/'), ...token.split(/[./:]/), ...parts])) {
    if (IDENTIFIER.test(name)) terms.push({ kind: 'identifier', key: normalizeTerm(name) });
  }
  for (const part of parts) if (!IDENTIFIER.test(part)) addWord(part, terms);
}

function addWord(word: string, terms: Term[]): void {
  terms.push({ kind: STOP_WORDS.has(word.toLowerCase()) ? 'filler' : 'word', key: normalizeTerm(word) });
}

/** Case and the accents of Latin letters do not count, nor does the ending of an English word. */
function normalizeTerm(word: string): string {
  const lower = word.toLowerCase();
  if (/^[a-z]+$/.test(lower)) return stem(lower);
  const bare = lower.normalize('NFD').replace(/(?<=[a-z])\p{M}+/gu, '');
  return /^[a-z]+$/.test(bare) ? stem(bare) : bare;
}
