/** Decides which paths of a workspace are excluded, shared and protected. */

import { globMatcher } from '../../common/globs.ts';
import type { WorkspaceConfig } from '../../config/loop.ts';
import { pathInside, realPath, withParents } from './paths.ts';

/** Where `apply` stages its files, in the user's folder. */
export const STAGING_PREFIX = '.loopwright-apply-';

export const isEnvName = (name: string) => /^\.env/i.test(name);

/** Such a name never enters a task's files, at any depth. */
export function isExcludedName(name: string): boolean {
  return /^\.(git$|env|loopwright$)/i.test(name) || name.startsWith(STAGING_PREFIX);
}

/** As people write them: `./test`, `/test` and `test/` all mean `test`. */
const normalizeGlob = (glob: string) => glob.replace(/^\.?\/+|\/+$/g, '').replace(/^\.?$/, '**');

/** A glob that starts with `!` makes an exception. Taken as it is, it would match nearly every path. */
const positiveGlobs = (globs: string[]) => globs.filter((glob) => !glob.startsWith('!')).map(normalizeGlob);
const negatedGlobs = (globs: string[]) =>
  globs.filter((glob) => glob.startsWith('!')).map((glob) => normalizeGlob(glob.slice(1)));

/** Matches what the globs name and all inside it, less their exceptions. */
export function pathMatcher(globs: string[]): (path: string) => boolean {
  if (globs.length === 0) return () => false;
  const covering = (some: string[]) => globMatcher(some.flatMap((glob) => [glob, `${glob}/**`]));
  const [isListed, isExcepted] = [covering(positiveGlobs(globs)), covering(negatedGlobs(globs))];
  return (path) => isListed(path) && !isExcepted(path);
}

export class PathRules {
  /** The user's folder, as configured and with links resolved. */
  readonly path: string;
  readonly root: string;
  readonly shareGlobs: string[];
  readonly includeGlobs: string[];
  readonly includes: (path: string) => boolean;
  /** These two look at the path itself, not at the folders above it. */
  readonly matchesShare: (path: string) => boolean;
  readonly matchesProtect: (path: string) => boolean;
  readonly #isUnprotected: (path: string) => boolean;
  readonly #protectsAny: boolean;
  readonly #data: string | undefined;
  /** The folders of hidden checks, with links resolved, and those of them that are in the user's folder. */
  readonly hidden: string[];
  readonly #hiddenHere: (string | undefined)[];

  constructor(config: WorkspaceConfig, data: string) {
    this.path = config.path;
    this.root = realPath(config.path);
    this.shareGlobs = positiveGlobs(config.share);
    const [isListed, isExcepted] = [globMatcher(this.shareGlobs), globMatcher(negatedGlobs(config.share))];
    this.matchesShare = (path) => isListed(path) && !withParents(path).some(isExcepted);
    this.includeGlobs = positiveGlobs(config.include ?? []);
    this.includes = pathMatcher(config.include ?? []);
    this.#protectsAny = config.protect.length > 0;
    this.matchesProtect = globMatcher(positiveGlobs(config.protect));
    this.#isUnprotected = globMatcher(negatedGlobs(config.protect));
    this.#data = pathInside(this.root, realPath(data));
    this.hidden = (config.hidden ?? []).map((folder) => realPath(folder));
    this.#hiddenHere = this.hidden.map((folder) => pathInside(this.root, folder));
  }

  get isDataFolder(): boolean {
    return this.#data === '';
  }

  #isPrivate(path: string): boolean {
    return path === this.#data || this.#hiddenHere.includes(path);
  }

  /** Looks at the last name only. */
  excludes(path: string): boolean {
    return this.#isPrivate(path) || isExcludedName(path.slice(path.lastIndexOf('/') + 1));
  }

  /** Git's and Loopwright's own folders, and those of hidden checks, which no setting can show to a command. */
  isInternal(path: string): boolean {
    return this.excludes(path) && (this.#isPrivate(path) || !isEnvName(path.slice(path.lastIndexOf('/') + 1)));
  }

  readonly protects = (path: string): boolean => {
    if (!this.#protectsAny) return false;
    const line = withParents(path);
    return line.some(this.matchesProtect) && !line.some(this.#isUnprotected);
  };

  shares(path: string): boolean {
    return withParents(path).some(this.matchesShare);
  }
}
