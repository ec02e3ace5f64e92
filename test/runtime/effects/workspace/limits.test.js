import { execFileSync, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { chownSync, mkdirSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { defineLoop } from '../../../../src/index.ts';
import { isListed } from '../../../../src/runtime/effects/workspace/sandbox/proxy.ts';
import { callTool, finalAnswer, scriptedModel } from '../../../../src/testing/index.ts';
import { repositoryOf } from '../../../support/git.js';
import { onBothBuses, payloadsOf, tempFolder } from '../../../support/runtime.js';
import { project } from './harness.js';

// No name leaves this machine to be resolved.
vi.mock('node:dns/promises', () => ({
  lookup: async (name) =>
    name.endsWith('.invalid') ? Promise.reject(new Error('no such name')) : [{ address: '127.0.0.1', family: 4 }],
}));

async function startSite() {
  const seen = [];
  const server = createServer((request, response) => {
    seen.push(request.headers.host + request.url);
    response.end('hello');
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close());
  return { server, seen, port: server.address().port };
}

/** Python takes the proxy from the variables, as most programs do. */
const get = (url) => `python3 -c "import urllib.request as u; print(u.urlopen('${url}').read().decode())"`;
const tunnel = (host, port) =>
  `python3 -c "import http.client as h, os; c = h.HTTPConnection(os.environ['HTTPS_PROXY'][7:]); c.set_tunnel('${host}', ${port}); c.request('GET', '/tunnel'); print(c.getresponse().read().decode())"`;

it.each([
  ['example.com', 'https://EXAMPLE.com.:8443', true],
  ['example.com', 'https://a.example.com', false],
  ['*.example.com', 'https://a.b.example.com', true],
  ['*.example.com', 'https://example.com', false],
  ['*.example.com', 'https://badexample.com', false],
  ['example.com:80', 'http://example.com', true],
  ['example.com:80', 'https://example.com', false],
  ['bücher.example', 'https://xn--bcher-kva.example', true],
])('the entry %s and the address %s match: %s', (entry, url, listed) =>
  expect(isListed([entry], new URL(url))).toBe(listed),
);

describe('a list of hosts', () => {
  it('lets a command reach those, through the proxy alone, and names each other that it tried', async () => {
    const [listed, other, { sh }] = [await startSite(), await startSite(), await project({})];
    const policy = { proxy: { hosts: [`127.0.0.1:${listed.port}`], allowPrivate: [] } };
    const reached = await sh(
      `${get(`http://127.0.0.1:${listed.port}/a?b`)}; ${tunnel('127.0.0.1', listed.port)}; cat; exit 7`,
      { policy, stdin: 'in' },
    );
    expect(reached).toEqual({ code: 7, stdout: 'hello\nhello\nin', stderr: '' });
    for (const line of [get(`http://127.0.0.1:${other.port}/`), tunnel('127.0.0.1', other.port)])
      expect((await sh(line, { policy })).stderr).toContain(
        `refused to connect to 127.0.0.1:${other.port}, which sandbox.network`,
      );
    const direct = await sh(`unset http_proxy HTTP_PROXY; ${get(`http://127.0.0.1:${listed.port}/`)}`, { policy });
    expect(direct.stderr).toContain('Connection refused');
    expect([listed.seen, other.seen]).toEqual([
      ['/a?b', '/tunnel'].map((path) => `127.0.0.1:${listed.port}${path}`),
      [],
    ]);
  });

  it('refuses a name that leads to a private address, unless fetch.allow has it', async () => {
    const [{ port, seen }, { sh }] = [await startSite(), await project({})];
    const fetchWith = (allowPrivate) =>
      sh(get(`http://localhost:${port}/`), { policy: { proxy: { hosts: ['localhost'], allowPrivate } } });
    expect([(await fetchWith([])).stderr, seen]).toEqual([
      expect.stringContaining('which is at the private address'),
      [],
    ]);
    expect(await fetchWith([`localhost:${port}`])).toMatchObject({ code: 0, stdout: 'hello\n' });
  });

  it("goes on through this machine's own proxy", async () => {
    const [{ server, port }, { sh }, tunnels] = [await startSite(), await project({}), []];
    server.on('connect', ({ url, headers }, socket) => {
      tunnels.push([url, headers['proxy-authorization']]);
      socket.write('HTTP/1.1 200 OK\r\n\r\n');
      server.emit('connection', socket);
    });
    for (const [name, value] of Object.entries({ https_proxy: `http://a:b@127.0.0.1:${port}`, no_proxy: 'none' }))
      vi.stubEnv(name, value);
    onTestFinished(vi.unstubAllEnvs);
    const policy = { proxy: { hosts: ['*.invalid'], allowPrivate: [] } };
    expect(await sh(tunnel('mirror.invalid', 443), { policy })).toMatchObject({ stdout: 'hello\n' });
    expect(tunnels).toEqual([['mirror.invalid:443', 'Basic YTpi']]);
  });

  it('is suggested where there is no network, and takes no address in place of a host', async () => {
    expect((await (await project({})).sh(get('http://mirror.invalid/'))).stderr).toContain(
      'The sandbox has no network',
    );
    const define = (sandbox) => () =>
      defineLoop({
        roles: [
          { name: 'validator', checks: ['true'] },
          { name: 'a', command: 'true' },
        ],
        sandbox,
      });
    expect(define({ network: ['https://example.com/'] })).toThrow('with no scheme or path');
    expect(define({ memory: 'lots' })).toThrow('such as 512MB or 2GB');
  });
});

describe('a command is killed, and told why,', () => {
  it.each([
    ['for too many processes', 'for i in $(seq 1100); do sleep 600 & done; wait', 'limit of 1000 processes'],
    ['for printing without end', 'cat /dev/zero', 'printed more than the limit of 1 GB'],
  ])('%s', async (_, line, why) => {
    expect(await (await project({})).sh(line)).toMatchObject({
      code: null,
      killedBecause: expect.stringContaining(why),
    });
  });
});

onBothBuses('commands, with a scripted model', (newWorld) => {
  async function observationsOf(commands, more) {
    const model = scriptedModel([
      ...commands.map((command) => callTool('run_command', { command })),
      finalAnswer('Done'),
    ]);
    const roles = [{ name: 'coder', model: 'script', tools: ['run_command'] }];
    const runtime = await newWorld().open();
    await runtime.run(
      defineLoop({
        task: 'Run',
        workspace: tempFolder(),
        models: { script: model },
        roles,
        loop: { type: 'pipeline' },
        ...more,
      }),
      { id: 't' },
    );
    return payloadsOf(runtime, 't', 'observation');
  }

  it('fail past sandbox.memory, counting all their processes', async () => {
    const hold = (seconds) => `python3 -c "import time; a = b'x' * (60 << 20); time.sleep(${seconds})"`;
    expect(
      await observationsOf([`${hold(0.2)} && node -e 0`, `${hold(600)} & ${hold(600)}`], {
        sandbox: { memory: '100MB' },
      }),
    ).toMatchObject([
      { status: 'success' },
      {
        error_message:
          'The command was killed, since it needed more than the 100 MB of memory that sandbox.memory allows.',
      },
    ]);
  });

  it('show what they printed before their timeout', async () => {
    expect(
      await observationsOf(['echo waiting for the lock; sleep 600'], { limits: { tool_timeout: '3s' } }),
    ).toMatchObject([{ timed_out: true, data: { output: 'waiting for the lock\n' } }]);
  });

  it('give a patch that git applies to a workspace which is a sub-folder', async () => {
    const repo = repositoryOf({ 'my app/a.txt': 'old\n' });
    const [runtime, workspace] = [await newWorld().open(), join(repo, 'my app')];
    await runtime.run(
      defineLoop({
        task: 'Edit',
        workspace,
        roles: [{ name: 'a', command: ['sh', '-c', 'echo new > a.txt; echo Done'] }],
        loop: { type: 'pipeline' },
      }),
      { id: 't' },
    );
    const input = await runtime.diff('t');
    execFileSync('git', ['apply', '--check'], { cwd: repo, input });
    execFileSync('git', ['apply'], { cwd: workspace, input });
    expect(readFileSync(join(workspace, 'a.txt'), 'utf8')).toBe('new\n');
  });
});

describe('apply', () => {
  it.runIf(process.geteuid() === 0)('as root, leaves files to their owner', async () => {
    const { path, workspaces, base, variant } = await project({ a: 'old' });
    chownSync(path, 1001, 1002);
    chownSync(join(path, 'a'), 1003, 1004);
    await workspaces.apply(base, await variant('echo new > a; mkdir d; echo new > d/b'), path);
    const owners = ['a', 'd', 'd/b'].map((name) => statSync(join(path, name))).map(({ uid, gid }) => `${uid}:${gid}`);
    expect(owners).toEqual(['1003:1004', '1001:1002', '1001:1002']);
  });

  it('clears what a killed one left, and not what a live one uses', async () => {
    const { path, workspaces, base } = await project({});
    const names = [`${process.pid}-x`, `${spawnSync('true').pid}-x`, 'Ab12Cd'].map(
      (name) => `.loopwright-apply-${name}`,
    );
    for (const name of names) mkdirSync(join(path, name, '0.new'), { recursive: true });
    await workspaces.apply(base, base, path);
    expect(readdirSync(path)).toEqual(names.slice(0, 1));
  });
});
