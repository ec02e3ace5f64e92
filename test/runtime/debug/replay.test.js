import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { z } from 'zod';
import { defineLoop, replay, UsageError } from '../../../src/index.ts';
import { callTool, finalAnswer, scriptedModel } from '../../../src/testing/index.ts';
import { onBothBuses, payloadsOf, tempFolder } from '../../support/runtime.js';
import { learningLoop, lessons, SQL } from '../effects/memory/harness.js';
import { approveAll, counted, echo, idOf, office, openLocal, script, solo } from './harness.js';

const rejection = (problem) => finalAnswer({ pass: false, findings: [{ problem }] });
const PASS = finalAnswer({ pass: true, findings: [] });

function review({ max_rounds = 3, validator, verdicts = [rejection('a'), PASS], ...rest } = {}) {
  return defineLoop({
    task: 'Write a line',
    models: { writer: scriptedModel(['one', 'two', 'three']), checker: scriptedModel(verdicts) },
    roles: [
      { name: 'writer', model: 'writer' },
      { name: 'validator', model: 'checker', ...validator },
    ],
    loop: { type: 'review', max_rounds },
    ...rest,
  });
}

const CLEAN = { ok: true, divergence: null };

onBothBuses('a replay under the unchanged loop', (newWorld) => {
  it('is clean after parallel stages, retries, approvals, mocks and breakpoints, and so is that of every fork', async () => {
    const runtime = await newWorld().open();
    const [send, look] = [counted('send'), counted('look')];
    let failures = 1;
    const flaky = () => {
      if (failures-- > 0) throw Object.assign(new Error('busy'), { status: 503 });
      return callTool('write_blackboard', { key: 'k', value: 1 });
    };
    const loop = defineLoop({
      task: 'Work side by side',
      tools: [send, look],
      models: { left: script(callTool('send'), callTool('look'), echo), right: script(flaky, 'noted') },
      roles: [
        { name: 'left', model: 'left', tools: ['send', 'look'] },
        { name: 'right', model: 'right', tools: ['write_blackboard'] },
      ],
      loop: { type: 'pipeline', stages: [['left', 'right']] },
      approvals: { timeout: '1h' },
    });
    const first = await runtime.run(loop, { id: 't1', breaks: ['tool:send'], mocks: { look: 'MOCKED' } });
    expect(await approveAll(runtime, loop, first)).toMatchObject({ output: ['send #1, MOCKED', 'noted'] });
    expect(await payloadsOf(runtime, 't1', 'failure')).toHaveLength(1);
    expect(await runtime.replay(loop, 't1')).toMatchObject({ ...CLEAN, requests: 5 });

    const forks = ['wait', 'decision', 'note', 'observation', 'result'].map(async (type) => {
      const fork = await runtime.fork(loop, 't1', { at: await idOf(runtime, 't1', type) });
      return [(await approveAll(runtime, loop, fork)).output, await runtime.replay(loop, fork.task_id)];
    });
    for (const fork of await Promise.all(forks)) expect(fork).toMatchObject([['send #1, MOCKED', 'noted'], CLEAN]);
    expect([send.calls.length, look.calls.length]).toEqual([1, 0]);
  });

  it('is clean after a worker was stopped midway and another claimed its work', async () => {
    const world = newWorld();
    const [first, second] = [await world.open(), await world.open()];
    let calls = 0;
    const hang = (_, { signal }) => (calls++ ? 'done' : new Promise((end) => signal.addEventListener('abort', end)));
    const loop = solo(script(callTool('slow'), 'ok'), [
      counted('slow', { effect: 'idempotent', needsApproval: false, run: hang }),
    ]);
    const cut = first.run(loop, { id: 't1' }).catch(() => {});
    await expect.poll(() => calls).toBe(1);
    await Promise.all([first.close(), cut]);
    await second.run(loop, { id: 't1' });

    expect(await payloadsOf(second, 't1', 'claim')).toHaveLength(1);
    expect(await second.replay(loop, 't1')).toMatchObject(CLEAN);
  });
});

describe('a replay', () => {
  it('is clean after a limit was raised, under the file before and after, and under a limit that changes nothing', async () => {
    const runtime = await openLocal();
    const verdicts = [rejection('a')];
    await runtime.run(review({ max_rounds: 1, verdicts }), { id: 't1' });
    expect(await runtime.run(review({ max_rounds: 2, verdicts: [PASS] }), { id: 't1' })).toMatchObject({ rounds: 2 });
    for (const max_rounds of [1, 2, 9]) expect(await runtime.replay(review({ max_rounds }), 't1')).toMatchObject(CLEAN);
  });

  it('names the first request that a changed prompt, tool or approval would alter, and runs nothing', async () => {
    const runtime = await openLocal();
    const { loop, model, look, send } = office();
    await runtime.run(loop, { id: 't1' });
    const from = JSON.parse(JSON.stringify(await runtime.export('t1')));
    const under = async (...parts) => (await replay(solo(model, ...parts), { from })).divergence;

    expect(await under([look, send], { name: 'a-copy-of-the-file' })).toBeNull();
    expect(await under([look, send], { role: { prompt: 'Be brief.' } })).toMatchObject({
      ...{ at: 'a1.1', kind: 'request', role: 'clerk', step: 1 },
      diff: expect.stringMatching(/^- +Be exact\.\n\+ +Be brief\.$/m),
    });
    expect((await under([look, { ...send, description: 'Posts it' }])).diff).toMatch(/^\+.*Posts it/m);
    expect((await under([look, { ...send, parameters: z.object({ cc: z.string() }) }])).diff).toMatch(/^\+.*cc:/m);
    expect((await under([look])).diff).toMatch(/^-.*name: send/m);
    expect(await under([look, { ...send, needsApproval: true }])).toMatchObject({ at: 'a1.3', kind: 'decision' });
    expect((await under([look, send], { limits: { max_steps: 2 } })).diff).toContain('step_limit');
    expect([model.requests.length, look.calls.length, send.calls.length]).toEqual([3, 1, 1]);
  });

  it('names the first decision that a changed flow, limit or check would alter', async () => {
    const runtime = await openLocal();
    const workspace = tempFolder({ 'a.txt': 'a' });
    const checked = (...checks) => ({ workspace, validator: { checks: checks.map(([name, run]) => ({ name, run })) } });
    const usual = checked(['exists', 'test -f a.txt']);
    await runtime.run(review(usual), { id: 't1' });
    const under = async (options) => (await runtime.replay(review({ ...usual, ...options }), 't1')).divergence;

    expect(await under({})).toBeNull();
    expect(await under({ max_rounds: 1 })).toMatchObject({
      role: 'supervisor',
      diff: expect.stringContaining('max_rounds'),
    });
    expect(await under({ loop: { type: 'pipeline' } })).toMatchObject({ kind: 'decision', role: 'supervisor' });
    expect((await under(checked(['exists', 'test -s a.txt']))).diff).toContain('-test -f a.txt\n+test -s a.txt');
    expect((await under(checked(['exists', 'test -f a.txt'], ['more', 'true']))).diff).toContain('+"checking: more"');
  });

  it('is clean for a run that recalled and learnt, and its fork learns nothing', async () => {
    const runtime = await openLocal();
    const loop = learningLoop({ scribe: script(lessons(SQL.lesson)) });
    const hasLearnt = (id) => payloadsOf(runtime, id, 'remembered');
    for (const id of ['t1', 't2']) {
      await runtime.run(loop, { id, goal: SQL.goal });
      await expect.poll(() => hasLearnt(id)).toHaveLength(1);
    }
    await runtime.fork(loop, 't2', { at: 'start', id: 'f1' });

    expect((await payloadsOf(runtime, 't2', 'evidence'))[0].memories).toMatchObject([{ text: SQL.lesson }]);
    expect(await payloadsOf(runtime, 'f1', 'assignment')).toMatchObject([{ role: { name: 'worker' } }]);
    for (const id of ['t1', 't2', 'f1']) expect(await runtime.replay(loop, id)).toMatchObject(CLEAN);
  });

  it('refuses a file that is not an export, and says why', async () => {
    const file = join(tempFolder(), 'run.json');
    const cases = [
      ['{"format": "loopwright-export", "v": 1, "outc', /cut short/],
      ['{"task_id": "t1"}', /not an export/],
      ['{"format": "loopwright-export", "v": 2}', /later release/],
    ];
    for (const [text, problem] of cases) {
      writeFileSync(file, text);
      const replayed = replay(review(), { from: file });
      await expect(replayed).rejects.toThrow(UsageError);
      await expect(replayed).rejects.toThrow(problem);
    }
  });
});

describe('a comparison', () => {
  it('finds where a fork parts from its original, and nothing between two equal runs', async () => {
    const runtime = await openLocal();
    const { loop, model, look, send } = office();
    await runtime.run(loop, { id: 't1' });
    const at = await idOf(runtime, 't1', 'observation');
    await runtime.fork(loop, 't1', { at, id: 'same' });
    const pinned = await runtime.fork(loop, 't1', { at, id: 'pinned', result: 'PINNED' });
    await runtime.fork(solo(model, [look, send], { role: { prompt: 'Be brief.' } }), 't1', { at, id: 'brief' });

    expect((await runtime.compare('t1', 'same')).parting).toBeNull();
    expect(await runtime.compare('t1', 'pinned')).toMatchObject({
      b: pinned,
      parting: { a: at, b: at, role: 'clerk', type: 'observation', diff: expect.stringContaining('+  data: PINNED') },
    });
    expect((await runtime.compare('brief', 't1')).parting).toMatchObject({ b: 'a1.3', type: 'request' });
  });
});
