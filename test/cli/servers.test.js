import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Client } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { describe, expect, it, onTestFinished } from 'vitest';
import { BUNDLED_MAIN } from '../support/bundle.js';
import { buses, MAIN, makeProject } from '../support/cli.js';
import { httpClient } from '../support/http.js';
import { libraryIn } from '../support/library.js';

const ROLES = `import { appendFileSync } from 'node:fs';
export default { roles: [{ name: 'clerk', run({ goal }) {
  console.log('Not for the client');
  appendFileSync('goals.txt', goal + '\\n');
  return goal.startsWith('Hang') ? new Promise(() => {}) : goal.toUpperCase();
} }] };`;
const LOOP = { name: 'desk', modules: ['roles.js'], roles: [{ name: 'clerk' }], loop: { type: 'pipeline' } };
const newProject = (more) => makeProject({ loop: LOOP, files: { 'roles.js': ROLES, 'goals.txt': '' }, ...more });

describe.each(buses())('on $name', (bus) => {
  it('mcp answers the official client, cancels a cancelled call, and keeps the task of a client that leaves', async () => {
    const project = await newProject({ bus });
    const client = new Client({ name: 'test', version: '1' });
    const faults = [];
    client.onerror = (error) => faults.push(error.message);
    const command = {
      command: process.execPath,
      args: [BUNDLED_MAIN, 'mcp', 'loop.yaml'],
      stderr: 'ignore',
    };
    await client.connect(new StdioClientTransport({ ...command, cwd: project.folder, env: project.env }));
    onTestFinished(() => client.close());
    const call = (goal, options) => client.callTool({ name: 'desk', arguments: { goal } }, options);
    expect((await call('Hello')).content).toEqual([{ type: 'text', text: 'HELLO' }]);

    const stop = new AbortController();
    const calls = Promise.allSettled([call('Hang, and be cancelled', { signal: stop.signal }), call('Hang on')]);
    await expect.poll(() => project.read('goals.txt').match(/Hang/g)).toHaveLength(2);
    stop.abort();
    const library = await libraryIn(project);
    await expect.poll(() => library.list({ status: 'cancelled' })).toMatchObject([{ goal: 'Hang, and be cancelled' }]);
    await client.close();
    await calls;
    expect(faults).toEqual([]);
    expect(await library.list({ search: 'hang on' })).toMatchObject([{ status: 'running' }]);

    const status = await project.run(['status']);
    expect(status).toMatchObject({ code: 1, stderr: expect.stringContaining('Nobody serves "clerk"') });
    expect(status.stdout).toMatch(/^desk +clerk +[12] +\S+ +0$/m);
  });
});

describe('serve --http', () => {
  it('takes its token from .env, shows in status, and exits 0 at SIGTERM', async () => {
    const project = await newProject();
    project.write('.env', 'LOOP_HTTP_TOKEN=open-sesame-7\r\n');
    const service = await project.serve(['--http', 'localhost:0']);
    const [, url] = /^ready: .*, at (\S+)$/m.exec(service.stderr);
    expect((await httpClient(url).post('/tasks', { goal: 'Go' })).status).toBe(401);
    expect((await httpClient(url, 'open-sesame-7').post('/tasks', { goal: 'Go' })).status).toBe(202);
    const { code, stdout } = await project.run(['status', '--json']);
    expect([code, JSON.parse(stdout).workers]).toMatchObject([0, [{ roles: ['supervisor', 'clerk'], slots: 8 }]]);
    expect((await service.stop()).code).toBe(0);
  });

  it.each([
    ['0.0.0.0:0', 'LOOP_HTTP_TOKEN'],
    ['http://localhost:8080', 'HOST:PORT'],
    ['70000', 'HOST:PORT'],
  ])('refuses %s', async (address, words) => {
    const { code, stderr } = await (await newProject()).run(['serve', 'loop.yaml', '--http', address]);
    expect([code, stderr]).toEqual([2, expect.stringContaining(words)]);
  });
});

it.each([[['list']], [['serve', 'missing.yaml']]])('%j loads nothing of the servers', async (args) => {
  const project = await newProject();
  const coverage = join(project.folder, 'loaded');
  await project.run(args, { env: { NODE_V8_COVERAGE: coverage }, main: MAIN });
  const loaded = readdirSync(coverage).flatMap((name) => JSON.parse(readFileSync(join(coverage, name), 'utf8')).result);
  const urls = loaded.map(({ url }) => url);
  expect(urls).toContainEqual(expect.stringMatching(`/(commands|bundle)/${args[0]}[.-]`));
  expect(urls.filter((url) => /node_modules\/(@?hono|prom-client|@modelcontextprotocol)/.test(url))).toEqual([]);
});

it('mcp exits 0 when its input ends, having printed nothing', async () => {
  expect(await (await newProject()).run(['mcp', 'loop.yaml'])).toMatchObject({ code: 0, stdout: '' });
});
