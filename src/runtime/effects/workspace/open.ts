/** Opens the workspaces of a data folder. Nothing is read or made until a task has files. */
import { join, resolve } from 'node:path';
import { RefusedError } from '../../../protocol/errors.ts';
import type { WorkspaceConfig } from '../../config/loop.ts';
import { applyChange } from './apply.ts';
import { checkoutOf } from './copy/checkout.ts';
import { Pool } from './copy/pool.ts';
import { mergeTrees } from './merge.ts';
import { Rules } from './rules.ts';
import { execIn } from './sandbox.ts';
import { Source } from './source.ts';
import { type Blobs, Objects } from './store/objects.ts';
import { Trees } from './store/trees.ts';
import type { Checkout, Tree, Workspaces } from './workspace.ts';

export interface WorkspaceOptions {
  data: string;
  blobs: Blobs;
  /** False runs commands unconfined. True refuses to run them where there is no sandbox. */
  sandbox: boolean;
}

export function openWorkspaces({ blobs, sandbox, ...options }: WorkspaceOptions): Workspaces {
  const data = resolve(options.data);
  const objects = new Objects(join(data, 'workspaces/git'), blobs);
  const trees = new Trees(objects);
  const pool = new Pool(join(data, 'workspaces/copies'), trees);
  const merging = { trees, scratch: () => pool.newPath() };
  const sources = new Map<string, Source>();
  const held = new Set<Checkout>();

  function sourceOf(config: WorkspaceConfig): Source {
    const key = JSON.stringify([config.path, config.protect, config.share]);
    const source = sources.get(key) ?? new Source(new Rules(config, data), trees);
    sources.set(key, source);
    return source;
  }

  return {
    snapshot: (config) => sourceOf(config).snapshot(),
    async checkout(tree, config) {
      const checkout: Checkout = checkoutOf(await pool.take(tree, sourceOf(config)), {
        exec: (copy, command) => execIn(copy, command, { sandbox, data }),
        giveBack: (copy) => pool.give(copy).finally(() => held.delete(checkout)),
      });
      held.add(checkout);
      return checkout;
    },
    merge: (base, others) => mergeTrees(merging, base, others),
    async changedFiles(from, to) {
      return (await trees.compare(from, to)).changes.map(({ path }) => path.toWellFormed());
    },
    async diff(from, to, { binary = false } = {}) {
      if (from === to) return Buffer.alloc(0);
      for (const side of await Promise.all([trees.compare(from, to), trees.compare(to, from)])) {
        await objects.fetch(side.objects);
      }
      const { code, stdout, stderr } = await objects.git([
        'diff-tree',
        '-r',
        binary ? '--binary' : '--patch',
        from,
        to,
      ]);
      if (code !== 0) throw new RefusedError(`git could not compare the task's files: ${stderr.trim()}`);
      return stdout;
    },
    apply: (from, to, folder) => applyChange(merging, from, to, resolve(folder)),

    async blobsOf(all) {
      const hashes = new Set<string>();
      let previous: Tree | undefined;
      for (const tree of new Set(all)) {
        for (const hash of (await trees.compare(previous, tree)).objects) hashes.add(hash);
        previous = tree;
      }
      return hashes;
    },
    sweep: (before, keep) => objects.sweep(before, keep),
    async close() {
      await Promise.allSettled([...held].map((checkout) => checkout.release()));
      await pool.close();
    },
  };
}
