/** Links the folders that are shared, and not copied, into a working copy. */

import { existsSync, mkdirSync, readdirSync, readlinkSync, symlinkSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import type { PathRules } from './path-rules.ts';
import { lstatIfExists, nonFolderAncestor, parentsOf, pathInside, realPath } from './paths.ts';

/** Package managers link a monorepo's packages as `name`, `@scope/name` and `.bin/name`. */
const PACKAGE_GROUP_FOLDER = /^(@|\.bin$)/;

/** A folder that a copy shows read-only: the user's, or one that `setup` made. */
export interface SharedPath {
  path: string;
  /** The folder that holds it. */
  root: string;
}

/** A folder of installed packages, by its name or by a virtual environment's mark. */
export const isDependencyFolder = (root: string, path: string): boolean =>
  /(^|\/)(node_modules|vendor)$/.test(path) || existsSync(join(root, path, 'pyvenv.cfg'));

/** The `node_modules` folders above the workspace, nearest first: Node looks there for hoisted packages. */
export function hoistedPackages(rules: PathRules): string[] {
  if (!rules.matchesShare('node_modules')) return [];
  const above = ['/', ...parentsOf(rules.root.slice(1)).map((folder) => `/${folder}`)].reverse();
  return above.map((folder) => join(folder, 'node_modules')).filter((folder) => existsSync(folder));
}

/** How to show a path in a copy: a link's target, or a folder of such, where some must lead into the copy. */
type LinkPlan = string | Map<string, LinkPlan>;

function planLinks(rules: PathRules, root: string, original: string, copy: string): LinkPlan {
  const entries = new Map<string, LinkPlan>();
  for (const entry of readdirSync(original, { withFileTypes: true })) {
    const path = join(original, entry.name);
    // In what setup made, the files that a link leads to are gone.
    const target = entry.isSymbolicLink()
      ? pathInside(root, realPath(resolve(original, readlinkSync(path))))
      : undefined;
    if (target !== undefined && !rules.shares(target) && !/(^|\/)node_modules\//.test(target))
      entries.set(entry.name, join(copy, target));
    else if (entry.isDirectory() && PACKAGE_GROUP_FOLDER.test(entry.name))
      entries.set(entry.name, planLinks(rules, root, path, copy));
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
export function linkShared(rules: PathRules, { path, root }: SharedPath, copy: string): boolean {
  const original = realPath(join(root, path));
  const stats = lstatIfExists(original, '');
  if (!stats || nonFolderAncestor(copy, path) || lstatIfExists(copy, path)) return false;
  mkdirSync(dirname(join(copy, path)), { recursive: true });
  createLinks(stats.isDirectory() ? planLinks(rules, root, original, copy) : original, join(copy, path));
  return true;
}
