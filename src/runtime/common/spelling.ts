/** Quotes a word that somebody gave, and finds the one that they probably meant. */
import { distance } from 'fastest-levenshtein';
import { clip } from '../../protocol/text.ts';

const MAX_SHOWN_CHOICES = 25;

/** In quotes, short, and with nothing in it that a terminal would obey. */
export function quote(text: string): string {
  return JSON.stringify(clip(text, 120)).replace(
    /[\p{Cc}\p{Cf}]/gu,
    (mark) => `\\u{${mark.codePointAt(0)?.toString(16)}}`,
  );
}

const normalizeWord = (word: string) =>
  word
    .slice(0, 200)
    .normalize('NFKC')
    .toLowerCase()
    .replace(/[-_\s]/g, '');
const sortLetters = (word: string) => [...word].sort().join('');

/** Edits between two words. Swapped letters count as one, and so does a word's being the start or end of the other. */
function typoDistance(word: string, choice: string): number {
  const [a, b] = [normalizeWord(word), normalizeWord(choice)];
  const edits = distance(a, b);
  const [short, long] = a.length < b.length ? [a, b] : [b, a];
  if (edits === 2 && sortLetters(a) === sortLetters(b)) return 1;
  return short.length >= 4 && (long.startsWith(short) || long.endsWith(short)) ? Math.min(edits, 1.5) : edits;
}

const sortByDistance = (word: string, choices: Iterable<string>) =>
  [...new Set(choices)].sort((a, b) => typoDistance(word, a) - typoDistance(word, b));

/** The choice that the word is probably a slip for. */
export function nearest(word: string, choices: Iterable<string>): string | undefined {
  const [best] = sortByDistance(word, choices);
  return best !== undefined && typoDistance(word, best) <= Math.max(1, word.length / 3) ? best : undefined;
}

/** A sentence that offers the nearest choice, or else all of them, nearest first. */
export function suggest(word: string, choices: Iterable<string>): string {
  const all = sortByDistance(word, choices);
  const near = nearest(word, all);
  if (near !== undefined) return `Did you mean ${quote(near)}?`;
  return all.length > 0
    ? `Choose from: ${all.slice(0, MAX_SHOWN_CHOICES).join(', ')}.`
    : 'There is none to choose from.';
}
