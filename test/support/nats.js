/** Real NATS servers on loopback. `TEST_NATS=current` runs on the current release what would run on the system's. */
import { spawn } from 'node:child_process';
import { randomInt, randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { CURRENT_SERVER, findProgram } from './programs.js';

export { CURRENT_SERVER, PYTHON } from './programs.js';
export const SYSTEM_SERVER = findProgram('nats-server');

/** A value for LOOP_PREFIX that keeps one test apart from the others on its server. */
export const newPrefix = () => `t${randomUUID().slice(0, 8)}`;

const PORTS = 2500;
const firstPort = 10_000 + PORTS * (Number(process.env.VITEST_POOL_ID ?? 0) % 8);
let portCount = randomInt(PORTS);

/**
 * Below the range that the system hands out, so that no connection takes the port while its server restarts. A port is
 * not bound yet when it is returned, so each test worker counts through a range of its own.
 */
export async function freePort() {
  for (;;) {
    const port = firstPort + (portCount++ % PORTS);
    const probe = createServer().listen(port, '127.0.0.1');
    const free = await once(probe, 'listening').catch(() => false);
    if (!free) continue;
    await once(probe.close(), 'close');
    return port;
  }
}

/**
 * Starts one server with JetStream. `config` is more text for its configuration, and `jetstream` more for that block;
 * `file` is a configuration to use in place of both, which sees the variables in `env` and the folder `cwd`.
 *
 * `kill` ends the process and keeps its store, `start` starts it again on the same port, `restart` does both, and
 * `stop` ends it and deletes the store. `pid` and `log` are always the current ones.
 */
export async function startNats(options = {}) {
  if (process.env.TEST_QUICK) throw new Error('A quick test cannot start NATS. See `isQuick` in vitest.config.js.');
  const { program = process.env.TEST_NATS === 'current' ? CURRENT_SERVER : SYSTEM_SERVER } = options;
  const { host = '127.0.0.1', port = await freePort(), config = '', jetstream = '', env = {} } = options;
  const folder = mkdtempSync(join(tmpdir(), 'loopwright-nats-'));
  const file = options.file ?? join(folder, 'nats.conf');
  if (!options.file) writeFileSync(file, `jetstream {\n${jetstream}\n}\n${config}\n`);
  let child;
  const killOnExit = () => child.kill('SIGKILL');

  const server = {
    url: `nats://${host}:${port}`,
    port,
    folder,
    pid: 0,
    log: '',
    start() {
      child = spawn(program, ['-c', file, '-a', host, '-p', String(port), '-sd', folder], {
        stdio: ['ignore', 'ignore', 'pipe'],
        // A test's server is short-lived, so it spends memory to save collections.
        env: { GOGC: '400', ...process.env, ...env },
        cwd: options.cwd,
      });
      Object.assign(server, { pid: child.pid, log: '' });
      process.once('exit', killOnExit);
      return new Promise((resolve, reject) => {
        child.stderr.on('data', (chunk) => {
          server.log += chunk;
          if (server.log.includes('Server is ready')) resolve();
        });
        child.on('error', (cause) => reject(new Error('Run `node scripts/test-tools.js` first.', { cause })));
        child.on('close', () => reject(new Error(`nats-server did not start:\n${server.log}`)));
      });
    },
    async kill(signal = 'SIGKILL') {
      process.off('exit', killOnExit);
      if (child.kill(signal)) await once(child, 'exit');
    },
    async restart(signal = 'SIGTERM') {
      await server.kill(signal);
      await server.start();
    },
    async stop() {
      await server.kill();
      rmSync(folder, { recursive: true, force: true });
    },
  };
  await server.start().catch(async (error) => {
    await server.stop();
    throw error;
  });
  return server;
}

/**
 * Starts three servers of the current release as a cluster, and resolves once it has a leader. `url` names them all.
 * `each({ name, routePort, routePorts })` may give one server's options in place of the plain cluster's.
 */
export async function startCluster({ each, ...options } = {}) {
  const routePorts = [await freePort(), await freePort(), await freePort()];
  const plain = ({ name, routePort }) => ({
    config: `server_name: ${name}
      cluster { name: test, listen: "127.0.0.1:${routePort}", routes: [${routePorts.map((port) => `"nats://127.0.0.1:${port}"`)}] }
      ${options.config ?? ''}`,
  });
  const nodes = [];
  const stop = () => Promise.all(nodes.map((node) => node.stop()));
  try {
    for (const [index, routePort] of routePorts.entries()) {
      const own = (each ?? plain)({ name: `n${index + 1}`, routePort, routePorts });
      nodes.push(await startNats({ program: CURRENT_SERVER, ...options, ...own }));
    }
    const deadline = Date.now() + 60_000;
    while (!nodes.every(({ log }) => /metadata leader/.test(log))) {
      if (Date.now() > deadline) throw new Error(`The cluster has no leader:\n${nodes[0].log}`);
      await new Promise((resolve) => setTimeout(resolve, 50));
    }
  } catch (error) {
    await stop();
    throw error;
  }
  return { url: nodes.map(({ url }) => url).join(','), nodes, stop };
}
