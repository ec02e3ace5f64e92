import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it, onTestFinished } from 'vitest';
import { z } from 'zod';
import { connectJetStream } from '../../../src/runtime/bus/nats/client.ts';
import { startServer } from '../../../src/runtime/bus/nats/server.ts';
import { readSettings } from '../../../src/runtime/bus/nats/settings.ts';
import { isAtLeast } from '../../../src/runtime/bus/nats/version.ts';
import { CURRENT_SERVER, freePort, SYSTEM_SERVER, startNats } from '../../support/nats.js';
import { tempFolder } from '../../support/runtime.js';
import { client, count, follow, inbox, log, mail, serve, site, TIMERS, texts, timer } from './harness.js';
import { proxyTo } from './proxy.js';

async function ownServer(options) {
  const server = await startNats(options);
  onTestFinished(server.stop);
  return server;
}

describe('an outage', () => {
  it.each([
    ['is restarted', 'SIGTERM', 0],
    ['is killed and stays away for a dozen tries to reconnect', 'SIGKILL', 3000],
  ])('is ridden out by writers, consumers, followers and timers when the server %s', async (_, signal, awayMs) => {
    const server = await ownServer();
    const bus = await site(server.url).open();
    const [worker, timers, follower] = [
      await serve(bus),
      await serve(bus, { mailbox: TIMERS, leaseMs: 3000 }),
      await follow(bus, 't'),
    ];
    const heard = [];
    await bus.listen('outcome.t', (data) => heard.push(data));
    const at = Date.now() + awayMs + 1500;
    const head = await bus.append('t.a1', 'before', 0, [timer('due', at)]);
    await expect.poll(() => texts(follower.got)).toEqual(['before']);

    await server.kill(signal);
    const during = bus.append('t.a1', 'during', head, [mail('during')]);
    const back = Date.now() + awayMs;
    await expect.poll(Date.now).toBeGreaterThan(back);
    await server.start();

    expect(await during).toBeGreaterThan(head);
    bus.hint('outcome.t', 'after');
    await expect
      .poll(() => [texts(worker.got), texts(follower.got), texts(timers.got), heard])
      .toEqual([['during'], ['before', 'during'], ['due'], ['after']]);
    expect(timers.got[0].at).toBeGreaterThanOrEqual(at);
  });

  it('does not stall a mailbox whose consumer, after a crash, awaits messages that are gone', async () => {
    const server = await ownServer();
    const target = site(server.url);
    const first = await target.open();
    await first.send([
      mail('keeps the queue from starting later', inbox('other')),
      ...count(200).map((data) => mail(data)),
    ]);
    const held = await serve(first, { slots: 200, handle: () => new Promise(() => {}) });
    await expect.poll(() => held.got).toHaveLength(200);
    await first.close();
    await server.kill('SIGTERM');
    const path = readdirSync(server.folder, { recursive: true }).find((name) => name.endsWith('o.dat'));
    const stale = readFileSync(join(server.folder, path));

    await server.start();
    const second = await target.open();
    const taken = await serve(second, { slots: 200, leaseMs: 200 });
    await expect.poll(() => new Set(texts(taken.got)).size).toBe(200);
    await taken.stop();
    await server.kill('SIGTERM');
    writeFileSync(join(server.folder, path), stale);

    await server.start();
    const { got } = await serve(second, { leaseMs: 100 });
    if (server.log.includes(' 2.9.10\n')) await expect.poll(() => server.log).toContain('looking up message');
    await second.send([mail('new')]);
    await expect.poll(() => texts(got)).toContain('new');
  });

  it('does not keep a bus from closing', async () => {
    const server = await ownServer();
    const bus = await site(server.url).open();
    const [{ closed }, { ended }] = [await serve(bus), await follow(bus, 't')];
    await server.kill();
    const refused = expect(bus.append('t.a1', 'a', 0)).rejects.toThrow(/is not available/);
    await Promise.all([bus.close(), closed, ended, refused]);
  });

  it('tells the winner of an append whose answer was lost that it won, and the loser that it lost', async () => {
    const server = await ownServer();
    const proxy = await proxyTo(server);
    const target = site(server.url);
    const [rival, bus] = [await target.open(), await site(proxy.url, { LOOP_PREFIX: target.prefix }).open()];

    proxy.lose = /"stream"/;
    proxy.meanwhile = () => rival.send([{ kind: 'log', journal: 'won.a1', data: 'later' }]);
    const position = await bus.append('won.a1', 'mine', 0);
    expect(await rival.read('won.a1')).toMatchObject([{ position, data: 'mine' }, { data: 'later' }]);

    await rival.append('lost.a1', 'theirs', 0);
    Object.assign(proxy, { lose: /"stream"/, meanwhile() {} });
    expect([await bus.append('lost.a1', 'mine', 0), proxy.lose]).toEqual(['conflict', undefined]);
  });
});

describe('a full store', () => {
  it('refuses records clearly, still takes submissions, and has room again after an erase', async () => {
    const server = await ownServer({ jetstream: 'max_file_store: 10MB' });
    const target = site(server.url);
    const bus = await target.open();
    const positions = [];
    const add = async () => {
      positions.push(await bus.append('t.a1', `${positions.length}`.padEnd(100_000), positions.at(-1) ?? 0));
    };
    const fill = async () => {
      for (;;) await add();
    };
    await expect(fill()).rejects.toMatchObject({
      name: 'RefusedError',
      message: expect.stringMatching(/store is full/),
    });
    await expect(bus.putBlob('aa', Buffer.alloc(9_000_000))).rejects.toThrow(/store is full/);
    expect((await bus.read('t.a1')).map(({ data }) => data.trim())).toEqual(count(positions.length));

    (await client(server.url)).publish(`${target.prefix}.submit.demo`, 'a goal');
    const { got } = await serve(bus, { mailbox: { kind: 'submit', loop: 'demo' } });
    await expect.poll(() => texts(got)).toEqual(['a goal']);
    await bus.erase('t.a1', positions.slice(0, -1));
    await add();
    expect(await bus.read('t.a1')).toHaveLength(2);
  });
});

it('keeps few requests open at a time, however many are made, and answers them all', async () => {
  const js = await connectJetStream(readSettings((await ownServer()).url, {}), log);
  onTestFinished(() => js.close());
  let most = 0;
  await Promise.all(
    count(3000).map(async () => {
      await js.api('INFO', undefined, z.unknown());
      const { outMsgs, inMsgs } = js.connection.stats();
      most = Math.max(most, outMsgs - inMsgs);
    }),
  );
  expect(most).toBeGreaterThan(1);
  expect(most).toBeLessThanOrEqual(256);
});

describe('connecting', () => {
  const failure = (url, env) =>
    site(url, env)
      .open()
      .catch(({ name, message }) => `${name}: ${message}`);

  it('takes a user and password from the URL, tries every server, and never repeats a wrong password', async () => {
    const { port } = await ownServer({ config: 'authorization { user: ann, password: "p@ss/word" }' });
    const bus = await site(`nats://127.0.0.1:${await freePort()}, ann:p%40ss%2Fword@127.0.0.1:${port}`).open();
    expect(await bus.head('t.a1')).toBe(0);
    const refusal = await failure(`nats://ann:hunter2@127.0.0.1:${port}`);
    expect(refusal).toMatch(/^RefusedError: NATS at 127.0.0.1:\d+ did not accept the credentials/);
    expect(refusal).not.toContain('hunter2');
  });

  it('reports when its credentials have been withdrawn', async () => {
    const server = await ownServer({ config: 'authorization { token: sesame }' });
    const bus = await site(server.url, { NATS_TOKEN: 'sesame' }).open();
    const { closed } = await serve(bus);
    writeFileSync(join(server.folder, 'nats.conf'), 'jetstream {}\nauthorization { token: other }\n');
    await server.restart();
    await expect(closed).rejects.toThrow(/did not accept the credentials/);
    await expect(bus.head('t.a1')).rejects.toThrow(/did not accept the credentials/);
  });

  it('takes a token from NATS_TOKEN', async () => {
    const { url } = await ownServer({ config: 'authorization { token: sesame }' });
    expect(await (await site(url, { NATS_TOKEN: 'sesame' }).open()).head('t.a1')).toBe(0);
    expect(await failure(url)).toMatch(/did not accept the credentials/);
  });

  it('says what is wrong with the address or the settings, without the password', async () => {
    const url = `nats://ann:hunter2@127.0.0.1:${await freePort()}`;
    const cases = [
      [url, {}, /^RefusedError: Cannot connect to NATS at 127.0.0.1/],
      [url.replace('hunter2', 'hunter2/x'), {}, /^UsageError: The NATS URL cannot be read/],
      [url.replace('nats:', 'http:'), {}, /^UsageError: The NATS URL cannot be read/],
      [url, { LOOP_PREFIX: 'a.b' }, /^UsageError: LOOP_PREFIX/],
      [url, { LOOP_REPLICAS: 'three' }, /^UsageError: LOOP_REPLICAS/],
      [url, { NATS_CREDS: 'hunter2' }, /^UsageError: NATS_CREDS must be the path of a file/],
    ];
    for (const [address, env, expected] of cases) {
      const message = await failure(address, env);
      expect(message).toMatch(expected);
      expect(message).not.toContain('hunter2');
    }
  });

  it('refuses replicas on a server that is too old or alone, and says why', async () => {
    const { url, log: output } = await ownServer();
    const old = !isAtLeast(/Version: +(\S+)/.exec(output)[1], '2.10.27');
    const reason = old ? /2\.10\.27 or later.*several writers win/ : /replicas > 1 not supported/;
    expect(await failure(url, { LOOP_REPLICAS: '3' })).toMatch(reason);
    const versions = ['2.9.10', '2.10.3', '2.10.26', '2.10.27', '2.11.0', '10.0.0'];
    expect(versions.filter((version) => isAtLeast(version, '2.10.27'))).toEqual(versions.slice(3));
  });
});

describe('starting a server from nats.conf', () => {
  it.each([
    ["the system's", SYSTEM_SERVER],
    ['the current', CURRENT_SERVER],
  ])('runs %s on loopback, keeps its store in the data folder, and says when the port is taken', async (_, program) => {
    const options = { data: tempFolder(), log, program, port: await freePort() };
    const server = await startServer(options);
    onTestFinished(server.stop);
    expect(server.url).toBe(`nats://127.0.0.1:${options.port}`);
    expect(server.syncsAlways).toBe(!server.version.startsWith('2.9.'));
    expect(await (await site(server.url).open()).append('t.a1', 'a', 0)).toBe(1);
    expect(readdirSync(join(options.data, 'nats'))).toContain('jetstream');
    await expect(startServer({ ...options, data: tempFolder() })).rejects.toThrow(/port is taken.*--nats/);
  });

  it('says how to get the program when it is missing', async () => {
    const data = tempFolder();
    await expect(startServer({ data, log, program: join(data, 'absent') })).rejects.toThrow(/apt install nats-server/);
  });
});
