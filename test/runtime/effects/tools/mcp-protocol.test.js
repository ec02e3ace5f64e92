import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { defineLoop, openRuntime } from '../../../../src/index.ts';
import { callTool, scriptedModel } from '../../../../src/testing/index.ts';
import { tempFolder } from '../../../support/runtime.js';
import { open, serve } from './harness.js';
import { currentListener, scriptedServer } from './mcp-harness.js';

const tool = (name, properties) => ({ name, inputSchema: { type: 'object', properties } });
const namesOf = ({ specs }) => specs.map(({ name }) => name);

describe('a server on the current SDK', () => {
  const program = (...args) => ({
    command: [process.execPath, join(import.meta.dirname, 'current-server.js'), ...args],
    env: {},
  });

  it.each([
    ['over stdio', () => program('reject')],
    ['over HTTP', async () => ({ url: (await serve(currentListener())).url, headers: {} })],
  ])('is spoken to in the current revision %s', async (_, config) => {
    const { call, logged } = await open({ mcp: { s: await config() }, listed: ['s.*'] });
    expect(await call('s.era', { region: 'eu' })).toMatchObject({ status: 'success', data: 'modern in eu' });
    expect(logged).toContainEqual({ server: 's', revision: '2026-07-28' });
  });

  it('is reached through HTTP_PROXY', async () => {
    const listener = currentListener();
    const proxy = await serve((request, response) => listener(Object.assign(request, { url: '/' }), response));
    const s = { url: 'http://tools.invalid/mcp', headers: {} };
    const { call } = await open({ mcp: { s }, listed: ['s.*'], env: { HTTP_PROXY: proxy.url } });
    expect((await call('s.era', { region: 'eu' })).data).toBe('modern in eu');
  });

  it('is reached though it starts too slowly to answer the probe', async () => {
    const command = ['sh', '-c', 'test -e started || { : >started; read -r probe; }; exec "$@"', 'sh'];
    const s = { command: [...command, ...program('reject').command], env: {}, cwd: tempFolder() };
    const { call } = await open({ mcp: { s }, listed: ['s.*'] });
    expect((await call('s.era', { region: 'eu' })).data).toBe('modern in eu');
  });
});

describe('an older server', () => {
  it.each([
    ['500', (response) => response.writeHead(500).end()],
    ['an empty stream', (response) => response.writeHead(200, { 'content-type': 'text/event-stream' }).end()],
  ])('is reached though it answers the probe with %s', async (_, reply) => {
    const { loop } = await scriptedServer({ 'server/discover': (_, response) => void reply(response) });
    expect(namesOf((await open(loop)).toolSet)).toEqual(['s.act']);
  });
});

describe("a server's list of tools", () => {
  it('keeps boolean schemas, and loses only the tool that is malformed', async () => {
    const tools = [tool('any', { value: true, never: false }), { name: 'bare', description: null }, { inputSchema: 7 }];
    const { loop } = await scriptedServer({
      'tools/list': () => ({ tools, nextCursor: null }),
      'tools/call': (params) => ({ content: [], structuredContent: params.arguments }),
    });
    const { toolSet, call } = await open(loop);
    expect(namesOf(toolSet)).toEqual(['s.any', 's.bare']);
    expect((await call('s.any', { value: [1] })).data).toEqual({ value: [1] });
    expect((await call('s.any', { never: 1 })).status).toBe('error');
  });

  it.each([
    ['names the next page', { first: ['a', ''], '': ['b'] }],
    ['marks the last page, and starts again', { first: ['a', 'more'], more: ['b', ''], '': ['a', 'more'] }],
  ])('is whole when an empty cursor %s', async (_, pages) => {
    const { loop } = await scriptedServer({
      'tools/list': ({ cursor = 'first' } = {}) => ({ tools: [tool(pages[cursor][0])], nextCursor: pages[cursor][1] }),
    });
    expect(namesOf((await open(loop)).toolSet)).toEqual(['s.a', 's.b']);
  });
});

describe("a tool's result", () => {
  const text = (value) => ({ type: 'text', text: value });
  function png(width) {
    const bytes = Buffer.alloc(90);
    bytes.write('89504e470d0a1a0a0000000d49484452', 'hex');
    bytes.writeUInt32BE(width, 16);
    bytes.writeUInt32BE(2, 20);
    return { type: 'image', mimeType: 'image/png', data: bytes.toString('base64') };
  }
  async function observe(result) {
    const { loop } = await scriptedServer({ 'tools/call': () => result });
    const site = { storeContent: async (bytes) => `width ${bytes.readUInt32BE(16)}` };
    return (await open({ ...loop, site })).call('s.act');
  }

  it.each([
    [
      [text('Stale since May.'), text('{ "n": 1 }')],
      { n: 1 },
      { text: 'Stale since May.', structured_content: { n: 1 } },
    ],
    [[text('{"b": 2, "a": 1}')], { a: 1, b: 2 }, { a: 1, b: 2 }],
    [[text('x'), text('2')], { result: ['x', 2] }, { result: ['x', 2] }],
  ])('has the text %j beside %j once', async (content, structuredContent, data) => {
    expect((await observe({ content, structuredContent })).data).toEqual(data);
  });

  it('shows images, embedded ones too, with a note for each that cannot be shown', async () => {
    const embedded = { type: 'resource', resource: { uri: 'file:///b.png', blob: png(4).data } };
    const svg = { type: 'image', mimeType: 'image/svg+xml', data: btoa('<svg/>') };
    const content = [text('Two charts.'), png(3), png(9000), svg, embedded];
    const { status, data, images } = await observe({ content, structuredContent: { chart: png(3).data } });
    expect(status).toBe('success');
    expect(images).toEqual(
      [3, 4].map((width) => ({ hash: `width ${width}`, name: 's.act', media_type: 'image/png', width, height: 2 })),
    );
    expect(data.text).toMatch(/^Two charts\.\n\[image 1.*\n.*9000×2 pixels.*\n.*svg.*not shown.*\n\[image 2/);
    expect(data.structured_content).toEqual({ chart: '[base64, left out]' });
  });

  it('shows at most eight images', async () => {
    const { data, images } = await observe({ content: Array.from({ length: 9 }, (_, index) => png(index + 1)) });
    expect(images).toHaveLength(8);
    expect(data).toContain('at most 8 images');
  });
});

describe('a call that gets no reply', () => {
  async function run(reply, readOnlyHint) {
    const { url } = await scriptedServer({
      'tools/list': () => ({ tools: [{ ...tool('act'), annotations: { readOnlyHint } }] }),
      'tools/call': (_, response) => void reply(response),
    });
    const loop = defineLoop({
      models: { main: scriptedModel([callTool('s_act'), 'done']) },
      roles: [{ name: 'worker', model: 'main', tools: ['s.act'] }],
      mcp: { s: { url } },
      approvals: { allow: ['s.*'] },
    });
    const runtime = await openRuntime({ data: tempFolder(), env: {} });
    return runtime.run(loop, { goal: 'Act' }).finally(() => runtime.close());
  }
  const drop = (response) => response.destroy();

  it.each([
    ['the connection drops', drop],
    ['its stream ends', (response) => response.writeHead(200, { 'content-type': 'text/event-stream' }).end()],
    ['a gateway gives up', (response) => response.writeHead(504).end()],
  ])('has an unknown outcome when %s, and a person is asked', async (_, reply) => {
    expect(await run(reply, false)).toMatchObject({ status: 'waiting', questions: [{ kind: 'unknown_outcome' }] });
  });

  it.each([
    ['only reads', drop, true],
    ['was turned away', (response) => response.writeHead(429).end(), false],
  ])('is an error for the model if it %s', async (_, reply, reads) => {
    expect(await run(reply, reads)).toMatchObject({ status: 'succeeded' });
  });
});
