/** The files of the tree that a copy holds, with what is derived from them kept up to date at the cost of each change. */
import { parentsOf } from '../paths.ts';
import type { FileEdits, TreeEntry } from '../store/trees.ts';

type PathTest = (path: string) => boolean;

export class FileIndex {
  readonly files = new Map<string, TreeEntry>();
  /** How many files each folder holds, at any depth. */
  readonly folders = new Map<string, number>();
  readonly #selections = new Map<PathTest, Set<string>>();

  apply(edits: FileEdits): void {
    for (const [path, entry] of edits) {
      const change = Number(entry !== undefined) - Number(this.files.has(path));
      if (entry) this.files.set(path, entry);
      else this.files.delete(path);
      if (change === 0) continue;
      for (const parent of parentsOf(path)) {
        const count = (this.folders.get(parent) ?? 0) + change;
        if (count > 0) this.folders.set(parent, count);
        else this.folders.delete(parent);
      }
      for (const [test, paths] of this.#selections) {
        if (!entry) paths.delete(path);
        else if (test(path)) paths.add(path);
      }
    }
  }

  /** The paths that pass the test. Give the same function each time: only its first use looks at every path. */
  select(test: PathTest): string[] {
    const paths = this.#selections.get(test) ?? new Set([...this.files.keys()].filter(test));
    this.#selections.set(test, paths);
    return [...paths];
  }
}
