/** A working copy: a folder that holds a git tree and tracks changes to it. Later checkouts reuse it. */
import { chmodSync, mkdirSync, type Stats } from 'node:fs';
import { BOUNDS } from '../../../../protocol/bounds.ts';
import { RefusedError } from '../../../../protocol/errors.ts';
import { REDACTION_MARKER } from '../../../common/secrets.ts';
import { yieldIfDue } from '../../../common/yield.ts';
import { createFile, isStorable, removeEmptyParents, removePath, StatCache } from '../disk.ts';
import type { IgnoreRules } from '../ignores.ts';
import { lstatIfExists, nonFolderAncestor, parentsOf, toFsPath } from '../paths.ts';
import { scanFolder, sizeLimitChecker } from '../scan.ts';
import { linkShared } from '../shared.ts';
import type { SourceFolder } from '../source.ts';
import { spellingsIn } from '../spelling.ts';
import { hashObject } from '../store/objects.ts';
import { type FileEdits, sameEntry, type TreeEntry, type TreeStore } from '../store/trees.ts';
import type { Tree } from '../workspace.ts';

/** What is on disk now, by path. Undefined: no file is. */
type DiskState = Map<string, Stats | undefined>;

export class WorkingCopy {
  /** The folder that holds `folder`. */
  home: string;
  tree: Tree | undefined;
  /** Whether anything at all may have changed since the last commit. If not, only `touched` may have. */
  dirty = false;
  readonly touched = new Set<string>();
  readonly files = new Map<string, TreeEntry>();
  readonly #cache = new StatCache();
  #links: string[] = [];

  constructor(
    home: string,
    readonly source: SourceFolder,
    private readonly trees: TreeStore,
  ) {
    this.home = home;
    mkdirSync(this.folder, { recursive: true });
  }

  get folder(): string {
    return `${this.home}/files`;
  }

  /** Writes only the files that differ from the tree it held. */
  async switchTo(tree: Tree): Promise<void> {
    await this.rollback();
    await this.unlinkSharedPaths();
    const { changes, objects } = await this.trees.compare(this.tree, tree);
    await this.trees.objects.fetch(objects);
    this.#setTree(tree, new Map(changes.map(({ path, after }) => [path, after])));
    await this.#restore(changes.map(({ path }) => path));
    await this.linkSharedPaths();
  }

  async commit(paths: string[] | undefined): Promise<{ tree: Tree; reverted: string[] }> {
    const count = sizeLimitChecker("the task's files");
    const edits = new Map<string, TreeEntry | undefined>();
    const onDiskNow = await this.#scan(paths);
    for (const [path, stats] of onDiskNow) if (stats) count(path, stats.size);
    for (const [path, stats] of onDiskNow) {
      await yieldIfDue();
      const entry =
        stats && (await this.#cache.read(this.folder, path, stats, (bytes) => this.trees.objects.write('blob', bytes)));
      if (!sameEntry(entry, this.files.get(path))) edits.set(path, entry);
    }
    const reverted = [...edits.keys()].filter((path) => this.source.rules.protects(path)).sort();
    // A file put in place of a protected file's folder has to go too.
    const undone = [...new Set(reverted.flatMap((path) => [path, ...parentsOf(path)]))].filter((path) =>
      edits.delete(path),
    );
    await this.#refuseRedactionMarker(edits);
    const tree = await this.trees.edit(this.tree, edits);
    await this.trees.publish(this.tree, tree);
    this.#setTree(tree, edits);
    await this.#restore([...undone, ...[...edits.keys()].filter((path) => !edits.get(path))]);
    await this.#markClean(paths);
    return { tree, reverted: reverted.map((path) => path.toWellFormed()) };
  }

  async rollback(): Promise<void> {
    const paths = this.dirty ? undefined : [];
    const changed: string[] = [];
    for (const [path, stats] of await this.#scan(paths)) {
      await yieldIfDue();
      const wanted = this.files.get(path);
      const comparable = wanted && stats && stats.size <= BOUNDS.workspaceFileBytes;
      const entry =
        comparable && (await this.#cache.read(this.folder, path, stats, (bytes) => hashObject('blob', bytes)));
      if (!entry || !sameEntry(entry, wanted)) changed.push(path);
    }
    await this.#restore(changed);
    await this.#markClean(paths);
  }

  async linkSharedPaths(): Promise<void> {
    const shared = await this.source.shared();
    this.#links.push(...shared.filter((path) => linkShared(this.source.rules, path, this.folder)));
  }

  async unlinkSharedPaths(): Promise<void> {
    for (const path of this.#links.splice(0)) {
      if (nonFolderAncestor(this.folder, path)) continue;
      await removePath(this.folder, path);
      removeEmptyParents(this.folder, path);
    }
  }

  /** Whether a new file at the path would be left out of the tree as ignored. */
  async ignores(path: string): Promise<boolean> {
    return !this.files.has(path) && (await this.source.ignores()).above(this.folder, path).has(path, false);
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
    for (const [path, entry] of edits) {
      if (entry) this.files.set(path, entry);
      else this.files.delete(path);
    }
  }

  async #markClean(paths: string[] | undefined): Promise<void> {
    this.touched.clear();
    if (!paths) this.dirty = false;
    if (this.#links.length === 0 && this.tree) await this.linkSharedPaths();
  }

  async #scan(paths: string[] | undefined): Promise<DiskState> {
    if (!paths) return this.#scanAll();
    const onDiskNow: DiskState = new Map();
    const { rules } = this.source;
    for (const path of [...paths, ...this.touched]) {
      const stats = nonFolderAncestor(this.folder, path) ? undefined : lstatIfExists(this.folder, path);
      const isPlain = !stats || isStorable(stats);
      const isExcluded = [path, ...parentsOf(path)].some((part) => rules.excludes(part)) || rules.shares(path);
      const isKnown = this.files.has(path);
      const displaces = !isKnown && this.tree && (await this.trees.entry(this.tree, path));
      const isRespelled = !isKnown && spellingsIn(this.folder)(path) !== path;
      const isOdd = displaces || isExcluded || isRespelled || parentsOf(path).some((parent) => this.files.has(parent));
      if (!isPlain || (!isKnown && (isOdd || (await this.ignores(path))))) return this.#scanAll();
      onDiskNow.set(path, stats);
    }
    return onDiskNow;
  }

  /** Also deletes what can never be in a tree, since no other machine would have it. */
  async #scanAll(): Promise<DiskState> {
    const { folder, files } = this;
    const { rules } = this.source;
    if (!lstatIfExists(folder, '')?.isDirectory()) {
      await removePath(folder, '');
      mkdirSync(folder, { recursive: true });
    }
    chmodSync(folder, 0o755);
    const folders = new Set([...files.keys()].flatMap(parentsOf));
    const include = (path: string, stats: Stats, ignores: IgnoreRules) => {
      // A tree knows no other permissions, and a command may have taken the owner's away.
      const needed = stats.isDirectory() ? 0o700 : 0o600;
      if (!stats.isSymbolicLink() && (stats.mode & needed) !== needed)
        chmodSync(toFsPath(folder, path), stats.mode | needed);
      if (stats.isDirectory() ? folders.has(path) : files.has(path)) return true;
      return !rules.excludes(path) && !rules.matchesShare(path) && !ignores.has(path, stats.isDirectory());
    };
    const found = await scanFolder(folder, await this.source.ignores(), include);
    this.#links = [];
    for (const path of found.dropped) await removePath(folder, path);
    const onDiskNow: DiskState = found.files;
    for (const path of files.keys()) if (!onDiskNow.has(path)) onDiskNow.set(path, undefined);
    return onDiskNow;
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
      await yieldIfDue();
    }
  }
}
