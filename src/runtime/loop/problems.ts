/** Gathers what is wrong with a file, so that one error names all of it, each with its place. */
import { distance } from 'fastest-levenshtein';
import { UsageError } from '../../protocol/errors.ts';
import { clip } from '../../protocol/text.ts';

/** The keys and indexes that lead to a value. */
export type Path = readonly PropertyKey[];

export interface Place {
  file: string;
  line?: number;
}

const SHOWN_PROBLEMS = 30;
const SHOWN_CHOICES = 25;

/** In quotes, short, and with nothing in it that a terminal would obey. */
export function quote(text: string): string {
  return JSON.stringify(clip(text, 120)).replace(
    /[\p{Cc}\p{Cf}]/gu,
    (mark) => `\\u{${mark.codePointAt(0)?.toString(16)}}`,
  );
}

const plain = (word: string) =>
  word
    .slice(0, 200)
    .normalize('NFKC')
    .toLowerCase()
    .replace(/[-_\s]/g, '');
const sorted = (word: string) => [...word].sort().join('');

/** Edits between two words. Swapped letters count as one, and so does a word's being the start or end of the other. */
function gap(word: string, choice: string): number {
  const [a, b] = [plain(word), plain(choice)];
  const edits = distance(a, b);
  const [short, long] = a.length < b.length ? [a, b] : [b, a];
  if (edits === 2 && sorted(a) === sorted(b)) return 1;
  return short.length >= 4 && (long.startsWith(short) || long.endsWith(short)) ? Math.min(edits, 1.5) : edits;
}

const byGap = (word: string, choices: Iterable<string>) =>
  [...new Set(choices)].sort((a, b) => gap(word, a) - gap(word, b));

/** The choice that the word is probably a slip for. */
export function nearest(word: string, choices: Iterable<string>): string | undefined {
  const [best] = byGap(word, choices);
  return best !== undefined && gap(word, best) <= Math.max(1, word.length / 3) ? best : undefined;
}

/** A sentence that offers the nearest choice, or else all of them, nearest first. */
export function suggest(word: string, choices: Iterable<string>): string {
  const all = byGap(word, choices);
  const near = nearest(word, all);
  if (near !== undefined) return `Did you mean ${quote(near)}?`;
  return all.length > 0 ? `Choose from: ${all.slice(0, SHOWN_CHOICES).join(', ')}.` : 'There is none to choose from.';
}

export const placed = ({ file, line }: Place, message: string) => `${file}${line ? `:${line}` : ''}: ${message}`;

/** One error for all the problems, a line each. */
export function refusal(problems: string[]): UsageError {
  const distinct = [...new Set(problems)];
  const more = distinct.length > SHOWN_PROBLEMS ? [`…and ${distinct.length - SHOWN_PROBLEMS} more.`] : [];
  return new UsageError([...distinct.slice(0, SHOWN_PROBLEMS), ...more].join('\n'));
}

export class Problems {
  readonly warnings: string[] = [];
  readonly #errors: { place: Place; message: string }[] = [];
  readonly #unread: Path[] = [];
  readonly #placeOf: (path: Path) => Place;

  constructor(placeOf: (path: Path) => Place) {
    this.#placeOf = placeOf;
  }

  error(path: Path, message: string): void {
    this.#errors.push({ place: this.#placeOf(path), message });
  }

  warn(path: Path, message: string): void {
    this.warnings.push(placed(this.#placeOf(path), message));
  }

  /** Notes that a value, already reported, was left out so that the rest could be checked. */
  markUnread(path: Path): void {
    this.#unread.push(path);
  }

  /** Whether something at, under or above the path was left out. What seems missing there may not be. */
  isUnread(path: Path): boolean {
    return this.#unread.some((unread) => unread.every((key, at) => at >= path.length || key === path[at]));
  }

  get any(): boolean {
    return this.#errors.length > 0;
  }

  /** In the order of the file. */
  toError(redact: (text: string) => string): UsageError {
    const inOrder = this.#errors.toSorted((a, b) => (a.place.line ?? 0) - (b.place.line ?? 0));
    return refusal(inOrder.map(({ place, message }) => placed(place, redact(message))));
  }
}
