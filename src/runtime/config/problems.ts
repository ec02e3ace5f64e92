/** Collects a loop file's errors and warnings, each with its file and line. */
import { UsageError } from '../../protocol/errors.ts';

/** The keys and indexes that lead to a value. */
export type KeyPath = readonly PropertyKey[];

export interface FileLocation {
  file: string;
  line?: number;
}

const MAX_SHOWN_PROBLEMS = 30;

export const withLocation = ({ file, line }: FileLocation, message: string) =>
  `${file}${line ? `:${line}` : ''}: ${message}`;

/** One error for all the problems, a line each. */
export function problemsToError(problems: string[]): UsageError {
  const distinct = [...new Set(problems)];
  const more = distinct.length > MAX_SHOWN_PROBLEMS ? [`…and ${distinct.length - MAX_SHOWN_PROBLEMS} more.`] : [];
  return new UsageError([...distinct.slice(0, MAX_SHOWN_PROBLEMS), ...more].join('\n'));
}

export class Problems {
  readonly warnings: string[] = [];
  readonly #errors: { place: FileLocation; message: string }[] = [];
  readonly #skipped: KeyPath[] = [];
  readonly #moved: { now: KeyPath; written: KeyPath }[] = [];

  constructor(private readonly locationOf: (path: KeyPath) => FileLocation) {}

  error(path: KeyPath, message: string): void {
    this.#errors.push({ place: this.locationOf(this.asWritten(path)), message });
  }

  warn(path: KeyPath, message: string): void {
    this.warnings.push(withLocation(this.locationOf(this.asWritten(path)), message));
  }

  /** Marks a value that was written elsewhere in the file than where it now is. */
  markMoved(now: KeyPath, written: KeyPath): void {
    this.#moved.push({ now, written });
  }

  asWritten(path: KeyPath): KeyPath {
    const move = this.#moved.find(({ now }) => now.every((key, at) => key === path[at]));
    return move ? [...move.written, ...path.slice(move.now.length)] : path;
  }

  /** Marks a value that was reported and then removed, so that the rest of the file can still be checked. */
  markSkipped(path: KeyPath): void {
    this.#skipped.push(path);
  }

  /** Whether a value at, under or above the path was removed. If so, do not report it as missing. */
  isSkipped(path: KeyPath): boolean {
    return this.#skipped.some((skipped) => skipped.every((key, at) => at >= path.length || key === path[at]));
  }

  get hasErrors(): boolean {
    return this.#errors.length > 0;
  }

  /** In the order of the file. */
  toError(redact: (text: string) => string): UsageError {
    const inOrder = this.#errors.toSorted((a, b) => (a.place.line ?? 0) - (b.place.line ?? 0));
    return problemsToError(inOrder.map(({ place, message }) => withLocation(place, redact(message))));
  }
}
