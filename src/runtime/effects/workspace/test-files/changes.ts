/** Separates a task's changes to its tests, or to its install scripts, from the rest of its work. */
import { posix } from 'node:path';
import { GIT_MODE, type TreeEntry, type TreeStore } from '../store/trees.ts';
import type { Tree } from '../workspace.ts';
import { losesExamples, mayHoldExamples, rustTests } from './inline.ts';
import { type Graft, TEST_SETTINGS } from './manifests.ts';

/** How much of a file counts: all of it, a part, or none. */
export type Selection = (path: string) => true | Graft | undefined;

export const testParts =
  (isTestFile: (path: string) => boolean): Selection =>
  (path) =>
    isTestFile(path) || (path.endsWith('.rs') ? rustTests : TEST_SETTINGS.get(posix.basename(path)));

export async function readText(trees: TreeStore, entry: TreeEntry | undefined): Promise<string> {
  return entry ? new TextDecoder().decode(await trees.objects.read('blob', entry.hash)) : '';
}

/** `target`, with the selected parts as `donor` has them, and the files in which they differ. The tree is on this machine only. */
export async function transplant(trees: TreeStore, target: Tree, donor: Tree, selection: Selection) {
  const edits = new Map<string, TreeEntry | undefined>();
  for (const { path, before: own, after: given } of (await trees.compare(target, donor)).changes) {
    const graft = selection(path);
    if (graft === undefined) continue;
    if (graft === true || own?.mode === GIT_MODE.link || given?.mode === GIT_MODE.link) {
      edits.set(path, given);
      continue;
    }
    const [text, donated] = [await readText(trees, own), await readText(trees, given)];
    let grafted: string | undefined;
    try {
      grafted = graft(text, donated);
    } catch {
      // The parts cannot be told apart, so the whole file counts.
    }
    if (grafted === text) continue;
    const hash = own && grafted && (await trees.objects.write('blob', Buffer.from(grafted)));
    edits.set(path, own && hash ? { mode: own.mode, hash } : given);
  }
  return { tree: await trees.edit(target, edits), files: [...edits.keys()] };
}

/** The files in which an example that runs as a test was changed. Such a test cannot be put back. */
export async function changedExamples(trees: TreeStore, base: Tree, tree: Tree, isTested: (path: string) => boolean) {
  const paths: string[] = [];
  for (const { path, before, after } of (await trees.compare(base, tree)).changes) {
    if (!before || !mayHoldExamples(path) || !isTested(path)) continue;
    if (losesExamples(path, await readText(trees, before), await readText(trees, after))) paths.push(path);
  }
  return paths;
}
