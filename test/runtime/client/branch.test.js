import { chmodSync, existsSync, mkdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, it } from 'vitest';
import { defineLoop } from '../../../src/index.ts';
import { commitAll, git, repositoryOf } from '../../support/git.js';
import { onBothBuses, tempFolder } from '../../support/runtime.js';

function write(folder, files) {
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    if (text === null) rmSync(join(folder, path));
    else writeFileSync(join(folder, path), text);
  }
}

/** Its one role writes the files that the task's input gives, and answers with the earlier goals that it was told. */
function editor(workspace, more = () => {}) {
  function run({ input, context }, { workspace: folder }) {
    write(folder, input ?? {});
    more(folder);
    return `Done after ${JSON.stringify(context.thread?.map(({ goal }) => goal) ?? [])}`;
  }
  return defineLoop({ task: 'Edit', workspace, roles: [{ name: 'editor', run }], loop: { type: 'pipeline' } });
}

const changesOf = (repo, commit) => git(repo, 'show', '--format=', '--name-status', '--no-renames', commit).split('\n');
const logOf = (repo, branch) => git(repo, 'log', '--format=%s', branch).split('\n');
const stateOf = (repo) => [
  readFileSync(join(repo, '.git/index')),
  git(repo, 'rev-parse', 'HEAD'),
  git(repo, '--no-optional-locks', 'status', '-s'),
];

onBothBuses('a branch', (newWorld) => {
  it('has one commit on the commit that the task started from, and a repeat changes nothing', async () => {
    const [world, repo] = [
      newWorld(),
      repositoryOf({ 'a.txt': 'a', 'gone.txt': 'x', 'run.sh': 'x', '.env.test': 'A=1', dir: 'file' }),
    ];
    const base = git(repo, 'rev-parse', 'HEAD');
    const loop = editor(repo, (folder) => {
      chmodSync(join(folder, 'run.sh'), 0o755);
      symlinkSync('a.txt', join(folder, 'link'));
    });
    const input = { 'a.txt': 'b', 'gone.txt': null, dir: null, 'dir/né w.txt': 'new' };
    await (await world.open()).run(loop, { id: 'a b', goal: '--amend "it"\nin full', input });
    write(repo, { 'later.txt': 'later' });
    commitAll(repo, 'Later');
    const [runtime, before] = [await world.open(), stateOf(repo)];

    const [{ branch }] = await Promise.all([runtime.branch('a b'), runtime.branch('a b')]);
    expect(branch).toBe('loopwright/a=20b');
    expect([logOf(repo, branch), git(repo, 'rev-parse', `${branch}^`)]).toEqual([['--amend "it"', 'First'], base]);
    expect(
      git(repo, '-c', 'core.quotePath=false', 'ls-tree', '-r', '--format=%(objectmode) %(path)', branch).split('\n'),
    ).toEqual(['100644 .env.test', '100644 a.txt', '100644 dir/n\u00e9 w.txt', '120000 link', '100755 run.sh']);
    const tip = git(repo, 'rev-parse', branch);
    expect(await runtime.branch('a b')).toMatchObject({ branch });
    expect([git(repo, 'rev-parse', branch), stateOf(repo)]).toEqual([tip, before]);
    expect([await runtime.show('a b'), ...(await runtime.list())]).toMatchObject([{ branch }, { branch }]);
    expect(await runtime.replay(loop, 'a b')).toMatchObject({ ok: true });
  });

  it('keeps edits that were uncommitted at the start in a commit of their own, without what is never copied', async () => {
    const repo = repositoryOf({
      'app/a.txt': 'a',
      'app/b.txt': 'b',
      'app/c.txt': 'c',
      'app/local.txt': 'x',
      'other.txt': 'o',
    });
    git(repo, 'update-index', '--skip-worktree', 'app/local.txt');
    const edits = { 'app/a.txt': 'mine', 'app/b.txt': null, 'app/new.txt': 'n' };
    write(repo, {
      ...edits,
      'app/local.txt': 'password',
      'app/.env': 'KEY=1',
      'app/node_modules/x.js': '',
      'other.txt': 'p',
    });
    const runtime = await newWorld().open();
    await runtime.run(editor(join(repo, 'app')), { id: 't', input: { 'c.txt': 'changed' } });
    write(repo, { 'app/a.txt': 'edited again' });
    await runtime.branch('t', { name: 'fix' });
    expect([changesOf(repo, 'fix^'), changesOf(repo, 'fix')]).toEqual([
      ['M\tapp/a.txt', 'D\tapp/b.txt', 'A\tapp/new.txt'],
      ['M\tapp/c.txt'],
    ]);
    expect(git(repo, 'show', 'fix:app/a.txt')).toBe('mine');
    await expect(runtime.branch('t', { pr: true })).rejects.toThrow(
      'would publish edits that are not committed: a.txt',
    );
  });

  it("applies the user's clean filters, and runs no hook and none of the task's scripts", async () => {
    const marker = join(tempFolder(), 'ran');
    const files = {
      '.gitattributes': '*.up filter=up\n*.txt text\n',
      'up.sh': 'tr a-z A-Z',
      'a.txt': 'a\n',
      'dos.bat': 'a\r\n',
    };
    const repo = repositoryOf(files, { 'filter.up.clean': 'sh ./up.sh' });
    git(repo, 'config', 'core.autocrlf', 'input');
    for (const hook of ['pre-commit', 'post-commit', 'reference-transaction', 'post-index-change'])
      writeFileSync(join(repo, '.git/hooks', hook), `#!/bin/sh\ntouch ${marker}\n`, { mode: 0o755 });
    const runtime = await newWorld().open();
    const input = { 'x.up': 'loud', 'a.txt': 'a\r\nb\r\n', 'dos.bat': 'a\r\nb\r\n', 'up.sh': `touch ${marker}` };
    await runtime.run(editor(repo), { id: 't', input });
    await runtime.branch('t', { name: 'fix' });
    expect(['x.up', 'a.txt', 'dos.bat'].map((path) => git(repo, 'show', `fix:${path}`))).toEqual([
      'LOUD',
      'a\nb',
      'a\r\nb',
    ]);
    expect(existsSync(marker)).toBe(false);
  });

  it('loses nothing when the commit fails, and never moves a branch that holds other work', async () => {
    const repo = repositoryOf({ 'a.txt': 'a' });
    const runtime = await newWorld().open();
    await runtime.run(editor(repo), { id: 't', input: { 'a.txt': 'b' } });
    await expect(runtime.branch('t', { name: 'main' })).rejects.toThrow('holds other work');
    await expect(runtime.branch('t', { name: 'a..b' })).rejects.toThrow('Git does not allow "a..b"');
    git(repo, 'config', 'commit.gpgSign', 'true');
    git(repo, 'config', 'gpg.program', 'false');
    await expect(runtime.branch('t')).rejects.toThrow('git commit-tree failed');
    expect(git(repo, 'branch', '--format=%(refname:short)')).toBe('main');
    git(repo, 'config', 'commit.gpgSign', 'false');
    expect(await runtime.branch('t')).toMatchObject({ branch: 'loopwright/t' });

    await runtime.run(editor(repo), { id: 'idle' });
    expect((await runtime.branch('idle')).branch).toBeUndefined();
    await runtime.run(editor(tempFolder()), { id: 'plain' });
    await expect(runtime.branch('plain')).rejects.toThrow('has no commit on record');
  });

  it('works from a linked worktree of a shallow clone, and refuses a change inside a submodule', async () => {
    const origin = repositoryOf({ 'a.txt': 'a' });
    git(origin, '-c', 'protocol.file.allow=always', 'submodule', 'add', repositoryOf({ 'lib.txt': 'l' }), 'lib');
    commitAll(origin, 'Second');
    const [clone, linked] = ['clone', 'linked'].map((name) => join(tempFolder(), name));
    git(origin, 'clone', '--depth=1', `file://${origin}`, clone);
    git(clone, 'worktree', 'add', '--detach', linked);
    const runtime = await newWorld().open();
    await runtime.run(editor(linked), { id: 't', input: { 'a.txt': 'b' } });
    await runtime.branch('t', { name: 'fix' });
    expect([logOf(clone, 'fix'), changesOf(clone, 'fix')]).toEqual([['Edit', 'Second'], ['M\ta.txt']]);

    await runtime.run(editor(origin), { id: 'beside', input: { 'a.txt': 'b' } });
    expect(changesOf(origin, (await runtime.branch('beside')).branch)).toEqual(['M\ta.txt']);
    await runtime.run(editor(origin), { id: 'inside', input: { 'lib/lib.txt': 'm' } });
    await expect(runtime.branch('inside')).rejects.toThrow('changed files in the submodule lib');
  });
});

onBothBuses('a task that starts from another', (newWorld) => {
  async function twoTasks() {
    const [runtime, repo] = [await newWorld().open(), repositoryOf({ 'a.txt': 'a\n', 'b.txt': 'b\n' })];
    const loop = editor(repo);
    await runtime.run(loop, { id: 'one', goal: 'One', input: { 'a.txt': 'one\n', 'b.txt': 'one\n' } });
    await runtime.submit(loop, { id: 'two', goal: 'Two', fromTask: 'one', input: { 'a.txt': 'two\n' } });
    expect(await runtime.run(loop, { id: 'two' })).toMatchObject({
      output: 'Done after ["One"]',
      changed_files: ['a.txt'],
    });
    return { runtime, repo, loop };
  }

  it.each([true, false])(
    "has the other's change in its branch and when applied (the other delivered: %s)",
    async (delivered) => {
      const { runtime, repo } = await twoTasks();
      if (delivered) await Promise.all([runtime.branch('one'), runtime.apply('one')]);
      await runtime.branch('two');
      expect(logOf(repo, 'loopwright/two')).toEqual(['Two', 'One', 'First']);
      if (delivered) expect(git(repo, 'rev-parse', 'loopwright/two^')).toBe(git(repo, 'rev-parse', 'loopwright/one'));
      await runtime.apply('two');
      expect(['a.txt', 'b.txt'].map((path) => readFileSync(join(repo, path), 'utf8'))).toEqual(['two\n', 'one\n']);
      expect(await runtime.apply('two')).toEqual([]);
    },
  );

  it('is refused if the other is unknown, or has not ended', async () => {
    const { runtime, loop } = await twoTasks();
    await runtime.submit(loop, { id: 'queued' });
    await expect(runtime.run(loop, { fromTask: 'queued' })).rejects.toThrow(
      'is queued. Another can start from it once',
    );
    await expect(runtime.submit(loop, { fromTask: 'none' })).rejects.toThrow('no task "none"');
    await expect(runtime.run(loop, { id: 'one', fromTask: 'two' })).rejects.toThrow('did not start from task "two"');
  });
});
