/** The user's folder, which is only ever read: its snapshots, its ignore rules and what it shares. */
import pLimit from 'p-limit';
import { UsageError } from '../../../protocol/errors.ts';
import { messageOf } from '../../../protocol/text.ts';
import { hasCode } from '../../common/system-errors.ts';
import { pace } from '../../common/yield.ts';
import { StatCache } from './disk.ts';
import { Ignores, type OuterRules, outerRulesOf, trackedDespiteRules } from './ignores.ts';
import { parentsOf, statOf } from './paths.ts';
import type { Rules } from './rules.ts';
import { limiter, scan } from './scan.ts';
import { findShared } from './shared.ts';
import type { Entry, Trees } from './store/trees.ts';
import { BLOB_GRACE_MS, type Tree } from './workspace.ts';

/** How long a snapshot builds on what the last ones put on the bus, before all is put there again. */
const RENEW_MS = BLOB_GRACE_MS / 4;

export class Source {
  readonly #inTurn = pLimit(1);
  #outer: OuterRules | undefined;
  #shared: string[] | undefined;
  #last: { tree: Tree; cache: StatCache; renewedAt: number } | undefined;

  constructor(
    readonly rules: Rules,
    private readonly trees: Trees,
  ) {}

  /** The rules from outside the folder, as of the last snapshot. */
  async ignores(): Promise<Ignores> {
    this.#outer ??= await outerRulesOf(this.rules.root);
    return Ignores.of(this.#outer);
  }

  /** The paths that `share` matches, as last seen unless `fresh`. */
  async shared(fresh = false): Promise<string[]> {
    if (fresh || !this.#shared) this.#shared = await findShared(this.rules, await this.ignores());
    return this.#shared;
  }

  snapshot(): Promise<Tree> {
    return this.#inTurn(() => this.#snapshot()).catch((error) => {
      if (!hasCode(error, 'EACCES', 'EPERM')) throw error;
      throw new UsageError(
        `The workspace ${this.rules.path} cannot be copied (${messageOf(error)}). Allow access, or list the path in .gitignore.`,
      );
    });
  }

  async #snapshot(): Promise<Tree> {
    const { rules } = this;
    if (!statOf(rules.root, '')?.isDirectory()) {
      throw new UsageError(`The workspace ${rules.path} is not a folder. Check "workspace" in the loop file.`);
    }
    if (rules.isDataFolder) {
      throw new UsageError(`The workspace ${rules.path} is also the data folder. Give --data a folder of its own.`);
    }
    this.#outer = undefined;
    this.#shared = undefined;
    const [outer, forced] = await Promise.all([this.ignores(), trackedDespiteRules(rules.root)]);
    const tracked = new Set(forced.flatMap((path) => [path, ...parentsOf(path)]));
    const count = limiter(`the workspace ${rules.path}`);
    const { files } = await scan(rules.root, outer, (path, stats, ignores) => {
      if (rules.bars(path) || rules.matchesShare(path)) return false;
      if (!tracked.has(path) && ignores.has(path, stats.isDirectory())) return false;
      if (!stats.isDirectory()) count(path, stats.size);
      return true;
    });

    const last = await this.#takeLast();
    const { cache, renewedAt } = last ?? { cache: new StatCache(), renewedAt: Date.now() };
    const entries = new Map<string, Entry>();
    for (const [path, stats] of files) {
      await pace();
      try {
        entries.set(
          path,
          await cache.read(rules.root, path, stats, (bytes) => this.trees.objects.write('blob', bytes)),
        );
      } catch (error) {
        // An editor's temporary file may be gone by now.
        if (!hasCode(error, 'ENOENT') || statOf(rules.root, path)) throw error;
      }
    }
    const tree = await this.trees.edit(undefined, entries);
    await this.trees.publish(last?.tree, tree);
    this.#last = { tree, cache, renewedAt };
    return tree;
  }

  /** The last snapshot, if the bus still has it. It is taken, so that the one after a failure starts afresh. */
  async #takeLast() {
    const last = this.#last;
    this.#last = undefined;
    const isRecent = last && Date.now() - last.renewedAt < RENEW_MS;
    return isRecent && (await this.trees.objects.isPublished(last.tree)) ? last : undefined;
  }
}
