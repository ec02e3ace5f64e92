import { expect, it, onTestFinished } from 'vitest';
import { onBothBuses } from '../../support/runtime.js';
import { busOf, withFunction } from '../client/service.js';

onBothBuses('status', (newWorld) => {
  it('counts the mail that waits for a role, and the workers that serve it', async () => {
    const world = newWorld();
    const [runtime, worker] = [await world.open(), await world.open()];
    expect(await runtime.status()).toEqual({ workers: [], queues: [] });

    const started = [];
    const loop = withFunction(() => new Promise((resolve) => started.push(resolve)));
    await runtime.submitBatch(loop, [{ goal: 'One' }, { goal: 'Two' }, { goal: 'Three' }]);
    const unserved = { loop: 'desk', role: 'supervisor', waiting: 3, oldest_ms: expect.any(Number), workers: 0 };
    expect(await runtime.status()).toEqual({ workers: [], queues: [unserved] });

    await runtime.serve(loop, { roles: ['supervisor'] });
    const service = await worker.serve(loop, { roles: ['clerk'], concurrency: 2 });
    onTestFinished(() => service.stop({ drain: '0s' }));
    await expect.poll(() => started).toHaveLength(2);
    await expect.poll(() => runtime.list({ status: 'running' })).toHaveLength(3);
    const { workers, queues } = await runtime.status();
    expect(workers.toSorted((a, b) => a.slots - b.slots)).toEqual([
      { id: expect.stringContaining(`:${process.pid}`), loop: 'desk', roles: ['supervisor'], busy: 0, slots: 0 },
      { id: expect.stringContaining(`:${process.pid}`), loop: 'desk', roles: ['clerk'], busy: 2, slots: 2 },
    ]);
    expect(queues).toMatchObject([
      { role: 'clerk', waiting: 1, workers: 1 },
      { role: 'supervisor', waiting: 0, oldest_ms: 0, workers: 1 },
    ]);
    expect(await runtime.status({ loop: 'other' })).toEqual({ workers: [], queues: [] });

    await runtime.submitBatch(loop, Array(6).fill({ goal: 'Soon', priority: 'high' }));
    await expect.poll(() => runtime.list({ status: 'running' })).toHaveLength(9);
    await service.stop({ drain: '0s' });
    const after = await runtime.status();
    expect(after.workers).toHaveLength(1);
    expect(after.queues[0]).toMatchObject({ role: 'clerk', waiting: 9, workers: 0 });
    expect(after.queues[0].oldest_ms).toBeGreaterThan(queues[0].oldest_ms);
  });

  it('counts a consumer that answers no roll call', async () => {
    const world = newWorld();
    const [runtime, { bus }] = [await world.open(), await busOf(world)];
    const mailbox = { kind: 'inbox', loop: 'desk', role: 'outsider' };
    await bus.consume(mailbox, { slots: 1, leaseMs: 10_000, handle: async () => ({ kind: 'ack' }) });
    expect(await runtime.status()).toEqual({
      workers: [],
      queues: [{ loop: 'desk', role: 'outsider', waiting: 0, oldest_ms: 0, workers: 1 }],
    });
  });
});
