/**
 * Installs the last commit in each way that a user can, in temporary folders, and checks each result.
 * Usage: node scripts/check-package.js [tarball] [git] [path] [link]. Run it with each Node that is supported.
 */
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, dirname, join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { CHECKS, ENV, ROOT, run } from '../test/system/package/installed.js';

/** Each starts from a fresh clone, with no `dist` and no `node_modules`. */
const WAYS = {
  async tarball({ npm, clone, project }) {
    const { stdout } = await npm(clone, 'pack', '--silent', '--pack-destination', project);
    await npm(project, 'install', `./${stdout.trim()}`);
  },
  git: ({ npm, clone, project }) => npm(project, 'install', `git+${pathToFileURL(clone)}`),
  path: ({ npm, clone, project }) => npm(project, 'install', clone),
  async link({ npm, clone, project, prefix }) {
    await npm(clone, 'link');
    await run(project, [join(prefix, 'bin/loopwright'), '--version']);
    await npm(project, 'link', 'loopwright');
  },
};

async function attempt(title, work) {
  const began = Date.now();
  try {
    await work();
    console.log(`ok      ${title} (${Math.round((Date.now() - began) / 1000)} s)`);
    return true;
  } catch (error) {
    console.log(`FAILED  ${title}\n${error.message}`);
    process.exitCode = 1;
    return false;
  }
}

async function check(way, folder) {
  const [clone, project, prefix] = ['clone', 'project', 'global'].map((name) => join(folder, name));
  const node = process.execPath;
  // The prefix keeps `npm link` away from this machine's own global folder.
  const env = { ...ENV, PATH: `${dirname(node)}${delimiter}${ENV.PATH}`, npm_config_prefix: prefix };
  const npm = (cwd, ...args) => run(cwd, ['npm', ...args, '--prefer-offline'], env);
  await run(folder, ['git', 'clone', '--quiet', ROOT, clone]);
  mkdirSync(project);
  mkdirSync(join(prefix, 'lib'), { recursive: true });
  writeFileSync(join(project, 'package.json'), '{ "private": true }\n');

  if (!(await attempt(`${way}: installs on Node ${process.version}`, () => WAYS[way]({ npm, clone, project, prefix }))))
    return;
  const command = [node, join(project, 'node_modules/.bin/loopwright')];
  for (const [title, holds] of Object.entries(CHECKS))
    await attempt(`${way}: ${title}`, () => holds({ project, command, node }));
}

const wanted = process.argv.slice(2);
const unknown = wanted.find((way) => !Object.hasOwn(WAYS, way));
if (unknown) {
  console.error(`There is no way "${unknown}". The ways are ${Object.keys(WAYS).join(', ')}.`);
  process.exit(2);
}
for (const way of wanted.length > 0 ? wanted : Object.keys(WAYS)) {
  const folder = mkdtempSync(join(tmpdir(), 'loopwright-package-'));
  await check(way, folder).finally(() => rmSync(folder, { recursive: true, force: true }));
}
