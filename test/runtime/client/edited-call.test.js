import { expect, it } from 'vitest';
import { z } from 'zod';
import { callTool } from '../../../src/testing/index.ts';
import { messagesOf, onBothBuses, textOf } from '../../support/runtime.js';
import { busOf, desk } from './service.js';

onBothBuses('an approval with edited arguments', (newWorld) => {
  async function waitingForRefund() {
    const world = newWorld();
    const runtime = await world.open();
    const refunds = [];
    const parameters = z.object({ cents: z.int().refine((cents) => cents !== 13, 'is unlucky') });
    const refund = { name: 'refund', description: 'Pays back', parameters, run: (args) => refunds.push(args) };
    const made = desk([callTool('refund', { cents: 900 }), 'Done'], { tools: [refund] });
    expect((await runtime.run(made.loop, { id: 't' })).status).toBe('waiting');
    return { ...made, world, runtime, refunds };
  }

  it('runs the call with them, tells the model, and does not hold in a fork', async () => {
    const { runtime, loop, model, refunds } = await waitingForRefund();
    await runtime.answer('t', { approve: true, args: { cents: 50 }, text: 'Only the postage' });
    expect((await runtime.run(loop, { id: 't' })).status).toBe('succeeded');
    expect(refunds).toEqual([{ cents: 50 }]);
    expect(textOf(model.requests.at(-1))).toMatch(/in place of yours: \{"cents":50}.*Only the postage/s);
    expect((await runtime.replay(loop, 't')).ok).toBe(true);

    const [{ id: at }] = await messagesOf(runtime, 't', 'decision');
    expect((await runtime.fork(loop, 't', { at })).status).toBe('waiting');
    expect(refunds).toHaveLength(1);
  });

  it('is refused if they do not fit the schema, and the question stays open', async () => {
    const { runtime } = await waitingForRefund();
    await expect(runtime.answer('t', { approve: true, args: { cents: 'all' } })).rejects.toThrow(
      '/cents must be integer',
    );
    await expect(runtime.answer('t', { approve: true, args: [] })).rejects.toThrow('one JSON object');
    await expect(runtime.answer('t', { reject: true, args: { cents: 1 } })).rejects.toThrow('only with an approval');
    expect((await runtime.show('t')).questions).toHaveLength(1);
  });

  it('runs no call at all if another program sends arguments that the tool refuses', async () => {
    const { world, runtime, loop, model, refunds } = await waitingForRefund();
    const { publish } = await busOf(world);
    await publish('control', { type: 'answer', task_id: 't', payload: { decision: 'approve', args: { cents: 13 } } });
    await runtime.serve(loop);
    await expect.poll(async () => (await runtime.show('t')).status).toBe('succeeded');
    expect(refunds).toEqual([]);
    expect(textOf(model.requests.at(-1))).toContain('is unlucky');
  });
});
