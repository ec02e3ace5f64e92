/** Real processes that are killed, frozen and stopped. */
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it, onTestFinished } from 'vitest';
import { openStore } from '../../../src/runtime/bus/local/store.ts';
import { buses } from '../../support/cli.js';
import { runIn } from '../../support/library.js';
import { startNats } from '../../support/nats.js';
import { CALLS, makeShop } from './shop.js';

const [local, nats] = buses();
const RUN = ['run', 'loop.yaml', 'Order t1', '--id', 't1'];

describe.each([local, nats])('on $name', (bus) => {
  it('a run that is killed during each of its calls carries on, and repeats only the call that was cut off', async () => {
    const shop = await makeShop({ bus });
    const user = await shop.user();
    const releases = CALLS.map(shop.hold);
    for (const [index, call] of CALLS.entries()) {
      const run = shop.start(RUN);
      await shop.reached(call);
      await run.stop('SIGKILL');
      releases[index]();
      if (call !== 'charge') continue;
      expect(await runIn(shop, { id: 't1' })).toMatchObject({
        questions: [{ kind: 'unknown_outcome', tool: 'charge' }],
      });
      await user.answer('t1', { text: 'the bank has it' });
    }
    expect(await shop.json(RUN)).toMatchObject({
      status: 'succeeded',
      output: expect.stringContaining('the bank has it'),
    });
    expect(shop.calls()).toEqual(CALLS.flatMap((call) => (call === 'charge' ? [call] : [call, call])));
  }, 180_000);

  it('a frozen worker is replaced, and when it thaws its late result settles the question', async () => {
    const shop = await makeShop({ bus });
    const [user, release] = [await shop.user(), shop.hold('charge')];
    const frozen = await shop.serve();
    await user.order('t1');
    await shop.reached('charge');
    // On the local bus, one that froze inside a commit would hold up all writers.
    const store = openStore(join(shop.folder, '.loopwright', 'bus'), { format: 1 });
    store.commit(() => frozen.child.kill('SIGSTOP'));
    await store.close();
    release();
    await user.serve();
    await user.sees('t1', 'waiting');
    expect((await user.show('t1')).questions).toMatchObject([{ kind: 'unknown_outcome' }]);

    frozen.child.kill('SIGCONT');
    await user.sees('t1', 'succeeded');
    expect([(await user.show('t1')).output, shop.calls()]).toEqual([expect.stringContaining('charge done'), CALLS]);
  });

  it('--concurrency bounds the work in hand, and SIGTERM finishes that and takes no more', async () => {
    const shop = await makeShop({ bus, keys: { limits: { lease: '30s' } } });
    const [user, release, ids] = [await shop.user(), shop.hold('charge'), ['t1', 't2', 't3', 't4', 't5']];
    const worker = await shop.serve(['--role', 'cashier', '--concurrency', '2']);
    await user.serve({ roles: ['supervisor', 'validator'] });
    for (const id of ids) await user.order(id);
    for (const id of ids) await user.sees(id, 'running');
    await expect.poll(() => shop.calls().filter((call) => call === 'charge')).toHaveLength(2);
    worker.stop();
    await worker.printed(/Finishing/);
    release();
    expect((await worker.exited).code).toBe(0);
    await expect.poll(() => user.list({ status: 'succeeded' })).toHaveLength(2);
    expect(ids.map(shop.calls).filter(({ length }) => length > 0)).toEqual([CALLS, CALLS]);
    expect((await user.show(ids.find((id) => shop.calls(id).length === 0))).reason).toMatch(/"cashier", which nobody/);
  });

  it('what is not finished within --drain goes to another process, without waiting for the lease', async () => {
    const shop = await makeShop({ bus, keys: { limits: { lease: '1h' } } });
    const [user, release] = [await shop.user(), shop.hold('think 3')];
    const first = await shop.serve(['--drain', '0s']);
    await user.order('t1');
    await shop.reached('think 3');
    expect((await first.stop()).code).toBe(0);
    release();
    await user.serve();
    await user.sees('t1', 'succeeded');
    expect(shop.calls()).toEqual(CALLS.toSpliced(4, 0, 'think 3'));
  });
});

it("a supervisor's data folder can be deleted, and NATS restarted, in the middle of a task", async () => {
  const server = await startNats();
  onTestFinished(server.stop);
  const shop = await makeShop({ env: { NATS_URL: server.url }, keys: { limits: { lease: '3s' } } });
  const [user, release] = [await shop.user(), shop.hold('charge')];
  const supervise = () => shop.serve(['--role', 'supervisor', '--data', 'own']);
  const [supervisor, workers] = await Promise.all([supervise(), shop.serve(['--role', 'cashier,validator'])]);
  await user.order('t1');
  await shop.reached('charge');
  await supervisor.stop('SIGKILL');
  rmSync(join(shop.folder, 'own'), { recursive: true });
  await server.kill();
  await workers.printed(/lost the connection/);
  release();
  await server.start();
  await supervise();

  await user.sees('t1', 'succeeded');
  expect(shop.calls()).toEqual(CALLS);
  expect(await shop.json(['list', '--data', 'own'])).toEqual([await user.show('t1')]);
});

it('commands that open the local store beside a busy `serve` lose no commit', async () => {
  const shop = await makeShop({ bus: local, keys: { limits: { lease: '30s' } } });
  const [user, ids] = [await shop.user(), []];
  await shop.serve();
  let isBusy = true;
  const ordering = (async () => {
    while (isBusy) await user.wait((await user.order(`t${ids.push(`t${ids.length + 1}`)}`)).task_id);
  })();
  for (const id of ['c1', 'c2', 'c3']) {
    const commands = [
      ['list', '--limit', '1'],
      ['submit', 'loop.yaml', `Order ${id}`, '--id', id, '--wait'],
    ];
    for (const { code } of await Promise.all(commands.map((args) => shop.run(args)))) expect(code).toBe(0);
  }
  isBusy = false;
  await ordering;
  expect(await user.list({ status: 'succeeded' })).toHaveLength(ids.length + 3);
  for (const id of ids) expect(shop.calls(id)).toEqual(CALLS);
});
