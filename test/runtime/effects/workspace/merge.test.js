import { execFileSync } from 'node:child_process';
import fs, { chmodSync, rmSync, statSync } from 'node:fs';
import { syncBuiltinESMExports } from 'node:module';
import { join } from 'node:path';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { tempFolder } from '../../../support/runtime.js';
import { machine, project, read, write } from './harness.js';

const lines = (...changed) => `${Array.from({ length: 9 }, (_, n) => changed[n] ?? n + 1).join('\n')}\n`;
const FILES = { text: lines(), binary: Buffer.from([0, 255]), 'dir/one': '1', plain: 'p', link: { link: 'text' } };
const replace = (from, to) => `sed 's/^${from}$/${to}/' text > new; mv new text`;
const EVERYTHING = `${replace(9, 'nine')}; chmod +x text; printf '\\0\\376' > binary; rm -r dir plain link; printf d > dir
  mkdir -p plain/deep; printf n > plain/deep/文; ln -s binary link`;
const AFTER = {
  text: { executable: lines().replace('9', 'nine') },
  binary: Buffer.from([0, 254]),
  dir: 'd',
  'plain/deep/文': 'n',
  link: { link: 'binary' },
};

describe('merging parallel work', () => {
  it('joins edits to different files, lines and modes, and any machine can read the result', async () => {
    const { workspaces, base, variant, blobs, config } = await project(FILES);
    const lineEdits = [
      replace(1, 'one'),
      `${replace(9, 'nine')}; rm plain`,
      'chmod +x text; rm plain; printf 2 > dir/two',
    ];
    const { tree, conflicts } = await workspaces.merge(base, await Promise.all(lineEdits.map(variant)));
    expect(conflicts).toEqual([]);
    const text = { executable: lines('one').replace('9', 'nine') };
    const { folder } = await machine(blobs).checkout(tree, config);
    expect(read(folder)).toEqual({ ...FILES, text, plain: undefined, 'dir/two': '2' });
  });

  it.each([
    ['one line', replace(1, 'a'), replace(1, 'b'), 'text'],
    ['a binary file', "printf '\\0a' > binary", "printf '\\0b' > binary", 'binary'],
    ['an edit and a deletion', 'rm plain', 'echo > plain', 'plain'],
    ['two new files', 'echo a > new', 'echo b > new', 'new'],
    ['a file and a folder', 'echo > new', 'mkdir new; echo > new/x', 'new/x'],
    ['a folder and a file', 'echo > dir/two', 'rm -r dir; echo > dir', 'dir'],
  ])('leaves out whole, and names, the later of two that conflict over %s', async (_what, first, second, path) => {
    const { workspaces, base, variant } = await project(FILES);
    const trees = await Promise.all([first, `${second}; touch second`, 'touch third'].map(variant));
    expect(await workspaces.merge(base, trees)).toEqual({
      tree: await variant(`${first}; touch third`),
      conflicts: [{ index: 1, paths: [path] }],
    });
  });
});

it('gives a diff that git applies, on a machine that has only the bus', async () => {
  const { base, variant, path, blobs } = await project(FILES);
  const tree = await variant(EVERYTHING);
  const other = machine(blobs);
  expect(String(await other.diff(base, tree))).toMatch(
    /Binary files a\/binary and b\/binary differ[\s\S]*b\/plain\/deep\/文/,
  );
  execFileSync('git', ['apply'], { cwd: path, input: await other.diff(base, tree, { binary: true }) });
  expect(read(path)).toEqual(AFTER);
});

describe('apply', () => {
  it("makes every kind of change, keeps the user's edits and permissions, and does nothing the second time", async () => {
    const { workspaces, base, variant, path } = await project(FILES);
    const tree = await variant(EVERYTHING);
    write(path, { text: lines('mine'), untracked: 'u' });
    chmodSync(join(path, 'text'), 0o600);
    const after = { ...AFTER, untracked: 'u', text: { executable: lines('mine').replace('9', 'nine') } };
    expect(await workspaces.apply(base, tree, path)).toEqual(await workspaces.changedFiles(base, tree));
    expect([read(path), statSync(join(path, 'text')).mode & 0o777]).toEqual([after, 0o700]);
    expect(await workspaces.apply(base, tree, path)).toEqual([]);
    expect(read(path)).toEqual(after);
  });

  it.each([
    ['text', { text: lines().replace('9', 'mine') }],
    ['binary', { binary: Buffer.from([0, 1]) }],
    ['dir', { 'dir/mine': '' }],
    ['plain', { plain: 'edited' }],
  ])('changes nothing if the user has a conflicting change in %s', async (name, edits) => {
    const { workspaces, base, variant, path } = await project(FILES);
    const tree = await variant(EVERYTHING);
    const before = read(write(path, edits));
    await expect(workspaces.apply(base, tree, path)).rejects.toMatchObject({
      name: 'RefusedError',
      message: expect.stringContaining(`conflict with yours in ${name}`),
    });
    expect(read(path)).toEqual(before);
  });

  it('does not write through a folder that has become a link', async () => {
    const { workspaces, base, variant, path } = await project(FILES);
    const [tree, elsewhere] = [await variant('touch dir/two'), tempFolder()];
    rmSync(join(path, 'dir'), { recursive: true });
    write(path, { dir: { link: elsewhere } });
    await expect(workspaces.apply(base, tree, path)).rejects.toThrow('dir/two');
    expect(read(elsewhere)).toEqual({});
  });

  it('puts everything back if the last write fails', async () => {
    const { workspaces, base, variant, path } = await project(FILES);
    const tree = await variant(EVERYTHING);
    const rename = fs.renameSync;
    const spy = vi.spyOn(fs, 'renameSync').mockImplementation((from, to) => {
      if (to === join(path, 'text')) throw new Error('the disk failed');
      rename(from, to);
    });
    syncBuiltinESMExports();
    onTestFinished(() => {
      spy.mockRestore();
      syncBuiltinESMExports();
    });
    await expect(workspaces.apply(base, tree, path)).rejects.toThrow(/Nothing was applied.*the disk failed/);
    expect(read(path)).toEqual(FILES);
  });

  it('adds a line once, however often it is applied, among lines that repeat', async () => {
    const { workspaces, base, variant, path } = await project({ text: 'a\nb\nb\nb\nb\nc\n' });
    const tree = await variant('printf "a\\nb\\nb\\nb\\nb\\nb\\nc\\n" > text');
    write(path, { text: 'mine\nb\nb\nb\nb\nc\n' });
    await workspaces.apply(base, tree, path);
    await workspaces.apply(base, tree, path);
    expect(read(path)).toEqual({ text: 'mine\nb\nb\nb\nb\nb\nc\n' });
  });
});
