import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { parse } from 'yaml';
import { callTool, finalAnswer } from '../../src/testing/index.ts';
import { buses, makeProject } from '../support/cli.js';
import { commitAll, git, initRepository } from '../support/git.js';
import { libraryIn } from '../support/library.js';
import { tempFolder } from '../support/runtime.js';

const FILES = {
  'package.json': JSON.stringify({ scripts: { test: 'node --test', lint: 'echo untidy; exit 1' } }),
  'AGENTS.md': 'Write $HOME in full.',
  'sum.js': 'module.exports = (a, b) => a - b;\n',
  'sum.test.js': "require('node:test')('adds', () => require('node:assert').equal(require('./sum.js')(1, 2), 3));\n",
};
const CHECK = ['--check', 'grep -q + sum.js'];

const MEND = callTool('edit_file', { path: 'sum.js', old_text: 'a - b', new_text: 'a + b' });

/** A repository with a bug, and a scripted model that takes these steps and then claims success. */
async function repositoryWith(steps, bus) {
  const requests = [];
  function model(request) {
    requests.push(request);
    return (
      steps[request.messages.filter(({ role }) => role === 'assistant').length] ??
      finalAnswer('All 12 tests pass. Closes #1')
    );
  }
  const project = await makeProject({ bus, files: FILES, model });
  initRepository(project.folder);
  return Object.assign(project, { requests, git: (...args) => git(project.folder, ...args) });
}

/** A bare remote, and a stand-in for gh that keeps the pull requests which it was asked for. */
function addRemote(project) {
  const [remote, bin] = [tempFolder(), tempFolder()];
  git(remote, 'init', '--bare');
  project.git('remote', 'add', 'origin', remote);
  project.git('push', 'origin', 'main');
  const [log, down] = [join(bin, 'created'), join(bin, 'down')];
  const script = `#!/bin/sh
    case "$2" in
      list) if [ -e ${log} ]; then echo '[{"url":"https://example.com/pull/1"}]'; else echo '[]'; fi ;;
      create) printf '%s\\n' "$@" >> ${log}; [ -e ${down} ] && { echo 'HTTP 502' >&2; exit 1; }; echo https://example.com/pull/1 ;;
    esac`;
  writeFileSync(join(bin, 'gh'), script, { mode: 0o755 });
  project.env.PATH = `${bin}:${process.env.PATH}`;
  return { remote, down, created: () => readFileSync(log, 'utf8') };
}

describe.each(buses())('code on $name, with a scripted model', (bus) => {
  it('goes from a failing test to a branch, with no file written first', async () => {
    const project = await repositoryWith([callTool('run_command', { command: 'git log --format=%s' }), MEND], bus);
    const { code, stdout, stderr } = await project.run(['code', 'Fix the failing test', '--id', 't']);
    expect(stderr).toMatch(
      /Found npm.*test: npm test.*instructions: AGENTS\.md.*npm test already fails:\n {2}adds\n.*--check/s,
    );
    expect(stderr).toContain('Warning: npm run lint already fails, so it is left out');
    expect([code, stdout]).toEqual([0, expect.stringContaining('on the branch loopwright/t')]);
    expect(project.requests[0].messages[0].content).toContain(FILES['AGENTS.md']);
    expect(project.requests[1].messages.at(-1).content).toContain('First');
    expect(project.git('show', 'loopwright/t:sum.js')).toContain('a + b');
    expect([project.git('status', '--short', '--branch'), project.git('show', 'HEAD:sum.js')]).toEqual([
      '## main',
      FILES['sum.js'].trim(),
    ]);

    const [, saved] = /The loop is saved as (.+)/.exec(stderr);
    expect(await project.json(['replay', saved, 't'])).toMatchObject({ ok: true });
    expect(await project.json(['code', '--id', 't'])).toMatchObject({ branch: 'loopwright/t' });
    expect([project.requests.length, project.git('rev-list', '--all', '--count')]).toEqual([3, '2']);
  });

  it('gives each goal of a backlog a branch', async () => {
    const project = await repositoryWith([MEND], bus);
    const roles = [{ name: 'coder', model: 'large', tools: ['edit_file'] }];
    project.write('loop.yaml', { roles, loop: { type: 'pipeline' } });
    commitAll(project.folder);
    await (await libraryIn(project)).serve();
    const stdin = '{"goal": "One", "id": "a"}\n{"goal": "Two", "id": "b"}\n';
    const outcomes = await project.json(['submit', 'loop.yaml', '--batch', '-', '--branch', 'fix'], { stdin });
    expect(outcomes.map(({ branch }) => project.git('log', '-1', '--format=%D %s', branch))).toEqual([
      'fix/a One',
      'fix/b Two',
    ]);
  });
});

describe('code, with a scripted model', () => {
  it('stops at its budget, and carries on with a higher one to the branch that was asked for', async () => {
    const project = await repositoryWith([MEND]);
    const stopped = await project.run([
      'code',
      'Fix it',
      '--id',
      't',
      '--max-tokens',
      '100',
      '--branch',
      'fix',
      ...CHECK,
    ]);
    expect(stopped).toMatchObject({
      code: 3,
      stderr: expect.stringContaining('loopwright code --id t --max-tokens N'),
    });
    const outcome = await project.json(['code', '--id', 't', '--max-tokens', '9000', '--max-cost', '1'], {
      env: { LOOP_PRICE: '3/15' },
    });
    expect(outcome).toMatchObject({
      status: 'succeeded',
      branch: 'fix',
      usage: { model_calls: 2, cost: expect.closeTo(0.0006, 6) },
    });
  });

  it('names a file that the tests miss before any model call, and how to raise a limit that has no flag', async () => {
    let calls = 0;
    const steps = () => callTool('write_file', { path: 'tries.txt', content: String(++calls) });
    const files = { '.gitignore': '.env.local', 'a.test.js': "require('node:fs').readFileSync('.env.local');" };
    const project = await makeProject({ files: { ...files, '.env.local': 'A=1' }, model: steps });
    initRepository(project.folder);
    const first = await project.run(['code', 'Fix it', '--id', 't', '--check', 'node --test', '--max-tokens', '100']);
    expect(first.stderr).toMatch(/read \.env\.local.*workspace\.include.*init code.*The loop is saved/s);
    const saved = '.loopwright/loops/t.yaml';
    project.write(saved, project.read(saved).replace(/max_steps: \d+/, 'max_steps: 3'));
    const { stderr } = await project.run(['code', '--id', 't', '--max-tokens', '9000']);
    expect(stderr).toContain(`raise limits.max_steps in ${join(project.folder, saved)}, then: loopwright code --id t`);
  });

  it('runs several attempts, and commits the one that passes', async () => {
    let calls = 0;
    const model = () => (++calls === 2 ? MEND : finalAnswer('Done'));
    const project = await makeProject({ files: FILES, model });
    initRepository(project.folder);
    const outcome = await project.json(['code', 'Fix it', '--id', 't', '--attempts', '2', ...CHECK]);
    expect(outcome).toMatchObject({ status: 'succeeded', attempt: expect.any(Number), changed_files: ['sum.js'] });
    expect(git(project.folder, 'show', 'loopwright/t:sum.js')).toContain('a + b');
    expect((await project.run(['code', '--id', 't', '--attempts', '3'])).stderr).toContain('keeps the number');
  });

  it('refuses before any model call what could not work', async () => {
    const project = await repositoryWith([MEND]);
    addRemote(project);
    project.write('notes.txt', 'private');
    for (const [flags, advice, options] of [
      [['--check', 'no-such-runner'], 'The program no-such-runner is missing'],
      [['--branch', 'main'], 'The branch main exists'],
      [['--pr'], 'would publish edits that are not committed: notes.txt'],
      [['--attempts', '33'], 'at most 32'],
      [['--max-cost', '2'], 'Set LOOP_PRICE'],
      [[], 'code works in a git repository', { cwd: tempFolder() }],
      [[], 'Name a command that must pass: --check', { cwd: initRepository(tempFolder()) }],
    ])
      expect(await project.run(['code', 'Fix it', ...flags], options)).toMatchObject({
        code: 2,
        stderr: expect.stringContaining(advice),
      });
    expect(project.requests).toEqual([]);
  });

  it('opens one pull request, through a push and a gh that fail', async () => {
    const project = await repositoryWith([MEND]);
    const { remote, down, created } = addRemote(project);
    const hook = join(remote, 'hooks/pre-receive');
    writeFileSync(hook, '#!/bin/sh\necho closed today; exit 1', { mode: 0o755 });
    const first = await project.run(['code', 'Fix it', '--id', 't', '--pr', ...CHECK]);
    expect(first).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/closed today.*loopwright apply t --branch loopwright\/ --pr/s),
    });
    writeFileSync(hook, '#!/bin/sh\n');
    writeFileSync(down, '');
    expect(await project.run(['apply', 't', '--pr'])).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('HTTP 502'),
    });
    for (const again of [
      ['apply', 't', '--pr'],
      ['code', '--id', 't'],
    ])
      expect(await project.json(again)).toMatchObject({
        branch: 'loopwright/t',
        pull_request: 'https://example.com/pull/1',
      });
    expect(git(remote, 'log', '--all', '--format=%s')).toBe('Fix it\nFirst');
    expect(created().match(/^create$/gm)).toHaveLength(1);
    expect(created()).toMatch(
      /--head\nloopwright\/t\n--base\nmain\n--title\nFix it\n.*\n {4}All 12 tests pass\. Closes #1/s,
    );
  });

  it("puts a failed check before the worker's claim, makes no branch, and warns on apply", async () => {
    const project = await repositoryWith([callTool('write_file', { path: 'other.js', content: '' })]);
    const { code, stdout, stderr } = await project.run(['code', 'Fix it', '--id', 't', ...CHECK]);
    expect(code).toBe(3);
    expect(stdout).toMatch(/^Verdicts\n.*check grep -q \+ sum\.js failed.*Output \(not accepted\)\nAll 12 tests pass/s);
    expect([stderr.includes('loopwright apply'), project.git('branch')]).toEqual([false, '* main']);
    expect((await project.run(['apply', 't'])).stderr).toContain(
      'did not succeed. It ended incomplete, and its last round failed the check',
    );
  });

  it('writes the same loop as loop.yaml, and overwrites none', async () => {
    const project = await repositoryWith([MEND]);
    expect(await project.json(['init', 'code'], { env: { LOOP_MODEL: '' } })).toEqual({
      template: 'code',
      files: ['loop.yaml'],
    });
    const { workspace, roles } = parse(readFileSync(join(project.folder, 'loop.yaml'), 'utf8'));
    expect([workspace, roles[1].checks]).toEqual([
      { path: '.', git: true, scratch: true },
      [{ run: 'npm test', timeout: '15m', reporters: ['node'] }],
    ]);
    expect(await project.run(['init', 'code'])).toMatchObject({ code: 2 });
    expect(await project.json(['run', 'loop.yaml', 'Fix it', '--branch', 'fix'])).toMatchObject({ branch: 'fix' });
  });
});
