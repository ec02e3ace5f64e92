/** What the library can do besides running tasks. Every model is a scripted test double. */
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { expect, it, onTestFinished } from 'vitest';
import { check, defineLoop, init, listTemplates, openRuntime, startNatsServer } from '../../src/index.ts';
import { finalAnswer } from '../../src/testing/index.ts';
import { tempFolder } from '../support/runtime.js';

const loop = defineLoop({
  name: 'echo',
  models: { main: () => finalAnswer('Done') },
  roles: [{ name: 'clerk', model: 'main' }],
});

async function open(options) {
  const runtime = await openRuntime({ data: tempFolder(), env: { LOOP_EMBEDDING_MODEL: 'none' }, ...options });
  onTestFinished(() => runtime.close());
  return runtime;
}

it('queues a batch whole or not at all, and says whether it is served and what a task cost', async () => {
  const runtime = await open();
  const queued = await runtime.submitBatch(loop, Readable.from(['{"id": "a", "goal": "One"}\n']));
  const clashing = [
    { id: 'b', goal: 'Two' },
    { id: 'a', goal: 'Other' },
  ];
  await expect(runtime.submitBatch(loop, clashing)).rejects.toThrow('the id "a" belongs to a task with another goal');
  expect([queued, await runtime.list(), await runtime.isServed('echo')]).toMatchObject([
    [{ task_id: 'a' }],
    [{}],
    false,
  ]);

  await runtime.serve(loop);
  await runtime.wait('a');
  expect(await runtime.isServed('echo')).toBe(true);
  const spent = { clerk: { model_calls: 1 } };
  expect(await runtime.cost('a')).toMatchObject({ roles: spent, rounds: [{ round: 1, roles: spent }] });
  await expect(runtime.cost('b')).rejects.toThrow('There is no task "b"');
});

it('makes a fork without running it', async () => {
  const runtime = await open();
  await runtime.run(loop, { id: 'a', goal: 'One' });
  const fork = await runtime.fork(loop, 'a', { at: 'start', id: 'b', run: false });
  expect([fork.status, (await runtime.run(loop, { id: 'b' })).status]).toEqual(['running', 'succeeded']);
});

it('imports memories from a file', async () => {
  const runtime = await open();
  await runtime.memory.import(join(tempFolder({ 'm.jsonl': '{"text": "Tea is at five"}' }), 'm.jsonl'));
  expect(await runtime.memory.list()).toMatchObject([{ text: 'Tea is at five' }]);
});

it('copies a template into a folder, and overwrites nothing', async () => {
  const to = tempFolder();
  expect((await listTemplates()).map(({ name }) => name)).toContain((await init(undefined, { to })).template);
  expect(readFileSync(join(to, 'loop.yaml'), 'utf8')).toContain('roles:');
  await expect(init('starter', { to })).rejects.toThrow('already has loop.yaml');
});

it('starts a server, which a check of the loop then finds', async () => {
  const server = await startNatsServer({ data: tempFolder(), port: -1 });
  onTestFinished(server.stop);
  const { statechart, needs } = await check(loop, { nats: server.url });
  expect(statechart).toContain('clerk');
  expect(needs).toContainEqual({ need: 'server', ok: true, text: 'The NATS server answers.' });
});

it('takes no work once it is closed', async () => {
  const runtime = await open();
  await runtime.close();
  await expect(runtime.run(loop, { goal: 'One' })).rejects.toThrow('The runtime is closed');
});
