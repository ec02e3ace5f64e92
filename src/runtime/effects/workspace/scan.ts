/** Lists the files of a folder that belong in a tree, within the limits on a workspace. */
import type { Stats } from 'node:fs';
import { BOUNDS } from '../../../protocol/bounds.ts';
import { UsageError } from '../../../protocol/errors.ts';
import { yieldIfDue } from '../../common/yield.ts';
import { isStorable, listFolder } from './disk.ts';
import type { IgnoreRules } from './ignores.ts';
import { lstatIfExists } from './paths.ts';

/** Gives the function that sees each file and folder in a folder, and says whether a folder is to be entered. */
type Visitor = (folder: string, ignores: IgnoreRules) => (path: string, stats: Stats) => boolean;

const FILES_PER_YIELD = 64;

const megabytes = (bytes: number) => `${Math.ceil(bytes / 2 ** 20).toLocaleString('en')} MB`;
const SIZE_LIMIT_ADVICE = 'List what roles need not change in .gitignore, or under workspace.share in the loop file.';

/** Counts files, and throws at the first that passes a limit. */
export function sizeLimitChecker(where: string): (path: string, size: number) => void {
  let files = 0;
  let bytes = 0;
  const refuse = (what: string) => {
    throw new UsageError(`${what}. ${SIZE_LIMIT_ADVICE}`);
  };
  return (path, size) => {
    files++;
    bytes += size;
    if (size > BOUNDS.workspaceFileBytes) {
      refuse(`${path} in ${where} is ${megabytes(size)}, and a file may be ${megabytes(BOUNDS.workspaceFileBytes)}`);
    }
    if (files > BOUNDS.workspaceFiles) {
      refuse(`There are over ${BOUNDS.workspaceFiles.toLocaleString('en')} files in ${where}, which is the limit`);
    }
    if (bytes > BOUNDS.workspaceBytes) {
      refuse(`There is over ${megabytes(BOUNDS.workspaceBytes)} in ${where}, which is the limit`);
    }
  };
}

/** Reads no content, and follows no link. */
export async function scanFolder(root: string, outer: IgnoreRules, visitor: Visitor): Promise<void> {
  let seen = 0;
  async function visit(folder: string, above: IgnoreRules): Promise<void> {
    const ignores = above.inside(root, folder);
    const admits = visitor(folder, ignores);
    for (const path of listFolder(root, folder)) {
      const stats = lstatIfExists(root, path);
      const isAdmitted = stats && (stats.isDirectory() || isStorable(stats)) && admits(path, stats);
      if (isAdmitted && stats.isDirectory()) await visit(path, ignores);
      if (++seen % FILES_PER_YIELD === 0) await yieldIfDue();
    }
  }
  await visit('', outer);
}
