/** Git's ignore rules: a folder's own `.gitignore` files, and those of the repository around it, if there is one. */
import { existsSync, readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join, relative, resolve } from 'node:path';
import ignore, { type Ignore } from 'ignore';
import { child, nameOf, onDisk, parentsOf, statOf } from './paths.ts';
import { git } from './store/git.ts';

/** Rules from outside the workspace. `prefix` is the way from where they apply down to it. */
export type OuterRules = { text: string; prefix: string }[];

/** A path reaches a layer's rules without its first `skip` characters, and with `prefix` before it. */
interface Layer {
  rules: Ignore;
  skip: number;
  prefix: string;
}

const compile = (rules: string | Ignore) => ignore({ ignorecase: false, allowRelativePaths: true }).add(rules);
const seenBy = ({ prefix, skip }: Layer, path: string) => prefix + path.slice(skip);

export class Ignores {
  private constructor(
    /** Innermost first: the first that speaks of a path decides. */
    private readonly layers: Layer[],
  ) {}

  static of(outer: OuterRules): Ignores {
    return new Ignores(outer.map(({ text, prefix }) => ({ rules: compile(text), skip: 0, prefix })));
  }

  has(path: string, isFolder: boolean): boolean {
    for (const layer of this.layers) {
      const { ignored, unignored } = layer.rules.test(seenBy(layer, isFolder ? `${path}/` : path));
      if (ignored || unignored) return ignored;
    }
    return false;
  }

  /** The rules for what lies in a folder, given these for the folder itself. */
  inside(root: string, folder: string): Ignores {
    if (folder !== '' && this.has(folder, true)) return Ignores.of([{ text: '*', prefix: '' }]);
    // An inner file may have taken the folder back from an outer one, which must then stop ignoring all in it.
    const layers = this.layers.map((layer) => {
      const path = seenBy(layer, `${folder}/`);
      if (folder === '' || !layer.rules.ignores(path)) return layer;
      return { ...layer, rules: compile(layer.rules).add(`!/${path.replace(/[\\*?[\]]/g, '\\$&')}`) };
    });
    const file = child(folder, '.gitignore');
    const stats = statOf(root, file);
    // As git does, this passes over a link or a file that cannot be read.
    if (!stats?.isFile() || !(stats.mode & 0o400)) return new Ignores(layers);
    const rules = compile(new TextDecoder().decode(readFileSync(onDisk(root, file))));
    return new Ignores([{ rules, skip: child(folder, '').length, prefix: '' }, ...layers]);
  }

  /** The rules for one path, given those from outside the workspace. */
  above(root: string, path: string): Ignores {
    return ['', ...parentsOf(path)].reduce<Ignores>((rules, folder) => rules.inside(root, folder), this);
  }
}

function repositoryOf(folder: string): string | undefined {
  if (existsSync(join(folder, '.git'))) return folder;
  return dirname(folder) === folder ? undefined : repositoryOf(dirname(folder));
}

/** Only reads, and starts nothing that the repository's settings name. Empty if git has no answer. */
async function ask(folder: string, ...args: string[]): Promise<Buffer> {
  const { HOME, XDG_CONFIG_HOME, GIT_CONFIG_GLOBAL } = process.env;
  const env = { HOME, XDG_CONFIG_HOME, GIT_CONFIG_GLOBAL, GIT_OPTIONAL_LOCKS: '0' };
  const { code, stdout } = await git(['-c', 'core.fsmonitor=', ...args], folder, env);
  return code === 0 ? stdout : Buffer.alloc(0);
}

export async function outerRulesOf(root: string): Promise<OuterRules> {
  const top = repositoryOf(root);
  if (top === undefined) return [];
  const line = async (...args: string[]) => String(await ask(top, ...args)).trimEnd();
  const [exclude, personal] = await Promise.all([
    line('rev-parse', '--git-path', 'info/exclude'),
    line('config', '--path', 'core.excludesFile'),
  ]);
  const way = relative(top, root);
  const between = way === '' ? [] : ['', ...parentsOf(way)].reverse().map((folder) => join(top, folder));
  const sources = [
    ...between.map((base) => ({ base, file: '.gitignore' })),
    { base: top, file: exclude || '.git/info/exclude' },
    { base: top, file: personal || join(process.env.XDG_CONFIG_HOME || join(homedir(), '.config'), 'git/ignore') },
  ];
  const rules = sources.flatMap(({ base, file }) => {
    const path = resolve(base, file);
    return existsSync(path) ? [{ text: readFileSync(path, 'utf8'), prefix: child(relative(base, root), '') }] : [];
  });
  // A folder that the repository ignores whole is no part of it.
  return rules.some(({ text, prefix }) => prefix !== '' && compile(text).ignores(prefix)) ? [] : rules;
}

/** Files that the user's repository tracks although a rule matches them. Git does not count those as ignored. */
export async function trackedDespiteRules(root: string): Promise<string[]> {
  if (repositoryOf(root) === undefined) return [];
  const listed = await ask(root, 'ls-files', '-z', '--cached', '--ignored', '--exclude-standard');
  const paths = listed.toString('latin1').split('\0').filter(Boolean);
  return paths.map((path) => path.replace(/[^/]+/g, (name) => nameOf(Buffer.from(name, 'latin1'))));
}
