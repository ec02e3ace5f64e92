/** The files of the tree that a copy holds, with what is derived from them kept up to date at the cost of each change. */
import type { TreeEntry } from '../store/trees.ts';

type PathTest = (path: string) => boolean;

export class FileIndex {
  readonly files = new Map<string, TreeEntry>();
  /** How many files and folders each folder holds. */
  readonly folders = new Map<string, number>();
  readonly #selections = new Map<PathTest, Set<string>>();

  apply(edits: Iterable<readonly [string, TreeEntry | undefined]>): void {
    for (const [path, entry] of edits) {
      const change = Number(entry !== undefined) - Number(this.files.has(path));
      if (entry) this.files.set(path, entry);
      else this.files.delete(path);
      if (change === 0) continue;
      this.#count(path, change);
      for (const [test, paths] of this.#selections) {
        if (!entry) paths.delete(path);
        else if (test(path)) paths.add(path);
      }
    }
  }

  #count(path: string, change: number): void {
    const slash = path.lastIndexOf('/');
    if (slash < 0) return;
    const parent = path.slice(0, slash);
    const before = this.folders.get(parent) ?? 0;
    if (before + change > 0) this.folders.set(parent, before + change);
    else this.folders.delete(parent);
    if (before === 0 || before + change === 0) this.#count(parent, change);
  }

  /** The paths that pass the test. Give the same function each time: only its first use looks at every path. */
  select(test: PathTest): string[] {
    const paths = this.#selections.get(test) ?? new Set([...this.files.keys()].filter(test));
    this.#selections.set(test, paths);
    return [...paths];
  }
}
