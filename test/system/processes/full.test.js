/** A store that runs out of room. */
import { execFileSync } from 'node:child_process';
import { jetstreamManager } from '@nats-io/jetstream';
import { connect } from '@nats-io/transport-node';
import { expect, it, onTestFinished } from 'vitest';
import { buses } from '../../support/cli.js';
import { findProgram } from '../../support/programs.js';
import { CALLS, makeShop } from './shop.js';

const [, nats] = buses();

it('a full NATS log refuses new work clearly, keeps the result in hand, and is freed by `prune`', async () => {
  const shop = await makeShop({ bus: nats, keys: { limits: { lease: '2s' } } });
  const [user, server] = await Promise.all([shop.user(), shop.serve()]);
  const old = ['t1', 't2', 't3'];
  for (const id of old) await user.wait((await user.order(id)).task_id);
  const release = shop.hold('charge');
  await user.order('t4');
  await shop.reached('charge', 't4');

  const client = await connect({ servers: shop.env.NATS_URL });
  onTestFinished(() => client.close());
  const { streams } = await jetstreamManager(client);
  const { config, state } = await streams.info(`${shop.env.LOOP_PREFIX.toUpperCase()}_LOG`);
  await streams.update(config.name, { max_bytes: state.bytes + 1 });
  release();
  await server.printed(/store is full.*loopwright prune/);
  const refused = await shop.run(['submit', 'loop.yaml', 'Order t5']);
  expect([refused.code, refused.stderr]).toEqual([1, expect.stringMatching(/store is full.*Nothing stored before/)]);

  expect((await user.prune({ olderThan: '0s' })).sort()).toEqual(old);
  await user.sees('t4', 'succeeded');
  expect([shop.calls('t4'), await user.list()]).toMatchObject([CALLS, [{ task_id: 't4' }]]);
  await expect(user.order('t1')).rejects.toThrow(/was pruned/);
});

it('a full disk stops `run` with a clear error, and it carries on when there is room', async ({ skip }) => {
  skip(!findProgram('prlimit'), 'prlimit, which stands in for a full disk, is only on Linux');
  const shop = await makeShop();
  const release = shop.hold('think 3');
  const args = ['run', 'loop.yaml', 'Order t1', '--id', 't1'];
  const run = shop.start(args);
  await shop.reached('think 3');
  execFileSync('prlimit', ['--pid', String(run.pid), '--fsize=8192']);
  release();
  expect(await run.exited).toMatchObject({ code: 1, stderr: expect.stringMatching(/disk is full.*free some space/) });
  expect(run.stderr).not.toMatch(/^\s+at /m);

  expect((await shop.json(args)).status).toBe('succeeded');
  expect(shop.calls()).toEqual(CALLS.toSpliced(4, 0, 'think 3'));
});
