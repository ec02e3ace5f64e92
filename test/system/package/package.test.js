/**
 * The tarball, unpacked in a project that has nothing but its declared dependencies. Those are links to this clone's,
 * so no registry is needed. scripts/check-package.js makes the real installs.
 */
import { mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, symlinkSync } from 'node:fs';
import { isBuiltin } from 'node:module';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { build } from 'esbuild';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { CHECKS, ROOT, run } from './installed.js';

const { dependencies, bin } = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));
const project = realpathSync(mkdtempSync(join(tmpdir(), 'loopwright-package-')));
const installed = join(project, 'node_modules/loopwright');
let paths;

beforeAll(async () => {
  const { stdout } = await run(ROOT, ['npm', 'pack', '--json', '--ignore-scripts', '--pack-destination', project]);
  const [{ filename, files }] = Object.values(JSON.parse(stdout));
  paths = files.map(({ path }) => path);
  mkdirSync(installed, { recursive: true });
  await run(project, ['tar', '-xzf', filename, '-C', installed, '--strip-components=1']);
  for (const name of Object.keys(dependencies)) {
    const link = join(project, 'node_modules', name);
    mkdirSync(dirname(link), { recursive: true });
    symlinkSync(join(ROOT, 'node_modules', name), link);
  }
});
afterAll(() => rmSync(project, { recursive: true, force: true }));

describe('the tarball', () => {
  it('holds the build, the manual, the examples and their settings, and nothing else', () => {
    expect([...new Set(paths.map((path) => path.split('/')[0]))].sort()).toEqual([
      'LICENSE',
      'README.md',
      'dist',
      'docs',
      'examples',
      'loop.schema.json',
      'nats.conf',
      'package.json',
    ]);
    expect(paths.filter((path) => /(^|\/)(\.env|\.loopwright|node_modules|__pycache__)/.test(path))).toEqual([]);
  });

  it('declares each package that it loads, and loads each that it declares', async () => {
    const code = paths.filter((path) => /^dist\/(?!web\/assets\/).*\.js$/.test(path));
    const options = { absWorkingDir: installed, entryPoints: code, outdir: 'unused', write: false, logLevel: 'silent' };
    const { metafile } = await build({ ...options, metafile: true, format: 'esm' });
    const imported = Object.values(metafile.outputs)
      .flatMap(({ imports }) => imports.map(({ path }) => path))
      .filter((path) => !path.startsWith('.') && !isBuiltin(path))
      .map((path) => /^(@[^/]+\/)?[^/]+/.exec(path)[0]);
    const copiedByTheDemo = 'node-sqlite3-wasm';
    expect([...new Set([...imported, copiedByTheDemo])].sort()).toEqual(Object.keys(dependencies).sort());
  });
});

describe('once installed', () => {
  const node = process.execPath;
  it.for(Object.entries(CHECKS))('%s', async ([, holds]) => {
    await expect(holds({ project, node, command: [node, join(installed, bin.loopwright)] })).resolves.toBeUndefined();
  });
});
