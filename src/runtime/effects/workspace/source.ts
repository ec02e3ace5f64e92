/** Takes snapshots of the user's folder, and finds its ignore rules and shared paths. It never writes to the folder. */
import pLimit from 'p-limit';
import { UsageError } from '../../../protocol/errors.ts';
import { messageOf } from '../../../protocol/text.ts';
import { hasCode } from '../../common/system-errors.ts';
import { yieldIfDue } from '../../common/yield.ts';
import type { WorkspaceConfig } from '../../config/loop.ts';
import { StatCache } from './disk.ts';
import { IgnoreRules, type OuterIgnoreRules, readOuterIgnoreRules, trackedIgnoredFiles } from './ignores.ts';
import { PathRules } from './path-rules.ts';
import { lstatIfExists, parentsOf } from './paths.ts';
import { scanFolder, sizeLimitChecker } from './scan.ts';
import { foldCase } from './spelling.ts';
import type { TreeEntry, TreeStore } from './store/trees.ts';
import { findUncopied, type Uncopied } from './uncopied.ts';
import { BLOB_GRACE_MS, type Tree } from './workspace.ts';

/** How long snapshots upload only their changes, before one uploads all the files again. */
const FULL_UPLOAD_INTERVAL_MS = BLOB_GRACE_MS / 4;

export class SourceFolder {
  readonly rules: PathRules;
  readonly #serially = pLimit(1);
  #outer: OuterIgnoreRules | undefined;
  #uncopied: Uncopied | undefined;
  #last: { tree: Tree; entries: Map<string, TreeEntry>; cache: StatCache; renewedAt: number } | undefined;

  constructor(
    readonly config: WorkspaceConfig,
    data: string,
    private readonly trees: TreeStore,
  ) {
    this.rules = new PathRules(config, data);
  }

  /** The rules from outside the folder, as of the last snapshot. */
  async ignores(): Promise<IgnoreRules> {
    this.#outer ??= await readOuterIgnoreRules(this.rules.root);
    return IgnoreRules.of(this.#outer);
  }

  /** What the folder holds beside a task's files, as last seen unless `fresh`. */
  async uncopied(fresh = false): Promise<Uncopied> {
    if (!this.#uncopied || (fresh && !this.#uncopied.isCurrent())) {
      const copied = this.#last?.entries;
      this.#uncopied = await findUncopied(this.rules, await this.ignores(), (path) => copied?.has(path) ?? false);
    }
    return this.#uncopied;
  }

  snapshot(): Promise<Tree> {
    return this.#serially(() => this.#snapshot()).catch((error) => {
      if (!hasCode(error, 'EACCES', 'EPERM')) throw error;
      throw new UsageError(
        `The workspace ${this.rules.path} cannot be copied (${messageOf(error)}). Allow access, or list the path in .gitignore.`,
      );
    });
  }

  async #snapshot(): Promise<Tree> {
    const { rules } = this;
    if (!lstatIfExists(rules.root, '')?.isDirectory()) {
      throw new UsageError(`The workspace ${rules.path} is not a folder. Check "workspace" in the loop file.`);
    }
    if (rules.isDataFolder) {
      throw new UsageError(`The workspace ${rules.path} is also the data folder. Give --data a folder of its own.`);
    }
    this.#outer = undefined;
    this.#uncopied = undefined;
    const [outer, forced] = await Promise.all([this.ignores(), trackedIgnoredFiles(rules.root)]);
    // With `core.ignorecase`, git still tracks a file whose name on disk has changed in case.
    const key = outer.ignoreCase ? foldCase : (path: string) => path;
    const tracked = new Set(forced.flatMap((path) => [path, ...parentsOf(path)]).map(key));
    const count = sizeLimitChecker(`the workspace ${rules.path}`);
    const files = await scanFolder(rules.root, outer, (path, stats, ignores) => {
      if (rules.excludes(path) || rules.matchesShare(path)) return false;
      if (!tracked.has(key(path)) && ignores.has(path, stats.isDirectory())) return false;
      if (!stats.isDirectory()) count(path, stats.size);
      return true;
    });

    const last = await this.#takeLast();
    const { cache, renewedAt } = last ?? { cache: new StatCache(), renewedAt: Date.now() };
    const entries = new Map<string, TreeEntry>();
    for (const [path, stats] of files) {
      await yieldIfDue();
      try {
        entries.set(
          path,
          await cache.read(rules.root, path, stats, (bytes) => this.trees.objects.write('blob', bytes)),
        );
      } catch (error) {
        // An editor's temporary file may be gone by now.
        if (!hasCode(error, 'ENOENT') || lstatIfExists(rules.root, path)) throw error;
      }
    }
    const tree = await this.trees.edit(undefined, entries);
    await this.trees.publish(last?.tree, tree);
    this.#last = { tree, entries, cache, renewedAt };
    return tree;
  }

  /** The last snapshot, if the bus still has it. It is cleared, so that the snapshot after a failure starts afresh. */
  async #takeLast() {
    const last = this.#last;
    this.#last = undefined;
    const isRecent = last && Date.now() - last.renewedAt < FULL_UPLOAD_INTERVAL_MS;
    return isRecent && (await this.trees.objects.isPublished(last.tree)) ? last : undefined;
  }
}
