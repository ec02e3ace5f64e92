/** Pools this process's working copies for reuse, hands large ones on to the next process, and deletes what dead ones left. */

import { mkdirSync, renameSync } from 'node:fs';
import { readdir, utimes } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { removePath } from '../disk.ts';
import { type FolderCache, keyOf } from '../folder-cache.ts';
import { isOwnerGone, newOwnerName } from '../owners.ts';
import { lstatIfExists, realPath } from '../paths.ts';
import { loadState, saveState } from '../saved-state.ts';
import type { SourceFolder } from '../source.ts';
import type { TreeStore } from '../store/trees.ts';
import type { Tree } from '../workspace.ts';
import { type CopyState, WorkingCopy } from './copy.ts';

const STATE_FILE = 'state.json';
const MAX_IDLE_COPIES = 8;
const HEARTBEAT_MS = 10 * 60_000;
const ABANDONED_AFTER_MS = 24 * 3_600_000;

async function removeAbandoned(root: string): Promise<void> {
  for (const name of await readdir(root)) {
    const isSilent = Date.now() - (lstatIfExists(root, name)?.mtimeMs ?? 0) > ABANDONED_AFTER_MS;
    // Another process may be deleting it too.
    if (isOwnerGone(name, isSilent)) await removePath(root, name).catch(() => {});
  }
}

export class CopyPool {
  readonly #idle: WorkingCopy[] = [];
  #own: { folder: string; heartbeat: NodeJS.Timeout; cleaning: Promise<void> } | undefined;
  #names = 0;

  constructor(
    private readonly root: string,
    /** Holds one copy of each large folder between processes. */
    private readonly parked: FolderCache,
    private readonly trees: TreeStore,
  ) {}

  /** A path that nothing has used, in a folder that goes when this process does. */
  newPath(): string {
    this.#own ??= this.#start();
    return join(this.#own.folder, String(this.#names++));
  }

  async acquire(tree: Tree, source: SourceFolder): Promise<WorkingCopy> {
    const fitting = this.#idle.filter((copy) => copy.source === source);
    const used = fitting.findLast((copy) => copy.tree === tree) ?? fitting.at(-1);
    if (used) this.#idle.splice(this.#idle.indexOf(used), 1);
    const old = used ?? this.#takeParked(source);
    // Its old tree may have been pruned. A new folder does not need it.
    const reused = old && (await this.#fill(old, tree).catch(() => undefined));
    if (reused) return reused;
    return this.#fill(new WorkingCopy(this.newPath(), source, this.trees), tree);
  }

  async release(copy: WorkingCopy): Promise<void> {
    if (!this.#own) return;
    // A tool that outlived its call still knows the old path, and must not write into the next task's files.
    const home = this.newPath();
    renameSync(copy.home, home);
    copy.home = home;
    this.#idle.push(copy);
    const surplus = this.#idle.length > MAX_IDLE_COPIES ? this.#idle.shift() : undefined;
    if (surplus) await removePath(surplus.home, '');
  }

  async close(): Promise<void> {
    const own = this.#own;
    if (!own) return;
    this.#own = undefined;
    const latest = new Map(this.#idle.splice(0).map((copy) => [copy.source.rules.root, copy]));
    for (const copy of latest.values()) await this.#park(copy).catch(() => {});
    clearInterval(own.heartbeat);
    await Promise.all([own.cleaning, removePath(dirname(own.folder), basename(own.folder))]);
  }

  async #park(copy: WorkingCopy): Promise<void> {
    const state = await copy.save();
    if (!state) return;
    saveState(join(copy.home, STATE_FILE), state);
    await this.parked.put(keyOf(copy.source.rules.root), async (folder) => renameSync(copy.home, folder));
  }

  #takeParked(source: SourceFolder): WorkingCopy | undefined {
    const home = this.newPath();
    const state = this.parked.take(keyOf(source.rules.root), home) && loadState<CopyState>(join(home, STATE_FILE));
    if (!state) return undefined;
    const copy = new WorkingCopy(home, source, this.trees);
    copy.load(state);
    return copy;
  }

  async #fill(copy: WorkingCopy, tree: Tree): Promise<WorkingCopy> {
    try {
      await copy.switchTo(tree);
      return copy;
    } catch (error) {
      await removePath(copy.home, '');
      throw error;
    }
  }

  #start() {
    this.trees.objects.prepare();
    const folder = join(realPath(this.root), newOwnerName());
    mkdirSync(folder, { recursive: true });
    const beat = () => utimes(folder, new Date(), new Date()).catch(() => {});
    return {
      folder,
      heartbeat: setInterval(beat, HEARTBEAT_MS).unref(),
      cleaning: removeAbandoned(this.root).catch(() => {}),
    };
  }
}
