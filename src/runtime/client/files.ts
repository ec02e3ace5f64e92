/** A task's changes to the files: as a patch, or brought into a folder. */
import { z } from 'zod';
import { RefusedError } from '../../protocol/errors.ts';
import { hasEnded } from '../../protocol/outcome.ts';
import { checked } from '../common/arguments.ts';
import type { Core } from '../core/core.ts';
import { requireTask } from '../journal/read.ts';

async function changeOf({ bus }: Core, id: string) {
  const { outcome, workspace } = await requireTask(bus, id);
  const change = workspace && { ...workspace, from: workspace.tree, to: outcome.tree ?? workspace.tree };
  return { status: outcome.status, change };
}

export interface DiffOptions {
  binary?: boolean;
  /** The `files.tree` of `show(id, {at})`, in place of the task's first files and its last. */
  fromTree?: string;
  toTree?: string;
}

const Tree = z
  .string()
  .regex(/^[0-9a-f]{40,64}$/, 'a tree is named by its hash')
  .optional();

export async function diffTask(core: Core, id: string, options: DiffOptions = {}): Promise<Buffer> {
  const [fromTree, toTree] = [checked(Tree, options.fromTree), checked(Tree, options.toTree)];
  const change = fromTree && toTree ? undefined : (await changeOf(core, id)).change;
  const [from, to] = [fromTree ?? change?.from, toTree ?? change?.to];
  // `git apply` reads paths from the repository's root, and passes over those outside its working folder.
  const prefix = change?.repository?.prefix;
  return from && to ? (await core.workspaces()).diff(from, to, { binary: options.binary, prefix }) : Buffer.alloc(0);
}

export async function applyTask(core: Core, id: string, { to }: { to?: string } = {}): Promise<string[]> {
  const { status, change } = await changeOf(core, id);
  if (!hasEnded(status))
    throw new RefusedError(`Task "${id}" is ${status}. Its changes can be applied once it has ended.`);
  if (!change) return [];
  const [workspaces, folder] = [await core.workspaces(), to ?? change.path];
  // A task that started from another brings that one's change too, unless the folder has it already.
  const { from, original_tree: original = from } = change;
  const pending = await workspaces.apply(original, from, folder, { dryRun: true }).catch(() => undefined);
  return workspaces.apply(pending?.length === 0 ? from : original, change.to, folder);
}
