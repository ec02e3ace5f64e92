import { expect, it, onTestFinished } from 'vitest';
import { openRuntime } from '../../src/index.ts';
import { withFunction } from '../runtime/client/service.js';
import { startNats } from '../support/nats.js';
import { tempFolder } from '../support/runtime.js';
import { startService } from './harness.js';

it('stays alive, is not ready and gives no stale gauges while NATS is away, and takes the task once it is back', async () => {
  const server = await startNats();
  onTestFinished(() => server.stop());
  const runtime = await openRuntime({ data: tempFolder(), nats: server.url, env: { LOG_LEVEL: 'silent' } });
  onTestFinished(() => runtime.close());
  const { get, post } = await startService(
    { open: () => runtime },
    withFunction(() => 'Done'),
  );

  await server.kill();
  const submitted = post('/tasks', { id: 't', goal: 'Go' });
  const [health, readiness, metrics] = await Promise.all(['/healthz', '/readyz', '/metrics'].map((path) => get(path)));
  expect([health.status, readiness.status]).toEqual([200, 503]);
  expect(metrics.body).toContain('loopwright_queues_readable 0');
  expect(metrics.body).not.toContain('loopwright_queue_depth');

  await server.start();
  expect((await submitted).status).toBe(202);
  await expect.poll(async () => (await get('/readyz')).status).toBe(200);
  expect((await runtime.wait('t')).output).toBe('Done');
});
