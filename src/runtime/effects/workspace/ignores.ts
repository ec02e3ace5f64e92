/** Git's ignore rules: a folder's own `.gitignore` files, and those of the repository around it, if there is one. */

import { existsSync, readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join, relative, resolve } from 'node:path';
import ignore, { type Ignore } from 'ignore';
import { keyOf } from './folder-cache.ts';
import { childPath, decodeFileName, lstatIfExists, parentsOf, toFsPath } from './paths.ts';
import { git } from './store/git.ts';

export interface OuterIgnoreRules {
  /** Rules from outside the workspace. `prefix` is the way from where they apply down to it. */
  files: { text: string; prefix: string }[];
  /** The repository's `core.ignorecase`, which holds for the rules inside too. */
  ignoreCase: boolean;
}

/** A path reaches a layer's rules without its first `skip` characters, and with `prefix` before it. */
interface IgnoreLayer {
  rules: Ignore;
  skip: number;
  prefix: string;
}

/** Python writes this beside any code that it runs, and small projects often have no rule for it. */
const ALWAYS_SCRATCH = ['__pycache__/'];

/** The rules that hold whatever the repository says, unless it takes them back with `!`. */
export const builtInIgnores = ({ scratch }: { scratch?: boolean }): string[] => (scratch ? ALWAYS_SCRATCH : []);

const compileRules = (rules: string | Ignore, ignorecase: boolean) =>
  ignore({ ignorecase, allowRelativePaths: true }).add(rules);
const pathForLayer = ({ prefix, skip }: IgnoreLayer, path: string) => prefix + path.slice(skip);

export class IgnoreRules {
  private constructor(
    /** Innermost first: the first layer that matches a path decides. */
    private readonly layers: IgnoreLayer[],
    readonly ignoreCase: boolean,
    /** In one folder, rules with the same id decide alike. */
    readonly id: string,
  ) {}

  static of({ files, ignoreCase }: OuterIgnoreRules): IgnoreRules {
    const layers = files.map(({ text, prefix }) => ({ rules: compileRules(text, ignoreCase), skip: 0, prefix }));
    return new IgnoreRules(layers, ignoreCase, keyOf(files, ignoreCase));
  }

  has(path: string, isFolder: boolean): boolean {
    for (const layer of this.layers) {
      const { ignored, unignored } = layer.rules.test(pathForLayer(layer, isFolder ? `${path}/` : path));
      if (ignored || unignored) return ignored;
    }
    return false;
  }

  /** The rules for what lies in a folder, given these for the folder itself. */
  inside(root: string, folder: string): IgnoreRules {
    const { ignoreCase } = this;
    if (folder !== '' && this.has(folder, true))
      return IgnoreRules.of({ files: [{ text: '*', prefix: '' }], ignoreCase });
    // An inner file may have taken the folder back from an outer one, which must then stop ignoring all in it.
    const layers = this.layers.map((layer) => {
      const path = pathForLayer(layer, `${folder}/`);
      if (folder === '' || !layer.rules.ignores(path)) return layer;
      return { ...layer, rules: compileRules(layer.rules, ignoreCase).add(`!/${path.replace(/[\\*?[\]]/g, '\\$&')}`) };
    });
    const file = childPath(folder, '.gitignore');
    const stats = lstatIfExists(root, file);
    // As git does, this passes over a link or a file that cannot be read.
    if (!stats?.isFile() || !(stats.mode & 0o400)) return new IgnoreRules(layers, ignoreCase, this.id);
    const text = new TextDecoder().decode(readFileSync(toFsPath(root, file)));
    const rules = compileRules(text, ignoreCase);
    return new IgnoreRules(
      [{ rules, skip: childPath(folder, '').length, prefix: '' }, ...layers],
      ignoreCase,
      keyOf(this.id, folder, text),
    );
  }

  /** The rules for one path, given those from outside the workspace. */
  above(root: string, path: string): IgnoreRules {
    return ['', ...parentsOf(path)].reduce<IgnoreRules>((rules, folder) => rules.inside(root, folder), this);
  }
}

function findRepositoryRoot(folder: string): string | undefined {
  if (existsSync(join(folder, '.git'))) return folder;
  return dirname(folder) === folder ? undefined : findRepositoryRoot(dirname(folder));
}

/** Only reads, and starts nothing that the repository's settings name. Empty if git has no answer. */
async function queryGit(folder: string, ...args: string[]): Promise<Buffer> {
  const { HOME, XDG_CONFIG_HOME, GIT_CONFIG_GLOBAL } = process.env;
  const env = { HOME, XDG_CONFIG_HOME, GIT_CONFIG_GLOBAL, GIT_OPTIONAL_LOCKS: '0' };
  const { code, stdout } = await git(['-c', 'core.fsmonitor=', ...args], folder, env);
  return code === 0 ? stdout : Buffer.alloc(0);
}

export async function readOuterIgnoreRules(root: string, builtIn: string[]): Promise<OuterIgnoreRules> {
  const own = builtIn.map((text) => ({ text, prefix: '' }));
  const top = findRepositoryRoot(root);
  if (top === undefined) return { files: own, ignoreCase: false };
  const line = async (...args: string[]) => String(await queryGit(top, ...args)).trimEnd();
  const [exclude, personal, caseSetting] = await Promise.all([
    line('rev-parse', '--git-path', 'info/exclude'),
    line('config', '--path', 'core.excludesFile'),
    line('config', '--bool', 'core.ignorecase'),
  ]);
  const ignoreCase = caseSetting === 'true';
  const way = relative(top, root);
  const between = way === '' ? [] : ['', ...parentsOf(way)].reverse().map((folder) => join(top, folder));
  const sources = [
    ...between.map((base) => ({ base, file: '.gitignore' })),
    { base: top, file: exclude || '.git/info/exclude' },
    { base: top, file: personal || join(process.env.XDG_CONFIG_HOME || join(homedir(), '.config'), 'git/ignore') },
  ];
  const rules = sources.flatMap(({ base, file }) => {
    const path = resolve(base, file);
    return existsSync(path) ? [{ text: readFileSync(path, 'utf8'), prefix: childPath(relative(base, root), '') }] : [];
  });
  // A folder that the repository ignores whole is no part of it.
  const isIgnored = rules.some(({ text, prefix }) => prefix !== '' && compileRules(text, ignoreCase).ignores(prefix));
  return { files: isIgnored ? own : [...rules, ...own], ignoreCase };
}

/** Files that the user's repository tracks although a rule matches them. Git does not count those as ignored. */
export async function trackedIgnoredFiles(root: string, builtIn: string[]): Promise<string[]> {
  const top = findRepositoryRoot(root);
  if (top === undefined) return [];
  // Git cannot say which of a submodule's files the parent's rules match, so then this gives all that are tracked.
  const which = existsSync(join(top, '.gitmodules'))
    ? ['--recurse-submodules']
    : ['--ignored', '--exclude-standard', ...builtIn.map((rule) => `--exclude=${rule}`)];
  const listed = await queryGit(root, 'ls-files', '-z', '--cached', ...which);
  const paths = listed.toString('latin1').split('\0').filter(Boolean);
  return paths.map((path) => path.replace(/[^/]+/g, (name) => decodeFileName(Buffer.from(name, 'latin1'))));
}
