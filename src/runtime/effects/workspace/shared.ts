/** Finds the paths that `workspace.share` names in the user's folder, and links them into a working copy. */

import { existsSync, mkdirSync, readdirSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { basesOf } from '../../common/globs.ts';
import { yieldIfDue } from '../../common/yield.ts';
import type { IgnoreRules } from './ignores.ts';
import type { PathRules } from './path-rules.ts';
import { childPath, lstatIfExists, nonFolderAncestor, parentsOf, pathInside, realPath } from './paths.ts';

/** Package managers link a monorepo's packages as `name`, `@scope/name` and `.bin/name`. */
const PACKAGE_GROUP_FOLDER = /^(@|\.bin$)/;

/** The outermost matches. An ignored folder is searched only if a glob starts with its name. */
export async function findShared(rules: PathRules, outer: IgnoreRules): Promise<string[]> {
  const { root } = rules;
  const bases = rules.shareGlobs.flatMap(basesOf);
  const named = new Set(bases.flatMap((base) => [base, ...parentsOf(base)]));
  const found: string[] = [];
  async function visit(folder: string, above: IgnoreRules): Promise<void> {
    const ignores = above.inside(root, folder);
    for (const entry of readdirSync(join(root, folder), { withFileTypes: true })) {
      const path = childPath(folder, entry.name);
      if (rules.excludes(path)) continue;
      if (rules.matchesShare(path)) found.push(path);
      else if (entry.isDirectory() && (named.has(path) || !ignores.has(path, true))) {
        // A folder that cannot be read has nothing to share.
        await visit(path, ignores).catch(() => {});
      }
    }
    await yieldIfDue();
  }
  if (bases.length > 0 && existsSync(root)) await visit('', outer);
  return found.filter((path) => existsSync(join(root, path)));
}

/** The `node_modules` folders above the workspace, nearest first: Node looks there for hoisted packages. */
export function hoistedPackages(rules: PathRules): string[] {
  if (!rules.matchesShare('node_modules')) return [];
  const above = ['/', ...parentsOf(rules.root.slice(1)).map((folder) => `/${folder}`)].reverse();
  return above.map((folder) => join(folder, 'node_modules')).filter((folder) => existsSync(folder));
}

/** How to show a path in a copy: a link's target, or a folder of such, where some must lead into the copy. */
type LinkPlan = string | Map<string, LinkPlan>;

function planLinks(rules: PathRules, original: string, copy: string): LinkPlan {
  const entries = new Map<string, LinkPlan>();
  for (const entry of readdirSync(original, { withFileTypes: true })) {
    const path = join(original, entry.name);
    const target = entry.isSymbolicLink() ? pathInside(rules.root, realPath(path)) : undefined;
    if (target !== undefined && !rules.shares(target)) entries.set(entry.name, join(copy, target));
    else if (entry.isDirectory() && PACKAGE_GROUP_FOLDER.test(entry.name))
      entries.set(entry.name, planLinks(rules, path, copy));
    else entries.set(entry.name, path);
  }
  return [...entries].every(([name, shown]) => shown === join(original, name)) ? original : entries;
}

function createLinks(plan: LinkPlan, at: string): void {
  if (typeof plan === 'string') {
    symlinkSync(plan, at);
    return;
  }
  mkdirSync(at);
  for (const [name, inner] of plan) createLinks(inner, join(at, name));
}

/** Links a shared path into a copy, unless something of the task's own is in the way. */
export function linkShared(rules: PathRules, path: string, copy: string): boolean {
  const original = realPath(join(rules.root, path));
  const stats = lstatIfExists(original, '');
  if (!stats || nonFolderAncestor(copy, path) || lstatIfExists(copy, path)) return false;
  mkdirSync(dirname(join(copy, path)), { recursive: true });
  createLinks(stats.isDirectory() ? planLinks(rules, original, copy) : original, join(copy, path));
  return true;
}
