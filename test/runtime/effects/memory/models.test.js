import { once } from 'node:events';
import { cpSync, createReadStream, existsSync, statSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { pino } from 'pino';
import { expect, it, onTestFinished } from 'vitest';
import { openRuntime } from '../../../../src/index.ts';
import { DEFAULT_MODEL, withDeadline } from '../../../../src/runtime/effects/memory/embedder/embedder.ts';
import { locateModel } from '../../../../src/runtime/effects/memory/embedder/files.ts';
import { tempFolder, textOf } from '../../../support/runtime.js';
import { always, items, learningLoop, localRuntime, SQL, textsOf, withRealModel } from './harness.js';

const open = withRealModel();

const NOTES = ['Our automobile fleet is serviced each spring.', 'Soak the beans overnight.'];
const realFolder = async () => (await locateModel(DEFAULT_MODEL, () => {})).folder;

/** A stand-in for the hub on loopback. It serves the real model as `acme/mini`; as a proxy, it refuses. */
async function startHub() {
  const folder = await realFolder();
  const [requests, tunnels] = [[], []];
  const server = createServer(({ url, headers }, response) => {
    requests.push(headers.authorization);
    const file = join(folder, url.replace('/acme/mini/resolve/main/', ''));
    if (!existsSync(file)) return response.writeHead(404).end();
    createReadStream(file).pipe(response.writeHead(200, { 'content-length': statSync(file).size }));
  });
  server.on('connect', ({ url }, socket) => {
    tunnels.push(url);
    socket.on('error', () => {}).end('HTTP/1.1 403 Forbidden\r\n\r\n');
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  const url = `http://127.0.0.1:${server.address().port}`;
  return { url, requests, tunnels, env: { HF_ENDPOINT: url, HF_HUB_CACHE: tempFolder(), no_proxy: '127.0.0.1' } };
}

it('downloads a model from HF_ENDPOINT with progress, once', async () => {
  const hub = await startHub();
  const env = { ...hub.env, HF_TOKEN: 'test-token', LOOP_EMBEDDING_MODEL: 'acme/mini' };
  const first = await localRuntime({ env });
  await first.memory.add(items(NOTES));
  expect(first.said.at(-1)).toMatch(/^Downloading acme\/mini: ([\d.]+) of \1 MB$/);
  expect(hub.requests).toEqual(Array(4).fill('Bearer test-token'));

  const second = await localRuntime({ env: { ...env, HF_HUB_OFFLINE: '1' }, data: first.data });
  expect((await second.memory.search('car maintenance'))[0].text).toBe(NOTES[0]);
  expect([second.said, hub.requests.length]).toEqual([[], 4]);
});

it.each([
  ['is not on the hub', 'acme/absent', {}, /the hub has no config\.json/],
  ['is not cached, offline', 'acme/mini', { HF_HUB_OFFLINE: '1' }, /HF_HUB_OFFLINE is set/],
  ['is a folder that is not there', '/no/such/model', {}, /there is no folder/],
])('says once that a model %s, and goes on with keywords', async (_, model, env, cause) => {
  const { runtime, memory, said } = await localRuntime({ env: { ...(await startHub()).env, ...env } });
  await memory.add(items([SQL.lesson, ...NOTES]), { model });
  expect(textsOf(await memory.search('beans', { model }))).toEqual([NOTES[1]]);
  const worker = always('done');
  await runtime.run(learningLoop({ worker, memory: { model } }), { goal: SQL.similar });
  expect(textOf(worker.requests[0])).toContain(SQL.lesson);
  expect(said).toEqual([expect.stringMatching(cause)]);
  expect(said[0]).toContain('goes on with keywords');
});

it('goes through the proxy, and warns in the log when nobody else listens', async () => {
  const [hub, proxy] = [await startHub(), await startHub()];
  const lines = [];
  const log = pino({ level: 'warn' }, { write: (line) => lines.push(JSON.parse(line).msg) });
  const env = { ...hub.env, no_proxy: '', http_proxy: proxy.url };
  const runtime = await openRuntime({ data: tempFolder(), log, env });
  onTestFinished(() => runtime.close());
  await runtime.memory.add(items(NOTES), { model: 'acme/mini' });
  expect([proxy.tunnels, hub.requests]).toEqual([[new URL(hub.url).host], []]);
  expect(lines).toEqual([expect.stringContaining('the hub cannot be reached')]);
});

it('lets tasks go on without a model that is slow to come, and use it once it has', async () => {
  let arrive;
  const ready = new Promise((resolve) => {
    arrive = resolve;
  });
  const standIn = { identify: () => ready, embed: (texts) => ready.then(() => texts) };
  const embedder = withDeadline(standIn, 1);
  expect([await embedder.identify(), await embedder.embed(['a'], 'query')]).toEqual([undefined, []]);
  arrive('slow');
  expect([await embedder.identify(), await embedder.embed(['a'], 'query')]).toEqual(['slow', ['a']]);
});

it('takes a folder as the model, and embeds again only when the model is another', async () => {
  const memory = await open();
  await memory.add(items(NOTES));
  const copyAs = async (name) => {
    const folder = join(tempFolder(), name);
    cpSync(await realFolder(), folder, { recursive: true });
    return folder;
  };
  const best = async (model) => (await memory.search('car maintenance', { model }))[0].text;

  expect(await best(await copyAs('my 模型'))).toBe(NOTES[0]);
  expect(memory.embedded).toEqual(NOTES);
  // The same weights under this name are pooled in another way, so their vectors are another model's.
  expect(await best(await copyAs('bge-copy'))).toBe(NOTES[0]);
  expect(memory.embedded).toEqual([...NOTES, ...NOTES]);
});
