import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { tempFolder } from '../../../support/runtime.js';
import { open, serve } from './harness.js';

const reference = (name) =>
  createRequire(import.meta.url).resolve(`@modelcontextprotocol/server-${name}/dist/index.js`);
const files = { command: [process.execPath, reference('filesystem'), '.'], env: {} };

describe('the reference MCP servers over stdio', () => {
  it("run in the loop's folder, with only read-only tools free of approval", async () => {
    const folder = tempFolder();
    const { toolSet, call, toolRegistry, role } = await open({ folder, mcp: { fs: files }, listed: ['fs.*'] });
    const path = join(folder, 'a.txt');
    expect(await toolSet.validate('fs.write_file', { path, content: 'hi' })).toMatchObject({
      effect: 'external',
      needs_approval: true,
    });
    expect(await toolSet.validate('fs.read_text_file', { path, head: '1' })).toEqual({
      tool: 'fs.read_text_file',
      args: { path, head: 1 },
      effect: 'read',
    });
    await call('fs.write_file', { path, content: 'hi' });
    expect(readFileSync(path, 'utf8')).toBe('hi');
    expect((await call('fs.read_text_file', { path })).data).toEqual({ content: 'hi' });
    expect((await call('fs.read_text_file', { path: join(folder, 'none') })).status).toBe('error');
    expect((await toolRegistry.toolSet(['fs.read_text_file'], role)).specs).toHaveLength(1);
    expect((await toolRegistry.toolSet(['fs.wirte_file'], role)).reason).toContain('Did you mean "fs.write_file"?');
  });

  it('give a validator nothing that writes', async () => {
    const { toolSet, toolRegistry, role } = await open({
      folder: tempFolder(),
      mcp: { fs: files },
      listed: ['fs.*'],
      kind: 'validator',
    });
    const names = toolSet.specs.map(({ name }) => name);
    expect(names).toContain('fs.read_text_file');
    expect(names).not.toContain('fs.write_file');
    expect(await toolRegistry.toolSet(['fs.write_file'], role)).toEqual({
      kind: 'mismatch',
      reason: expect.stringContaining('validator'),
    });
  });

  it("see their own variables and none of the user's, and follow approvals by wildcard", async () => {
    vi.stubEnv('USERS_OWN', 'mine');
    onTestFinished(() => vi.unstubAllEnvs());
    const all = { command: [process.execPath, reference('everything')], env: { TOKEN: 'marker-token-1234' } };
    const site = { storeContent: async () => 'hash' };
    const approvals = { require: ['all.*'], allow: [] };
    const { toolSet, call } = await open({
      mcp: { all },
      listed: ['all.*'],
      secrets: [all.env.TOKEN],
      approvals,
      site,
    });
    const env = JSON.parse((await call('all.get-env')).data);
    expect([env.TOKEN, env.USERS_OWN, env.PATH]).toEqual(['[redacted]', undefined, process.env.PATH]);
    expect((await call('all.get-tiny-image')).images).toMatchObject([{ hash: 'hash', media_type: 'image/png' }]);
    expect((await toolSet.validate('all.echo', { message: 'hi' })).needs_approval).toBe(true);
  });
});

describe('MCP over HTTP', () => {
  /** The reference server listens on every interface unless it is made not to. */
  const LOOPBACK_ONLY = `data:text/javascript,import { Server } from 'node:net'; const { listen } = Server.prototype;
    Server.prototype.listen = function (port, done) { return listen.call(this, Number(port), '127.0.0.1', done); };`;

  async function start(port, transport = 'streamableHttp') {
    const server = spawn(process.execPath, ['--import', LOOPBACK_ONLY, reference('everything'), transport], {
      env: { PORT: port },
    });
    onTestFinished(() => server.kill('SIGKILL'));
    for await (const line of createInterface(server.stderr)) if (/listening|running on/.test(line)) return server;
    throw new Error('The reference server did not start.');
  }

  it('gives one error when the reference server dies mid-call, and reconnects when it is back', async () => {
    const { port, url, close } = await serve(() => {});
    await close();
    const server = await start(port);
    const { call } = await open({ mcp: { all: { url: `${url}/mcp`, headers: {} } }, listed: ['all.*'] });
    const slow = call('all.trigger-long-running-operation', { duration: 600, steps: 1 });
    expect((await call('all.get-sum', { a: 2, b: 3 })).data).toContain('5');
    server.kill('SIGKILL');
    await once(server, 'exit');
    expect((await slow).error_message).toContain('gave no result');
    await start(port);
    expect((await call('all.echo', { message: 'again' })).data).toContain('again');
  });

  it('finds that a server speaks only the transport of 2024, and sees it die mid-call', async () => {
    const { port, url, close } = await serve(() => {});
    await close();
    const server = await start(port, 'sse');
    const { call } = await open({ mcp: { all: { url: `${url}/sse`, headers: {} } }, listed: ['all.*'] });
    const slow = call('all.trigger-long-running-operation', { duration: 600, steps: 1 });
    expect((await call('all.get-sum', { a: 2, b: 3 })).data).toContain('5');
    server.kill('SIGKILL');
    expect((await slow).error_message).toContain('gave no result');
  });

  it('opens a new session when the server has forgotten the old one, and runs the call once', async () => {
    let session = 0;
    let runs = 0;
    const results = {
      initialize: ({ protocolVersion }) => ({
        protocolVersion,
        capabilities: { tools: {} },
        serverInfo: { name: 's', version: '1' },
      }),
      'tools/list': () => ({ tools: [{ name: 'send', inputSchema: { type: 'object' } }] }),
      'tools/call': () => ({ content: [{ type: 'text', text: `run ${++runs}` }] }),
    };
    const { url } = await serve(async (request, response) => {
      if (request.method !== 'POST') return response.writeHead(405).end();
      const { id, method, params } = JSON.parse(Buffer.concat(await request.toArray()));
      if (method !== 'initialize' && request.headers['mcp-session-id'] !== String(session))
        return response.writeHead(404).end();
      if (id === undefined) return response.writeHead(202).end();
      response.writeHead(200, { 'content-type': 'application/json', 'mcp-session-id': session });
      response.end(JSON.stringify({ jsonrpc: '2.0', id, result: results[method]?.(params) ?? {} }));
    });
    const { call } = await open({ mcp: { s: { url, headers: {} } }, listed: ['s.send'] });
    session += 1;
    expect((await call('s.send')).data).toBe('run 1');
  });

  it('sends its headers, and keeps them out of an error that echoes them', async () => {
    const { url } = await serve((request, response) =>
      response.writeHead(401).end(`bad ${request.headers.authorization}`),
    );
    const s = { url, headers: { authorization: 'Bearer marker-token-1234' } };
    const { toolSet, logged } = await open({ mcp: { s }, listed: ['s.*'], secrets: ['marker-token-1234'] });
    expect(toolSet).toEqual({ kind: 'error', reason: expect.stringContaining('bad Bearer [redacted]') });
    expect(JSON.stringify(logged)).not.toContain('marker-token');
  });
});
