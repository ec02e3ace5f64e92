/** Where the programs that the tests run are found. `scripts/test-tools.js` installs them. */
import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import envPaths from 'env-paths';

const tools = envPaths('loopwright-test', { suffix: '' }).cache;

/** A recent nats-server, beside the system's. */
export const CURRENT_SERVER = join(tools, 'bin', 'nats-server');
/** A Python that has nats-py. */
export const PYTHON = join(tools, 'python', 'bin', 'python');
/** The commit of the last release, and a built copy of it that has its own dependencies. */
export const RELEASE_COMMIT = '2d504bf';
export const RELEASE = join(tools, `release-${RELEASE_COMMIT}`);
/** The first takes about half the time of a whole browser. */
export const CHROMIUMS = ['chromium-headless-shell', 'chromium', 'chromium-browser', 'google-chrome'];

/** Debian keeps some programs in /usr/sbin, which is on root's PATH only. */
export function findProgram(name) {
  const folders = [...process.env.PATH.split(delimiter), '/usr/sbin'];
  return folders.map((folder) => join(folder, name)).find((path) => existsSync(path));
}
