import { describe, expect, it, onTestFinished } from 'vitest';
import { CURRENT_SERVER, freePort, SYSTEM_SERVER, startNats } from '../../support/nats.js';
import { client, inbox, mail, serve, site, texts } from './harness.js';

const MiB = 1024 ** 2;

async function start(options) {
  const server = await startNats(options);
  onTestFinished(server.stop);
  return server;
}

async function expectToWork(bus) {
  const { got } = await serve(bus);
  await bus.send([mail('hello')]);
  await expect.poll(() => texts(got)).toEqual(['hello']);
  expect(await bus.isServed(inbox())).toBe(true);
  await bus.putBlob('ab12', Buffer.from('bytes'));
  expect(String(Buffer.from(await bus.getBlob('ab12')))).toBe('bytes');
}

async function streamsAt(url, options) {
  const { streams } = (await (await client(url, options)).request('$JS.API.STREAM.LIST')).json();
  return Object.fromEntries((streams ?? []).map(({ config }) => [config.name, config.max_bytes / MiB]));
}

describe.each([
  ['the system', SYSTEM_SERVER],
  ['the current', CURRENT_SERVER],
])('on %s server', (_, program) => {
  async function account(limits) {
    const config = `accounts { A { jetstream { ${limits} }, users: [{ user: u, password: p }] } }`;
    const { url } = await start({ program, config, jetstream: 'max_file_store: 8GB' });
    return { url, place: site(url.replace('//', '//u:p@')) };
  }

  it.each([
    ['max_bytes_required: true', [2048, 1024, 64]],
    ['max_bytes_required: true, max_file: 128MB', [32, 16, 4]],
    ['max_bytes_required: true, disk_max_stream_bytes: 16MB', [8, 4, 16]],
    ['disk_max_stream_bytes: 100MB', [32, 16, -1 / MiB]],
  ])('an account with %s gets streams that fit', async (limits, sizes) => {
    const { url, place } = await account(limits);
    const [bus] = await Promise.all([place.open(), place.open()]);
    await expectToWork(bus);
    const streams = await streamsAt(url, { user: 'u', pass: 'p' });
    const names = [place.stream('log'), `OBJ_${place.stream('blobs')}`, place.stream('inbox')];
    expect(names.map((name) => streams[name])).toEqual(sizes);
  });

  it('an account with too few streams is told which setting to raise', async () => {
    await expect((await account('max_streams: 3')).place.open()).rejects.toThrow(/max_streams/);
  });

  it("a leaf node's client keeps its streams in the domain that it names", async () => {
    const address = `127.0.0.1:${await freePort()}`;
    const hub = await start({ program, jetstream: 'domain: hub', config: `leafnodes { listen: "${address}" }` });
    const config = `leafnodes { remotes: [{ url: "nats://${address}" }] }`;
    const leaf = await start({ program, jetstream: 'domain: edge', config });
    await expectToWork(await site(leaf.url, { NATS_JS_DOMAIN: 'hub' }).open());
    expect(Object.keys(await streamsAt(hub.url))).toHaveLength(7);
    expect(await streamsAt(leaf.url)).toEqual({});
  });
});

it('names the setting when no such domain answers', async () => {
  const { url } = await start();
  await expect(site(url, { NATS_JS_DOMAIN: 'hbu' }).open()).rejects.toThrow(/"hbu".*NATS_JS_DOMAIN/);
});
