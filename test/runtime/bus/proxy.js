import { once } from 'node:events';
import { createConnection, createServer } from 'node:net';
import { onTestFinished } from 'vitest';
import { gate } from './harness.js';

/**
 * Stands between a bus and its server. It keeps back the request that matches `hold`, and all after it, until
 * `release`. It loses one answer that matches `lose`, along with the connection, once `meanwhile` has run.
 */
export async function proxyTo(server, hold) {
  const [reached, released] = [gate(), gate()];
  const proxy = { sent: '', reached: reached.passed, release: released.open };
  const listener = createServer((near) => {
    const far = createConnection(server.port, '127.0.0.1');
    far.on('data', async (chunk) => {
      if (!proxy.lose?.test(chunk)) return near.write(chunk);
      proxy.lose = undefined;
      await proxy.meanwhile?.();
      near.destroy();
    });
    near.on('data', async (chunk) => {
      proxy.sent += chunk;
      if (hold && new RegExp(`STREAM.${hold} `, 's').test(proxy.sent)) {
        reached.open();
        await released.passed;
      }
      far.write(chunk);
    });
    for (const socket of [near, far]) socket.on('error', () => {}).on('close', () => near.destroy() && far.destroy());
  }).listen(0, '127.0.0.1');
  await once(listener, 'listening');
  onTestFinished(() => void listener.close());
  return Object.assign(proxy, { url: `nats://127.0.0.1:${listener.address().port}` });
}
