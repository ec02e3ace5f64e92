/** Fetches a project of the table into a git repository, and plants its bug. */
import { execFile } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { PROJECTS } from './table.js';

const words = process.argv.slice(2);
/** The command's arguments pick projects by a word of their name or stack. */
export const picked = PROJECTS.filter(
  ({ name, stack }) => words.length === 0 || words.some((word) => `${name} ${stack}`.includes(word)),
);

/** With `PROJECTS_FOLDER`, what was fetched is kept there for the next run. */
export const isKept = Boolean(process.env.PROJECTS_FOLDER);
export const root = isKept ? resolve(process.env.PROJECTS_FOLDER) : mkdtempSync(join(tmpdir(), 'loopwright-projects-'));
const TOOLS = join(root, 'tools');
export const env = { ...process.env, TOOLS, PATH: `${TOOLS}/bin:${process.env.PATH}` };

export const exec = (program, args, options) =>
  promisify(execFile)(program, args, { env, maxBuffer: 2 ** 28, ...options });

export const COMMIT =
  'git init -q && git add -A && git -c gc.autoDetach=false -c user.name=Bench -c user.email=bench@localhost commit -qm First';

/** Gives the folder, and the file's text before the bug. */
export async function prepare({ name, stack, tools = [], fetch, bug: [path, right, wrong] }) {
  const cwd = join(root, `${name} ${stack}`.replace(/\W+/g, '-').slice(0, 40));
  const saved = `${cwd}.original`;
  if (!existsSync(saved)) {
    rmSync(cwd, { recursive: true, force: true });
    for (const folder of [cwd, join(TOOLS, 'bin')]) mkdirSync(folder, { recursive: true });
    for (const line of [...tools, ...fetch]) await exec('sh', ['-c', line], { cwd });
    const original = readFileSync(join(cwd, path), 'utf8');
    if (!original.includes(right)) throw new Error(`${path} does not hold "${right}"`);
    writeFileSync(join(cwd, path), original.replace(right, wrong));
    await exec('sh', ['-c', COMMIT], { cwd });
    writeFileSync(saved, original);
  }
  return { cwd, original: readFileSync(saved, 'utf8') };
}
