/** Pools this process's working copies for reuse, and deletes those that dead processes left behind. */

import { mkdirSync, renameSync } from 'node:fs';
import { readdir, utimes } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { removePath } from '../disk.ts';
import { isOwnerGone, newOwnerName } from '../owners.ts';
import { lstatIfExists, realPath } from '../paths.ts';
import type { SourceFolder } from '../source.ts';
import type { TreeStore } from '../store/trees.ts';
import type { Tree } from '../workspace.ts';
import { WorkingCopy } from './copy.ts';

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
    if (used) {
      this.#idle.splice(this.#idle.indexOf(used), 1);
      // Its old tree may have been pruned. A new folder does not need it.
      const reused = await this.#fill(used, tree).catch(() => undefined);
      if (reused) return reused;
    }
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
    this.#idle.length = 0;
    clearInterval(own.heartbeat);
    await Promise.all([own.cleaning, removePath(dirname(own.folder), basename(own.folder))]);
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
