/** Brings a task's change into the user's folder: plan it, stage it, then swap it in or leave all as it was. */
import { chmodSync, mkdirSync, mkdtempSync, renameSync, rmdirSync, rmSync, type Stats, unlinkSync } from 'node:fs';
import { join } from 'node:path';
import { BOUNDS } from '../../../protocol/bounds.ts';
import { RefusedError } from '../../../protocol/errors.ts';
import { messageOf } from '../../../protocol/text.ts';
import { pace } from '../../common/yield.ts';
import { childrenOf, contentOf, create, isStorable, modeOf, removeEmptyParents, signatureOf } from './disk.ts';
import { type Merging, mergeFile } from './merge.ts';
import { obstacleAbove, onDisk, parentsOf, realPath, statOf } from './paths.ts';
import { STAGING_PREFIX } from './rules.ts';
import { type Entry, MODE, same } from './store/trees.ts';
import type { Tree } from './workspace.ts';

interface Step {
  path: string;
  stats: Stats | undefined;
  old: Entry | undefined;
  new: Entry | undefined;
}

const NAMED_CONFLICTS = 20;

/** The file at the path, unless it lies behind a link. */
function fileAt(root: string, path: string): Stats | undefined {
  const stats = obstacleAbove(root, path) ? undefined : statOf(root, path);
  return stats && isStorable(stats) ? stats : undefined;
}

/** Whether nothing but folders is left at the path once these files are deleted. */
function isVacated(root: string, path: string, deleted: Set<string>): boolean {
  const stats = statOf(root, path);
  if (!stats?.isDirectory()) return !stats || deleted.has(path);
  return childrenOf(root, path).every((inner) => isVacated(root, inner, deleted));
}

async function plan(merging: Merging, from: Tree, to: Tree, root: string) {
  const steps: Step[] = [];
  const conflicts: string[] = [];
  for (const { path, before, after } of (await merging.trees.compare(from, to)).changes) {
    await pace();
    const stats = fileAt(root, path);
    if (stats && stats.size > BOUNDS.workspaceFileBytes) {
      conflicts.push(path);
      continue;
    }
    const old = stats && {
      mode: modeOf(stats),
      hash: await merging.trees.objects.write('blob', contentOf(root, path, stats)),
    };
    const merged = await mergeFile(merging, before, old, after);
    if (merged === 'conflict') conflicts.push(path);
    else if (!same(merged, old)) steps.push({ path, stats, old, new: merged });
  }
  const deleted = new Set(steps.filter((step) => !step.new).map(({ path }) => path));
  for (const { path } of steps.filter((step) => !step.old)) {
    const obstacle = obstacleAbove(root, path);
    if (obstacle ? !deleted.has(obstacle) : !isVacated(root, path, deleted)) conflicts.push(path);
  }
  // Deletions go first, to make room.
  return { steps: steps.sort((a, b) => Number(Boolean(a.new)) - Number(Boolean(b.new))), conflicts: conflicts.sort() };
}

/** The file's own permissions, with only the executable bits following the entry. */
function permissions(stats: Stats, { mode }: Entry): number {
  const bits = stats.mode & 0o777;
  if (mode === modeOf(stats)) return bits;
  return mode === MODE.executable ? bits | ((bits & 0o444) >> 2) : bits & ~0o111;
}

async function stage({ trees }: Merging, steps: Step[], staging: string): Promise<void> {
  for (const [index, step] of steps.entries()) {
    for (const side of ['old', 'new'] as const) {
      const entry = step[side];
      if (!entry) continue;
      create(staging, `${index}.${side}`, entry.mode, await trees.objects.read('blob', entry.hash));
      if (step.stats?.isFile() && entry.mode !== MODE.link) {
        chmodSync(join(staging, `${index}.${side}`), permissions(step.stats, entry));
      }
    }
    await pace();
  }
}

/** Synchronous, so that no signal handler runs in the middle. Each file is replaced in one rename. */
function swap(steps: Step[], root: string, staging: string): void {
  const undo: (() => void)[] = [];
  function clear(folder: string): void {
    for (const inner of childrenOf(root, folder)) clear(inner);
    rmdirSync(onDisk(root, folder));
    undo.push(() => mkdirSync(onDisk(root, folder)));
  }
  try {
    for (const [index, step] of steps.entries()) {
      const file = onDisk(root, step.path);
      const now = fileAt(root, step.path);
      if ((now && signatureOf(now)) !== (step.stats && signatureOf(step.stats))) {
        throw new Error(`${step.path} was changed meanwhile`);
      }
      if (step.new) {
        for (const parent of parentsOf(step.path).filter((folder) => !statOf(root, folder)?.isDirectory())) {
          mkdirSync(onDisk(root, parent));
          undo.push(() => rmdirSync(onDisk(root, parent)));
        }
        if (statOf(root, step.path)?.isDirectory()) clear(step.path);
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
export async function applyChange(merging: Merging, from: Tree, to: Tree, folder: string): Promise<string[]> {
  const root = realPath(folder);
  if (!statOf(root, '')?.isDirectory()) throw new RefusedError(`Nothing was applied: ${folder} is not a folder.`);
  const { steps, conflicts } = await plan(merging, from, to, root);
  if (conflicts.length > 0) {
    const more = conflicts.length > NAMED_CONFLICTS ? ` and ${conflicts.length - NAMED_CONFLICTS} more` : '';
    throw new RefusedError(
      `Nothing was applied: the task's changes conflict with yours in ${conflicts.slice(0, NAMED_CONFLICTS).join(', ').toWellFormed()}${more}. ` +
        `Undo or set aside yours in ${folder} and apply again, or merge the task's diff by hand.`,
    );
  }
  if (steps.length === 0) return [];
  let staging: string | undefined;
  try {
    staging = mkdtempSync(join(root, STAGING_PREFIX));
    await stage(merging, steps, staging);
    swap(steps, root, staging);
  } catch (error) {
    throw error instanceof RefusedError ? error : new RefusedError(`Applying to ${root} failed: ${messageOf(error)}.`);
  } finally {
    if (staging) rmSync(staging, { recursive: true, force: true });
  }
  return steps.map(({ path }) => path.toWellFormed()).sort();
}
