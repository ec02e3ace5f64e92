/**
 * Keeps what compilers cache from one command to the next. A task has one cache for its workers and one for its checks.
 * Both may start from a seed: the cache of checks that ran on the user's own files, outside any task.
 */
import { execFile } from 'node:child_process';
import { lutimesSync, mkdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import type { WorkingCopy } from '../copy/copy.ts';
import { removePath } from '../disk.ts';
import { type FolderCache, keyOf } from '../folder-cache.ts';
import { lstatIfExists, nonFolderAncestor, toFsPath } from '../paths.ts';
import type { Extras } from '../sandbox/confinement.ts';
import type { SandboxOptions } from '../sandbox.ts';
import type { TreeStore } from '../store/trees.ts';
import type { Purpose, Tree } from '../workspace.ts';
import { lendFolder } from './lend.ts';
import { cargoTargets } from './manifests.ts';
import { linkGradleVersions } from './package-caches.ts';

/** In the home folder. Go, ccache, pip and most others use the first. */
const HOME_CACHES = [process.platform === 'darwin' ? 'Library/Caches' : '.cache', '.gradle'];
const COPY_FLAGS = process.platform === 'linux' ? ['-a', '--reflink=auto'] : ['-a'];
const MAX_IDLE_CACHES = 8;

export interface CacheRequest {
  purpose: Purpose;
  owner: string;
  base: Tree | undefined;
  /** The folder that `setup` filled. */
  layer: string | undefined;
}

interface Cache {
  folder: string;
  /** Names its folder of the user's, its task, and whether it is the workers'. */
  key: string;
  seedKey: string;
  /** The one copy that may use it now. */
  holder?: WorkingCopy;
  /** The files that it last saw, and where and when. */
  last: { tree: Tree | undefined; copy?: WorkingCopy; at: number };
}

export class BuildCaches {
  /** The one that was used last comes last. */
  #caches: Cache[] = [];

  constructor(
    private readonly seeds: FolderCache,
    private readonly trees: TreeStore,
    private readonly newPath: () => string,
    private readonly options: SandboxOptions,
  ) {}

  /** Readies a cache for one command. `detach` must follow it. */
  async attach(copy: WorkingCopy, request: CacheRequest): Promise<Extras & { detach(): Promise<void> }> {
    const { purpose } = request;
    const cache = await this.#obtain(copy, request);
    await this.#markChangedFiles(copy, cache, purpose);
    const { folder } = cache;
    const started = Date.now();
    const takeBack = cargoTargets(copy).map((path) => lendFolder(copy, path, join(folder, 'targets', keyOf(path))));
    const mounts = HOME_CACHES.map((name) => ({
      at: join(homedir(), name),
      from: join(folder, 'home', name),
      isWritable: true,
    }));
    for (const { from } of mounts) mkdirSync(from, { recursive: true });
    return {
      mounts,
      variables: this.options.sandbox ? {} : { GOCACHE: join(folder, 'home/go-build') },
      async detach() {
        for (const each of takeBack) each();
        cache.last = { tree: copy.tree, copy, at: started };
        if (purpose === 'hidden') await removePath(folder, '');
      },
    };
  }

  /** Frees a copy's caches for the task's next assignment. With `isSeed`, the caller vouches that no role had a part in them. */
  async release(copy: WorkingCopy, isSeed: boolean): Promise<void> {
    const held = this.#caches.filter(({ holder }) => holder === copy);
    for (const cache of held) cache.holder = undefined;
    const others = this.#caches.filter((cache) => !held.includes(cache));
    const all = isSeed ? others : [...others, ...held];
    const surplus = all.filter(({ holder }) => !holder).slice(0, -MAX_IDLE_CACHES);
    this.#caches = all.filter((cache) => !surplus.includes(cache));
    for (const { folder } of surplus) await removePath(folder, '');
    for (const { folder, seedKey, last } of isSeed ? held : []) {
      writeFileSync(join(folder, 'tree'), last.tree ?? '');
      await this.seeds.put(seedKey, async (seed) => renameSync(folder, seed));
    }
  }

  async #obtain(copy: WorkingCopy, { purpose, owner, base, layer }: CacheRequest): Promise<Cache> {
    const seedKey = keyOf(copy.source.rules.root, this.options.sandbox);
    const key = keyOf(seedKey, owner, purpose === 'work');
    const fitting = this.#caches.filter((cache) => cache.key === key);
    const own = fitting.find(({ holder }) => holder === copy) ?? fitting.findLast(({ holder }) => !holder);
    if (own) own.holder = copy;
    if (own && purpose !== 'hidden') return own;

    const cache: Cache = {
      folder: this.newPath(),
      key,
      seedKey,
      holder: copy,
      last: own?.last ?? { tree: base, at: 0 },
    };
    const start = own?.folder ?? this.seeds.find(seedKey);
    try {
      if (start) await promisify(execFile)('cp', [...COPY_FLAGS, start, cache.folder]);
      if (start && !own) cache.last = { tree: readFileSync(join(cache.folder, 'tree'), 'utf8'), at: Date.now() };
    } catch {
      // Another process has just replaced the seed.
      await removePath(cache.folder, '');
    }
    mkdirSync(cache.folder, { recursive: true });
    await linkGradleVersions(copy, join(cache.folder, 'home/.gradle'), layer, this.options);
    if (purpose !== 'hidden') this.#caches.push(cache);
    return cache;
  }

  /**
   * Cargo and Go's tests know a changed file by its time, which a command can set at will. So each file that differs from
   * the one that the cache saw is dated now. The times in another copy say nothing, so there Cargo has all of them dated.
   */
  async #markChangedFiles(copy: WorkingCopy, { last }: Cache, purpose: Purpose): Promise<void> {
    if (!copy.tree) return;
    const isElsewhere = last.at > 0 && last.copy !== copy && cargoTargets(copy).length > 0;
    const difference = isElsewhere
      ? undefined
      : await this.trees.compare(last.tree ?? copy.tree, copy.tree).catch(() => undefined);
    const now = new Date();
    for (const path of difference?.changes.map((change) => change.path) ?? copy.files.keys()) {
      const stats = nonFolderAncestor(copy.folder, path) ? undefined : lstatIfExists(copy.folder, path);
      // What a worker's command edited and then built needs no second build.
      if (stats && (purpose !== 'work' || stats.mtimeMs <= last.at)) lutimesSync(toFsPath(copy.folder, path), now, now);
    }
  }
}
