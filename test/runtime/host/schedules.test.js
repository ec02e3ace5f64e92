import { expect, it } from 'vitest';
import { defineLoop } from '../../../src/index.ts';
import { ticksOf } from '../../../src/runtime/config/schedules.ts';
import { onBothBuses } from '../../support/runtime.js';

const scheduled = (schedule, run = () => 'Sent', rest = {}) =>
  defineLoop({
    name: 'desk',
    roles: [{ name: 'clerk', run }],
    schedules: [{ name: 'digest', goal: 'Sum up', ...schedule }],
    ...rest,
  });

onBothBuses('schedules', (newWorld) => {
  it('start one task a tick however many serve, and only the latest of those that were missed', async () => {
    const world = newWorld();
    const calls = [];
    const loop = scheduled({ cron: '* * * * * *', input: { top: 3 } }, ({ input }, { taskContext }) =>
      calls.push([input.top, taskContext.tick]),
    );
    const runtime = await world.open();
    const ticks = async () =>
      (await runtime.list({ labels: { schedule: 'digest' } })).map(({ task_id }) => task_id).sort();
    const timeOf = (id) => Date.parse(id.replace(/^desk\.digest@(....)(..)(..)T(..)(..)/, '$1-$2-$3T$4:$5:'));
    await runtime.run(loop, { goal: 'By hand', input: {}, context: {} });
    expect(await ticks()).toEqual([]);
    calls.length = 0;

    const services = [await runtime.serve(loop), await (await world.open()).serve(loop)];
    await expect.poll(() => calls.length).toBeGreaterThan(1);
    await Promise.all(services.map((service) => service.stop()));
    const before = await ticks();
    await expect.poll(Date.now).toBeGreaterThan(timeOf(before.at(-1)) + 3000);
    const restartedAt = Date.now();
    const service = await runtime.serve(loop);
    await expect.poll(async () => (await ticks()).length).toBeGreaterThan(before.length);
    await service.stop();

    const all = await ticks();
    expect(timeOf(all[before.length])).toBeGreaterThan(restartedAt - 1000);
    for (const id of all) await runtime.run(loop, { id });
    expect(calls.sort()).toEqual(all.map((id) => [3, new Date(timeOf(id)).toISOString()]));
    expect(await runtime.dead()).toEqual([]);
  });

  it('do not make up for the time before they were first served', async () => {
    const runtime = await newWorld().open();
    await (await runtime.serve(scheduled({ cron: '0 0 29 2 *' }))).stop();
    expect(await runtime.list()).toEqual([]);
  });
});

it.each([
  ['0 2 * * *', 'UTC', '2027-03-10T12:00Z', '2027-03-10T02:00Z'],
  ['0 2 * * *', 'Asia/Tokyo', '2027-03-10T17:00Z', '2027-03-10T17:00Z'],
  ['30 2 * * *', 'Europe/Berlin', '2027-03-28T12:00Z', '2027-03-28T01:00Z'],
  ['30 2 * * *', 'Europe/Berlin', '2027-10-31T12:00Z', '2027-10-31T00:30Z'],
  ['* * * * * *', 'UTC', '2027-03-10T12:00:07.400Z', '2027-03-10T12:00:07Z'],
])('finds the latest tick of "%s" in %s at %s', (cron, timezone, now, tick) => {
  const ticks = ticksOf({ cron, timezone });
  expect(ticks.latest(Date.parse('2020-01-01'), Date.parse(now))).toBe(Date.parse(tick));
  expect(ticks.latest(Date.parse(tick), Date.parse(now))).toBeUndefined();
});

it.each([
  [{ cron: 'nightly' }, 'cannot be read'],
  [{ cron: '61 * * * *' }, 'cannot be read'],
  [{ cron: '0 0 31 2 *' }, 'never comes'],
  [{ cron: '0 2 * * *', timezone: 'Berlin' }, 'is not a time zone'],
  [{ cron: '0 2 * * *', goal: undefined }, 'needs a "goal"'],
  [{ cron: '0 2 * * *', input: 7 }, 'does not fit'],
])('refuses the schedule %j', (schedule, cause) => {
  expect(() => scheduled(schedule, undefined, { input: { type: 'object' } })).toThrow(cause);
});
