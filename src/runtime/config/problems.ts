import { UsageError } from '../../protocol/errors.ts';

/** The keys and indexes that lead to a value. */
export type Path = readonly PropertyKey[];

export interface Place {
  file: string;
  line?: number;
}

const SHOWN_PROBLEMS = 30;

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
