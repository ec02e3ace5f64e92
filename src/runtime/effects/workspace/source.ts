/** Takes snapshots of the user's folder, and finds its ignore rules and what it holds beside a task's files. It never writes to the folder. */
import type { Stats } from 'node:fs';
import { join } from 'node:path';

import pLimit from 'p-limit';
import { UsageError } from '../../../protocol/errors.ts';
import { messageOf } from '../../../protocol/text.ts';
import { hasCode } from '../../common/system-errors.ts';
import { yieldIfDue } from '../../common/yield.ts';
import { committedHiddenProblem } from '../../config/hidden.ts';
import type { WorkspaceConfig } from '../../config/loop.ts';
import { gitModeOf, isSettled, readContent, statSignature } from './disk.ts';
import { keyOf } from './folder-cache.ts';
import {
  builtInIgnores,
  IgnoreRules,
  type OuterIgnoreRules,
  readOuterIgnoreRules,
  trackedIgnoredFiles,
} from './ignores.ts';
import { PathRules } from './path-rules.ts';
import { lstatIfExists, withParents } from './paths.ts';
import { LARGE_FOLDER_FILES, loadState, saveState } from './saved-state.ts';
import { scanFolder, sizeLimitChecker } from './scan.ts';
import { foldCase } from './spelling.ts';
import type { TreeEntry, TreeStore } from './store/trees.ts';
import { findUncopied, type Uncopied } from './uncopied.ts';
import { BLOB_GRACE_MS, type Tree } from './workspace.ts';

/** How long snapshots upload only their changes, before one uploads all the files again. */
const FULL_UPLOAD_INTERVAL_MS = BLOB_GRACE_MS / 4;

/** A file as a snapshot saw it. `signature` is empty if the file was too new for its status to vouch for its content. */
type SeenFile = TreeEntry & { signature: string };

interface Snapshot {
  tree: Tree;
  /** When all its files were last put on the bus. */
  renewedAt: number;
  files: Map<string, SeenFile>;
  /** The ignore rules that let the files of each folder in. */
  ruleIds: Map<string, string>;
}

type SavedSnapshot = Pick<Snapshot, 'tree' | 'renewedAt'> & {
  files: [path: string, mode: string, hash: string, signature: string][];
  ruleIds: [string, string][];
};

export class SourceFolder {
  readonly rules: PathRules;
  readonly #serially = pLimit(1);
  #outer: OuterIgnoreRules | undefined;
  #uncopied: Uncopied | undefined;
  #last: Snapshot | undefined;
  /** Holds the last snapshot of a large folder, for the next process. */
  readonly #savedFile: string;

  constructor(
    readonly config: WorkspaceConfig,
    data: string,
    private readonly trees: TreeStore,
  ) {
    this.rules = new PathRules(config, data);
    this.#savedFile = join(data, 'workspaces/snapshots', `${keyOf(this.rules.root, config.share)}.json`);
  }

  /** The rules from outside the folder, as of the last snapshot. */
  async ignores(): Promise<IgnoreRules> {
    this.#outer ??= await readOuterIgnoreRules(this.rules.root, builtInIgnores(this.config));
    return IgnoreRules.of(this.#outer);
  }

  /** What the folder holds beside a task's files, as last seen unless `fresh`. */
  async uncopied(fresh = false): Promise<Uncopied> {
    if (!this.#uncopied || (fresh && !this.#uncopied.isCurrent())) {
      const copied = this.#last?.files;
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
    const leak = committedHiddenProblem(this.config);
    if (leak) throw new UsageError(`The workspace ${rules.path} cannot be used: ${leak}`);
    if (rules.isDataFolder) {
      throw new UsageError(`The workspace ${rules.path} is also the data folder. Give --data a folder of its own.`);
    }
    this.#outer = undefined;
    this.#uncopied = undefined;
    const [outer, forced, last] = await Promise.all([
      this.ignores(),
      trackedIgnoredFiles(rules.root, builtInIgnores(this.config)),
      this.#takeLast(),
    ]);
    // With `core.ignorecase`, git still tracks a file whose name on disk has changed in case.
    const key = outer.ignoreCase ? foldCase : (path: string) => path;
    const tracked = new Set(forced.flatMap(withParents).map(key));
    const count = sizeLimitChecker(`the workspace ${rules.path}`);
    const trackedId = keyOf(forced);
    const { renewedAt = Date.now(), files = new Map<string, SeenFile>() } = last ?? {};
    const [ruleIds, unread] = [new Map<string, string>(), new Map<string, Stats>()];
    const stillThere: string[] = [];
    await scanFolder(rules.root, outer, (folder, ignores) => {
      ruleIds.set(folder, trackedId + ignores.id);
      const hasSameRules = last?.ruleIds.get(folder) === ruleIds.get(folder);
      return (path, stats) => {
        const isFolder = stats.isDirectory();
        const seen = isFolder ? undefined : files.get(path);
        if (!seen || !hasSameRules) {
          if (rules.excludes(path) || rules.matchesShare(path)) return false;
          if (!tracked.has(key(path)) && ignores.has(path, isFolder)) return false;
        }
        if (isFolder) return true;
        count(path, stats.size);
        if (seen) stillThere.push(path);
        if (seen?.signature !== statSignature(stats)) unread.set(path, stats);
        return true;
      };
    });

    const edits = new Map<string, SeenFile | undefined>();
    if (stillThere.length < files.size) {
      const found = new Set(stillThere);
      for (const path of files.keys()) if (!found.has(path)) edits.set(path, undefined);
    }
    for (const [path, stats] of unread) edits.set(path, await this.#read(path, stats));
    for (const [path, file] of edits) {
      if (file) files.set(path, file);
      else files.delete(path);
    }
    const tree = await this.trees.edit(last?.tree, edits);
    await this.trees.publish(last?.tree, tree);
    this.#last = { tree, renewedAt, files, ruleIds };
    const hasNews = edits.size > 0 || [...ruleIds].some(([folder, id]) => last?.ruleIds.get(folder) !== id);
    if (hasNews && files.size >= LARGE_FOLDER_FILES) this.#save(this.#last);
    return tree;
  }

  async #read(path: string, stats: Stats): Promise<SeenFile | undefined> {
    const { root } = this.rules;
    await yieldIfDue();
    const signature = isSettled(stats, Date.now()) ? statSignature(stats) : '';
    try {
      const hash = await this.trees.objects.write('blob', readContent(root, path, stats));
      return { mode: gitModeOf(stats), hash, signature };
    } catch (error) {
      // An editor's temporary file may be gone by now.
      if (!hasCode(error, 'ENOENT') || lstatIfExists(root, path)) throw error;
      return undefined;
    }
  }

  /** The last snapshot, if the bus still has it. It is cleared, so that no snapshot builds on one that failed. */
  async #takeLast(): Promise<Snapshot | undefined> {
    const last = this.#last ?? this.#load();
    this.#last = undefined;
    const isRecent = last && Date.now() - last.renewedAt < FULL_UPLOAD_INTERVAL_MS;
    return isRecent && (await this.trees.objects.isPublished(last.tree)) ? last : undefined;
  }

  #save({ files, ruleIds, ...rest }: Snapshot): void {
    const saved: SavedSnapshot = { ...rest, files: [], ruleIds: [...ruleIds] };
    for (const [path, { mode, hash, signature }] of files) saved.files.push([path, mode, hash, signature]);
    saveState(this.#savedFile, saved);
  }

  #load(): Snapshot | undefined {
    const saved = loadState<SavedSnapshot>(this.#savedFile);
    const files = new Map<string, SeenFile>();
    for (const row of saved?.files ?? []) files.set(row[0], { mode: row[1], hash: row[2], signature: row[3] });
    return saved && { ...saved, files, ruleIds: new Map(saved.ruleIds) };
  }
}
