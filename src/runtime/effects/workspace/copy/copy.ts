/** A working copy: a folder that holds a git tree and tracks changes to it. Later checkouts reuse it. */

import { chmodSync, mkdirSync } from 'node:fs';
import { BOUNDS } from '../../../../protocol/bounds.ts';
import { RefusedError } from '../../../../protocol/errors.ts';
import { REDACTION_MARKER } from '../../../common/secrets.ts';
import { yieldIfDue } from '../../../common/yield.ts';
import { createFile, isStorable, removeEmptyParents, removePath, StatCache } from '../disk.ts';
import { lstatIfExists, nonFolderAncestor, parentsOf, toFsPath, withParents } from '../paths.ts';
import { LARGE_FOLDER_FILES } from '../saved-state.ts';
import { sizeLimitChecker } from '../scan.ts';
import type { SourceFolder } from '../source.ts';
import { spellingsIn } from '../spelling.ts';
import { hashObject } from '../store/objects.ts';
import { type FileEdits, sameEntry, type TreeEntry, type TreeStore } from '../store/trees.ts';
import type { Tree } from '../workspace.ts';
import { type Baseline, baselineOf, changesSince, fileSystemTime } from './changes.ts';
import { ExtraFiles } from './extra-files.ts';
import { FileIndex } from './file-index.ts';
import { type DiskState, scanCopy } from './scan-copy.ts';

/** What another process needs to take a clean copy over. */
export interface CopyState {
  tree: Tree;
  at: number;
  inodes: [folder: string, inode: number | undefined][];
  files: [path: string, mode: string, hash: string, size: number][];
}

export class WorkingCopy {
  tree: Tree | undefined;
  /** Whether anything at all may have changed since the last commit. If not, only `touched` may have. */
  dirty = false;
  readonly touched = new Set<string>();
  readonly index = new FileIndex();
  readonly files: ReadonlyMap<string, TreeEntry> = this.index.files;
  readonly extras = new ExtraFiles(this);
  readonly #cache = new StatCache();
  readonly #sizes = new Map<string, number>();
  #baseline: Baseline | undefined;

  constructor(
    /** The folder that holds `folder`. */
    public home: string,
    readonly source: SourceFolder,
    private readonly trees: TreeStore,
  ) {
    mkdirSync(this.folder, { recursive: true });
  }

  get folder(): string {
    return `${this.home}/files`;
  }

  get #stamp(): string {
    return `${this.home}/stamp`;
  }

  /** Cleans the copy and describes it. Undefined if it is so small that a new one costs as little. */
  async save(): Promise<CopyState | undefined> {
    if (!this.tree || !this.#baseline) return undefined;
    await this.rollback();
    await this.extras.reset();
    const { at, inodes } = this.#baseline;
    const files: CopyState['files'] = [];
    for (const [path, { mode, hash }] of this.files) files.push([path, mode, hash, this.#sizes.get(path) ?? 0]);
    return { tree: this.tree, at, inodes: [...inodes], files };
  }

  /** Takes over the folder that `save` described. Whatever has happened to it since is found by the next rollback. */
  load({ tree, at, inodes, files }: CopyState): void {
    this.tree = tree;
    this.index.apply(files.map((row) => [row[0], { mode: row[1], hash: row[2] }]));
    for (const row of files) this.#sizes.set(row[0], row[3]);
    this.#baseline = { at, inodes: new Map(inodes) };
    this.dirty = true;
  }

  /** Writes only the files that differ from the tree it held. Nothing of its last use is left. */
  async switchTo(tree: Tree): Promise<void> {
    await this.rollback();
    await this.extras.reset();
    const { changes, objects } = await this.trees.compare(this.tree, tree);
    await this.trees.objects.fetch(objects);
    const isFirst = this.tree === undefined;
    this.#setTree(tree, new Map(changes.map(({ path, after }) => [path, after])));
    await this.#restore(changes.map(({ path }) => path));
    if (isFirst) this.#setBaseline(fileSystemTime(this.#stamp));
    await this.extras.link();
  }

  async commit(paths: string[] | undefined): Promise<{ tree: Tree; reverted: string[] }> {
    const { onDiskNow, wholeAt } = await this.#scan(paths);
    const { tree, edits, reverted, undone } = await this.#store(onDiskNow, wholeAt !== undefined);
    this.#setTree(tree, edits);
    for (const [path, stats] of onDiskNow) if (stats && this.files.has(path)) this.#sizes.set(path, stats.size);
    await this.#restore([...undone, ...[...edits.keys()].filter((path) => !edits.get(path))]);
    await this.#markClean(wholeAt);
    return { tree, reverted: reverted.map((path) => path.toWellFormed()) };
  }

  async peek(): Promise<Tree> {
    return (await this.#store((await this.#look()).files, true)).tree;
  }

  /** Stores the files as a tree, but for changes to protected ones. */
  async #store(onDiskNow: DiskState, isWhole: boolean) {
    const edits = new Map<string, TreeEntry | undefined>();
    const count = sizeLimitChecker("the task's files");
    for (const [path, stats] of onDiskNow) if (stats) count(path, stats.size);
    if (isWhole) for (const [path, size] of this.#sizes) if (!onDiskNow.has(path)) count(path, size);
    for (const [path, stats] of onDiskNow) {
      await yieldIfDue();
      const entry =
        stats && (await this.#cache.read(this.folder, path, stats, (bytes) => this.trees.objects.write('blob', bytes)));
      if (!sameEntry(entry, this.files.get(path))) edits.set(path, entry);
    }
    const reverted = [...edits.keys()].filter((path) => this.source.rules.protects(path)).sort();
    // A file put in place of a protected file's folder has to go too.
    const undone = [...new Set(reverted.flatMap(withParents))].filter((path) => edits.delete(path));
    await this.#refuseRedactionMarker(edits);
    const tree = await this.trees.edit(this.tree, edits);
    await this.trees.publish(this.tree, tree);
    return { tree, edits, reverted, undone };
  }

  async rollback(): Promise<void> {
    const { onDiskNow, wholeAt } = await this.#scan(this.dirty ? undefined : []).catch(async () => {
      // A command left what cannot even be listed, such as a path that is too long.
      await removePath(this.folder, '');
      return this.#scanAll();
    });
    const changed: string[] = [];
    for (const [path, stats] of onDiskNow) {
      await yieldIfDue();
      const wanted = this.files.get(path);
      const comparable = wanted && stats && stats.size <= BOUNDS.workspaceFileBytes;
      const entry =
        comparable && (await this.#cache.read(this.folder, path, stats, (bytes) => hashObject('blob', bytes)));
      if (!entry || !sameEntry(entry, wanted)) changed.push(path);
    }
    await this.#restore(changed);
    await this.#markClean(wholeAt);
  }

  /** Deletes the scratch that commands have left, and keeps every other change. */
  async dropScratch(): Promise<void> {
    if (!this.extras.keepsScratch) return;
    if (this.dirty) await this.#scanAll();
    this.extras.keepsScratch = false;
    await this.extras.clear();
    await this.extras.link();
  }

  /** Whether a new file at the path would be left out of the tree as ignored. */
  async ignores(path: string): Promise<boolean> {
    if (this.files.has(path)) return false;
    return this.extras.isPlaced(path) || (await this.source.ignores()).above(this.folder, path).has(path, false);
  }

  /** The marker in a changed file most likely stands where a secret was: the role copied what it was shown. */
  async #refuseRedactionMarker(edits: FileEdits): Promise<void> {
    const markersIn = async (entry: TreeEntry | undefined) => {
      const bytes = entry && (await this.trees.objects.read('blob', entry.hash));
      return bytes?.includes(REDACTION_MARKER) ? bytes.toString('latin1').split(REDACTION_MARKER).length - 1 : 0;
    };
    for (const [path, entry] of edits) {
      const count = await markersIn(entry);
      if (count === 0 || count <= (await markersIn(this.files.get(path)))) continue;
      const isMovedOrCopied = [...this.files.values()].some(({ hash }) => hash === entry?.hash);
      if (isMovedOrCopied) continue;
      throw new RefusedError(
        `"${path.toWellFormed()}" would gain the text ${REDACTION_MARKER}, which stands for a secret that is hidden from you. ` +
          'Writing it would destroy the real value. Change only the text around it, as edit_file does.',
      );
    }
  }

  #setTree(tree: Tree, edits: FileEdits): void {
    this.tree = tree;
    this.index.apply(edits);
    for (const [path, entry] of edits) if (!entry) this.#sizes.delete(path);
  }

  #setBaseline(at: number): void {
    this.#baseline =
      this.files.size < LARGE_FOLDER_FILES ? undefined : baselineOf(this.folder, this.index.folders.keys(), at);
  }

  async #markClean(wholeAt: number | undefined): Promise<void> {
    this.touched.clear();
    if (wholeAt === undefined) return;
    this.dirty = false;
    this.#setBaseline(wholeAt);
    await this.extras.link();
  }

  /** `wholeAt` is when the scan began, if it covered the whole copy. */
  async #scan(paths: string[] | undefined): Promise<{ onDiskNow: DiskState; wholeAt?: number }> {
    if (!paths) return this.#scanAll();
    const onDiskNow: DiskState = new Map();
    const { rules } = this.source;
    for (const path of [...paths, ...this.touched]) {
      const stats = nonFolderAncestor(this.folder, path) ? undefined : lstatIfExists(this.folder, path);
      const isPlain = !stats || isStorable(stats);
      const isExcluded = withParents(path).some((part) => rules.excludes(part)) || rules.shares(path);
      const isKnown = this.files.has(path);
      const displaces = !isKnown && this.tree && (await this.trees.entry(this.tree, path));
      const isRespelled = !isKnown && spellingsIn(this.folder)(path) !== path;
      const isOdd = displaces || isExcluded || isRespelled || parentsOf(path).some((parent) => this.files.has(parent));
      if (!isPlain || (!isKnown && (isOdd || (await this.ignores(path))))) return this.#scanAll();
      onDiskNow.set(path, stats);
    }
    return { onDiskNow };
  }

  /** Also deletes what can never be in a tree, since no other machine would have it. */
  async #scanAll(): Promise<{ onDiskNow: DiskState; wholeAt: number }> {
    const { folder: root, extras } = this;
    if (!lstatIfExists(root, '')?.isDirectory()) {
      await removePath(root, '');
      mkdirSync(root, { recursive: true });
    }
    chmodSync(root, 0o755);
    await extras.unlink();
    const wholeAt = fileSystemTime(this.#stamp);
    const found = await this.#look();
    await extras.sweep(found);
    return { onDiskNow: found.files, wholeAt };
  }

  async #look() {
    const { folder: root, index, extras, source } = this;
    const changes = this.#baseline && (await changesSince(root, this.#stamp, this.#baseline));
    const ignores = await source.ignores();
    return scanCopy({ root, rules: source.rules, ignores, index, placed: extras.placed, changes });
  }

  /** Restores these paths to their content in the tree. */
  async #restore(paths: string[]): Promise<void> {
    const { folder, files } = this;
    const made = new Set<string>();
    const wanted = paths.flatMap((path) => {
      const entry = files.get(path);
      return entry ? [{ path, entry }] : [];
    });
    const onDisk = spellingsIn(folder);
    for (const path of paths) {
      this.#cache.delete(path);
      // Where case is ignored, a renamed file's old name still opens it.
      if (!files.has(path) && files.has(onDisk(path)) && lstatIfExists(folder, path)) continue;
      if (nonFolderAncestor(folder, path) || (!files.has(path) && lstatIfExists(folder, path)?.isDirectory())) continue;
      await removePath(folder, path);
      if (!files.has(path)) removeEmptyParents(folder, path);
      await yieldIfDue();
    }
    for (const { path, entry } of wanted) {
      for (const parent of parentsOf(path)) {
        if (!made.has(parent) && !lstatIfExists(folder, parent)?.isDirectory()) mkdirSync(toFsPath(folder, parent));
        made.add(parent);
      }
      createFile(folder, path, entry.mode, await this.trees.objects.read('blob', entry.hash));
      await yieldIfDue();
    }
    for (const { path, entry } of wanted) {
      const stats = lstatIfExists(folder, path);
      if (stats) this.#cache.set(path, stats, entry, Date.now());
      this.#sizes.set(path, stats?.size ?? 0);
      await yieldIfDue();
    }
  }
}
