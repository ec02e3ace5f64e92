import { expect, it } from 'vitest';
import { journals } from '../../../src/protocol/subjects.ts';
import { searchTrace } from '../../../src/runtime/queries/for-roles.ts';
import { callTool, finalAnswer } from '../../../src/testing/index.ts';
import { onBothBuses, payloadsOf, tempFolder } from '../../support/runtime.js';
import { busOf, desk, idsOf, withFunction } from './service.js';

onBothBuses("a task's options", (newWorld) => {
  it('gives the context to tools, caches by it, and shows it to no model', async () => {
    const world = newWorld();
    const runtime = await world.open();
    const seen = [];
    const run = (_, { taskContext }) => seen.push(taskContext.account) && 'ok';
    const balance = { name: 'balance', description: 'Looks it up', effect: 'read', cache: '1h', run };
    const { loop, model } = desk([callTool('balance'), 'Done'], {
      tools: [balance],
    });
    for (const account of ['acct-one', 'acct-two', 'acct-one']) {
      const { task_id, status } = await runtime.run(loop, { context: { account } });
      expect([status, (await runtime.replay(loop, task_id)).ok]).toEqual(['succeeded', true]);
    }
    expect(seen).toEqual(['acct-one', 'acct-two']);
    const [{ task_id }] = await runtime.list();
    const forAnalyst = JSON.stringify(await searchTrace((await busOf(world)).bus, task_id, { limit: 50 }));
    expect(forAnalyst).toContain('tool_timeout');
    expect(JSON.stringify(model.requests) + forAnalyst).not.toContain('acct-');
  });

  it('takes them under `options` in a message and in a batch line, and refuses a misspelt one', async () => {
    const world = newWorld();
    const [runtime, { publish }] = [await world.open(), await busOf(world)];
    const loop = withFunction((_, { taskContext }) => taskContext);
    await runtime.serve(loop);
    await publish('submit', { id: 'm', goal: 'Go', options: { context: 'mailed', labels: { n: 7 }, priority: 'low' } });
    await publish('submit', { id: 'bad', goal: 'Go', options: { memory_scop: 'acme' } });
    const line = JSON.stringify({ id: 'b', goal: 'Go', options: { context: 'batched', labels: { own: 'x' } } });
    await runtime.submitBatch(loop, `${tempFolder({ 'tasks.jsonl': line })}/tasks.jsonl`, { labels: { all: 'y' } });

    expect(await runtime.wait('b')).toMatchObject({ output: 'batched', labels: { own: 'x', all: 'y' } });
    await expect
      .poll(() => runtime.list({ labels: { n: '7' } }))
      .toMatchObject([{ task_id: 'm', output: 'mailed', priority: 'low' }]);
    await expect.poll(() => runtime.dead()).toMatchObject([{ reason: expect.stringContaining('no "memory_scop"') }]);
    await expect(runtime.submit(loop, { id: 'b', context: 'other' })).rejects.toThrow('keeps the context');
  });

  it("recalls from its own scope and the loop's, and learns only into its own", async () => {
    const runtime = await newWorld().open();
    const learn = ({ goal }) => ({
      memories: [{ text: `Parcels for ${goal} go to the side door`, kind: 'fact', confidence: 0.9 }],
    });
    const { loop } = desk(
      [...['parcels side door', 'invoices signature'].map((query) => callTool('recall', { query })), 'Done'],
      {
        builtIn: ['recall'],
        roles: [{ name: 'memory', run: learn }],
        memory: { model: tempFolder() },
      },
    );
    await runtime.memory.add([{ text: 'Invoices need a signature' }], {
      scope: 'desk',
      model: loop.memory.model,
    });
    async function recalled(memoryScope) {
      const { task_id } = await runtime.run(loop, { goal: memoryScope, memoryScope });
      await expect.poll(() => payloadsOf(runtime, task_id, 'remembered')).toHaveLength(1);
      return JSON.stringify(await payloadsOf(runtime, task_id, 'observation'));
    }
    await recalled('acme');
    const [other, own] = [await recalled('globex'), await recalled('acme')];
    expect(other).toContain('signature');
    expect(other).not.toContain('acme');
    expect(own).toContain('Parcels for acme');
    expect(own).not.toContain('globex');
    expect(await runtime.memory.list({ scope: 'desk' })).toHaveLength(1);
    expect(await runtime.memory.list({ scope: 'desk/globex' })).toHaveLength(1);
  });

  it("only lowers the loop's limits, and keeps its own when it is run again", async () => {
    const runtime = await newWorld().open();
    const replies = [...[1, 2, 3, 4].map((n) => callTool('calculate', { expression: `${n}+1` })), finalAnswer('Done')];
    const withSteps = (max_task_steps) => desk(replies, { builtIn: ['calculate'], limits: { max_task_steps } }).loop;
    const calls = ({ status, usage }) => [status, usage.model_calls];

    expect(calls(await runtime.run(withSteps(1), { id: 't', limits: { max_task_steps: 3 } }))).toEqual([
      'incomplete',
      1,
    ]);
    const raised = await runtime.run(withSteps(100), { id: 't' });
    expect(calls(raised)).toEqual(['incomplete', 3]);
    expect(raised.reason).toContain('submitted with a max_task_steps of 3');
    expect(calls(await runtime.run(withSteps(200), { id: 't' }))).toEqual(['incomplete', 3]);
    await expect(runtime.run(withSteps(9), { id: 't', limits: { max_task_steps: 9 } })).rejects.toThrow(
      'keeps the limits',
    );
    await expect(runtime.run(withSteps(9), { limits: { max_cost: 1 } })).rejects.toThrow('needs a price');
    await expect(runtime.run(withSteps(9), { limits: { maxCost: 1 } })).rejects.toThrow('no "maxCost"');
  });

  it('lists by label, thread, loop and text, a page at a time', async () => {
    const runtime = await newWorld().open();
    const loop = withFunction(({ goal }) => (goal.includes('lamp') ? 'Sent a NEW\nbulb' : 'ok'));
    await runtime.run(loop, { id: 'a', goal: 'Broken lamp', labels: { customer: 'acme', plan: 'pro' }, thread: 'k' });
    await runtime.run(loop, { id: 'b', goal: '退款 for the Café', labels: { customer: 'acme' } });
    await runtime.submit(loop, {
      id: 'c',
      goal: 'Another lamp',
      labels: { customer: 'globex', plan: 'pro' },
      thread: 'k',
    });
    const found = async (query) => idsOf(await runtime.list(query)).join('');

    expect(await found({ labels: { customer: 'acme' } })).toBe('ba');
    expect(await found({ labels: { customer: 'acme', plan: 'pro' } })).toBe('a');
    expect(await found({ labels: { plan: 'pro' }, status: 'queued' })).toBe('c');
    expect(await found({ thread: 'k', loop: 'desk' })).toBe('ca');
    expect(await found({ loop: 'other' })).toBe('');
    expect(await found({ search: 'LAMP' })).toBe('ca');
    expect(await found({ search: 'lamp', limit: 1, after: 'c' })).toBe('a');
    expect(await found({ search: 'new bulb', labels: { plan: 'pro' } })).toBe('a');
    expect([await found({ search: 'cafe\u0301' }), await found({ search: '退款' })]).toEqual(['b', 'b']);
  });

  it('finds a task whose index entry, as in the first release, has no keys', async () => {
    const world = newWorld();
    const [runtime, { bus }] = [await world.open(), await busOf(world)];
    await runtime.run(
      withFunction(() => 'ok'),
      { id: 'old', goal: 'Broken lamp', thread: 'k' },
    );
    const { keys: _, ...entry } = JSON.parse((await bus.read(journals.index)).at(-1).data);
    await bus.send([{ kind: 'log', journal: journals.index, data: JSON.stringify(entry) }]);
    expect(idsOf(await runtime.list({ thread: 'k', search: 'lamp' }))).toEqual(['old']);
  });
});
