import { describe, expect, it } from 'vitest';
import { defineLoop, RefusedError } from '../../../src/index.ts';
import { callTool } from '../../../src/testing/index.ts';
import { onBothBuses, payloadsOf } from '../../support/runtime.js';
import { counted, idOf, office, openLocal, script, solo } from './harness.js';

function relay() {
  const look = counted('look', { effect: 'read' });
  const first = script(callTool('look'), callTool('need_reflection', { reason: 'lost' }), 'one');
  const second = script('two');
  const loop = defineLoop({
    task: 'Pass it on',
    tools: [look],
    models: { first, second },
    roles: [
      { name: 'first', model: 'first', tools: ['look'] },
      { name: 'second', model: 'second' },
    ],
    loop: { type: 'pipeline' },
  });
  return { loop, done: () => ({ model: first.requests.length + second.requests.length, tool: look.calls.length }) };
}

const texts = ({ questions }) => questions.map(({ text }) => text);

onBothBuses('a breakpoint', (newWorld) => {
  it('of each kind stops before its point, outlives its process, and is passed from another', async () => {
    const world = newWorld();
    const { loop, done } = relay();
    const breaks = ['step', 'tool:look', 'reflection', 'state:second', 'role:second'];
    const remote = await world.open();
    const stops = [];
    for (;;) {
      const host = await world.open();
      const outcome = await host.run(loop, { id: 't1', breaks });
      await host.close();
      if (outcome.status !== 'waiting') break;
      stops.push([...texts(outcome), done()]);
      await remote.continue('t1');
    }

    expect(stops).toEqual([
      ['Paused before step 1 of first', { model: 0, tool: 0 }],
      ['Paused before first calls look', { model: 1, tool: 0 }],
      [expect.stringContaining('reflects on need_reflection'), { model: 2, tool: 1 }],
      ['Paused on entering "second"', { model: 3, tool: 1 }],
      ['Paused before second starts', { model: 3, tool: 1 }],
    ]);
    expect(await remote.show('t1')).toMatchObject({ status: 'succeeded', output: 'two' });
    await expect(remote.step('t1')).rejects.toThrow(RefusedError);
  });

  it('is stepped one model call at a time, across roles, while another process serves', async () => {
    const world = newWorld();
    const { loop, done } = relay();
    await (await world.open()).serve(loop);
    const client = await world.open();
    let outcome = await client.submit(loop, { id: 't1', breaks: ['tool:look'], wait: true });
    const calls = [];
    while (outcome.status === 'waiting') {
      calls.push(done().model);
      await client.step('t1');
      outcome = await client.wait('t1');
    }
    expect(calls).toEqual([1, 1, 2, 3]);
    expect(outcome.status).toBe('succeeded');
  });
});

describe('breakpoints and mocks', () => {
  it('are refused where they would have no effect', async () => {
    const runtime = await openLocal();
    const { loop } = office();
    await expect(runtime.run(loop, { breaks: ['state:done'] })).rejects.toThrow(/never be hit/);
    await expect(runtime.run(loop, { mocks: { sned: 1 } })).rejects.toThrow(/"sned" names no tool/);
    await runtime.run(loop, { id: 't1', breaks: ['step'] });
    await expect(runtime.run(loop, { id: 't1', breaks: ['tool:send'] })).rejects.toThrow(/Fork it/);
    await expect(runtime.run(loop, { id: 't1', mocks: { send: 1 } })).rejects.toThrow(/Fork it/);
  });

  it("are the fork's own, and not its original's", async () => {
    const runtime = await openLocal();
    const { loop } = office();
    await runtime.run(loop, { id: 't1', breaks: ['step'] });
    for (const type of ['wait', 'question']) {
      const options = { at: await idOf(runtime, 't1', type), breaks: ['tool:send'], mocks: { send: 'MOCKED' } };
      const fork = await runtime.fork(loop, 't1', options);
      expect(texts(fork)).toEqual(['Paused before clerk calls send']);
      await runtime.continue(fork.task_id);
      expect((await runtime.run(loop, { id: fork.task_id })).output).toMatch(/MOCKED$/);
    }
  });

  it('a mocked tool never runs, needs no approval and is marked, also when the task is carried on without the mock', async () => {
    const runtime = await openLocal();
    const send = counted('send');
    const loop = solo(script(callTool('send'), 'done'), [send]);
    const failure = { status: 'error', data: null, error_message: 'no such address' };
    await runtime.run(loop, { id: 't1', mocks: { send: failure }, breaks: ['step'] });
    await runtime.continue('t1');

    expect(await runtime.run(loop, { id: 't1' })).toMatchObject({ status: 'succeeded' });
    expect(await payloadsOf(runtime, 't1', 'observation')).toMatchObject([{ ...failure, mocked: true }]);
    expect(send.calls).toEqual([]);
  });
});
