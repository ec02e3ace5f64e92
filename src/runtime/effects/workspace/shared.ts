/** What `share` names in the user's folder, and links that show it in a copy. */
import { existsSync, mkdirSync, readdirSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import picomatch from 'picomatch';
import { pace } from '../../common/yield.ts';
import type { Ignores } from './ignores.ts';
import { child, obstacleAbove, parentsOf, realPath, statOf, within } from './paths.ts';
import type { Rules } from './rules.ts';

/** Package managers link a monorepo's packages as `name`, `@scope/name` and `.bin/name`. */
const HOLDS_PACKAGES = /^(@|\.bin$)/;

/** The outermost matches. An ignored folder is searched only if a glob starts with its name. */
export async function findShared(rules: Rules, outer: Ignores): Promise<string[]> {
  const { root } = rules;
  const bases = rules.shareGlobs.map((glob) => picomatch.scan(glob).base);
  const named = new Set(bases.flatMap((base) => [base, ...parentsOf(base)]));
  const found: string[] = [];
  async function visit(folder: string, above: Ignores): Promise<void> {
    const ignores = above.inside(root, folder);
    for (const entry of readdirSync(join(root, folder), { withFileTypes: true })) {
      const path = child(folder, entry.name);
      if (rules.bars(path)) continue;
      if (rules.matchesShare(path)) found.push(path);
      else if (entry.isDirectory() && (named.has(path) || !ignores.has(path, true))) {
        // A folder that cannot be read has nothing to share.
        await visit(path, ignores).catch(() => {});
      }
    }
    await pace();
  }
  if (bases.length > 0 && existsSync(root)) await visit('', outer);
  return found.filter((path) => existsSync(join(root, path)));
}

/** The `node_modules` folders above the workspace, nearest first: Node looks there for hoisted packages. */
export function hoistedPackages(rules: Rules): string[] {
  if (!rules.matchesShare('node_modules')) return [];
  const above = ['/', ...parentsOf(rules.root.slice(1)).map((folder) => `/${folder}`)].reverse();
  return above.map((folder) => join(folder, 'node_modules')).filter((folder) => existsSync(folder));
}

/** How to show a path in a copy: a link's target, or a folder of such, where some must lead into the copy. */
type Mirror = string | Map<string, Mirror>;

function mirrorOf(rules: Rules, original: string, copy: string): Mirror {
  const entries = new Map<string, Mirror>();
  for (const entry of readdirSync(original, { withFileTypes: true })) {
    const path = join(original, entry.name);
    const target = entry.isSymbolicLink() ? within(rules.root, realPath(path)) : undefined;
    if (target !== undefined && !rules.shares(target)) entries.set(entry.name, join(copy, target));
    else if (entry.isDirectory() && HOLDS_PACKAGES.test(entry.name))
      entries.set(entry.name, mirrorOf(rules, path, copy));
    else entries.set(entry.name, path);
  }
  return [...entries].every(([name, shown]) => shown === join(original, name)) ? original : entries;
}

function build(mirror: Mirror, at: string): void {
  if (typeof mirror === 'string') {
    symlinkSync(mirror, at);
    return;
  }
  mkdirSync(at);
  for (const [name, inner] of mirror) build(inner, join(at, name));
}

/** Links a shared path into a copy, unless something of the task's own is in the way. */
export function linkShared(rules: Rules, path: string, copy: string): boolean {
  const original = realPath(join(rules.root, path));
  const stats = statOf(original, '');
  if (!stats || obstacleAbove(copy, path) || statOf(copy, path)) return false;
  mkdirSync(dirname(join(copy, path)), { recursive: true });
  build(stats.isDirectory() ? mirrorOf(rules, original, copy) : original, join(copy, path));
  return true;
}
