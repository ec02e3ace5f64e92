/**
 * Whether two texts say the same. A wrong merge loses a lesson and a missed one costs a line, so every doubt keeps
 * both. Embeddings barely see numbers, names, negation or word order, so these are compared as written.
 */
import { tokenize } from './search/terms.ts';

const NEGATION = /\b(?:no|not|never|none|nor|cannot|without|avoid|dont)\b|n['’]t\b|[不没无非别勿未禁]/gi;

/** Whatever these find must be the same in both texts. */
const MUST_MATCH_PATTERNS = [
  /-?\d+(?:[.,:]\d+)*[a-z%]*/gi,
  /\b(?:zero|one|two|three|four|five|six|seven|eight|nine|ten|once|twice)\b|[零一二两三四五六七八九十百千万]/gi,
  /\b(?:before|after|above|below|over|under|more|less|on(?=\W*$)|off|up|down|only|unless|or)\b|[前后上下]/gi,
  /(?<![\w-])--?[a-z][\w-]*|[<>=!&|+*#]+(?=\s*\w)|(?<=\w)[+#]+|(?<=\s)[a-z]\b(?<!a)/g,
];

/** Spellings that change nothing, and what each is read as. */
const NORMALIZATIONS: [RegExp, string][] = [
  [/\b(?:always|make sure|be sure|remember|note that)\b/gi, ' '],
  [/\b(?:instead of|rather than|in place of)\b/gi, 'than'],
  [/(?<=\w{3})is(?=(?:e[sd]?|ing|ations?)\b)/gi, 'iz'],
  [NEGATION, ' negated '],
];

/** Each of these binds the word after it: "tabs to spaces" is not "spaces to tabs". */
const RELATION_WORDS = 'negated than to from into over before after if when unless';

interface Wording {
  /** Each once, in order. */
  words: string[];
  /** By pivot, the words that it binds. */
  bound: Map<string, string>;
}

/** `similarity` is that of their embeddings, if a model could tell. */
export function isNearDuplicate(a: string, b: string, similarity = 0): boolean {
  if (mustMatchFingerprint(a) !== mustMatchFingerprint(b)) return false;
  const [first, second] = [analyzeWording(a), analyzeWording(b)];
  if ([...first.bound].some(([pivot, words]) => words !== (second.bound.get(pivot) ?? words))) return false;
  const shared = first.words.filter((word) => second.words.includes(word));
  if (hasSwappedWords(shared, second.words) || hasSubstitutedWord(first.words, second.words)) return false;
  const overlap = (2 * shared.length) / (first.words.length + second.words.length);
  return overlap >= 0.9 || (overlap >= 0.7 && similarity >= 0.88);
}

function mustMatchFingerprint(text: string): string {
  const identifiers = tokenize(text).flatMap(({ kind, key }) => (kind === 'identifier' ? key : []));
  const marks = MUST_MATCH_PATTERNS.flatMap((pattern) => text.match(pattern) ?? []).map((mark) => mark.toLowerCase());
  return JSON.stringify([text.match(NEGATION)?.length ?? 0, marks.sort(), [...new Set(identifiers)].sort()]);
}

function analyzeWording(text: string): Wording {
  const words = new Set<string>();
  const bound = new Map<string, string>();
  const isPivot = new Set(tokenize(RELATION_WORDS).map(({ key }) => key));
  let pivots: string[] = [];
  for (const { kind, key } of tokenize(
    NORMALIZATIONS.reduce((read, [written, as]) => read.replace(written, as), text),
  )) {
    if (isPivot.has(key)) pivots.push(key);
    else if (kind !== 'filler' && kind !== 'pair') {
      for (const pivot of pivots) bound.set(pivot, `${bound.get(pivot) ?? ''} ${key}`);
      pivots = [];
      words.add(key);
    }
  }
  return { words: [...words], bound };
}

/** A phrase may move, but two words may not change sides around a third, as in "the client calls the server". */
function hasSwappedWords(shared: string[], other: string[]): boolean {
  const places = shared.map((word) => other.indexOf(word));
  return places.some(
    (place, at) => places.slice(0, at).some((left) => left > place) && places.slice(at).some((right) => right < place),
  );
}

/** One word in another's place, as "staging" for "production", is the point of a sentence more often than a synonym. */
function hasSubstitutedWord(first: string[], second: string[]): boolean {
  const placesOf = (words: string[], other: string[]) =>
    words.flatMap((word, at) => (other.includes(word) ? [] : [`after ${words[at - 1]}`, `before ${words[at + 1]}`]));
  const places = placesOf(first, second);
  return placesOf(second, first).some((place) => places.includes(place));
}
