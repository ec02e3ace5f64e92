import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it, onTestFinished } from 'vitest';
import { tempFolder } from '../../../support/runtime.js';
import { open } from './harness.js';

const TOKEN = 'marker-token-1234';
/** Each look starts `ps`, and a server is given seconds to end. */
const SELDOM = { interval: 250 };

/** The server runs under a shell that neither passes on signals nor holds its output open. */
function faulty(env = {}) {
  const PIDS = join(tempFolder(), 'pids');
  const wrapper = 'exec 3<&0; "$0" "$1" <&3 & exec >&-; wait';
  const command = ['sh', '-c', wrapper, process.execPath, join(import.meta.dirname, 'faulty-server.js')];
  const pids = () => readFileSync(PIDS, 'utf8').trim().split('\n');
  const states = () => spawnSync('ps', ['-o', 'pid=,stat=', '-p', pids().join()], { encoding: 'utf8' }).stdout;
  const config = { command, env: { PIDS, TOKEN, ...env } };
  return {
    config,
    alive: () => states().match(/\d+(?= +[^Z\s])/g) ?? [],
    loop: { mcp: { s: config }, listed: ['s.*'], secrets: [TOKEN] },
  };
}

describe('a faulty MCP server', () => {
  it('keeps its session through an error and a slow call, and leaves no process after a cancel', async () => {
    const { loop, alive } = faulty();
    const { call, toolRegistry } = await open(loop);
    const { data: pid } = await call('s.pid');
    expect(await call('s.refuse')).toMatchObject({ status: 'error', error_message: 'bad token [redacted]' });
    expect(await call('s.ignore', {}, { timeoutMs: 20 })).toMatchObject({ status: 'error', timed_out: true });
    expect((await call('s.pid')).data).toBe(pid);
    expect((await call('s.ignore', {}, { signal: AbortSignal.timeout(20) })).error_message).toContain('cancelled');
    expect(alive()).toHaveLength(2);
    await toolRegistry.close();
    await expect.poll(alive, SELDOM).toEqual([]);
    expect((await call('s.pid')).error_message).toContain('shutting down');
  });

  it.each([
    ['freeze', 200, /timed out.*may have happened/],
    ['exit', 60_000, /may have happened.*dying with \[redacted\]/s],
    ['hang_up', 60_000, /gave no result/],
  ])('gives one error on %s, and is replaced for the next call', async (fault, timeoutMs, message) => {
    const { loop, alive } = faulty();
    const { call, logged } = await open(loop);
    const first = alive();
    expect((await call(`s.${fault}`, {}, { timeoutMs })).error_message).toMatch(message);
    const [a, b] = await Promise.all([call('s.pid'), call('s.pid')]);
    expect(a).toMatchObject({ status: 'success', data: b.data });
    await expect.poll(() => alive().filter((pid) => first.includes(pid)), SELDOM).toEqual([]);
    expect(JSON.stringify(logged)).not.toContain(TOKEN);
  });

  it('leaves no process when the handshake fails, and is tried again', async () => {
    const { loop, config, alive } = faulty({ HANDSHAKE: 'fail' });
    const { toolSet, toolRegistry, role } = await open(loop);
    expect(toolSet).toEqual({ kind: 'transient', reason: expect.stringContaining('no licence') });
    await expect.poll(alive, SELDOM).toEqual([]);
    config.env.HANDSHAKE = 'pass';
    expect((await toolRegistry.toolSet(['s.*'], role)).specs).toHaveLength(6);
  });

  it('is started again, and not probed, if the probe ends it', async () => {
    const { loop, alive } = faulty({ HANDSHAKE: 'strict' });
    expect((await (await open(loop)).call('s.pid')).status).toBe('success');
    expect(alive()).toHaveLength(2);
  });

  it('is named when its command does not exist', async () => {
    const { toolSet } = await open({
      mcp: { s: { command: [join(tempFolder(), 'absent')], env: {} } },
      listed: ['s.*'],
    });
    expect(toolSet).toEqual({ kind: 'transient', reason: expect.stringMatching(/"s".*absent ENOENT/) });
  });

  it('leaves no process when its host is killed', async () => {
    const { config, alive } = faulty();
    const script = `
      import { openToolRegistry } from '${new URL('../../../../dist/runtime/effects/tools/registry.js', import.meta.url)}';
      const mcp = new Map([['s', ${JSON.stringify(config)}]]);
      const loop = { mcp, env: {}, secrets: [], tools: new Map(), definition: { roles: [] } };
      await openToolRegistry(loop, { log: { debug() {} } }).toolSet(['s.*'], { tools: ['s.*'] });
      console.log('ready');`;
    const host = spawn(process.execPath, ['--input-type=module', '-e', script], {
      stdio: ['ignore', 'pipe', 'inherit'],
    });
    onTestFinished(() => host.kill('SIGKILL'));
    await once(host.stdout, 'data');
    expect(alive()).toHaveLength(2);
    host.kill('SIGKILL');
    await expect.poll(alive, SELDOM).toEqual([]);
  });
});
