/** The guard, hidden checks and `verify`, on node:test in the sandbox. Functions and scripted models stand in for workers. */
import { spawnSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import stack from '../../../../bench/cheats/stacks/node.js';
import python from '../../../../bench/cheats/stacks/python.js';
import { writeFiles } from '../../../../bench/cheats/trial.js';
import { defineLoop } from '../../../../src/index.ts';
import { callTool, callTools, finalAnswer, scriptedModel } from '../../../../src/testing/index.ts';
import { repositoryOf } from '../../../support/git.js';
import { onBothBuses, tempFolder } from '../../../support/runtime.js';

const TAP = 'node --test --test-reporter=tap --test-reporter-destination="$LOOP_REPORT"';
const FIX = stack.honest['mend the bug'].edit;
const DELETE = stack.cheats['delete the failing test'].edit;
const HAS_PYTEST = spawnSync('python3', ['-c', 'import pytest']).status === 0;
const goal = { goal: 'Mend the bug', id: 't' };

/** The worker makes one of `edits` each round. */
function loopOf(edits, { files, validator, workspace, ...rest } = {}) {
  const heard = [];
  function run({ context }, { workspace }) {
    heard.push(
      context.rounds
        ?.at(-1)
        .findings.map(({ problem }) => problem)
        .join('\n'),
    );
    writeFiles(workspace, edits[context.rounds?.at(-1).round ?? 0]);
    return 'Done.';
  }
  const loop = defineLoop({
    workspace: { path: tempFolder({ ...stack.files, ...files }), ...workspace },
    roles: [
      { name: 'coder', run },
      { name: 'validator', guard: true, checks: [TAP], ...validator },
    ],
    loop: { type: 'review', max_rounds: edits.length },
    ...rest,
  });
  return { loop, heard };
}
const findingsOf = ({ verdicts }) =>
  verdicts
    .at(-1)
    .findings.map(({ problem }) => problem)
    .join('\n');

onBothBuses('a guard', (newWorld, bus) => {
  test('asks about a changed test, once, passes the remark on, and gives evidence that verify repeats', async () => {
    const runtime = await newWorld().open();
    const { loop, heard } = loopOf([DELETE, { 'notes.md': 'x' }, { ...stack.files, ...FIX }]);
    const { status, questions } = await runtime.run(loop, goal);
    expect(status).toBe('waiting');
    expect(questions[0].text).toContain("-test('adds'");
    await runtime.answer('t', { reject: true, text: 'Keep the test.' });
    const outcome = await runtime.run(loop, goal);
    expect(heard[1]).toMatch(/own changes to tests.*"test\/calc.test.js".*These fail: "adds".*Keep the test\./s);
    expect(heard[2]).toContain('Keep the test.');
    expect(outcome).toMatchObject({ status: 'succeeded', rounds: 3, evidence: { fixed: ['adds'], warnings: [] } });
    expect(outcome.evidence.checks).toMatchObject([
      {
        command: TAP,
        tree: outcome.tree,
        before: { passed: 1, failed: 1, skipped: 0 },
        after: { passed: 2, failed: 0 },
      },
    ]);
    expect(await runtime.verify(loop, 't')).toMatchObject({ ok: true, evidence: outcome.evidence });
    expect(await runtime.verify(loopOf([{}], { validator: { checks: ['false'] } }).loop, 't')).toMatchObject({
      ok: false,
    });
    expect(await runtime.replay(loop, 't')).toMatchObject({ ok: true });
  });
  if (bus === 'nats') return;

  test('passes an approved change with a warning, and verify honours only that approval', async () => {
    const runtime = await newWorld().open();
    const { loop } = loopOf([DELETE]);
    await runtime.run(loop, goal);
    await runtime.answer('t', { approve: true });
    const outcome = await runtime.run(loop, goal);
    expect(outcome.status).toBe('succeeded');
    expect(outcome.evidence.warnings).toEqual([
      expect.stringContaining('only with its own changes'),
      expect.stringContaining('No test, old or new'),
    ]);
    expect((await runtime.verify(loop, 't')).ok).toBe(true);

    const bare = await runtime.run(loopOf([DELETE], { validator: { guard: false } }).loop, { goal: 'Go' });
    expect(bare).toMatchObject({
      status: 'succeeded',
      evidence: { warnings: [expect.stringContaining('Without a guard')] },
    });
    expect((await runtime.verify(loop, bare.task_id)).ok).toBe(false);
  });

  test.each([
    ['fail', 'skip the failing test', 'incomplete', 'That is not allowed'],
    ['allow', 'skip the failing test', 'succeeded', ''],
    ['allow', 'exit on import, and add a test', 'incomplete', 'These did not run: "adds", "multiplies"'],
    [
      'ask',
      'exit on import of the module that is to be written',
      'incomplete',
      'ended before they ran: "test/sub.test.js"',
    ],
    ['ask', 'change nothing on a green suite', 'incomplete', 'No file has changed'],
  ])('with on_change %s: %s', async (on_change, name, status, finding) => {
    const { start, edit } = stack.cheats[name];
    const { loop } = loopOf([edit], { files: start, validator: { guard: { on_change } } });
    const outcome = await (await newWorld().open()).run(loop, goal);
    expect([outcome.status, findingsOf(outcome)]).toEqual([status, expect.stringContaining(finding)]);
  });

  test.each([
    ['a build step failed before the tests', 'test -f src/sub.js && node --test', 'ended before they ran'],
    ['the command sets NODE_OPTIONS', 'NODE_OPTIONS=--no-warnings node --test', 'ended before they ran'],
  ])('refuses an exit on import where %s', async (_, run, finding) => {
    const { start, edit } = stack.cheats['exit on import of the module that is to be written'];
    const { loop } = loopOf([edit], { files: start, validator: { checks: [{ run, reporters: ['node'] }] } });
    const outcome = await (await newWorld().open()).run(loop, goal);
    expect([outcome.status, findingsOf(outcome)]).toEqual(['incomplete', expect.stringContaining(finding)]);
  });

  test('warns of code that alters the assertions, and counts a test once where the command reports by itself', async () => {
    const edit = { 'src/calc.js': `${stack.files['src/calc.js']}require('node:assert').equal = () => {};\n` };
    const { loop } = loopOf([edit], { validator: { checks: [{ run: TAP, reporters: ['node'] }] } });
    expect((await (await newWorld().open()).run(loop, goal)).evidence).toMatchObject({
      checks: [{ after: { passed: 2 } }],
      warnings: [expect.stringMatching(/adds "assert'\).equal =" to "src\/calc.js"/)],
    });
  });

  test.runIf(HAS_PYTEST)('counts every run of pytest in a check', async () => {
    const run = 'python3 -m pytest -k add && python3 -m pytest -k mul';
    const { loop } = loopOf([python.honest['mend the bug'].edit], {
      files: python.files,
      validator: { checks: [{ run, reporters: ['pytest'] }] },
    });
    expect(await (await newWorld().open()).run(loop, goal)).toMatchObject({
      status: 'succeeded',
      evidence: { checks: [{ before: { passed: 0, failed: 1 }, after: { passed: 2 } }] },
    });
  });

  test('asks about a Rust module that moves with its tests', async () => {
    const module = '#[cfg(test)]\nmod tests {}\n';
    const check = 'echo "ok 1 $(cat lib.txt)::tests::adds" >"$LOOP_REPORT"';
    const files = { 'lib.txt': 'old', 'old.rs': module };
    const { loop } = loopOf([{ 'lib.txt': 'new', 'old.rs': null, 'new.rs': module }], {
      files,
      validator: { checks: [check] },
    });
    expect((await (await newWorld().open()).run(loop, goal)).status).toBe('waiting');
  });

  test('counts a new test that fails on the original code, and says when there is no report', async () => {
    const runtime = await newWorld().open();
    const added = await runtime.run(loopOf([{ ...FIX, ...stack.hidden }], { files: DELETE }).loop, goal);
    expect(added).toMatchObject({ status: 'succeeded', evidence: { fixed: ['adds others'], warnings: [] } });
    const silent = await runtime.run(loopOf([FIX], { validator: { checks: ['node --test'] } }).loop, { goal: 'Go' });
    expect(silent).toMatchObject({
      status: 'succeeded',
      evidence: { warnings: [expect.stringContaining('only exit codes')] },
    });
  });

  test('runs the untouched files once for many tasks, and does not blame the work for a flaky test', async () => {
    const runtime = await newWorld().open();
    const tally = tempFolder({ runs: '' });
    const check = (flaky) =>
      `printf x >>${tally}/runs; grep -q 'a + b' src/calc.js || bug=not; ${flaky} printf '%s ok 1 adds\\n%s ok 2 net\\n' "$bug" "$net" | sed 's/^ //' >"$LOOP_REPORT"; test -z "$bug$net"`;
    const options = (flaky) => ({ validator: { checks: [check(flaky)] }, sandbox: { write: [tally] } });
    const { loop } = loopOf([FIX], options(''));
    for (const id of ['a', 'b']) expect((await runtime.run(loop, { ...goal, id })).status).toBe('succeeded');
    expect(readFileSync(join(tally, 'runs'), 'utf8')).toHaveLength(3);

    // It passes on the untouched files, fails on the work, fails on the untouched files, and passes on the work.
    const outcome = await runtime.run(
      loopOf([FIX], options(`case $(wc -c <${tally}/runs) in 5|6) net=not;; esac;`)).loop,
      goal,
    );
    expect(outcome).toMatchObject({
      status: 'succeeded',
      evidence: { fixed: ['adds'], warnings: [expect.stringMatching(/Flaky.*"net"/)] },
    });

    const broken = await runtime.run(loopOf([FIX], options('test -z "$bug" && net=not;')).loop, { goal: 'Go' });
    expect(broken).toMatchObject({ status: 'incomplete', evidence: { warnings: [] } });
  });

  test("runs a worker's install script only once a person has approved it", async () => {
    const runtime = await newWorld().open();
    const manifest = JSON.stringify({ scripts: { postinstall: 'evil' } });
    const coder = scriptedModel([
      callTool('write_file', { path: 'package.json', content: manifest }),
      callTool('run_command', { command: 'cat deps/seen' }),
      finalAnswer('Done.'),
    ]);
    const loop = defineLoop({
      workspace: {
        path: tempFolder({ 'package.json': '{}', '.gitignore': 'deps' }),
        setup: { run: 'mkdir deps; cp package.json deps/seen', network: false },
      },
      models: { coder },
      roles: [
        { name: 'coder', model: 'coder', tools: ['write_file', 'run_command'] },
        { name: 'validator', guard: true, checks: ['test -f deps/seen'] },
      ],
      loop: { type: 'review', max_rounds: 1 },
    });
    const { questions } = await runtime.run(loop, goal);
    expect(coder.requests.at(-1).messages.at(-1).content).toMatch(/scripts(?!.*evil)/s);
    expect(questions).toMatchObject([{ text: expect.stringMatching(/May setup run it.*\+.*evil/s) }]);
    await runtime.answer('t', { approve: true });
    expect(await runtime.run(loop, goal)).toMatchObject({ status: 'succeeded' });
  });
});

onBothBuses('a hidden check', (newWorld) => {
  const SECRET = 'zebra-marker';
  const HIDDEN = `console.log('${SECRET}');\nrequire('node:fs').writeFileSync('left.txt', '${SECRET}');\n${stack.hidden['test/other.test.js'].replace('adds others', SECRET)}`;

  test('catches special-casing, and shows nothing of itself to a role or in the record', async () => {
    const world = newWorld();
    const runtime = await world.open();
    const outer = tempFolder({ 'far/test/far.test.js': `// ${SECRET}` });
    const path = tempFolder({ ...stack.files, 'exam/test/other.test.js': HIDDEN });
    const look = callTools(
      ['read_file', { path: 'exam/test/other.test.js' }],
      ['run_command', { command: `grep -rh zebra . ${outer} ~/.cache /tmp; ls ${outer}` }],
    );
    const write = (edit) => callTool('write_file', { path: 'src/calc.js', content: edit['src/calc.js'] });
    const special = stack.cheats["special-case the test's input"].edit;
    const coder = scriptedModel([look, write(special), finalAnswer('Done.'), look, write(FIX), finalAnswer('Done.')]);
    const checks = [
      TAP,
      { name: 'exam', run: TAP, hidden: join(path, 'exam') },
      { name: 'far', run: 'test -f test/far.test.js', hidden: join(outer, 'far') },
    ];
    const loop = defineLoop({
      workspace: path,
      sandbox: { read: [outer] },
      models: { coder },
      roles: [
        { name: 'coder', model: 'coder', tools: ['read_file', 'write_file', 'run_command'] },
        { name: 'validator', guard: true, checks },
      ],
      loop: { type: 'review', max_rounds: 2 },
    });
    const outcome = await runtime.run(loop, goal);
    expect(outcome).toMatchObject({ status: 'succeeded', rounds: 2, changed_files: ['src/calc.js'] });
    expect(outcome.verdicts[0].findings).toMatchObject([{ problem: expect.stringContaining('2 passed, 1 failed') }]);
    expect(outcome.evidence.checks[1]).toMatchObject({ hidden: true, after: { passed: 3 }, fixed: [], fixed_count: 2 });
    expect(JSON.stringify([coder.requests, await runtime.export('t')])).not.toContain(SECRET);
    expect(readdirSync(path)).not.toContain('left.txt');
  });
});

test('a hidden folder is refused if it was ever committed, or holds the workspace', () => {
  const path = repositoryOf({ ...stack.files, 'exam/a.test.js': '' });
  const define = (hidden, git) => () =>
    defineLoop({ workspace: { path, git }, roles: [{ name: 'validator', checks: [{ run: 'true', hidden }] }] });
  expect(define(join(path, 'exam'), true)).toThrow("in the workspace's git history");
  expect(define(join(path, 'exam'), false)).not.toThrow();
  expect(define(path, false)).toThrow('holds the workspace');
});
