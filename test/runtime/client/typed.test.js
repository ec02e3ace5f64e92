import { expect, it } from 'vitest';
import { z } from 'zod';
import { defineLoop } from '../../../src/index.ts';
import { finalAnswer } from '../../../src/testing/index.ts';
import { onBothBuses } from '../../support/runtime.js';
import { busOf, desk, withFunction } from './service.js';

const input = z.object({
  order: z.string().refine((id) => id.startsWith('o'), 'is no order'),
  count: z.int().default(1),
});

onBothBuses("a loop's input and output", (newWorld) => {
  it('refuses bad input however it is submitted, and fills in defaults', async () => {
    const world = newWorld();
    const [runtime, { publish }] = [await world.open(), await busOf(world)];
    const loop = withFunction((task) => task.input, { task: 'Go', input });
    await expect(runtime.run(loop, { input: { order: 'x' } })).rejects.toThrow('order: is no order');
    await expect(runtime.submit(loop, { id: 'none' })).rejects.toThrow('does not fit');
    await expect(runtime.submitBatch(loop, [{ input: { order: 'o1' } }, { input: 5 }])).rejects.toThrow('task 2');
    expect(await runtime.list()).toEqual([]);

    await runtime.serve(loop);
    await publish('submit', { goal: 'Go', input: { order: 7 } });
    await expect.poll(() => runtime.dead()).toMatchObject([{ reason: expect.stringContaining('does not fit') }]);
    const done = await runtime.submit(loop, { id: 't', input: { order: 'o1' }, wait: true });
    expect(done.output).toEqual({ order: 'o1', count: 1 });
    for (const again of [{ id: 't' }, { id: 't', input: { order: 'o1' } }])
      expect((await runtime.run(loop, again)).status).toBe('succeeded');
  });

  it('has the last role answer in the output, and gives that parsed', async () => {
    const runtime = await newWorld().open();
    const output = z.object({ cents: z.int().refine((cents) => cents > 0), currency: z.string().default('EUR') });
    const { loop, model } = desk(
      [finalAnswer({ cents: 'few' }), finalAnswer({ cents: 0 }), finalAnswer({ cents: 5 })],
      { output },
    );
    expect((await runtime.run(loop)).output).toEqual({ cents: 5, currency: 'EUR' });
    expect(model.requests).toHaveLength(3);
  });

  it('does not succeed with an answer that does not fit', async () => {
    const runtime = await newWorld().open();
    const loop = defineLoop({
      roles: [{ name: 'clerk', run: () => 'text', output: { type: 'string' } }],
      loop: { type: 'pipeline' },
      output: { type: 'object' },
    });
    const { status, reason, output } = await runtime.run(loop, { goal: 'Go' });
    expect([status, output]).toEqual(['failed', null]);
    expect(reason).toContain("does not fit the loop's output");
  });
});

it.each([
  ['a pipeline', ['a', 'b'], { type: 'pipeline' }, ['b']],
  ['a review', ['a', 'b', 'validator'], { type: 'review' }, ['b']],
  ['a debate', ['a', 'b', 'judge'], { type: 'debate' }, ['judge']],
  ['a parallel stage', ['a', 'b'], { type: 'pipeline', stages: [['a', 'b']] }, []],
])('gives the output to the role that answers last in %s', (_, names, loop, expected) => {
  const roles = names.map((name) => ({ name, run: () => '' }));
  const { definition } = defineLoop({ roles, loop, output: z.object({}) });
  expect(definition.roles.filter(({ output }) => output).map(({ name }) => name)).toEqual(expected);
});
