/** The file system here ignores case only by a double: `fs` finds each name whatever its case, as on macOS. */
import { renameSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it, vi } from 'vitest';
import { git, project, read } from './harness.js';

const disk = vi.hoisted(() => ({ ignoresCase: false }));

vi.mock('node:fs', async (importOriginal) => {
  const fs = await importOriginal();
  const { basename, dirname, join } = await import('node:path');
  function find(path) {
    if (!disk.ignoresCase || typeof path !== 'string' || fs.existsSync(path)) return path;
    const folder = find(dirname(path));
    const names = fs.existsSync(`${folder}/`) ? fs.readdirSync(folder) : [];
    return join(folder, names.find((name) => name.toLowerCase() === basename(path).toLowerCase()) ?? basename(path));
  }
  const folding = ['chmod', 'lstat', 'mkdir', 'readdir', 'readFile', 'rmdir', 'unlink', 'writeFile'].map((name) => [
    `${name}Sync`,
    (path, ...rest) => fs[`${name}Sync`](find(path), ...rest),
  ]);
  const renameSync = (from, to) =>
    fs.renameSync(find(from), find(from) === find(to) ? join(find(dirname(to)), basename(to)) : find(to));
  return { ...fs, ...Object.fromEntries(folding), renameSync };
});

const BEFORE = { 'readme.md': 'hello', 'src/a.js': 'a', 'src/lib/b.js': 'b' };
const AFTER = { 'README.md': 'hello', 'Src/a.js': 'a', 'Src/Lib/b.js': 'b' };

describe.each([true, false])('a rename that only changes case (case is ignored: %s)', (ignoresCase) => {
  it('survives the copy, the diff, another checkout and apply', async () => {
    disk.ignoresCase = ignoresCase;
    const { path, workspaces, base, checkout, config } = await project(BEFORE);
    for (const [from, to] of Object.entries({ 'readme.md': 'README.md', src: 'Src', 'Src/lib': 'Src/Lib' }))
      renameSync(join(checkout.folder, from), join(checkout.folder, to));
    const { tree } = await checkout.commit();
    expect(read(checkout.folder)).toEqual(AFTER);
    expect(String(await workspaces.diff(base, tree))).toMatch(/a\/readme\.md.*README\.md|README\.md.*a\/readme\.md/s);
    await checkout.release();
    expect(read((await workspaces.checkout(base, config)).folder)).toEqual(BEFORE);

    await workspaces.apply(base, tree, path);
    expect(read(path)).toEqual(AFTER);
    expect(await workspaces.apply(base, tree, path)).toEqual([]);
    expect(await workspaces.snapshot(config)).toBe(tree);
  });
});

it('refuses to write a file under a name of another case, where that would be the same file', async () => {
  disk.ignoresCase = true;
  const { checkout } = await project(BEFORE);
  await expect(checkout.locate('README.md', 'write')).rejects.toThrow(/is "readme.md" here.*delete it first/);
});

it.each([
  [true, []],
  [false, ['DEBUG.LOG']],
])('follows core.ignorecase (%s) in what is ignored, and keeps tracked files', async (setting, others) => {
  disk.ignoresCase = false;
  function before(path) {
    git(path, 'init', '-q');
    git(path, 'config', 'core.ignorecase', String(setting));
    git(path, 'add', '-f', 'kept.log');
    renameSync(join(path, 'kept.log'), join(path, 'KEPT.LOG'));
  }
  const { checkout } = await project({ '.gitignore': '*.log', 'DEBUG.LOG': '', 'kept.log': '' }, { before });
  expect(Object.keys(read(checkout.folder)).sort()).toEqual(['.gitignore', ...others, 'KEPT.LOG']);
});
