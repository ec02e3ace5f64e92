import { spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { defineLoop } from '../../../../src/index.ts';
import { runCheck } from '../../../../src/runtime/effects/workspace/checks.ts';
import { isListed } from '../../../../src/runtime/effects/workspace/sandbox/proxy.ts';
import { sensitiveFiles } from '../../../../src/runtime/effects/workspace/test-files/sensitive.ts';
import { tempFolder } from '../../../support/runtime.js';
import { serve } from '../tools/harness.js';
import { CLOSED, project, read, running, write } from './harness.js';

// No name leaves this machine to be resolved.
vi.mock('node:dns/promises', () => ({
  lookup: async (name) =>
    name.endsWith('.invalid') ? Promise.reject(new Error('no such name')) : [{ address: '127.0.0.1', family: 4 }],
}));

function stubEnv(variables) {
  for (const [name, value] of Object.entries(variables)) vi.stubEnv(name, value);
  onTestFinished(() => vi.unstubAllEnvs());
}

describe('a sandboxed command', () => {
  it('reaches a server only if the policy allows the network', async () => {
    const { url, requests } = await serve((_request, response) => response.end());
    const { sh } = await project({});
    const line = `node -e 'require("http").get("${url}", () => process.exit())'`;
    expect([(await sh(line)).code, requests.length]).toEqual([1, 0]);
    expect([(await sh(line, { policy: { network: true } })).code, requests.length]).toEqual([0, 1]);
  });

  it.each([true, false])('gets only the variables that are named (sandbox: %s)', async (sandbox) => {
    stubEnv({ OF_PROCESS: 'marker-1' });
    const { sh } = await project({}, { sandbox });
    const env = { NAMED: 'yes', OF_LOOP: 'marker-2' };
    const { stdout } = await sh('env', { env, policy: { env: ['NAMED', 'UNSET'] }, variables: { GIVEN: 'a b' } });
    expect(stdout.split('\n')).toEqual(expect.arrayContaining(['NAMED=yes', 'GIVEN=a b']));
    expect(stdout).not.toMatch(/marker|UNSET/);
  });

  it('runs a toolchain in the home folder, and sees no other file there, nor .env or the data folder', async () => {
    const bin = '.nvm/versions/node/v20/bin';
    const home = write(tempFolder(), {
      [`${bin}/tool`]: { link: '../lib/tool.sh' },
      '.nvm/versions/node/v20/lib/tool.sh': { executable: '#!/bin/sh\necho works' },
      '.cargo/bin/cargo': '',
      '.cargo/credentials.toml': 'marker',
      '.ssh/id': 'marker',
    });
    stubEnv({ HOME: home, PATH: [join(home, bin), join(home, '.cargo/bin'), home, process.env.PATH].join(':') });
    const { sh, path } = await project(
      { '.env': 'marker', 'state/db': 'marker' },
      { path: join(home, 'app'), data: 'state' },
    );
    const { stdout } = await sh(
      `tool; cat ${home}/.ssh/id ${home}/.cargo/credentials.toml ${path}/.env ${path}/state/db`,
    );
    expect(stdout).toBe('works\n');
  });

  it.each(['node', 'npm', 'python3', 'git'].filter((name) => spawnSync(name, ['--version']).status === 0))(
    "runs this machine's %s",
    async (name) => {
      const { stdout } = await (await project({})).sh(`${name} --version`);
      expect(stdout).toBe(String(spawnSync(name, ['--version']).stdout));
    },
  );

  it('reads and writes outside the copy only where the policy says', async () => {
    const [closed, readable, writable] = [1, 2, 3].map((n) => write(tempFolder(), { file: `${n}` }));
    const { sh, path } = await project({ own: '' });
    const line = `for d in ${closed} ${readable} ${writable}; do cat $d/file; echo > $d/new; done; echo x > ${path}/own`;
    expect((await sh(line, { policy: { read: [readable], write: [writable] } })).stdout).toBe('23');
    expect([closed, readable, writable].map((folder) => existsSync(join(folder, 'new')))).toEqual([false, false, true]);
    expect(read(path)).toEqual({ own: '' });
  });

  it('sees what is shared and protected but cannot change it, and leaves no trace of it in the tree', async () => {
    const files = { '.gitignore': 'data/\n', 'data/big/set': 's', 'model.bin': 'm', 'loop.yaml': 'l' };
    const { sh, path, checkout, base } = await project(files, { share: ['data/big', '*.bin'], protect: ['loop.yaml'] });
    const line = 'for f in data/big/set model.bin loop.yaml; do echo x > $f; rm -f $f; cat $f; done';
    expect((await sh(line)).stdout).toBe('sml');
    expect(await checkout.commit()).toEqual({ tree: base, reverted: [] });
    expect(read(path)).toEqual(files);
  });

  it('lets build tools write their caches in shared packages, and throws those away', async () => {
    const { sh, path } = await project({ 'node_modules/vite/index.js': '' });
    expect((await sh('echo x > node_modules/.vite-temp/config && cat node_modules/.vite-temp/config')).stdout).toBe(
      'x\n',
    );
    expect(existsSync(join(path, 'node_modules/.vite-temp/config'))).toBe(false);
  });

  it('is refused, with what to do, where there is no sandbox', async () => {
    vi.resetModules();
    const { sh } = await (await import('./harness.js')).project({});
    stubEnv({ PATH: tempFolder() });
    await expect(sh('true')).rejects.toThrow(/bwrap is not installed.*Install bubblewrap.*--no-sandbox/);
  });

  it.each(['setting up uid map: Permission denied', 'loopback: Failed RTM_NEWADDR: Operation not permitted'])(
    'gives the remedy for AppArmor when bwrap prints "%s"',
    async (line) => {
      vi.resetModules();
      const { sandboxProblem } = await import('../../../../src/runtime/effects/workspace/sandbox.ts');
      stubEnv({ PATH: write(tempFolder(), { bwrap: { executable: `#!/bin/sh\necho "bwrap: ${line}" >&2; exit 1` } }) });
      expect(await sandboxProblem()).toMatch(/AppArmor.*sysctl -w kernel.apparmor_restrict_unprivileged_userns=0/);
    },
  );
});

describe.each([true, false])('a command (sandbox: %s)', (sandbox) => {
  it('tests the edited code of a monorepo, with packages hoisted above the workspace', async () => {
    const top = write(tempFolder(), { 'node_modules/hoisted/index.js': 'module.exports = "hoisted"' });
    const path = join(top, 'repo');
    const files = {
      'packages/a/index.js': 'module.exports = "old"',
      'node_modules/@our/a': { link: '../../packages/a' },
      'node_modules/absolute': { link: join(path, 'packages/a') },
      'node_modules/dep/index.js': 'module.exports = "dep"',
    };
    const { sh, checkout, workspaces, base } = await project(files, { sandbox, path });
    await sh(`echo 'module.exports = "new"' > packages/a/index.js`);
    expect(await workspaces.changedFiles(base, (await checkout.commit()).tree)).toEqual(['packages/a/index.js']);
    const { stdout } = await sh(`node -p '["@our/a", "absolute", "dep", "hoisted"].map(require).join()'`);
    expect(stdout).toBe('new,new,dep,hoisted\n');
    expect(read(path)).toEqual(files);
  });

  it('ends with all that it started, on abort and on its own exit', async () => {
    const { sh, checkout } = await project({}, { sandbox });
    const marker = tempFolder();
    const start = `sh -c 'trap "" TERM; touch began; while :; do sleep 1; done' ${marker} & until [ -e began ]; do sleep 0.01; done`;
    const controller = new AbortController();
    const aborted = sh(`${start}; wait`, { signal: controller.signal });
    await expect.poll(() => existsSync(join(checkout.folder, 'began'))).toBe(true);
    controller.abort();
    expect(await aborted).toMatchObject({ code: null });
    expect(await sh(`rm began; ${start}`)).toMatchObject({ code: 0 });
    await expect.poll(() => running(marker)).toBe(false);
  });

  it('keeps the start and the end of long output, and need not read its input', async () => {
    const { sh } = await project({}, { sandbox });
    const options = { stdoutBytes: 12, stdin: 'x'.repeat(1e6) };
    const { stdout } = await sh('echo first; head -c 5000000 /dev/zero; echo final', options);
    expect(stdout).toBe('first\n\n… [cut: 5000000 bytes] …\nfinal\n');
  });
});

describe('a check', () => {
  const check = (checkout, run, { timeoutMs, ...options } = {}) =>
    runCheck(
      checkout,
      { name: 'c', run, timeoutMs },
      { policy: CLOSED, env: {}, signal: new AbortController().signal, defaultTimeoutMs: 60_000, ...options },
    );

  it('gets its input and variables, and what it writes reaches no other check', async () => {
    const { checkout } = await project({ a: '1' });
    const options = { stdin: 'in ', variables: { LOOP_INPUT: '$(x)' } };
    const results = await Promise.all([
      check(checkout, 'cat; echo "$LOOP_INPUT" >&2; echo 2 > a', options),
      check(checkout, 'cat a'),
    ]);
    expect(results).toEqual([
      { name: 'c', pass: true, output: 'in $(x)\n' },
      { name: 'c', pass: true, output: '1' },
    ]);
  });

  it.each([
    ['echo wrong; exit 3', {}, /^wrong\nThe check exited with code 3\.$/],
    ['no-such-program', {}, /no-such-program.*\n.*a program was not found/],
    ['sleep 600', { timeoutMs: 50 }, /timed out after 50ms/],
    ['test -z "$BIG"', { variables: { BIG: 'x'.repeat(200_000) } }, /does not fit in a variable.*BIG_FILE/],
  ])('fails and says why: %s', async (run, options, output) => {
    const { checkout } = await project({});
    expect(await check(checkout, run, options)).toMatchObject({ pass: false, output: expect.stringMatching(output) });
  });

  it('finds a value too long for a variable in a file', async () => {
    const { checkout } = await project({});
    const { output } = await check(checkout, 'wc -c < "$BIG_FILE"', { variables: { BIG: 'x'.repeat(200_000) } });
    expect(output.trim()).toBe('200000');
  });

  it('gives no verdict when it is cancelled', async () => {
    const { checkout } = await project({});
    await expect(check(checkout, 'true', { signal: AbortSignal.abort(new Error('cancelled')) })).rejects.toThrow(
      'cancelled',
    );
  });
});

it('names the changed files that are tests or define the checks', () => {
  const tests = [
    'test/a.js',
    'src/a.spec.ts',
    'pkg/a_test.go',
    'test_a.py',
    'conftest.py',
    'src/ATest.java',
    'test.js',
  ];
  const definitions = ['package.json', 'vitest.config.ts', 'scripts/lint.js', 'my gate.sh', 'gate.py'];
  const others = ['src/latest.js', 'src/contest/a.js', 'src/check.js', 'Makefile', 'scripts/deploy.js'];
  const commands = ['npm test', 'sh "./my gate.sh"&&python3 gate.py'];
  expect(sensitiveFiles([...tests, ...definitions, ...others], commands)).toEqual([...tests, ...definitions]);
});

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
    stubEnv({ https_proxy: `http://a:b@127.0.0.1:${port}`, no_proxy: 'none' });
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
