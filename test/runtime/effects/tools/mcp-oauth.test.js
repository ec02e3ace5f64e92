import { readdirSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it, onTestFinished } from 'vitest';
import { defineLoop, loadLoop, login, openRuntime } from '../../../../src/index.ts';
import { scriptedModel } from '../../../../src/testing/index.ts';
import { startCli } from '../../../support/cli.js';
import { tempFolder } from '../../../support/runtime.js';
import { open } from './harness.js';
import { MACHINE, protectedServer } from './oauth-server.js';

const browser = { open: (url) => fetch(url) };

async function setUp(more = () => ({})) {
  const server = await protectedServer();
  const env = { LOOP_LOGINS: join(tempFolder(), 'logins') };
  const file = join(tempFolder(), 'loop.json');
  const mcp = { s: { url: server.url, headers: { 'x-tenant': 'ours' }, ...more(server) } };
  writeFileSync(file, JSON.stringify({ roles: [{ name: 'worker', model: 'large' }], mcp }));
  const loop = await loadLoop(file, { env });
  const worker = () => open({ mcp: Object.fromEntries(loop.mcp), listed: ['s.*'], env, file, secrets: loop.secrets });
  return { server, env, file, loop, worker };
}

describe('a server that needs a sign-in', () => {
  it('is named with the remedy, and works in the same process once the command has signed in', async () => {
    const { env, file, worker, server } = await setUp();
    const { toolSet, toolRegistry, role } = await worker();
    expect(toolSet).toEqual({ kind: 'error', reason: expect.stringMatching(/"s" denied.*401.*login \S*loop.json s`/) });

    const command = startCli(['login', file, 's'], { env });
    await expect.poll(() => command.stderr).toMatch(/http\S+\n/);
    await fetch(command.stderr.match(/http\S+/)[0]);
    expect(await command.exited).toMatchObject({ code: 0, stdout: expect.stringContaining('Signed in to s') });
    expect(command.stdout + command.stderr).not.toMatch(/(access|refresh)-/);
    const stored = readdirSync(env.LOOP_LOGINS).map((name) => join(env.LOOP_LOGINS, name));
    expect([env.LOOP_LOGINS, ...stored].map((path) => statSync(path).mode & 0o777)).toEqual([0o700, 0o600]);
    expect((await toolRegistry.toolSet(['s.*'], role)).specs).toHaveLength(2);
    expect(server.issuer.requests.filter(({ headers }) => headers['x-tenant'])).toEqual([]);
  });

  it('fails a task as an error of its role, and not of its model', async () => {
    const { url } = await protectedServer();
    const loop = defineLoop({
      models: { main: scriptedModel(['done']) },
      roles: [{ name: 'worker', model: 'main', tools: ['s.*'] }],
      mcp: { s: { url, headers: { authorization: 'Bearer wrong-token' } } },
      limits: { max_retries: 0 },
    });
    const runtime = await openRuntime({ data: tempFolder(), env: {} });
    onTestFinished(() => runtime.close());
    const { status, reason } = await runtime.run(loop, { goal: 'Act' });
    expect([status, reason]).toEqual(['failed', expect.stringMatching(/"s" denied access.*authorization header/)]);
    expect(reason).not.toMatch(/model/);
  });

  it('has its token refreshed once for all workers, and never shown', async () => {
    const { server, loop, worker } = await setUp();
    await login(loop, 's', browser);
    const workers = [await worker(), await worker()];
    server.access.clear();
    const results = await Promise.all([...workers, ...workers].map(({ call }) => call('s.whoami')));
    expect(results.map(({ data }) => data)).toEqual(Array(4).fill('you sent Bearer [redacted]'));
    expect(server.grants).toEqual(['authorization_code', 'refresh_token']);
    expect(JSON.stringify(workers.map(({ logged }) => logged))).not.toMatch(/(access|refresh)-/);
  });

  it('keeps the sign-in through an outage of its issuer, and asks for another once it is revoked', async () => {
    const { server, loop, worker } = await setUp();
    await login(loop, 's', browser);
    server.access.clear();
    server.isDown = true;
    expect((await worker()).toolSet).toMatchObject({ kind: 'transient' });
    server.isDown = false;
    const { call } = await worker();
    server.access.clear();
    server.refresh.clear();
    const refused = await call('s.era', { region: 'eu' });
    expect(refused.error_message).toMatch(/"s" denied access.*loopwright login/);
    expect(refused.lost).toBeUndefined();
  });

  it('takes no return without its state, and reports a refusal', async () => {
    const { loop } = await setUp();
    async function refuse(url) {
      const query = new URL(url).searchParams;
      expect((await fetch(`${query.get('redirect_uri')}?code=x&state=other`)).status).toBe(400);
      await fetch(`${query.get('redirect_uri')}?error=access_denied&state=${query.get('state')}`);
    }
    await expect(login(loop, 's', { open: refuse })).rejects.toThrow(/"s" failed: access_denied/);
    await expect(login(loop, 'z')).rejects.toThrow(/no MCP server "z"/);
  });
});

describe('client credentials', () => {
  const machine = (more) =>
    setUp(({ issuer }) => ({ oauth: { grant: 'client_credentials', ...MACHINE, issuer: issuer.url, ...more } }));

  it('get a token with nobody present, and another when it expires', async () => {
    const { server, worker, loop } = await machine();
    const { call } = await worker();
    server.access.clear();
    expect((await call('s.whoami')).data).toBe('you sent Bearer [redacted]');
    expect(server.grants).toEqual(['client_credentials', 'client_credentials']);
    expect(loop.secrets).toContain(MACHINE.client_secret);
  });

  it.each([
    ['are wrong', { client_secret: 'another-secret' }],
    ['belong to another issuer', { issuer: 'http://127.0.0.1/other' }],
  ])('get no token when they %s', async (_, more) => {
    const { server, worker } = await machine(more);
    expect((await worker()).toolSet).toEqual({ kind: 'error', reason: expect.stringContaining('client_secret') });
    expect(server.grants).toEqual([]);
  });
});
