import { expect, it } from 'vitest';
import { onBothBuses } from '../../support/runtime.js';
import { withFunction } from '../client/service.js';

onBothBuses('a thread', (newWorld) => {
  it('keeps a queued task out of another thread that its id is sent again with', async () => {
    const runtime = await newWorld().open();
    const loop = withFunction(({ context }) => context.thread ?? []);
    for (const thread of ['acme', 'globex']) await runtime.submit(loop, { id: 'first', goal: 'Zanzibar', thread });
    expect((await runtime.run(loop, { goal: 'Next', thread: 'globex' })).output).toEqual([]);
  });

  it('starts each task at the end of the one before, and passes over those that were withdrawn', async () => {
    const runtime = await newWorld().open();
    const turns = [];
    // No task looks for its turn again within this test.
    const loop = withFunction(({ goal, context }) => turns.push([goal, context.thread?.at(-1).goal]), {
      limits: { lease: '1h' },
    });
    await runtime.submitBatch(
      loop,
      [...'abcdef'].map((id) => ({ id, goal: id })),
      { thread: 'chat' },
    );
    for (const id of 'cd') await runtime.cancel(id);
    await runtime.serve(loop);
    expect((await runtime.wait('f')).status).toBe('succeeded');
    expect(turns).toEqual([
      ['a', undefined],
      ['b', 'a'],
      ['e', 'b'],
      ['f', 'e'],
    ]);
    expect(await runtime.dead()).toEqual([]);
  });
});
