import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { commitAll, git, initRepository } from '../../../../support/git.js';
import { tempFolder } from '../../../../support/runtime.js';
import { project, read, write } from '../harness.js';

const layers = { git: true };
const LOOK = 'git status --short; git describe; git log --format=%s';

/** Two commits, of which the first is tagged. */
function repository(files = {}) {
  const path = write(tempFolder(), { 'pkg/a.txt': 'one\n', 'b.txt': 'b\n', '.env.test': '', ...files });
  initRepository(path);
  git(path, 'tag', '-a', '-m', 'One', 'v1');
  write(path, { 'pkg/a.txt': 'two\n' });
  commitAll(path, 'Second');
  return path;
}
const CLEAN = /^v1-1-g\w+\nSecond\nFirst$/;

describe('git in the copy', () => {
  it.each([true, false])(
    'has the history of HEAD and nothing else of the repository (sandbox: %s)',
    async (sandbox) => {
      const path = repository();
      git(path, 'remote', 'add', 'origin', 'https://me:HUSH@example.com/a');
      write(path, { 'b.txt': 'private' });
      const stash = git(path, 'stash', 'create');
      git(path, 'stash');
      git(path, 'branch', 'other', stash);
      git(path, 'tag', 'elsewhere', stash);
      const before = read(join(path, '.git'));
      const { step } = await project({}, { path, layers, sandbox });
      expect(await step(LOOK)).toMatch(CLEAN);
      expect(await step('git for-each-ref --format="%(refname)"; git remote; ! grep -r HUSH .git')).toBe(
        'refs/heads/main\nrefs/tags/v1',
      );
      expect(await step(`git cat-file -e ${stash} || echo absent`)).toBe('absent');
      expect(await step('echo three >> pkg/a.txt; git diff --stat; git blame -s pkg/a.txt')).toMatch(
        /1 insertion.*two.*0{8} 2\) three/s,
      );
      expect(read(join(path, '.git'))).toEqual(before);
    },
  );

  it("keeps a worker's commits for its assignment, and shows a check none", async () => {
    const { step, checkout } = await project({}, { path: repository(), layers });
    await step('echo new > c.txt; git add -A; git commit -qm Mine; git tag -a -m Faked v9');
    expect(await step('git describe')).toBe('v9');
    expect(await step(LOOK, { purpose: 'check' })).toMatch(/^\?\? c\.txt\nv1-1/);
    expect(checkout.paths()).toEqual(['b.txt', 'c.txt', 'pkg/a.txt']);
  });

  it('stays at the commit that the task started from, and follows the repository for the next', async () => {
    const path = repository();
    const { step, workspaces, base, config } = await project({}, { path, layers });
    const head = await workspaces.repositoryState(config);
    git(path, 'commit', '--allow-empty', '-m', 'Third');
    expect(await step('git log --format=%s')).toBe('Third\nSecond\nFirst');
    expect(await step(LOOK, { on: await workspaces.checkout(base, config, { head }) })).toMatch(CLEAN);
    git(path, 'commit', '--allow-empty', '-m', 'Fourth');
    expect(await step('git fsck; git rev-list --count HEAD', { on: await workspaces.checkout(base, config) })).toBe(
      '4',
    );
  });

  it('works from a linked worktree', async () => {
    const path = join(tempFolder(), 'linked');
    git(repository(), 'worktree', 'add', '-b', 'topic', path);
    const { step } = await project({}, { path, layers });
    expect(await step(LOOK)).toMatch(CLEAN);
    expect(await step('git branch --show-current')).toBe('topic');
  });

  it('works in a shallow clone', async () => {
    const path = tempFolder();
    git(path, 'clone', '--depth=1', `file://${repository()}`, '.');
    const { step } = await project({}, { path, layers });
    expect(await step('git status --short; git log --format=%s; git blame -s b.txt')).toMatch(/^Second\n\S+ 1\) b$/);
  });

  it('works before the first commit', async () => {
    const { step } = await project({ a: '' }, { layers, before: (path) => git(path, 'init') });
    expect(await step('git status --short')).toBe('?? a');
  });

  it.runIf(process.platform === 'linux')('works in a sub-folder of the repository', async () => {
    const { step } = await project({}, { path: join(repository(), 'pkg'), layers });
    expect(await step(`echo x >> a.txt; ${LOOK}`)).toMatch(/^M a\.txt\nv1-1/);
  });

  it('does not take a file that a filter such as LFS has filled in for a changed one', async () => {
    const path = repository({ '.gitattributes': '*.bin filter=big\n' });
    git(path, 'config', 'filter.big.clean', 'cat > /dev/null; echo pointer');
    write(path, { 'data.bin': 'content' });
    commitAll(path);
    const { step } = await project({}, { path, layers });
    expect(await step('git status --short; git show HEAD:data.bin; cat data.bin')).toBe('pointer\ncontent');
  });

  it('has what a submodule tracks, also where its parent ignores that, and keeps it', async () => {
    const path = repository({ '.gitignore': 'build/\n' });
    git(path, '-c', 'protocol.file.allow=always', 'submodule', 'add', repository({ 'build/rules.mk': 'rules' }), 'sub');
    commitAll(path);
    write(path, { 'sub/build/made.o': '' });
    const { step } = await project({}, { path, layers });
    await step('true');
    expect(await step('git status --short; ls sub/build')).toBe('rules.mk');
  });

  it('says why it does not work outside a repository', async () => {
    const { step } = await project({ a: '' }, { layers });
    expect(await step('git status')).toContain('this machine has no repository at');
  });
});
