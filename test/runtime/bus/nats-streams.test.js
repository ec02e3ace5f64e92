import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { CURRENT_SERVER, SYSTEM_SERVER, startCluster, startNats } from '../../support/nats.js';
import { client, count, site } from './harness.js';
import { proxyTo } from './proxy.js';

const GiB = 1024 ** 3;
const NONE = -1;

const serverOf = async (gigabytes, program) =>
  inspect(await startNats({ program, jetstream: `max_file_store: ${gigabytes}GB` }));

async function inspect(server) {
  onTestFinished(server.stop);
  const connection = await client(server.url, { reconnectTimeWait: 50, maxReconnectAttempts: -1 });
  const api = async (operation, body) =>
    (await connection.request(`$JS.API.${operation}`, body && JSON.stringify(body), { timeout: 30_000 })).json();
  const configs = async () => (await api('STREAM.LIST')).streams.map(({ config }) => config);
  return Object.assign(server, {
    api,
    configs,
    /** Of the log and the blobs, in GiB. */
    async limits(place) {
      const all = await configs();
      return [place.stream('log'), `OBJ_${place.stream('blobs')}`]
        .map((name) => all.find((config) => config.name === name)?.max_bytes)
        .map((bytes) => (bytes > 0 ? bytes / GiB : bytes));
    },
  });
}

const via = (proxy, place) => site(proxy.url, { LOOP_PREFIX: place.prefix });

describe.each([
  ['the system', SYSTEM_SERVER],
  ['the current', CURRENT_SERVER],
])('making the streams on %s server', (_, program) => {
  it.each([
    ['the same prefix', (first) => first, [16, 8]],
    ['another prefix', (_, server) => site(server.url), [4, 2]],
  ])('makes %s wait while a limit on trial takes all of the room', async (_, placeOf, limits) => {
    const server = await serverOf(32, program);
    const first = site(server.url);
    const second = placeOf(first, server);
    const [slow, watched] = [await proxyTo(server, `UPDATE.${first.stream('log')}`), await proxyTo(server)];
    const opening = via(slow, first).open();
    await slow.reached;
    expect(await server.limits(first)).toEqual([32, undefined]);

    const rival = via(watched, second).open();
    const asked = () => watched.sent.split(second.stream('dead')).length;
    await Promise.race([rival, expect.poll(asked).toBeGreaterThan(20)]);
    slow.release();
    await Promise.all([opening, rival]);
    expect([await server.limits(first), await server.limits(second)]).toEqual([[16, 8], limits]);
  });

  it('gives the same limits to prefixes that start at once, each many times, as to ones that start in order', async () => {
    for (const _ of count(3)) {
      const server = await serverOf(40, program);
      const places = count(4).map(() => site(server.url));
      const buses = await Promise.all(places.map((place) => Promise.all(count(3).map(place.open))));
      const limits = await Promise.all(places.map(server.limits));
      expect(limits.sort(([a], [b]) => b - a)).toEqual([
        [16, 8],
        [8, 4],
        [NONE, NONE],
        [NONE, NONE],
      ]);
      for (const [bus] of buses) expect(await bus.append('t.a1', 'x'.repeat(3_000_000), 0)).toBe(1);
    }
  });

  it('halves the limit on trial when the answer that granted it is lost', async () => {
    const server = await serverOf(32, program);
    const [place, proxy] = [site(server.url), await proxyTo(server)];
    proxy.lose = /trying this limit/;
    await via(proxy, place).open();
    expect([proxy.lose, await server.limits(place)]).toEqual([undefined, [16, 8]]);
  });

  it('gives up its turn on an error, to other prefixes and to its own next try', async () => {
    const server = await serverOf(32, program);
    const [place, other] = [site(server.url), site(server.url)];
    await server.api('STREAM.CREATE.THEIRS', { name: 'THEIRS', subjects: [`${place.prefix}.log.>`] });
    await expect(place.open()).rejects.toThrow(/subjects overlap/);
    expect(JSON.stringify(await server.configs())).toContain('stopped by an error');
    await other.open();
    await server.api('STREAM.DELETE.THEIRS');
    await place.open();
    expect([...(await server.limits(other)), ...(await server.limits(place))]).toEqual([16, 8, 4, 2]);
  });

  it.each([
    ['', []],
    [', though the dead letters were deleted', ['dead']],
  ])('brings back, with no lower limit, a log that a restarted server has no room for%s', async (_, deleted) => {
    const server = await serverOf(100, program);
    const place = site(server.url);
    const before = await place.open();
    await before.append('t.a1', 'kept', 0);
    await before.close();
    expect(await server.limits(place)).toEqual([32, 16]);
    for (const kind of deleted) await server.api(`STREAM.DELETE.${place.stream(kind)}`);

    writeFileSync(join(server.folder, 'nats.conf'), 'jetstream { max_file_store: 30GB }');
    await server.restart();
    // Later servers open the log regardless, and then have no room for a new stream.
    const isClosed = server.log.includes('Error recreating stream');
    if (!isClosed && deleted.length > 0) await expect(place.open()).rejects.toThrow(/store is full/);
    else expect(await (await place.open()).read('t.a1')).toMatchObject([{ data: 'kept' }]);
    const { config } = (
      await (await client(server.url)).request(`$JS.API.STREAM.INFO.${place.stream('log')}`, '', { timeout: 30_000 })
    ).json();
    expect(config.max_bytes).toBe(isClosed ? NONE : 32 * GiB);
  });
});

it('does not reserve the room of a cluster twice for prefixes that start one right after the other', async () => {
  const cluster = await inspect(await startCluster({ jetstream: 'max_file_store: 32GB' }));
  const places = count(2).map(() => site(cluster.url, { LOOP_REPLICAS: '3' }));
  for (const place of places) await place.open();
  const limits = (await Promise.all(places.map(cluster.limits))).flat().filter((limit) => limit !== NONE);
  expect(limits[0]).toBe(16);
  expect(limits.reduce((sum, limit) => sum + limit)).toBeLessThan(32);
});

it('finishes the streams of a process that died at any step, and makes new ones beside them', async () => {
  const diedBefore = async (step) => {
    const server = await serverOf(32);
    const place = site(server.url, { LOOP_PREFIX: 'loop' });
    const proxy = await proxyTo(server, step);
    const peer = via(proxy, place).peer('open');
    await proxy.reached;
    peer.signal('SIGKILL');
    await peer.exited;
    return { server, place };
  };
  const steps = [
    'CREATE.LOOP_LOG',
    'UPDATE.LOOP_LOG',
    'CREATE.OBJ_LOOP_BLOBS',
    'CREATE.LOOP_INBOX',
    'UPDATE.LOOP_DEAD',
    'CREATE.LOOP_INBOX.*UPDATE.LOOP_DEAD',
  ];
  // Once all are waiting for the dead process, the clock is set forward past the end of their wait.
  const watched = [];
  async function openWatched(server, place) {
    const proxy = await proxyTo(server);
    watched.push(() => proxy.sent.split(place.stream('dead')).length > 8);
    return via(proxy, place).open();
  }
  const finished = steps.map(async (step) => {
    const { server, place } = await diedBefore(step);
    await Promise.all(count(5).map(() => openWatched(server, place)));
    expect(await server.limits(place), step).toEqual([16, 8]);
    const configs = await server.configs();
    expect(configs, step).toHaveLength(7);
    expect(JSON.stringify(configs), step).not.toMatch(/loopwright/i);
  });
  const beside = diedBefore('CREATE.LOOP_INBOX').then(async ({ server }) => {
    const other = site(server.url);
    await openWatched(server, other);
    expect(await server.limits(other)).toEqual([NONE, NONE]);
  });
  await expect.poll(() => watched.filter((isWaiting) => isWaiting()).length).toBe(steps.length * 5 + 1);
  const { now } = Date;
  const clock = vi.spyOn(Date, 'now').mockImplementation(() => now() + 15_000);
  onTestFinished(() => clock.mockRestore());
  await Promise.all([...finished, beside]);
});

it.each([
  ['has reserved all of the room', { subjects: ['theirs'], max_bytes: GiB }, /store is full/],
  ['holds its subjects', { subjects: ['loop.>'] }, /subjects overlap/],
])('says so when the stream of another program %s', async (_, config, message) => {
  const server = await serverOf(1);
  await server.api('STREAM.CREATE.THEIRS', { name: 'THEIRS', ...config });
  await expect(site(server.url, { LOOP_PREFIX: 'loop' }).open()).rejects.toThrow(message);
  expect(await server.configs()).toMatchObject([{ name: 'THEIRS' }]);
});

it("leaves an operator's log as it is", async () => {
  const server = await serverOf(32);
  const config = { name: 'LOOP_LOG', subjects: ['loop.log.*.*'], description: 'ours', max_bytes: 6 * GiB };
  await server.api('STREAM.CREATE.LOOP_LOG', { ...config, discard: 'new' });
  const place = site(server.url, { LOOP_PREFIX: 'loop' });
  await place.open();
  expect(await server.configs()).toContainEqual(expect.objectContaining(config));
  expect(await server.limits(place)).toEqual([6, 3]);
});
