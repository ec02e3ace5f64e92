/** Lists and copies the package's examples. Each folder with a `loop.yaml` is a template. */
import {
  constants,
  copyFileSync,
  existsSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
} from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join, relative, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { RefusedError, UsageError } from '../../protocol/errors.ts';
import { messageOf } from '../../protocol/text.ts';
import { makeDataFolder } from '../bus/data-folder.ts';
import { quote, suggest } from '../common/spelling.ts';

const EXAMPLES = fileURLToPath(new URL('../../../examples', import.meta.url));

/** What running an example in place leaves in its folder. */
const LEFTOVERS = /(^|[/\\])(node_modules|\.loopwright|\.env)($|[/\\])/;

const LOOP_FILE = 'loop.yaml';
/** A project's own is kept, and the template's is left out. */
const README = 'README.md';
const DEMO = 'sql-refactor';
/** The demo's one dependency, which is one of ours too. */
const SQLITE = 'node-sqlite3-wasm';

export interface Template {
  name: string;
  /** The first comment line of its loop file. */
  description: string;
}

export function listTemplates(): Template[] {
  return readdirSync(EXAMPLES)
    .filter((name) => existsSync(join(EXAMPLES, name, LOOP_FILE)))
    .map((name) => {
      const [, description = ''] =
        /^# (?!yaml-)(.*)/m.exec(readFileSync(join(EXAMPLES, name, LOOP_FILE), 'utf8')) ?? [];
      return { name, description };
    });
}

/** The files in a folder and below it, relative to it. */
function filesOf(folder: string): string[] {
  return readdirSync(folder, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => relative(folder, join(entry.parentPath, entry.name)))
    .filter((path) => !LEFTOVERS.test(path))
    .sort();
}

export function init(template = 'starter', { to = '.' }: { to?: string } = {}): { template: string; files: string[] } {
  const names = listTemplates().map(({ name }) => name);
  if (!names.includes(template)) {
    throw new UsageError(
      `There is no template ${quote(template)}. ${suggest(template, names)} \`loopwright init --list\` describes them.`,
    );
  }
  const entryAt = (path: string) => lstatSync(join(to, path), { throwIfNoEntry: false });
  const files = filesOf(join(EXAMPLES, template)).filter((path) => path !== README || !entryAt(path));
  // What stands where a file, or a folder above it, has to go.
  const obstacles = files.flatMap((path) => {
    const steps = path.split('/').map((_, index, parts) => parts.slice(0, index + 1).join('/'));
    return steps.find((step) => (step === path ? entryAt(step) : entryAt(step)?.isDirectory() === false)) ?? [];
  });
  if (obstacles.length > 0) {
    const found = [...new Set(obstacles)].join(', ');
    throw new UsageError(`This folder already has ${found}. Nothing was written: use an empty folder.`);
  }
  for (const path of files) {
    try {
      mkdirSync(dirname(join(to, path)), { recursive: true });
      copyFileSync(join(EXAMPLES, template, path), join(to, path), constants.COPYFILE_EXCL);
    } catch (error) {
      throw new RefusedError(`${path} could not be written: ${messageOf(error)}`);
    }
  }
  return { template, files };
}

/** Copies the demo afresh into the data folder, so that not even `apply` changes the package. Gives its loop file. */
export function copyDemo(data: string): string {
  makeDataFolder(data);
  const folder = resolve(data, 'demo', DEMO);
  const sqlite = dirname(createRequire(import.meta.url).resolve(`${SQLITE}/package.json`));
  // Each file arrives whole, since another demo may be reading it, or this one may be killed.
  const staged = resolve(data, 'demo', `staged-${process.pid}`);
  function place(from: string, path: string): void {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    copyFileSync(from, staged);
    renameSync(staged, join(folder, path));
  }
  for (const path of filesOf(join(EXAMPLES, DEMO))) place(join(EXAMPLES, DEMO, path), path);
  for (const path of filesOf(sqlite)) place(join(sqlite, path), join('node_modules', SQLITE, path));
  return join(folder, LOOP_FILE);
}
