/** Three-way merges: of one file, and of the trees that parallel roles made. */
import { mkdir, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { parentsOf } from './paths.ts';
import type { ObjectStore } from './store/objects.ts';
import { GIT_MODE, sameEntry, type TreeEntry, type TreeStore } from './store/trees.ts';
import type { Tree, Workspaces } from './workspace.ts';

export interface MergeContext {
  trees: TreeStore;
  /** An unused path for temporary files. */
  scratch(): string;
}

type MaybeFile = TreeEntry | undefined;
type MergeInputs = Record<'ours' | 'base' | 'theirs', TreeEntry>;

/** Merges one value three-way. Undefined if the two sides changed it differently. */
function mergeValue(base: string | undefined, ours: string, theirs: string): string | undefined {
  if (ours === theirs || base === theirs) return ours;
  return base === ours ? theirs : undefined;
}

/**
 * Whether `ours` has the change already, which it does if `theirs` lies on a shortest way to it from `base`. Among
 * lines that repeat, git can see one change as two in different places, and would make it twice.
 */
async function alreadyHasChange(objects: ObjectStore, { base, ours, theirs }: MergeInputs): Promise<boolean> {
  async function distance(from: TreeEntry, to: TreeEntry): Promise<number> {
    const { stdout } = await objects.git(['diff', '--minimal', '--numstat', from.hash, to.hash]);
    const [added, removed] = String(stdout).split('\t');
    return Number(added) + Number(removed);
  }
  const [whole, first, second] = await Promise.all([
    distance(base, ours),
    distance(base, theirs),
    distance(theirs, ours),
  ]);
  return whole === first + second;
}

/** Undefined where the same lines changed, or the file is binary. */
async function mergeLines({ trees: { objects }, scratch }: MergeContext, sides: MergeInputs) {
  const folder = scratch();
  await mkdir(folder);
  try {
    for (const [name, { hash }] of Object.entries(sides))
      await writeFile(join(folder, name), await objects.read('blob', hash));
    const files = ['ours', 'base', 'theirs'].map((name) => join(folder, name));
    const { code, stdout } = await objects.git(['merge-file', '--stdout', '--quiet', ...files]);
    if (code !== 0) return undefined;
    return (await alreadyHasChange(objects, sides)) ? sides.ours.hash : await objects.write('blob', stdout);
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}

/** Undefined is a file that does not exist. */
export async function mergeFile(
  context: MergeContext,
  base: MaybeFile,
  ours: MaybeFile,
  theirs: MaybeFile,
): Promise<MaybeFile | 'conflict'> {
  if (sameEntry(ours, theirs) || sameEntry(base, theirs)) return ours;
  if (sameEntry(base, ours)) return theirs;
  if (!base || !ours || !theirs || [base, ours, theirs].some(({ mode }) => mode === GIT_MODE.link)) return 'conflict';
  const mode = mergeValue(base.mode, ours.mode, theirs.mode);
  const hash = mergeValue(base.hash, ours.hash, theirs.hash) ?? (await mergeLines(context, { ours, base, theirs }));
  return mode && hash ? { mode, hash } : 'conflict';
}

/** Whether, after the edits, a file at this path would have a file above it or files below it. */
async function collidesWithFolder(
  trees: TreeStore,
  tree: Tree,
  edits: Map<string, MaybeFile>,
  path: string,
): Promise<boolean> {
  const stays = (other: string) => !edits.has(other) || edits.get(other) !== undefined;
  for (const parent of parentsOf(path)) if ((await trees.file(tree, parent)) && stays(parent)) return true;
  const entry = await trees.entry(tree, path);
  if (entry?.mode !== GIT_MODE.folder) return false;
  return (await trees.compare(undefined, entry.hash)).changes.some((below) => stays(`${path}/${below.path}`));
}

export async function mergeTrees(context: MergeContext, base: Tree, others: Tree[]): ReturnType<Workspaces['merge']> {
  const { trees } = context;
  const conflicts: { index: number; paths: string[] }[] = [];
  let tree = base;
  for (const [index, other] of others.entries()) {
    if (tree === base) {
      tree = other;
      continue;
    }
    const edits = new Map<string, MaybeFile>();
    const paths: string[] = [];
    for (const { path, before, after } of (await trees.compare(base, other)).changes) {
      const merged = await mergeFile(context, before, await trees.file(tree, path), after);
      if (merged === 'conflict') paths.push(path);
      else edits.set(path, merged);
    }
    for (const [path, entry] of edits)
      if (entry && (await collidesWithFolder(trees, tree, edits, path))) paths.push(path);
    if (paths.length > 0) conflicts.push({ index, paths: paths.sort().map((path) => path.toWellFormed()) });
    else tree = await trees.edit(tree, edits);
  }
  if (!others.includes(tree)) await trees.publish(base, tree);
  return { tree, conflicts };
}
