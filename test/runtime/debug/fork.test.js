import { expect, it } from 'vitest';
import { callTool } from '../../../src/testing/index.ts';
import { messagesOf, onBothBuses, payloadsOf, textOf } from '../../support/runtime.js';
import { approveAll, echo, idOf, office, script, solo } from './harness.js';

onBothBuses('a fork', (newWorld) => {
  it('shares the past for free, pins a result, reuses a later side effect, and leaves the original alone', async () => {
    const runtime = await newWorld().open();
    const { loop, model, look, send } = office();
    const original = await runtime.run(loop, { id: 't1' });
    const before = await messagesOf(runtime, 't1');
    const at = await idOf(runtime, 't1', 'observation');
    const fork = await runtime.fork(loop, 't1', { at, result: 'PINNED', id: 'f1' });

    expect(fork).toMatchObject({ task_id: 'f1', status: 'succeeded', output: 'PINNED, send #1' });
    expect(fork).toMatchObject({
      usage: { model_calls: 2 },
      fork: { task_id: 't1', at, inherited: { model_calls: 1 } },
    });
    expect([model.requests.length, look.calls.length, send.calls.length]).toEqual([5, 1, 1]);
    expect(await payloadsOf(runtime, 'f1', 'observation')).toMatchObject([{ pinned: true }, { reused: true }]);
    expect(await messagesOf(runtime, 't1')).toEqual(before);
    expect(await runtime.list()).toEqual([fork, original]);
    const own = await messagesOf(runtime, 'f1');
    expect(own.filter(({ task_id, idempotency_key: key }) => task_id !== 'f1' || !key.startsWith('f1/'))).toEqual([]);
    expect(own.filter(({ trace_id }) => trace_id === before[0].trace_id)).toEqual([]);
    expect((await runtime.show('f1', { at: await idOf(runtime, 'f1', 'action', -1) })).request).toEqual(
      model.requests[4],
    );
  });

  it('can be repeated with its id, but never answers for another prompt, mock or breakpoint', async () => {
    const runtime = await newWorld().open();
    const { loop, model, look, send } = office();
    await runtime.run(loop, { id: 't1' });
    const options = { at: 'a1', id: 'f1' };
    const fork = await runtime.fork(loop, 't1', options);
    const changed = (keys) => runtime.fork(solo(model, [look, send], keys), 't1', options);

    expect(await runtime.fork(loop, 't1', options)).toEqual(fork);
    expect(await changed({ limits: { max_steps: 99 } })).toEqual(fork);
    await expect(changed({ role: { prompt: 'Be brief.' } })).rejects.toThrow(/keeps the loop.*another id/);
    await expect(runtime.fork(loop, 't1', { ...options, mocks: { look: 1 } })).rejects.toThrow('keeps the mocks');
    await expect(runtime.fork(loop, 't1', { ...options, breaks: ['step'] })).rejects.toThrow('keeps the breakpoints');
  });

  it('goes on from every message of a run, under the new prompt, and never repeats the side effect', async () => {
    const runtime = await newWorld().open();
    const { loop, look, send } = office({});
    await approveAll(runtime, loop, await runtime.run(loop, { id: 't1' }));
    const model = script(callTool('look'), callTool('send', { to: 'a' }), echo);
    const changed = solo(model, [look, send], { name: 'other', role: { prompt: 'Be brief.' } });
    const forks = await Promise.all(
      (await messagesOf(runtime, 't1')).map(async ({ id: at }) =>
        approveAll(runtime, changed, await runtime.fork(changed, 't1', { at })),
      ),
    );

    for (const { status, output, usage, fork } of forks)
      expect([fork.at, status, output.split(', ')[1], usage.model_calls + fork.inherited.model_calls]).toEqual([
        fork.at,
        'succeeded',
        'send #1',
        3,
      ]);
    expect(send.calls).toHaveLength(1);
    expect(model.requests).toHaveLength(forks.reduce((sum, { usage }) => sum + usage.model_calls, 0));
    expect(model.requests.filter((request) => !textOf(request).includes('Be brief.'))).toEqual([]);
  });
});
