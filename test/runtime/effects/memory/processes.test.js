import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { expect, it, onTestFinished } from 'vitest';
import { SHORT_LIVED } from '../../../support/bundle.js';
import { onBothBuses, tempFolder } from '../../../support/runtime.js';
import {
  always,
  embedders,
  embeddersOf,
  learningLoop,
  lessons,
  localRuntime,
  SQL,
  textsOf,
  withModelFiles,
} from './harness.js';

withModelFiles();

const HOST = fileURLToPath(new URL('host.js', import.meta.url));
const KEYWORDS = { memory: { model: 'none' } };
const never = () => new Promise(() => {});

/** A child that has died exists until its parent has noticed. */
function exists(pid) {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}

async function startHost(mode, options = { data: tempFolder(), nats: '' }) {
  const child = spawn(process.execPath, [...SHORT_LIVED, HOST, JSON.stringify({ options, mode })], {
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  const exited = once(child, 'exit');
  const kill = () => {
    child.kill('SIGKILL');
    return exited;
  };
  onTestFinished(kill);
  const [line] = await once(createInterface(child.stdout), 'line');
  return { pid: child.pid, exited, kill, ...options, ...JSON.parse(line) };
}

it('never loads the embedding runtime for a loop with no memory role', async () => {
  const { runtime, memory, data } = await localRuntime();
  await memory.add([{ text: 'Say done when asked to' }], { model: 'none' });
  await runtime.close();
  const { pid, libraries } = await startHost('plain', { data, nats: '' });
  expect(libraries.join()).toMatch(/lmdb/);
  expect(libraries.join()).not.toMatch(/onnx/);
  expect(embeddersOf(pid)).toEqual([]);
  expect(existsSync(join(data, 'vectors'))).toBe(false);
});

it('ends the embedding process when its parent is killed', async () => {
  const host = await startHost('add');
  const [{ pid }] = embeddersOf(host.pid);
  await host.kill();
  await expect.poll(() => embedders().some((embedder) => embedder.pid === pid)).toBe(false);
});

it('does not keep alive a program that never closes its runtime', async () => {
  expect(await (await startHost('leave')).exited).toEqual([0, null]);
});

it('keeps a lease while embedding stalls, replaces an embedding process that dies, and ends it on close', async () => {
  const others = embeddersOf(process.pid).map(({ pid }) => pid);
  const own = () => embeddersOf(process.pid).filter(({ pid }) => !others.includes(pid));
  const { runtime, memory, data, said } = await localRuntime();
  await memory.add([{ text: SQL.lesson }]);
  const [{ pid }] = own();
  process.kill(pid, 'SIGSTOP');

  const [worker, rival] = [always('done'), always('stolen')];
  const limits = { lease: '1s' };
  const loop = learningLoop({ worker, limits });
  await runtime.serve(loop);
  await runtime.submit(loop, { id: 'one', goal: SQL.similar });
  /** Time passes until another task runs out of it. */
  const outlast = (task_timeout) =>
    runtime.run(learningLoop({ name: task_timeout, worker: never, limits: { task_timeout }, ...KEYWORDS }), {
      goal: 'Wait',
    });
  await outlast('500ms');
  const other = await localRuntime({ data });
  await other.runtime.serve(learningLoop({ worker: rival, limits, ...KEYWORDS }), { roles: ['worker'] });
  await outlast('2s');
  expect([worker.requests.length, rival.requests.length]).toEqual([0, 0]);
  process.kill(pid, 'SIGCONT');
  expect(await runtime.wait('one')).toMatchObject({ status: 'succeeded', output: 'done' });

  process.kill(pid, 'SIGKILL');
  await expect.poll(() => exists(pid)).toBe(false);
  expect(textsOf(await memory.search('database'))).toEqual([SQL.lesson]);
  expect([own().length, said]).toEqual([1, []]);
  await runtime.close();
  expect(own()).toEqual([]);
});

onBothBuses('a process that is killed while its memory role thinks', (newWorld) => {
  it('leaves the lesson to the next, which stores it once', async () => {
    const world = newWorld();
    await (await startHost('distil', world.options())).kill();
    const worker = always('again');
    const loop = learningLoop({ worker, scribe: always(lessons(SQL.lesson)), limits: { lease: '1s' }, ...KEYWORDS });
    const next = await world.open();
    await next.serve(loop);
    await expect.poll(async () => textsOf(await next.memory.list({ scope: 'team' }))).toEqual([SQL.lesson]);
    expect(worker.requests).toEqual([]);
  });
});
