/** A folder that holds a tree, and knows how it differs from it. It outlives a checkout, to serve the next. */
import { chmodSync, mkdirSync, type Stats } from 'node:fs';
import { BOUNDS } from '../../../../protocol/bounds.ts';
import { RefusedError } from '../../../../protocol/errors.ts';
import { REDACTION_MARKER } from '../../../common/secrets.ts';
import { pace } from '../../../common/yield.ts';
import { create, isStorable, remove, removeEmptyParents, StatCache } from '../disk.ts';
import type { Ignores } from '../ignores.ts';
import { obstacleAbove, onDisk, parentsOf, statOf } from '../paths.ts';
import { limiter, scan } from '../scan.ts';
import { linkShared } from '../shared.ts';
import type { Source } from '../source.ts';
import { hashOf } from '../store/objects.ts';
import { type Edits, type Entry, same, type Trees } from '../store/trees.ts';
import type { Tree } from '../workspace.ts';

/** What is on disk now, by path. Undefined: no file is. */
type Survey = Map<string, Stats | undefined>;

export class Copy {
  /** The folder that holds `folder`. */
  home: string;
  tree: Tree | undefined;
  /** Whether anything at all may have changed since the last commit. If not, only `touched` may have. */
  dirty = false;
  readonly touched = new Set<string>();
  readonly files = new Map<string, Entry>();
  readonly #cache = new StatCache();
  #links: string[] = [];

  constructor(
    home: string,
    readonly source: Source,
    private readonly trees: Trees,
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
    await this.hideShared();
    const { changes, objects } = await this.trees.compare(this.tree, tree);
    await this.trees.objects.fetch(objects);
    this.#record(tree, new Map(changes.map(({ path, after }) => [path, after])));
    await this.#restore(changes.map(({ path }) => path));
    await this.showShared();
  }

  async commit(paths: string[] | undefined): Promise<{ tree: Tree; reverted: string[] }> {
    const count = limiter("the task's files");
    const edits = new Map<string, Entry | undefined>();
    const survey = await this.#survey(paths);
    for (const [path, stats] of survey) if (stats) count(path, stats.size);
    for (const [path, stats] of survey) {
      await pace();
      const entry =
        stats && (await this.#cache.read(this.folder, path, stats, (bytes) => this.trees.objects.write('blob', bytes)));
      if (!same(entry, this.files.get(path))) edits.set(path, entry);
    }
    const reverted = [...edits.keys()].filter((path) => this.source.rules.protects(path)).sort();
    // A file put in place of a protected file's folder has to go too.
    const undone = [...new Set(reverted.flatMap((path) => [path, ...parentsOf(path)]))].filter((path) =>
      edits.delete(path),
    );
    await this.#refuseMarker(edits);
    const tree = await this.trees.edit(this.tree, edits);
    await this.trees.publish(this.tree, tree);
    this.#record(tree, edits);
    await this.#restore([...undone, ...[...edits.keys()].filter((path) => !edits.get(path))]);
    await this.#settle(paths);
    return { tree, reverted: reverted.map((path) => path.toWellFormed()) };
  }

  async rollback(): Promise<void> {
    const paths = this.dirty ? undefined : [];
    const changed: string[] = [];
    for (const [path, stats] of await this.#survey(paths)) {
      await pace();
      const wanted = this.files.get(path);
      const comparable = wanted && stats && stats.size <= BOUNDS.workspaceFileBytes;
      const entry = comparable && (await this.#cache.read(this.folder, path, stats, (bytes) => hashOf('blob', bytes)));
      if (!entry || !same(entry, wanted)) changed.push(path);
    }
    await this.#restore(changed);
    await this.#settle(paths);
  }

  async showShared(): Promise<void> {
    const shared = await this.source.shared();
    this.#links.push(...shared.filter((path) => linkShared(this.source.rules, path, this.folder)));
  }

  async hideShared(): Promise<void> {
    for (const path of this.#links.splice(0)) {
      if (obstacleAbove(this.folder, path)) continue;
      await remove(this.folder, path);
      removeEmptyParents(this.folder, path);
    }
  }

  /** Whether a new file at the path would be left out of the tree as ignored. */
  async ignores(path: string): Promise<boolean> {
    return !this.files.has(path) && (await this.source.ignores()).above(this.folder, path).has(path, false);
  }

  /** The marker in a changed file most likely stands where a secret was: the role copied what it was shown. */
  async #refuseMarker(edits: Edits): Promise<void> {
    const markersIn = async (entry: Entry | undefined) => {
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

  #record(tree: Tree, edits: Edits): void {
    this.tree = tree;
    for (const [path, entry] of edits) {
      if (entry) this.files.set(path, entry);
      else this.files.delete(path);
    }
  }

  async #settle(paths: string[] | undefined): Promise<void> {
    this.touched.clear();
    if (!paths) this.dirty = false;
    if (this.#links.length === 0 && this.tree) await this.showShared();
  }

  async #survey(paths: string[] | undefined): Promise<Survey> {
    if (!paths) return this.#surveyAll();
    const survey: Survey = new Map();
    const { rules } = this.source;
    for (const path of [...paths, ...this.touched]) {
      const stats = obstacleAbove(this.folder, path) ? undefined : statOf(this.folder, path);
      const isPlain = !stats || isStorable(stats);
      const isBarred = [path, ...parentsOf(path)].some((part) => rules.bars(part)) || rules.shares(path);
      const isKnown = this.files.has(path);
      const displaces = !isKnown && this.tree && (await this.trees.entry(this.tree, path));
      const isOdd = displaces || isBarred || parentsOf(path).some((parent) => this.files.has(parent));
      if (!isPlain || (!isKnown && (isOdd || (await this.ignores(path))))) return this.#surveyAll();
      survey.set(path, stats);
    }
    return survey;
  }

  /** Also deletes what can never be in a tree, since no other machine would have it. */
  async #surveyAll(): Promise<Survey> {
    const { folder, files } = this;
    const { rules } = this.source;
    if (!statOf(folder, '')?.isDirectory()) {
      await remove(folder, '');
      mkdirSync(folder, { recursive: true });
    }
    chmodSync(folder, 0o755);
    const folders = new Set([...files.keys()].flatMap(parentsOf));
    const admit = (path: string, stats: Stats, ignores: Ignores) => {
      // A tree knows no other permissions, and a command may have taken the owner's away.
      const needed = stats.isDirectory() ? 0o700 : 0o600;
      if (!stats.isSymbolicLink() && (stats.mode & needed) !== needed)
        chmodSync(onDisk(folder, path), stats.mode | needed);
      if (stats.isDirectory() ? folders.has(path) : files.has(path)) return true;
      return !rules.bars(path) && !rules.matchesShare(path) && !ignores.has(path, stats.isDirectory());
    };
    const found = await scan(folder, await this.source.ignores(), admit);
    this.#links = [];
    for (const path of found.dropped) await remove(folder, path);
    const survey: Survey = found.files;
    for (const path of files.keys()) if (!survey.has(path)) survey.set(path, undefined);
    return survey;
  }

  /** Makes these paths what the tree says. */
  async #restore(paths: string[]): Promise<void> {
    const { folder, files } = this;
    const made = new Set<string>();
    const wanted = paths.flatMap((path) => {
      const entry = files.get(path);
      return entry ? [{ path, entry }] : [];
    });
    for (const path of paths) {
      this.#cache.delete(path);
      if (obstacleAbove(folder, path) || (!files.has(path) && statOf(folder, path)?.isDirectory())) continue;
      await remove(folder, path);
      if (!files.has(path)) removeEmptyParents(folder, path);
      await pace();
    }
    for (const { path, entry } of wanted) {
      for (const parent of parentsOf(path)) {
        if (!made.has(parent) && !statOf(folder, parent)?.isDirectory()) mkdirSync(onDisk(folder, parent));
        made.add(parent);
      }
      create(folder, path, entry.mode, await this.trees.objects.read('blob', entry.hash));
      await pace();
    }
    for (const { path, entry } of wanted) {
      const stats = statOf(folder, path);
      if (stats) this.#cache.set(path, stats, entry, Date.now());
      await pace();
    }
  }
}
