/** Endpoints that go down for a while. Every model is a scripted test double, and stored timers fire at once. */
import { expect, it } from 'vitest';
import { callTool } from '../../../../src/testing/index.ts';
import { messagesOf, onBothBuses, payloadsOf } from '../../../support/runtime.js';
import { always, decisionsOf, endpoint, httpError, openHasty, solo, T1, tool } from './harness.js';

const down = (status = 503) => Promise.reject(Object.assign(new Error('overloaded'), { status }));
const delaysOf = async (runtime, id = 't1') =>
  (await payloadsOf(runtime, id, 'reflection')).flatMap(({ delay_ms }) => delay_ms ?? []);

async function served(world, loop, task = T1) {
  const runtime = await openHasty(world);
  await runtime.serve(loop);
  return { runtime, outcome: await runtime.submit(loop, { ...task, wait: true }) };
}

onBothBuses('an outage', (newWorld) => {
  it('is waited out with capped delays that differ between tasks, and nothing runs twice', async () => {
    const send = tool('send');
    const failures = new Map();
    const model = always(({ messages }) => {
      if (messages.length === 2) return callTool('send');
      const goal = messages[1].content;
      failures.set(goal, (failures.get(goal) ?? 0) + 1);
      return failures.get(goal) <= 9 ? down() : 'done';
    });
    const loop = solo(model, { tools: [send] });
    const { runtime, outcome } = await served(newWorld(), loop, { id: 't1', goal: 'One' });
    const other = await runtime.submit(loop, { id: 't2', goal: 'Two', wait: true });
    expect([outcome.status, other.status, send.calls.length]).toEqual(['succeeded', 'succeeded', 2]);

    const delays = await delaysOf(runtime);
    expect(delays.slice(0, 3)).toEqual([1000, 2000, 4000]);
    expect(delays.slice(3).map((ms, index) => ms / Math.min(8000 * 2 ** index, 30_000))).toSatisfy(
      (shares) => shares.length === 6 && shares.every((share) => share >= 0.5 && share <= 1),
    );
    expect(await delaysOf(runtime, 't2')).not.toEqual(delays);
    expect(await messagesOf(runtime, 't1', 'outage')).toHaveLength(1);
  });

  it('leaves the task running, says why, and holds no slot', async () => {
    const runtime = await newWorld().open();
    const server = await endpoint(({ messages }) =>
      messages[1].content.includes('Slow') ? httpError(429, 'come back later', { 'retry-after': '50' }) : 'done',
    );
    const loop = solo(server.config, { limits: { max_retries: 0, max_outage: '5m' } });
    await runtime.serve(loop, { concurrency: 1 });
    await runtime.submit(loop, { id: 't1', goal: 'Slow' });
    const idle = { status: 'running', reason: expect.stringMatching(/waits out the outage.*429.*come back later/) };
    await expect.poll(() => runtime.show('t1')).toMatchObject(idle);
    expect(await runtime.list()).toMatchObject([idle]);
    expect(await delaysOf(runtime)).toEqual([50_000]);
    expect((await runtime.submit(loop, { goal: 'Quick', wait: true })).status).toBe('succeeded');
  });

  it('tries the fallback first, and then whichever model comes back', async () => {
    const main = always((_, count) => (count <= 5 ? down() : 'from main'));
    const spare = always(() => down());
    const loop = solo({ model: main, fallback: 'spare' }, { models: { spare } });
    const { outcome } = await served(newWorld(), loop);
    expect([outcome.output, main.requests.length, spare.requests.length]).toEqual(['from main', 6, 5]);
  });

  it('goes back to a model that is down from a fallback that cannot be had', async () => {
    const main = always((_, count) => (count <= 4 ? down() : 'from main'));
    const spare = always(() => down(401));
    const { outcome } = await served(newWorld(), solo({ model: main, fallback: 'spare' }, { models: { spare } }));
    expect([outcome.output, spare.requests.length]).toEqual(['from main', 1]);
  });

  it('fails the task after max_outage, and raising that carries it on', async () => {
    let isUp = false;
    const model = always(() => (isUp ? 'done' : down()));
    const loop = (max_outage) => solo(model, { limits: { max_retries: 0, max_outage } });
    const { runtime, outcome } = await served(newWorld(), loop('1s'));
    expect(outcome).toMatchObject({ status: 'failed', reason: expect.stringContaining('limits.max_outage (now 1s)') });
    isUp = true;
    expect((await runtime.run(loop('1m'), T1)).status).toBe('succeeded');
  });

  it('is not waited for when the provider names a time past max_outage', async () => {
    const server = await endpoint(() => httpError(429, 'tomorrow', { 'retry-after': '3000' }));
    const { outcome } = await served(newWorld(), solo(server.config, { limits: { max_outage: '5m' } }));
    expect([outcome.status, server.requests.length]).toEqual(['failed', 1]);
  });

  it.each([3, 1])('is not waited out by a file that sets max_retries to %i and no max_outage', async (max_retries) => {
    const model = always(() => down());
    const { outcome } = await served(newWorld(), solo(model, { limits: { max_retries } }));
    expect(outcome).toMatchObject({ status: 'failed', reason: expect.stringContaining('limits.max_retries') });
    expect(model.requests).toHaveLength(max_retries + 1);
  });

  it('under run, is waited out only for an endpoint that has answered in the task', async () => {
    const runtime = await openHasty(newWorld());
    const never = always(() => down());
    expect((await runtime.run(solo(never), T1)).status).toBe('failed');
    expect(await decisionsOf(runtime)).toContain('model_error abort rules');

    const once = always((_, count) => (count === 1 || count > 7 ? 'done' : down()));
    const roles = [{ name: 'second', model: 'other' }];
    const loop = solo(once, { models: { other: once }, roles, loop: { stages: ['worker', 'second'] } });
    expect((await runtime.run(loop, { id: 't2' })).status).toBe('succeeded');
  });
});
