/**
 * Whether two texts say the same. A wrong merge loses a lesson and a missed one costs a line, so every doubt keeps
 * both. Embeddings barely see numbers, names, negation or word order, so these are compared as written.
 */
import { termsOf } from './search/terms.ts';

const NEGATION = /\b(?:no|not|never|none|nor|cannot|without|avoid|dont)\b|n['’]t\b|[不没无非别勿未禁]/gi;

/** Whatever these find must be the same in both texts. */
const DECISIVE = [
  /-?\d+(?:[.,:]\d+)*[a-z%]*/gi,
  /\b(?:zero|one|two|three|four|five|six|seven|eight|nine|ten|once|twice)\b|[零一二两三四五六七八九十百千万]/gi,
  /\b(?:before|after|above|below|over|under|more|less|on(?=\W*$)|off|up|down|only|unless|or)\b|[前后上下]/gi,
  /(?<![\w-])--?[a-z][\w-]*|[<>=!&|+*#]+(?=\s*\w)|(?<=\w)[+#]+|(?<=\s)[a-z]\b(?<!a)/g,
];

/** Emphasis that adds nothing to a lesson. */
const PADDING = /\b(?:always|make sure|be sure|remember|note that)\b/gi;

/** `similarity` is that of their embeddings, if a model could tell. */
export function saysTheSame(a: string, b: string, similarity = 0): boolean {
  if (marksOf(a) !== marksOf(b)) return false;
  const [first, second] = [wordsOf(a), wordsOf(b)];
  const shared = first.filter((word) => second.includes(word));
  if (shared.length === 0 || !inSameOrder(shared, second)) return false;
  const overlap = (2 * shared.length) / (first.length + second.length);
  const [onlyFirst, onlySecond] = [first.length - shared.length, second.length - shared.length];
  if (onlyFirst === 0 || onlySecond === 0) return overlap >= 0.9 || (overlap >= 0.75 && similarity >= 0.9);
  // A word exchanged in place, as "staging" for "production", is the point of the sentence more often than a synonym.
  const exchanged =
    first.length === second.length && first.every((word, at) => word === second[at] || !shared.includes(word));
  return !exchanged && overlap >= 0.6 && similarity >= 0.92;
}

function marksOf(text: string): string {
  const identifiers = termsOf(text).flatMap(({ kind, key }) => (kind === 'identifier' ? key : []));
  const marks = DECISIVE.flatMap((pattern) => text.match(pattern) ?? []).map((mark) => mark.toLowerCase());
  return JSON.stringify([text.match(NEGATION)?.length ?? 0, marks.sort(), [...new Set(identifiers)].sort()]);
}

/** Each once, in order. A negation is a word too, since it matters what it stands before. */
function wordsOf(text: string): string[] {
  const terms = termsOf(text.replace(PADDING, ' ').replace(NEGATION, ' negated '));
  return [...new Set(terms.flatMap(({ kind, key }) => (kind === 'filler' || kind === 'pair' ? [] : key)))];
}

/** A clause may move from one end to the other, but no two words may change places. */
function inSameOrder(shared: string[], other: string[]): boolean {
  const places = shared.map((word) => other.indexOf(word));
  return places.filter((place, at) => place < (places.at(at - 1) ?? 0)).length <= 1;
}
