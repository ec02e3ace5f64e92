import { expect, it } from 'vitest';
import { callTool } from '../../../../src/testing/index.ts';
import { messagesOf, onBothBuses, payloadsOf } from '../../../support/runtime.js';
import { never, pipeline, reaches, script, serving, start, takes, tool, until } from './harness.js';

/** A model whose call ends only when it is aborted. `signals` holds one for each call. */
function endless() {
  const signals = [];
  return Object.assign((_, { signal }) => never(signals.push(signal)), { signals });
}

const parent = () => script(callTool('handoff', { next_agent_id: 'child', handover_context: 'yours' }));

onBothBuses('stopping a task', (newWorld) => {
  it('from another process aborts a model call, a tool, a back-off and an approval, and lasts', async () => {
    const world = newWorld();
    const [slow, send] = [tool('slow', 'read', never), tool('send', 'external', undefined, { needsApproval: true })];
    const failing = () => Promise.reject(Object.assign(new Error('overloaded'), { status: 503 }));
    const models = {
      parent: parent(),
      child: endless(),
      acting: script(callTool('slow'), callTool('send')),
      asking: script(callTool('send')),
      failing: script(failing),
      later: script('unused'),
    };
    const loop = pipeline(models, [slow, send], {
      stages: [['parent', 'acting', 'asking', 'failing'], 'later'],
      roles: { parent: { handoff: ['child'] } },
      limits: { max_retries: 20 },
    });
    const [server, user] = [await serving(world, loop), await start(world)];
    await user.submit(loop, { id: 't1' });
    const count = async (type) => (await messagesOf(user, 't1', type)).length;
    await expect
      .poll(async () => [models.child.signals.length, slow.runs.length, await count('question'), await count('timer')])
      .toSatisfy((counts) => counts.every(Boolean));

    expect(await user.cancel('t1')).toMatchObject({ status: 'cancelled', questions: [] });
    await expect.poll(() => [models.child.signals[0].aborted, slow.runs[0].signal.aborted]).toEqual([true, true]);
    await server.close();
    const calls = () => Object.values(models).map(({ requests, signals }) => (requests ?? signals).length);
    const before = calls();
    await serving(world, loop);
    await until((await payloadsOf(user, 't1', 'timer')).at(-1).at + 100);

    await expect(user.answer('t1', { approve: true })).rejects.toThrow(/already rejected by the task's end/);
    expect(await user.run(loop, { id: 't1' })).toMatchObject({ status: 'cancelled' });
    expect([calls(), send.runs, models.later.requests]).toEqual([before, [], []]);
  });

  it('reaches a worker that never hears the broadcast', async () => {
    const world = newWorld();
    const writer = endless();
    const loop = pipeline({ writer }, [], { limits: { lease: '500ms' } });
    await serving(world, loop, {}, { hearsHints: false });
    const user = await start(world);
    await user.submit(loop, { id: 't1' });
    await expect.poll(() => writer.signals.length).toBeGreaterThan(0);
    await user.cancel('t1');
    await expect.poll(() => writer.signals.every(({ aborted }) => aborted)).toBe(true);
  });

  it('reaches the worker even if the command dies as soon as its decision is stored', async () => {
    const world = newWorld();
    const writer = endless();
    const loop = pipeline({ writer });
    const [supervisor, user] = [await start(world), await start(world)];
    await serving(world, loop, { roles: ['writer'] });
    const service = await supervisor.serve(loop, { roles: ['supervisor'] });
    await user.submit(loop, { id: 't1' });
    await expect.poll(() => writer.signals).toHaveLength(1);
    await service.stop();
    const crashed = user.at('between', takes('cancel'), user.crash);
    void user.cancel('t1');
    await crashed;
    await supervisor.serve(loop, { roles: ['supervisor'] });

    await expect.poll(() => writer.signals[0].aborted).toBe(true);
    expect(await supervisor.list({ status: 'cancelled' })).toHaveLength(1);
  });

  it.each(['task_timeout', 'role_timeout'])('by %s aborts the call in flight, wherever it is', async (limit) => {
    const world = newWorld();
    const writer = endless();
    const loop = pipeline({ writer }, [], { limits: { [limit]: '500ms' } });
    await serving(world, loop, { roles: ['writer'] });
    const supervisor = await serving(world, loop, { roles: ['supervisor'] });
    await supervisor.submit(loop, { id: 't1' });

    expect((await reaches(supervisor, 'incomplete')).reason).toContain(`limits.${limit}`);
    await expect.poll(() => writer.signals.every(({ aborted }) => aborted)).toBe(true);
  });
});
