import { execFileSync } from 'node:child_process';
import { describe, expect, it } from 'vitest';
import { callTool, finalAnswer } from '../../src/testing/index.ts';
import { buses, makeProject } from '../support/cli.js';
import { git, initRepository } from '../support/git.js';
import { runIn } from '../support/library.js';

const json = JSON.stringify;
const scripted =
  (...steps) =>
  ({ messages }) =>
    steps[messages.filter(({ role }) => role === 'assistant').length] ?? finalAnswer('Done');
const mend = (path) => callTool('edit_file', { path, old_text: 'a - b', new_text: 'a + b' });

/** `line` does what the user had done in the folder before. */
async function branchOf(files, line, path) {
  const project = await makeProject({ files, model: scripted(mend(path)) });
  initRepository(project.folder);
  execFileSync('sh', ['-ec', line], { cwd: project.folder });
  const { code, stderr } = await project.run(['code', 'Fix it', '--branch', 'fix']);
  expect([code, stderr], stderr).toEqual([0, expect.stringContaining('already fails')]);
  return git(project.folder, 'diff', '--name-only', 'HEAD', 'fix');
}

describe('code, with a scripted model', () => {
  it('tests the copy through an editable install in venv/, with a generated version and git describe', async () => {
    const files = {
      '.gitignore': 'venv\n_version.py\n__pycache__\n',
      'pyproject.toml': '',
      'src/own/__init__.py': 'from ._version import VERSION\nadd = lambda a, b: a - b\n',
      'src/own/_version.py': 'VERSION = "v1"\n',
      'tests/test_own.py': `import own, subprocess, unittest
class Own(unittest.TestCase):
    def test_own(self):
        self.assertEqual((own.add(1, 2), own.VERSION), (3, subprocess.getoutput("git describe --tags")))\n`,
    };
    const install =
      'git tag v1; python3 -m venv --without-pip venv; s=$(echo venv/lib/*/site-packages); echo $PWD/src > $s/own.pth';
    expect(await branchOf(files, install, 'src/own/__init__.py')).toBe('src/own/__init__.py');
  });

  it("builds a monorepo's packages that import each other's ignored dist/, and never uses the user's build", async () => {
    const files = {
      '.gitignore': 'node_modules\ndist\n',
      'package.json': json({ workspaces: ['lib'], scripts: { test: 'node test.js' } }),
      'test.js': "require('node:assert').equal(require('lib')(1, 2), 3);",
      'lib/package.json': json({
        name: 'lib',
        main: 'dist/sum.js',
        scripts: { build: 'mkdir -p dist && cp sum.js dist' },
      }),
      'lib/sum.js': 'module.exports = (a, b) => a - b;',
      'lib/dist/sum.js': 'module.exports = () => 3;',
    };
    expect(await branchOf(files, 'mkdir node_modules; ln -s ../lib node_modules', 'lib/sum.js')).toBe('lib/sum.js');
  });
});

const reviewLoop = (workspace, check, more) => ({
  workspace,
  roles: [
    { name: 'coder', model: 'large', tools: ['run_command'] },
    { name: 'validator', checks: [check] },
  ],
  loop: { type: 'review', max_rounds: 1 },
  approvals: { allow: ['run_command'] },
  ...more,
});

describe.each(buses())('the layers of files on $name, with a scripted model', (bus) => {
  it("give a check what setup made and what is included, and not the worker's scratch", async () => {
    const run = (command) => callTool('run_command', { command });
    const model = scripted(run('echo scratch > made.tmp'), run('cat deps/a .env.local made.tmp > seen'));
    const project = await makeProject({
      bus,
      model,
      files: { '.gitignore': '*.tmp\ndeps\n', '.env.local': 'included\n' },
    });
    // Setup takes longer than a call may, and the worker waits for its supervisor after each step.
    const workspace = { setup: 'sleep 2; mkdir deps; echo installed > deps/a', include: ['.env.local'], scratch: true };
    const check = 'test "$(xargs < seen)" = "$(cat deps/a) $(cat .env.local) scratch" && ! test -e made.tmp';
    project.write(
      'loop.yaml',
      reviewLoop(
        workspace,
        { run: check, timeout: '1m' },
        { limits: { tool_timeout: '2s' }, supervisor: { checkpoint_every: 1 } },
      ),
    );
    expect(await runIn(project, { goal: 'Go' })).toMatchObject({
      status: 'succeeded',
      changed_files: ['seen'],
    });
  });
});

describe('a loop that leaves out what its tests need', () => {
  it('is warned of settings that mislead, and its failure names the file and the key', async () => {
    const project = await makeProject({ model: scripted(), files: { '.env.test': 'MODE=test\n' } });
    const check = 'seq 5000; . ./.env.test';
    project.write('loop.yaml', reviewLoop({ share: ['.env.test'] }, check, { sandbox: { write: ['target'] } }));
    const checked = await project.run(['check', 'loop.yaml']);
    expect(checked.stdout + checked.stderr).toMatch(/sandbox\.write opens "target" in your own folder/);
    expect(checked.stdout + checked.stderr).toMatch(/share never shows "\.env\.test".*workspace\.include/);
    const { code, stdout } = await project.run(['run', 'loop.yaml', 'Go']);
    expect([code, stdout]).toEqual([3, expect.stringMatching(/\.env\.test.*workspace\.include/s)]);
  });
});
