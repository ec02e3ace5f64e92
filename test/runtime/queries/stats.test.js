import { expect, it, onTestFinished } from 'vitest';
import { openRuntime, UsageError } from '../../../src/index.ts';
import { messagesOf, onBothBuses, tempFolder } from '../../support/runtime.js';
import { CALL, echoLoop, startLoops } from './loops.js';

onBothBuses('stats, with a scripted model', (newWorld) => {
  it('compares prompt versions, and counts tools, reflections and feedback', async () => {
    const world = newWorld();
    const [runtime, loop] = [await world.open(), await startLoops()];
    const [old, revised] = [loop(), loop({ prompt: 'Be right' })];
    await runtime.run(old, { goal: '<call lookup> <call broken> <say bogus>', id: 'bad' });
    await runtime.run(old, { goal: '<call lookup> <say fine>' });
    await runtime.run(revised, { goal: '<unsure> <say fine>' });
    await runtime.run(revised, { goal: '<call send> <say fine>' });
    await runtime.run(echoLoop());
    await runtime.submit(echoLoop());
    await runtime.feedback('bad', 'Too short', { by: 'tester' });

    const stats = await (await world.open()).stats();
    expect(stats.total).toMatchObject({ tasks: 6, success_rate: 3 / 4, feedback: 1 });
    expect(stats.total.statuses).toEqual({ succeeded: 3, incomplete: 1, waiting: 1, queued: 1 });
    expect(stats.total.usage.model_calls).toBe(loop.requests.length);
    expect(stats.total.usage.cost).toBeCloseTo(loop.requests.length * CALL.cost);
    expect(stats.loops).toMatchObject([
      { loop: 'notes', tasks: 4, success_rate: 2 / 3 },
      { loop: 'echo', tasks: 2, success_rate: 1, mean: { cost: null } },
    ]);
    expect(stats.definitions).toMatchObject([
      { loop: 'echo', tasks: 1 },
      { definition: revised.definition.hash, tasks: 2, success_rate: 1, mean: { tokens: 3 * CALL.tokens } },
      {
        definition: old.definition.hash,
        success_rate: 0.5,
        feedback: 1,
        mean: { rounds: 1, tokens: 3.5 * CALL.tokens, cost: expect.closeTo(3.5 * CALL.cost) },
      },
    ]);
    const { mean } = stats.definitions[2];
    expect(mean.duration_ms).toBeGreaterThan(0);
    expect(mean.elapsed_ms).toBeGreaterThan(mean.duration_ms);
    expect(stats.tools).toMatchObject([
      { tool: 'lookup', calls: 2, errors: 0 },
      { tool: 'broken', calls: 1, errors: 1 },
    ]);
    expect(stats.reflections).toContainEqual({ loop: 'notes', trigger: 'need_reflection', role: 'writer', count: 1 });
    expect(stats.feedback).toMatchObject([{ task_id: 'bad', by: 'tester', text: 'Too short' }]);
  });

  it('counts the time in the queue as elapsed', async () => {
    const runtime = await newWorld().open();
    const loop = echoLoop();
    const { created_at } = await runtime.submit(loop, { id: 't1' });
    await runtime.run(loop, { id: 't1' });
    const [end] = await messagesOf(runtime, 't1', 'outcome');
    expect((await runtime.stats()).total.mean.elapsed_ms).toBe(Date.parse(end.timestamp) - Date.parse(created_at));
  });

  it('takes one loop or one period, and leaves forks out', async () => {
    const runtime = await newWorld().open();
    const loop = echoLoop();
    await runtime.run(loop, { id: 't1' });
    const [assignment] = await messagesOf(runtime, 't1', 'assignment');
    await runtime.fork(loop, 't1', { at: assignment.id });

    const tasks = async (filter) => (await runtime.stats(filter)).total.tasks;
    expect(await tasks({ loop: 'echo', since: '1d' })).toBe(1);
    await expect.poll(() => tasks({ since: '1ms' })).toBe(0);
    expect((await runtime.stats({ loop: 'other' })).total).toMatchObject({ tasks: 0, success_rate: null, mean: null });
    await expect(runtime.stats({ since: 'a week' })).rejects.toThrow(UsageError);
  });
});

it('counts each task once when there are more than a page of them', async () => {
  const runtime = await openRuntime({ data: tempFolder(), env: {} });
  onTestFinished(() => runtime.close());
  const loop = echoLoop();
  await Promise.all(Array.from({ length: 520 }, () => runtime.submit(loop)));
  expect((await runtime.stats()).total.statuses).toEqual({ queued: 520 });
});
