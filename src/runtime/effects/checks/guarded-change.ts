/** The changes that `guard.on_change` is about, as a person is shown them. */
import type { GuardedChange } from '../../../protocol/evidence.ts';
import { sha256 } from '../../common/hash.ts';
import { transplant } from '../workspace/test-files/changes.ts';
import type { Tree, Workspaces } from '../workspace/workspace.ts';

const DIFF_CHARS = 100_000;

export async function guardedChange(
  workspaces: Workspaces,
  base: Tree,
  tree: Tree,
  files: string[],
): Promise<GuardedChange> {
  const paths = new Set(files);
  const { tree: changed } = await transplant(workspaces.trees, base, tree, (path) => paths.has(path) || undefined);
  const patch = await workspaces.diff(base, changed);
  const text = patch.toString();
  const cut = `\n[The diff is cut at ${DIFF_CHARS} characters. "loopwright diff" shows all of it.]`;
  return {
    files: files.map((path) => path.toWellFormed()),
    diff: text.length > DIFF_CHARS ? text.slice(0, DIFF_CHARS).toWellFormed() + cut : text,
    hash: sha256(`${base} ${changed}`, 16),
  };
}
