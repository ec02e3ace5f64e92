import { expect, it } from 'vitest';
import { defineLoop } from '../../../../src/index.ts';
import { scriptedModel } from '../../../../src/testing/index.ts';
import { onBothBuses, textOf } from '../../../support/runtime.js';
import { always, fenced, PASS, team } from './harness.js';

/** Answers with the goals of its thread so far. */
const chain = { run: ({ goal, context }) => [...(context.thread ?? []).map((earlier) => earlier.goal), goal].join('') };

onBothBuses('a thread', (newWorld) => {
  it("shows its earlier goals and outputs to executor and validator, and no other thread's", async () => {
    const runtime = await newWorld().open();
    const [writer, validator] = [scriptedModel(['a long poem', 'other', 'short']), always(PASS)];
    const loop = defineLoop({ ...team({ writer, validator }), loop: { type: 'review' } });
    await runtime.run(loop, { goal: 'Write of rain', thread: '客户 1.a' });
    await runtime.run(loop, { goal: 'Write of snow', thread: 'another' });
    await runtime.run(loop, { goal: 'Shorten it', thread: '客户 1.a' });
    expect(textOf(writer.requests[1])).not.toContain('rain');
    for (const { requests } of [writer, validator]) {
      expect(fenced(requests[2], 'earlier task')).toBe('Goal: Write of rain\nOutput: a long poem');
      expect(textOf(requests[2])).not.toContain('snow');
    }
  });

  it('is served in the order of submission', async () => {
    const world = newWorld();
    const [client, server] = [await world.open(), await world.open()];
    const loop = defineLoop(team({ chain }));
    for (const goal of 'abcd') await client.submit(loop, { goal, id: goal, thread: 'k' });
    await server.serve(loop);
    expect(await client.wait('d')).toMatchObject({ status: 'succeeded', output: 'abcd' });
  });

  it('takes runs that start at once one at a time', async () => {
    const runtime = await newWorld().open();
    const loop = defineLoop(team({ chain }));
    const outcomes = await Promise.all([...'abcde'].map((goal) => runtime.run(loop, { goal, thread: 'k' })));
    expect(outcomes.map(({ output }) => output).toSorted()).toEqual(
      [1, 2, 3, 4, 5].map((length) => outcomes.find(({ output }) => output.length === 5).output.slice(0, length)),
    );
  });

  it('stays queued behind a task that waits, and after the answer one run carries them all on', async () => {
    const runtime = await newWorld().open();
    const states = { work: { role: 'chain', next: 'gate' }, gate: { ask: 'Send?', next: 'done' } };
    const gated = defineLoop({ ...team({ chain }), loop: { type: 'machine', initial: 'work', states } });
    const run = (id) => runtime.run(gated, { goal: id, id, thread: 'k' });
    expect(await run('a')).toMatchObject({ status: 'waiting' });
    expect(await run('b')).toMatchObject({ status: 'queued', reason: expect.stringContaining('task a (waiting)') });
    expect(await run('c')).toMatchObject({ status: 'queued' });
    await runtime.cancel('b');
    await runtime.answer('a', { approve: true });
    expect(await run('c')).toMatchObject({ status: 'waiting', output: 'ac' });
    expect(await runtime.show('a')).toMatchObject({ status: 'succeeded' });
  });
});
