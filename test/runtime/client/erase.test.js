import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { compact } from '../../../src/index.ts';
import { messagesOf, onBothBuses, payloadsOf, tempFolder } from '../../support/runtime.js';
import { busOf, idsOf, withFunction } from './service.js';

onBothBuses('erase', (newWorld, name) => {
  it("removes a customer's tasks, memories, files and dead letters, and nobody else's", async () => {
    const world = newWorld();
    const [runtime, { bus, publish }] = [await world.open(), await busOf(world)];
    function write({ goal }, { workspace }) {
      writeFileSync(join(workspace, 'own.txt'), goal);
      writeFileSync(join(workspace, 'common.txt'), 'The same for all');
      return goal;
    }
    const learn = ({ goal }) => ({ memories: [{ text: goal, kind: 'fact', confidence: 0.9 }] });
    const loop = withFunction(write, {
      roles: [
        { name: 'clerk', run: write },
        { name: 'memory', run: learn },
      ],
      workspace: tempFolder({ 'README.md': 'Hello' }),
      memory: { model: tempFolder() },
    });
    await runtime.serve(loop);
    const trees = {};
    for (const [id, goal] of [
      ['acme', 'Zanzibar street'],
      ['globex', 'Harbour road'],
    ]) {
      trees[id] = (
        await runtime.submit(loop, { id, goal, labels: { customer: id }, memoryScope: id, wait: true })
      ).tree;
      await expect.poll(() => payloadsOf(runtime, id, 'remembered')).toHaveLength(1);
      await publish('submit', { goal, breaks: 7, options: { labels: { customer: id } } });
    }
    await publish('control', { type: 'answer', task_id: 'acme', payload: { decision: 'text', text: 'Zanzibar' } });
    await expect.poll(() => runtime.dead()).toHaveLength(3);
    const other = await world.open();
    expect(await other.list({ search: 'zanzibar' })).toHaveLength(1);

    expect(await runtime.erase({ labels: { customer: 'acme' } })).toEqual({ erased: ['acme'], copies: [] });
    for (const method of ['show', 'export', 'diff', 'branch'])
      await expect(other[method]('acme')).rejects.toThrow('was erased');
    await expect(other.verify(loop, 'acme')).rejects.toThrow('was erased');
    await expect(payloadsOf(other, 'acme')).rejects.toThrow('was erased');
    await expect(other.submit(loop, { id: 'acme', goal: 'Again' })).rejects.toThrow('was erased');
    const left = [await other.list(), await other.dead(), await other.memory.list({ scope: 'desk/acme' })];
    expect(JSON.stringify(left)).not.toContain('Zanzibar');
    expect(await other.list({ search: 'zanzibar' })).toEqual([]);
    expect(await bus.getBlob(trees.acme)).toBeUndefined();

    expect(await other.dead()).toHaveLength(1);
    expect(await other.memory.list({ scope: 'desk/globex' })).toHaveLength(1);
    expect(String(await other.diff('globex'))).toMatch(/The same for all.*Harbour road/s);
    expect((await runtime.erase('acme')).erased).toEqual(['acme']);
  });

  it('removes a submission that was refused, or that nobody has taken, by its id or its label', async () => {
    const world = newWorld();
    const [runtime, { bus, publish }] = [await world.open(), await busOf(world)];
    const service = await runtime.serve(withFunction(() => 'Done'));
    await publish('submit', { id: 'refused', goal: 'Zanzibar', breaks: 7 });
    await publish('submit', { gaol: 'Zanzibar', options: { labels: { customer: 'acme' } } });
    await expect.poll(() => runtime.dead()).toHaveLength(2);
    await service.stop();
    await publish('submit', { id: 'untaken', goal: 'Zanzibar' });
    for (const id of ['refused', 'untaken']) expect((await runtime.erase(id)).erased).toEqual([id]);
    await runtime.erase({ labels: { customer: 'acme' } });
    expect([await runtime.dead(), (await bus.queues()).filter(({ waiting }) => waiting)]).toEqual([[], []]);
    await expect(runtime.erase('unknown')).rejects.toThrow('no task');
  });

  it('stops a task at work, keeps nothing that comes late, and lets its thread go on', async () => {
    const world = newWorld();
    const [runtime, { bus }] = [await world.open(), await busOf(world)];
    const started = [];
    function run({ goal, context }, { signal }) {
      started.push(goal);
      if (goal === 'Next') return JSON.stringify(context);
      return new Promise((resolve) => signal.addEventListener('abort', () => resolve('Zanzibar, late')));
    }
    const loop = withFunction(run, { limits: { lease: '1h' } });
    await runtime.serve(loop);
    await runtime.submitBatch(
      loop,
      [
        { id: 'a', goal: 'Zanzibar' },
        { id: 'b', goal: 'Next' },
      ],
      { thread: 'chat' },
    );
    await expect.poll(() => started).toEqual(['Zanzibar']);
    const [assignment] = await messagesOf(runtime, 'a', 'assignment');

    await runtime.erase('a');
    expect((await runtime.wait('b')).output).toBe('{}');
    const mail = (mailbox, message) => ({
      kind: 'mail',
      mailbox: { loop: 'desk', ...mailbox },
      data: JSON.stringify(message),
    });
    await bus.send([
      mail({ kind: 'inbox', role: 'clerk' }, assignment),
      mail(
        { kind: 'inbox', role: 'supervisor' },
        { type: 'result', task_id: 'a', depends_on: ['a1'], payload: { output: 'Zanzibar' } },
      ),
      mail({ kind: 'submit' }, { id: 'a', goal: 'Zanzibar' }),
    ]);
    await runtime.submit(loop, { goal: 'Next', wait: true });
    expect(started).toEqual(['Zanzibar', 'Next', 'Next']);
    expect(
      JSON.stringify([await runtime.dead(), await bus.read('a.supervisor'), await bus.read('a.a1')]),
    ).not.toContain('Zanzibar');
  });

  it('names the forks, follow-ups and later turns that hold copies', async () => {
    const runtime = await newWorld().open();
    const loop = withFunction(() => 'Done', { task: 'Go' });
    for (const id of ['before', 'it', 'after']) await runtime.run(loop, { id, thread: 'chat' });
    await runtime.fork(loop, 'it', { id: 'fork', at: 'start' });
    await runtime.run(loop, { id: 'follow', fromTask: 'it' });
    expect((await runtime.erase('it')).copies).toEqual([
      { task_id: 'after', of: 'it', as: 'later turn' },
      { task_id: 'follow', of: 'it', as: 'follow-up' },
      { task_id: 'fork', of: 'it', as: 'fork' },
    ]);
    expect((await runtime.erase({ thread: 'chat' })).erased).toEqual(['after', 'before']);
    for (const which of [undefined, {}, { labels: {} }, { loop: 'desk' }, { id: 'fork', thread: 'chat' }])
      await expect(runtime.erase(which)).rejects.toThrow(/a task's id/);
    await expect(runtime.erase('nothing')).rejects.toThrow('no task');
    expect(idsOf(await runtime.list())).toEqual(['follow', 'fork']);
  });

  if (name === 'local')
    it('does not compact a store that is in use', async () => {
      const world = newWorld();
      const runtime = await world.open();
      await expect(compact(world.options())).rejects.toThrow('is in use');
      expect(
        (
          await runtime.run(
            withFunction(() => 'Done'),
            { goal: 'Go' },
          )
        ).status,
      ).toBe('succeeded');
    });
});
