import { expect, it } from 'vitest';
import { defineLoop } from '../../../src/index.ts';
import { afterTurn, dueAt, isNext, UNUSED } from '../../../src/runtime/host/pacing/schedule.ts';
import { messagesOf, onBothBuses, textOf } from '../../support/runtime.js';
import { busOf, withFunction } from '../client/service.js';

/** A function stands in for the model. It notes each call's goal and time. */
function paced(rate, { usage, ...rest } = {}) {
  const calls = [];
  function model(request) {
    calls.push({ goal: /goal-(\w+)/.exec(textOf(request))[1], at: Date.now() });
    return { role: 'assistant', content: 'Done', usage };
  }
  const roles = [{ name: 'clerk', model: 'slow' }];
  return {
    calls,
    loop: defineLoop({ name: 'desk', models: { slow: { model, rate } }, roles, loop: { type: 'pipeline' }, ...rest }),
  };
}

const tasks = (prefix, length, options) =>
  Array.from({ length }, (_, n) => ({ id: prefix + n, goal: `goal-${prefix}${n}`, ...options }));
const statusesOf = (runtime, all) => Promise.all(all.map(async ({ id }) => (await runtime.wait(id)).status));
const waitingFor = async (bus, priority) =>
  (await bus.queues()).find(({ mailbox }) => mailbox.role === 'clerk' && mailbox.priority === priority)?.waiting;

onBothBuses('pacing', (newWorld) => {
  it("shares a rate among processes, and stops the role's clock during the wait", async () => {
    const world = newWorld();
    const { loop, calls } = paced({ requests: 300 }, { limits: { role_timeout: '1500ms' } });
    const runtimes = [await world.open(), await world.open()];
    for (const runtime of runtimes) await runtime.serve(loop, { concurrency: 1 });
    const [began, all] = [Date.now(), tasks('t', 12)];
    await runtimes[0].submitBatch(loop, all);
    expect(new Set(await statusesOf(runtimes[0], all))).toEqual(new Set(['succeeded']));
    expect(calls).toHaveLength(12);
    for (const [n, { at }] of calls.entries()) expect(at - began).toBeGreaterThanOrEqual(n * 200);
    expect((await runtimes[0].show(calls.at(-1).goal)).roles.clerk.duration_ms).toBeLessThan(1500);
  });

  it('charges the tokens that a call really used', async () => {
    const runtime = await newWorld().open();
    const { loop, calls } = paced({ tokens: 6_000_000 }, { usage: { prompt_tokens: 10, completion_tokens: 60_000 } });
    const began = Date.now();
    for (const task of tasks('t', 3)) await runtime.run(loop, task);
    expect(calls[2].at - began).toBeGreaterThanOrEqual(1200);
  });

  it('holds no slot while it waits, and hands the wait over at each deploy without failing', async () => {
    const world = newWorld();
    const [runtime, { bus }] = [await world.open(), await busOf(world)];
    const { loop, calls } = paced({ requests: 0.1 });
    const all = tasks('t', 4);
    await runtime.submitBatch(loop, all);
    await runtime.serve(loop, { roles: ['supervisor'] });
    await expect.poll(() => waitingFor(bus, undefined)).toBe(4);
    for (let deploy = 0; deploy < 6; deploy++) {
      const service = await runtime.serve(loop, { roles: ['clerk'], concurrency: 1 });
      await expect.poll(() => waitingFor(bus, undefined)).toBe(0);
      await expect.poll(async () => (await runtime.list({ status: 'succeeded' })).length).toBe(1);
      await service.stop({ drain: '1h' });
    }
    expect(calls).toHaveLength(1);
    for (const { id } of all) expect((await messagesOf(runtime, id, 'claim')).length).toBeLessThanOrEqual(1);
    expect(await runtime.list({ status: 'running' })).toHaveLength(3);
  });

  it('lets high priority overtake a backlog, and gives low priority its share', async () => {
    const world = newWorld();
    const [runtime, { bus }] = [await world.open(), await busOf(world)];
    const order = [];
    let open;
    const gate = new Promise((resolve) => (open = resolve));
    const loop = withFunction(({ goal }) => order.push(goal.slice(5)) && gate.then(() => 'Done'));
    await runtime.serve(loop, { concurrency: 1 });
    const [normal, others] = [
      tasks('n', 24),
      [...tasks('l', 2, { priority: 'low' }), ...tasks('h', 2, { priority: 'high' })],
    ];
    await runtime.submitBatch(loop, normal);
    await expect.poll(() => waitingFor(bus, undefined)).toBe(23);
    await runtime.submitBatch(loop, others);
    await expect.poll(async () => (await runtime.list({ status: 'running' })).length).toBe(28);
    await expect.poll(async () => [await waitingFor(bus, 'high'), await waitingFor(bus, 'low')]).toEqual([0, 0]);
    open();
    await statusesOf(runtime, [...normal, ...others]);
    expect(order.slice(1, 3).sort()).toEqual(['h0', 'h1']);
    expect(order.findIndex((id) => id.startsWith('l'))).toBeGreaterThan(3);
    expect(order.findIndex((id) => id.startsWith('l'))).toBeLessThanOrEqual(10);
  });

  it("sends a task with a priority to the role's own mailbox if nobody serves its lanes", async () => {
    const world = newWorld();
    const [runtime, { bus }] = [await world.open(), await busOf(world)];
    const loop = defineLoop({
      name: 'desk',
      roles: [{ name: 'clerk', run: () => 'Done' }],
      loop: { type: 'pipeline' },
    });
    await runtime.serve(loop, { roles: ['supervisor'] });
    await runtime.submit(loop, { id: 't', goal: 'Go', priority: 'high' });
    await expect.poll(() => waitingFor(bus, undefined)).toBe(1);
    expect((await runtime.run(loop, { id: 't' })).status).toBe('succeeded');
  });
});

it('gives each priority its share of the turns, whichever process it waits in', () => {
  let schedule = { ...UNUSED, waiting: { a: { high: 0 }, b: { normal: 0 }, c: { low: 0 } } };
  let taken = '';
  while (taken.length < 20) {
    taken += Object.keys(schedule.waiting)
      .filter((id) => isNext(schedule, id, schedule.waiting[id]))
      .join('+');
    schedule = afterTurn(schedule, { requests: 60, tokens: Infinity }, 0, dueAt(schedule));
  }
  expect(taken).toBe('aaaabaaabc'.repeat(2));
  expect(dueAt(schedule)).toBe(21_000);
});
