/** Brings a task's change into the user's folder: plan it, stage it, then swap it in or leave all as it was. */

import {
  chmodSync,
  lchownSync,
  mkdirSync,
  mkdtempSync,
  renameSync,
  rmdirSync,
  rmSync,
  type Stats,
  unlinkSync,
} from 'node:fs';
import { join } from 'node:path';
import { BOUNDS } from '../../../protocol/bounds.ts';
import { RefusedError } from '../../../protocol/errors.ts';
import { messageOf } from '../../../protocol/text.ts';
import { nameFirst } from '../../common/lists.ts';
import { isRunning } from '../../common/process-groups.ts';
import { yieldIfDue } from '../../common/yield.ts';
import {
  createFile,
  gitModeOf,
  isStorable,
  listFolder,
  readContent,
  removeEmptyParents,
  statSignature,
} from './disk.ts';
import { type MergeContext, mergeFile } from './merge.ts';
import { STAGING_PREFIX } from './path-rules.ts';
import { lstatIfExists, nonFolderAncestor, parentsOf, realPath, toFsPath } from './paths.ts';
import { spellingsIn } from './spelling.ts';
import { GIT_MODE, sameEntry, type TreeEntry, type TreeStore } from './store/trees.ts';
import type { Tree } from './workspace.ts';

interface FileUpdate {
  path: string;
  stats: Stats | undefined;
  old: TreeEntry | undefined;
  new: TreeEntry | undefined;
}

const MAX_REPORTED_CONFLICTS = 20;

/** The file at the path, unless it lies behind a link. */
function fileAt(root: string, path: string): Stats | undefined {
  const stats = nonFolderAncestor(root, path) ? undefined : lstatIfExists(root, path);
  return stats && isStorable(stats) ? stats : undefined;
}

/** Whether nothing but folders is left at the path once these files are deleted. */
function isEmptyAfterDeleting(root: string, path: string, deleted: Set<string>): boolean {
  const stats = lstatIfExists(root, path);
  if (!stats?.isDirectory()) return !stats || deleted.has(path);
  return listFolder(root, path).every((inner) => isEmptyAfterDeleting(root, inner, deleted));
}

async function planUpdates(context: MergeContext, from: Tree, to: Tree, root: string) {
  const steps: FileUpdate[] = [];
  const conflicts: string[] = [];
  const onDisk = spellingsIn(root);
  for (const { path, before, after } of (await context.trees.compare(from, to)).changes) {
    await yieldIfDue();
    // Where case is ignored, both names of a renamed file open it. It counts only under the name that it has.
    const stats = onDisk(path) === path ? fileAt(root, path) : undefined;
    if (stats && stats.size > BOUNDS.workspaceFileBytes) {
      conflicts.push(path);
      continue;
    }
    const old = stats && {
      mode: gitModeOf(stats),
      hash: await context.trees.objects.write('blob', readContent(root, path, stats)),
    };
    const merged = await mergeFile(context, before, old, after);
    if (merged === 'conflict') conflicts.push(path);
    else if (!sameEntry(merged, old)) steps.push({ path, stats, old, new: merged });
  }
  const deleted = new Set(steps.filter((step) => !step.new).map(({ path }) => path));
  for (const { path } of steps.filter((step) => !step.old)) {
    const obstacle = nonFolderAncestor(root, onDisk(path));
    if (obstacle ? !deleted.has(obstacle) : !isEmptyAfterDeleting(root, onDisk(path), deleted)) conflicts.push(path);
  }
  // Deletions go first, to make room.
  return { steps: steps.sort((a, b) => Number(Boolean(a.new)) - Number(Boolean(b.new))), conflicts: conflicts.sort() };
}

/** The file's own permissions, with only the executable bits following the entry. */
function permissions(stats: Stats, { mode }: TreeEntry): number {
  const bits = stats.mode & 0o777;
  if (mode === gitModeOf(stats)) return bits;
  return mode === GIT_MODE.executable ? bits | ((bits & 0o444) >> 2) : bits & ~0o111;
}

/** Root gives a file back to its owner, and a new file or folder to the owner of the folder that it goes into. */
function keepOwner(made: string | Buffer, root: string, path: string, stats?: Stats): void {
  if (process.geteuid?.() !== 0) return;
  const above = ['', ...parentsOf(path)].map((folder) => lstatIfExists(root, folder));
  const owner = stats ?? above.findLast((each) => each?.isDirectory());
  if (owner) lchownSync(made, owner.uid, owner.gid);
}

/** A staging folder is named after its process, and is left behind if that is killed. */
function clearAbandonedStaging(root: string): void {
  for (const name of listFolder(root, '').filter((each) => each.startsWith(STAGING_PREFIX))) {
    const [, pid] = /^(\d+)-/.exec(name.slice(STAGING_PREFIX.length)) ?? [];
    if (!pid || !isRunning(Number(pid))) rmSync(toFsPath(root, name), { recursive: true, force: true });
  }
}

async function stageUpdates(trees: TreeStore, steps: FileUpdate[], root: string, staging: string): Promise<void> {
  for (const [index, step] of steps.entries()) {
    for (const side of ['old', 'new'] as const) {
      const entry = step[side];
      if (!entry) continue;
      const name = `${index}.${side}`;
      createFile(staging, name, entry.mode, await trees.objects.read('blob', entry.hash));
      keepOwner(join(staging, name), root, step.path, step.stats);
      if (step.stats?.isFile() && entry.mode !== GIT_MODE.link)
        chmodSync(join(staging, name), permissions(step.stats, entry));
    }
    await yieldIfDue();
  }
}

/** Where case is ignored, files that move to a folder of another case would land in the folder that they left. */
function foldersToRespell(steps: FileUpdate[], root: string): { folder: string; before: string }[] {
  const foldersOf = (some: FileUpdate[]) => new Set(some.flatMap(({ path }) => parentsOf(path)));
  const left = foldersOf(steps.filter((step) => !step.new));
  const onDisk = spellingsIn(root);
  return [...foldersOf(steps.filter((step) => !step.old))]
    .map((folder) => ({ folder, before: onDisk(folder) }))
    .filter(({ folder, before }) => before !== folder && left.has(before));
}

/** Synchronous, so that no signal handler runs in the middle. Each file is replaced in one rename. */
function swapInUpdates(steps: FileUpdate[], root: string, staging: string): void {
  const undo: (() => void)[] = [];
  function clear(folder: string): void {
    for (const inner of listFolder(root, folder)) clear(inner);
    rmdirSync(toFsPath(root, folder));
    undo.push(() => mkdirSync(toFsPath(root, folder)));
  }
  try {
    for (const { folder, before } of foldersToRespell(steps, root)) {
      renameSync(toFsPath(root, before), toFsPath(root, folder));
      undo.push(() => renameSync(toFsPath(root, folder), toFsPath(root, before)));
    }
    for (const [index, step] of steps.entries()) {
      const file = toFsPath(root, step.path);
      const now = fileAt(root, step.path);
      if ((now && statSignature(now)) !== (step.stats && statSignature(step.stats))) {
        throw new Error(`${step.path} was changed meanwhile`);
      }
      if (step.new) {
        for (const parent of parentsOf(step.path).filter((folder) => !lstatIfExists(root, folder)?.isDirectory())) {
          mkdirSync(toFsPath(root, parent));
          undo.push(() => rmdirSync(toFsPath(root, parent)));
          keepOwner(toFsPath(root, parent), root, parent);
        }
        if (lstatIfExists(root, step.path)?.isDirectory()) clear(step.path);
        renameSync(join(staging, `${index}.new`), file);
      } else unlinkSync(file);
      undo.push(() => (step.old ? renameSync(join(staging, `${index}.old`), file) : unlinkSync(file)));
    }
  } catch (error) {
    for (const step of undo.reverse()) step();
    throw new RefusedError(`Nothing was applied to ${root}: ${messageOf(error)}.`);
  }
  for (const step of steps) if (!step.new) removeEmptyParents(root, step.path);
}

/** Gives the paths that it changed: none, if the change is there already. */
export async function applyChange(
  context: MergeContext,
  from: Tree,
  to: Tree,
  folder: string,
  dryRun = false,
): Promise<string[]> {
  const root = realPath(folder);
  if (!lstatIfExists(root, '')?.isDirectory())
    throw new RefusedError(`Nothing was applied: ${folder} is not a folder.`);
  clearAbandonedStaging(root);
  const { steps, conflicts } = await planUpdates(context, from, to, root);
  if (conflicts.length > 0) {
    throw new RefusedError(
      `Nothing was applied: the task's changes conflict with yours in ${nameFirst(conflicts, MAX_REPORTED_CONFLICTS).toWellFormed()}. ` +
        `Undo or set aside yours in ${folder} and apply again, or merge the task's diff by hand.`,
    );
  }
  const paths = steps.map(({ path }) => path.toWellFormed()).sort();
  if (dryRun || paths.length === 0) return paths;
  let staging: string | undefined;
  try {
    staging = mkdtempSync(join(root, `${STAGING_PREFIX}${process.pid}-`));
    await stageUpdates(context.trees, steps, root, staging);
    swapInUpdates(steps, root, staging);
  } catch (error) {
    throw error instanceof RefusedError ? error : new RefusedError(`Applying to ${root} failed: ${messageOf(error)}.`);
  } finally {
    if (staging) rmSync(staging, { recursive: true, force: true });
  }
  return paths;
}
