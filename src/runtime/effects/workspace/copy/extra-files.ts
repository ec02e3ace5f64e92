/** What lies in a working copy beside the task's files: links to shared folders, files placed for commands, and scratch. */
import { removeEmptyParents, removePath } from '../disk.ts';
import { nonFolderAncestor, withParents } from '../paths.ts';
import { linkShared, type SharedPath } from '../shared.ts';
import type { SourceFolder } from '../source.ts';
import type { FileIndex } from './file-index.ts';
import type { CopyScan } from './scan-copy.ts';

export class ExtraFiles {
  /** Whether scratch and placed files outlive a commit or a rollback. */
  keepsScratch = false;
  /** The folders that `setup` made. Each stands in for the user's own at that path. */
  installed: SharedPath[] = [];
  /** Shared paths of the user's that are not to be shown. */
  withheld: string[] = [];
  readonly placed = new Set<string>();
  readonly #scratch = new Set<string>();
  readonly #links: string[] = [];

  constructor(private readonly copy: { folder: string; source: SourceFolder; index: FileIndex }) {}

  async shared(): Promise<SharedPath[]> {
    const { source, index } = this.copy;
    const installed = this.installed.filter(({ path }) => !index.files.has(path) && !index.folders.has(path));
    const taken = new Set([...installed.map(({ path }) => path), ...this.withheld]);
    const own = (await source.uncopied()).shared.filter((path) => !withParents(path).some((part) => taken.has(part)));
    return [...installed, ...own.map((path) => ({ path, root: source.rules.root }))];
  }

  isPlaced(path: string): boolean {
    return this.placed.size > 0 && withParents(path).some((part) => this.placed.has(part));
  }

  async link(): Promise<void> {
    const { folder, source } = this.copy;
    for (const each of await this.shared()) if (linkShared(source.rules, each, folder)) this.#links.push(each.path);
  }

  async unlink(): Promise<void> {
    await this.#remove(this.#links.splice(0));
  }

  /** Deletes what a scan found outside the task's files, except the scratch that is to last. */
  async sweep({ scratch, dropped }: CopyScan): Promise<void> {
    if (this.keepsScratch) for (const path of scratch) this.#scratch.add(path);
    else for (const set of [this.placed, this.#scratch]) set.clear();
    const spared = new Set(this.keepsScratch ? scratch.flatMap(withParents) : []);
    for (const path of dropped) if (!spared.has(path)) await removePath(this.copy.folder, path);
  }

  /** Deletes all of them. A path that has since become the task's own stays. */
  async clear(): Promise<void> {
    const { files, folders } = this.copy.index;
    await this.unlink();
    await this.#remove([...this.#scratch, ...this.placed].filter((path) => !files.has(path) && !folders.has(path)));
    this.#scratch.clear();
    this.placed.clear();
  }

  /** Readies the copy for another assignment. */
  reset(): Promise<void> {
    this.keepsScratch = false;
    this.installed = [];
    return this.clear();
  }

  async #remove(paths: string[]): Promise<void> {
    const { folder } = this.copy;
    for (const path of paths) {
      if (nonFolderAncestor(folder, path)) continue;
      await removePath(folder, path);
      removeEmptyParents(folder, path);
    }
  }
}
