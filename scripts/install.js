/** Installs the dependencies if they are missing, and builds if `dist` is stale, so that one command does on a fresh clone. */
import { spawnSync } from 'node:child_process';
import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

process.chdir(fileURLToPath(new URL('..', import.meta.url)));

const changedAt = (path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;

/** Its output goes to standard error, which leaves standard output to the command that follows. */
function prepare(notice, ...args) {
  console.error(notice);
  const { status, error } = spawnSync('npm', args, { stdio: ['ignore', 2, 2] });
  if (error) console.error(error.message);
  if (status !== 0) process.exit(status ?? 1);
}

// npm writes this file last, so an install that was cut short counts as none. `npm ci` runs this script in its turn.
if (!changedAt('node_modules/.package-lock.json') && process.env.npm_command !== 'ci') {
  // npm hands its own flags down, such as those of `npm install --global PATH`.
  const flags = ['--include=dev', '--no-global', '--no-dry-run', '--no-audit', '--no-fund'];
  prepare('Installing the dependencies and building (npm ci)…', 'ci', ...flags);
}

const builtAt = changedAt('dist/cli/bundle/start.mjs');
const sources = ['src', 'scripts'].flatMap((folder) => [
  folder,
  ...readdirSync(folder, { recursive: true }).map((path) => join(folder, path)),
]);
if ([...sources, 'tsconfig.json', 'package-lock.json'].some((path) => changedAt(path) > builtAt)) {
  prepare('Building…', 'run', '--silent', 'build');
}
