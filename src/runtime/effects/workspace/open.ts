/** Opens the workspaces of a data folder. Nothing is read or made until a task has files. */

import { join, resolve } from 'node:path';
import { RefusedError } from '../../../protocol/errors.ts';
import type { WorkspaceConfig } from '../../config/loop.ts';
import { applyChange } from './apply.ts';
import { createCheckout } from './copy/checkout.ts';
import { CopyPool } from './copy/pool.ts';
import { FolderCache } from './folder-cache.ts';
import { openCommands } from './layers/commands.ts';
import { mergeTrees } from './merge.ts';
import { withParents } from './paths.ts';
import { commitFiles } from './repository/commit.ts';
import { readRepositoryState } from './repository/state.ts';
import { SourceFolder } from './source.ts';
import { type Blobs, ObjectStore } from './store/objects.ts';
import { TreeStore } from './store/trees.ts';
import type { Checkout, Tree, Workspaces } from './workspace.ts';

export interface WorkspaceOptions {
  data: string;
  blobs: Blobs;
  /** False runs commands unconfined. True refuses to run them where there is no sandbox. */
  sandbox: boolean;
}

export function openWorkspaces({ blobs, sandbox, ...options }: WorkspaceOptions): Workspaces {
  const data = resolve(options.data);
  const objects = new ObjectStore(join(data, 'workspaces/git'), blobs);
  const trees = new TreeStore(objects);
  const parked = new FolderCache(join(data, 'workspaces/parked'));
  const pool = new CopyPool(join(data, 'workspaces/copies'), parked, trees);
  const newPath = () => pool.newPath();
  const commands = openCommands(join(data, 'workspaces'), trees, newPath, { sandbox, data });
  const context = { trees, scratch: newPath };
  const sources = new Map<string, SourceFolder>();
  const held = new Set<Checkout>();

  function sourceFolderFor(config: WorkspaceConfig): SourceFolder {
    const key = JSON.stringify(config);
    const source = sources.get(key) ?? new SourceFolder(config, data, trees);
    sources.set(key, source);
    return source;
  }

  return {
    trees,
    isSandboxed: sandbox,
    baselines: join(data, 'workspaces/baselines'),
    snapshot: (config) => sourceFolderFor(config).snapshot(),
    async checkout(tree, config, origin = {}) {
      const copy = await pool.acquire(tree, sourceFolderFor(config));
      const session = commands.open(copy, origin);
      const checkout: Checkout = createCheckout(copy, session, () =>
        pool.release(copy).finally(() => held.delete(checkout)),
      );
      held.add(checkout);
      return checkout;
    },
    merge: (base, others) => mergeTrees(context, base, others),
    async changedFiles(from, to) {
      return (await trees.compare(from, to)).changes.map(({ path }) => path.toWellFormed());
    },
    async diff(from, to, { binary = false, prefix = '' } = {}) {
      if (from === to) return Buffer.alloc(0);
      for (const side of await Promise.all([trees.compare(from, to), trees.compare(to, from)])) {
        await objects.fetch(side.objects);
      }
      const { code, stdout, stderr } = await objects.git([
        'diff-tree',
        '-r',
        binary ? '--binary' : '--patch',
        `--src-prefix=a/${prefix}`,
        `--dst-prefix=b/${prefix}`,
        from,
        to,
      ]);
      if (code !== 0) throw new RefusedError(`git could not compare the task's files: ${stderr.trim()}`);
      return stdout;
    },
    apply: (from, to, folder, options) => applyChange(context, from, to, resolve(folder), options?.dryRun),
    repositoryState(config) {
      const { rules } = sourceFolderFor(config);
      const isLeftOut = (path: string) => rules.excludes(path) || rules.matchesShare(path);
      return readRepositoryState(rules.root, (path) => !withParents(path).some(isLeftOut));
    },
    commit: (repository, ...rest) => commitFiles(repository, trees, ...rest),

    async blobsOf(all) {
      const hashes = new Set<string>();
      let previous: Tree | undefined;
      for (const tree of new Set(all)) {
        for (const hash of (await trees.compare(previous, tree)).objects) hashes.add(hash);
        previous = tree;
      }
      return hashes;
    },
    async sweep(before, keep) {
      await Promise.all([objects.sweep(before, keep), commands.sweep(), parked.sweep()]);
    },
    async close() {
      await Promise.allSettled([...held].map((checkout) => checkout.release()));
      await pool.close();
    },
  };
}
