import { spawn } from 'node:child_process';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, readdirSync, readFileSync, rmSync, statSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { deflateSync } from 'node:zlib';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { BOUNDS } from '../../../../src/protocol/bounds.ts';
import { tempFolder } from '../../../support/runtime.js';
import { git, machine, memoryBlobs, project, read, running, write } from './harness.js';

const AWKWARD = {
  'a b/"quoted" \\ *.txt': 'one\r\ntwo\r\n',
  '-dash\nnewline': '',
  '文档/说明.md': '\uFEFF你好',
  'a.b': 'sorts before the folder a',
  'a/z': 'z',
  '...': 'dots',
  'run.sh': { executable: '#!/bin/sh\n' },
  'image.bin': Buffer.from([0, 255, 254, 13, 10]),
  link: { link: 'a/z' },
  dangling: { link: '../nowhere' },
};
const nowhere = () => ({ path: join(tempFolder(), 'absent'), protect: [], share: ['**/node_modules'] });

describe('a snapshot', () => {
  it('is the tree that git makes, and another machine gets the same bytes, modes and links from it', async () => {
    const { path, base, blobs } = await project(AWKWARD);
    git(path, 'init');
    git(path, 'add', '-A');
    expect(base).toBe(git(path, 'write-tree'));
    expect(read((await machine(blobs).checkout(base, nowhere())).folder)).toEqual(AWKWARD);
  });

  it.runIf(process.platform === 'linux')('keeps a name that is not UTF-8', async () => {
    const named = (folder) => Buffer.concat([Buffer.from(`${folder}/caf`), Buffer.of(0xe9)]);
    const { checkout, base } = await project({}, { before: (path) => writeFileSync(named(path), 'x') });
    expect(readFileSync(named(checkout.folder), 'utf8')).toBe('x');
    expect((await checkout.commit()).tree).toBe(base);
  });

  it('leaves out ignored files, .env*, .git, shared folders and the data folder, but not a nested repository', async () => {
    const kept = { '.gitignore': '\uFEFF*.log\r\nbuild/\r\n', 'sub/.gitignore': '!keep.log\n!build/\n' };
    Object.assign(kept, { 'sub/keep.log': '', 'sub/build/made.js': '', 'vendor/lib.js': '' });
    const left = [
      'a.log',
      'sub/build/b.log',
      'build/x',
      '.env',
      'sub/.env.local',
      'vendor/.git/HEAD',
      'sub/node_modules/x',
      'state/db',
    ];
    const files = { ...kept, ...Object.fromEntries(left.map((path) => [path, ''])) };
    const { checkout } = await project(files, { data: 'state' });
    expect(checkout.paths()).toEqual(Object.keys(kept).sort());
  });

  it('follows the rules of the repository around it, which does not ignore what it tracks', async () => {
    const top = write(tempFolder(), { '.gitignore': '/app/out\n*.gen\nscratch/\n', 'app/forced.gen': '' });
    git(top, 'init');
    git(top, 'add', '-f', 'app/forced.gen');
    write(top, { '.git/info/exclude': 'mine\n' });
    const files = { 'out/x': '', 'a.gen': '', mine: '', 'main.js': '' };
    const inside = await project(files, { path: join(top, 'app') });
    expect(inside.checkout.paths()).toEqual(['forced.gen', 'main.js']);
    const ignoredWhole = await project({ 'main.js': '' }, { path: join(top, 'scratch/try') });
    expect(ignoredWhole.checkout.paths()).toEqual(['main.js']);
  });

  it("is not changed by the user's git settings, and does not change their repository", async () => {
    const home = write(tempFolder(), {
      '.gitconfig': '[core]\nautocrlf=true\n[diff]\nnoprefix=true\n[color]\nui=always\n',
    });
    vi.stubEnv('HOME', home);
    onTestFinished(() => vi.unstubAllEnvs());
    const path = write(tempFolder(), {
      '.gitattributes': '* text eol=lf filter=up ident -diff\n',
      'a.txt': '$Id$\r\n',
    });
    git(path, 'init');
    git(path, 'config', 'filter.up.clean', 'tr a-z A-Z');
    git(path, 'config', 'core.fsmonitor', 'touch .git/ran');
    const repository = read(join(path, '.git'));
    const { workspaces, base, variant } = await project({}, { path });
    const tree = await variant('printf "more\\r\\n" >> a.txt');
    expect(String(await workspaces.diff(base, tree))).toContain('+++ b/a.txt\n@@ -1 +1,2 @@\n $Id$\r\n+more\r\n');
    await workspaces.apply(base, tree, path);
    expect(read(path)['a.txt']).toBe('$Id$\r\nmore\r\n');
    expect(read(join(path, '.git'))).toEqual(repository);
  });

  it('sends only what changed since the last, and all again if the bus was swept', async () => {
    const { workspaces, config, blobs, path } = await project({ 'a/x': '1', 'b/y': '2' });
    write(path, { 'a/x': '3' });
    blobs.puts = 0;
    const tree = await workspaces.snapshot(config);
    expect(blobs.puts).toBe(3);
    blobs.stored.clear();
    await workspaces.sweep(Number.POSITIVE_INFINITY, new Set());
    expect(await workspaces.snapshot(config)).toBe(tree);
    expect(new Set(blobs.stored.keys())).toEqual(await workspaces.blobsOf([tree]));
  });

  it.each([
    ['a file', [BOUNDS.workspaceFileBytes + 1], /big0 .* is 201 MB, and a file may be 200 MB.*\.gitignore/],
    ['all files together', Array(11).fill(BOUNDS.workspaceFileBytes), /over 2,048 MB/],
  ])('is refused, with nothing stored, past the limit on %s', async (_what, sizes, message) => {
    const path = write(tempFolder(), Object.fromEntries(sizes.map((_, index) => [`big${index}`, ''])));
    for (const [index, size] of sizes.entries()) truncateSync(join(path, `big${index}`), size);
    const [blobs, data] = [memoryBlobs(), tempFolder()];
    const snapshot = machine(blobs, { data }).snapshot({ path, protect: [], share: [] });
    await expect(snapshot).rejects.toMatchObject({ name: 'UsageError', message: expect.stringMatching(message) });
    expect([blobs.puts, read(data)]).toEqual([0, {}]);
  });

  it('of a folder that is not there is refused', async () => {
    await expect(machine(memoryBlobs()).snapshot(nowhere())).rejects.toThrow('is not a folder');
  });
});

describe('a machine with no shared disk', () => {
  it('fetches only what it lacks', async () => {
    const { blobs, base, variant } = await project({ 'a/x': '1', 'a/y': '2', 'b/z': '3' });
    const other = machine(blobs);
    await other.checkout(base, nowhere());
    const tree = await variant('echo 4 > a/x');
    blobs.gets = 0;
    expect(read((await other.checkout(tree, nowhere())).folder)).toEqual({ 'a/x': '4\n', 'a/y': '2', 'b/z': '3' });
    expect(blobs.gets).toBe(3);
  });

  it('refuses content that is missing or is not what its hash says', async () => {
    const { blobs, base } = await project({ a: 'true' });
    const hash = [...blobs.stored.keys()].find((key) => key !== base);
    blobs.stored.set(hash, deflateSync('blob 4\0fake'));
    await expect(machine(blobs).checkout(base, nowhere())).rejects.toThrow('damaged on the bus');
    blobs.stored.delete(hash);
    await expect(machine(blobs).checkout(base, nowhere())).rejects.toThrow('not on the bus');
  });

  it.each(['..', 'a/b', '.GIT', '.env'])('refuses a tree that holds the name %s', async (name) => {
    const row = Buffer.concat([Buffer.from(`100644 ${name}\0`), Buffer.alloc(20)]);
    const raw = Buffer.concat([Buffer.from(`tree ${row.length}\0`), row]);
    const [blobs, tree] = [memoryBlobs(), createHash('sha1').update(raw).digest('hex')];
    await blobs.putBlob(tree, deflateSync(raw));
    await expect(machine(blobs).checkout(tree, nowhere())).rejects.toThrow('no workspace may hold');
  });

  it('mends its own damaged store from the bus', async () => {
    const { blobs, base, data, config } = await project({ a: 'text' });
    for (const hash of blobs.stored.keys())
      writeFileSync(join(data, 'workspaces/git/objects', hash.slice(0, 2), hash.slice(2)), 'junk');
    const { folder } = await machine(blobs, { data }).checkout(base, config);
    expect(read(folder)).toEqual({ a: 'text' });
  });
});

describe('a checkout', () => {
  const FILES = { '.gitignore': '*.log\n', 'src/a.js': 'a', 'test/a.js': 't', 'loop.yaml': 'l' };

  it('drops what may not enter, also when a role makes it', async () => {
    const { checkout, base, sh } = await project(FILES);
    await sh(
      'mkdir -p empty/x .git src/node_modules; touch x.log .env src/.envrc .git/HEAD src/node_modules/m; mkfifo pipe',
    );
    expect((await checkout.commit()).tree).toBe(base);
    expect(read(checkout.folder)).toEqual(FILES);
  });

  it('protects a name with glob characters, and makes the exceptions that are listed', async () => {
    const protect = ['a \\(1\\).yaml', 'test/**', '!test/fixtures'];
    const { checkout, sh } = await project(FILES, { protect, share: ['**/node_modules', '!src'] });
    await sh('mkdir test/fixtures; touch "a (1).yaml" new test/new test/fixtures/new');
    expect((await checkout.commit()).reverted).toEqual(['a (1).yaml', 'test/new']);
    expect(checkout.paths()).toEqual([...Object.keys(FILES), 'new', 'test/fixtures/new'].sort());
  });

  it('keeps its files when a role ignores them', async () => {
    const { checkout, base, sh, workspaces } = await project(FILES);
    await sh('echo "*" > .gitignore; echo b > src/a.js');
    expect(await workspaces.changedFiles(base, (await checkout.commit()).tree)).toEqual(['.gitignore', 'src/a.js']);
  });

  it.each([
    ['echo x > loop.yaml; touch test/new.js', ['loop.yaml', 'test/new.js']],
    ['rm -r test; echo x > test', ['test', 'test/a.js']],
    ['rm -r test; ln -s src test', ['test', 'test/a.js']],
    ['rm loop.yaml; mkdir loop.yaml; touch loop.yaml/x', ['loop.yaml', 'loop.yaml/x']],
    ['chmod +x loop.yaml', ['loop.yaml']],
  ])('undoes and names changes to protected files, even with no sandbox: %s', async (line, reverted) => {
    const { checkout, sh } = await project(FILES, { protect: ['./loop.yaml', 'test/'], sandbox: false });
    await sh(`${line}; printf b > src/a.js`);
    expect((await checkout.commit()).reverted).toEqual(reverted);
    expect(read(checkout.folder)).toEqual({ ...FILES, 'src/a.js': 'b' });
  });

  it.each([
    'printf b > src/a.js; touch new',
    'rm -r src; ln -s test src',
    'rm loop.yaml; mkdir -p loop.yaml/x; touch loop.yaml/x/y',
    'mkdir -p d/e; touch d/e/f; chmod 0 d/e src/a.js src',
    'cp -p src/a.js old; printf b > src/a.js; touch -r old src/a.js',
    'rm -rf ./* .gitignore',
  ])('rolls back: %s', async (line) => {
    const { checkout, sh } = await project(FILES);
    expect(await sh(line)).toMatchObject({ code: 0 });
    await checkout.rollback();
    expect(read(checkout.folder)).toEqual(FILES);
  });

  it('sends one file and the folders above it for an edit', async () => {
    const { checkout, blobs } = await project(FILES);
    writeFileSync((await checkout.locate('src/a.js', 'write')).file, 'b');
    blobs.puts = 0;
    await checkout.commit(['./src//a.js']);
    expect(blobs.puts).toBe(3);
  });

  it('can be rolled back when the bus refuses a commit', async () => {
    const { checkout, blobs, sh } = await project(FILES);
    await sh('echo b > src/a.js');
    blobs.putBlob = () => Promise.reject(new Error('full'));
    await expect(checkout.commit()).rejects.toThrow('full');
    await checkout.rollback();
    expect(read(checkout.folder)).toEqual(FILES);
  });

  it("reuses a released folder, with none of the last holder's leavings and not under its path", async () => {
    const { checkout, workspaces, config, variant } = await project(FILES);
    const tree = await variant('rm -r src; echo file > src');
    const { folder } = checkout;
    const { ino, ctimeMs } = statSync(join(folder, 'test/a.js'));
    await workspaces.checkout(tree, config);
    write(folder, { stray: '', 'loop.yaml': 'x' });
    await checkout.release();
    const next = await workspaces.checkout(tree, config);
    expect(statSync(join(next.folder, 'test/a.js'))).toMatchObject({ ino, ctimeMs });
    expect(read(next.folder)).toEqual({ ...FILES, 'src/a.js': undefined, src: 'file\n' });
    expect(existsSync(folder)).toBe(false);
    await expect(checkout.commit()).rejects.toThrow('released');
  });

  it('rebuilds a folder that was deleted under it', async () => {
    const { checkout } = await project(FILES);
    rmSync(checkout.folder, { recursive: true });
    await checkout.rollback();
    expect(read(checkout.folder)).toEqual(FILES);
  });
});

describe('processes that share a data folder', () => {
  /** Runs an endless command in a checkout, and says when that has begun. */
  async function start(data, path, sandbox, marker) {
    const code = `
      const { openWorkspaces } = await import(${JSON.stringify(new URL('../../../../dist/runtime/effects/workspace/open.js', import.meta.url))});
      const [data, path, marker] = process.argv.slice(1);
      const workspaces = openWorkspaces({ data, sandbox: ${sandbox}, blobs: { async putBlob() {}, async getBlob() {} } });
      const config = { path, protect: [], share: [] };
      const checkout = await workspaces.checkout(await workspaces.snapshot(config), config);
      const policy = { network: false, env: [], read: [], write: [marker] };
      const line = 'while :; do echo >> "$0/beat"; sleep 0.02; done & wait';
      await checkout.exec({ argv: ['sh', '-c', line, marker], policy, env: {}, signal: new AbortController().signal });`;
    const child = spawn(process.execPath, ['--input-type=module', '-e', code, data, path, marker], {
      stdio: 'inherit',
    });
    onTestFinished(() => child.kill('SIGKILL'));
    await expect.poll(() => existsSync(join(marker, 'beat'))).toBe(true);
    return child;
  }

  it.each([true, false])(
    "lose a dead one's commands and folders, and keep a live one's (sandbox: %s)",
    async (sandbox) => {
      const [data, doomed, spared] = [tempFolder(), tempFolder(), tempFolder()];
      const path = write(tempFolder(), Object.fromEntries(Array.from({ length: 100 }, (_, n) => [`f${n}`, `${n}`])));
      const [dead, live] = await Promise.all([start(data, path, sandbox, doomed), start(data, path, sandbox, spared)]);
      dead.kill('SIGKILL');
      await once(dead, 'exit');
      await expect.poll(() => running(doomed)).toBe(false);
      expect(running(spared)).toBe(true);

      const workspaces = machine(memoryBlobs(), { data });
      const config = { path, protect: [], share: [] };
      await workspaces.checkout(await workspaces.snapshot(config), config);
      await workspaces.close();
      expect(readdirSync(join(data, 'workspaces/copies'))).toEqual([expect.stringContaining(`-${live.pid}-`)]);
      live.kill('SIGKILL');
      await expect.poll(() => running(spared)).toBe(false);
    },
  );
});
