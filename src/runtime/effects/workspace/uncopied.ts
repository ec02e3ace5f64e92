/** Finds what the user's folder holds beside a task's files: what is shared, what is included, and what is left out. */
import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { basesOf } from '../../common/globs.ts';
import { yieldIfDue } from '../../common/yield.ts';
import { isSettled } from './disk.ts';
import type { IgnoreRules } from './ignores.ts';
import type { PathRules } from './path-rules.ts';
import { childPath, lstatIfExists, withParents } from './paths.ts';
import { isDependencyFolder } from './shared.ts';

/** `included` has files. The others have the outermost paths, which may be folders. */
export interface Uncopied {
  shared: string[];
  included: string[];
  leftOut: string[];
  /** False once a name in one of the folders that were read may have changed. It costs a `stat` of each folder. */
  isCurrent(): boolean;
}

/** `isCopied` may know a file to be among a task's, which saves testing it against the ignore rules. */
export async function findUncopied(
  rules: PathRules,
  outer: IgnoreRules,
  isCopied: (path: string) => boolean,
): Promise<Uncopied> {
  const { root } = rules;
  const bases = [...rules.shareGlobs, ...rules.includeGlobs].flatMap(basesOf);
  const named = new Set(bases.flatMap(withParents));
  const deepBases = rules.includeGlobs.filter((glob) => /\*\*|\*.*\//.test(glob)).flatMap(basesOf);
  const mayHoldIncluded = (path: string) =>
    deepBases.some((base) => base === '' || path.startsWith(`${base}/`)) && !isDependencyFolder(root, path);
  const found: Omit<Uncopied, 'isCurrent'> = { shared: [], included: [], leftOut: [] };
  const changeTimes = new Map<string, number | undefined>();

  async function visit(folder: string, above: IgnoreRules, isLeftOut: boolean): Promise<void> {
    const stats = lstatIfExists(root, folder);
    changeTimes.set(folder, stats && (isSettled(stats, Date.now()) ? stats.ctimeMs : Number.NaN));
    const ignores = above.inside(root, folder);
    for (const entry of readdirSync(join(root, folder), { withFileTypes: true })) {
      const [path, isFolder] = [childPath(folder, entry.name), entry.isDirectory()];
      if ((!isFolder && isCopied(path)) || rules.isInternal(path)) continue;
      const isExcluded = rules.excludes(path);
      if (!isExcluded && rules.matchesShare(path)) {
        if (existsSync(join(root, path))) found.shared.push(path);
        continue;
      }
      const isOut = isLeftOut || isExcluded || ignores.has(path, isFolder);
      if (isOut && !isFolder && rules.includes(path)) found.included.push(path);
      else if (isOut && !isLeftOut && !rules.includes(path)) found.leftOut.push(path);
      // A folder that cannot be read has nothing to offer.
      if (isFolder && (!isOut || named.has(path) || rules.includes(path) || mayHoldIncluded(path)))
        await visit(path, ignores, isOut).catch(() => {});
    }
    await yieldIfDue();
  }
  await visit('', outer, false).catch(() => {});
  const isCurrent = () => [...changeTimes].every(([folder, time]) => lstatIfExists(root, folder)?.ctimeMs === time);
  return { ...found, isCurrent };
}
