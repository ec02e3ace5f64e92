/** Restate: one service handler in which each model call and tool call is a `ctx.run`, with its server beside it. */
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:http2';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import * as restate from '@restatedev/restate-sdk';
import { connect } from '@restatedev/restate-sdk-clients';
import { freePort } from '../../../test/support/nats.js';
import { reply, toolResult } from '../workload.js';

const PROGRAM = `../node_modules/@restatedev/restate-server-${process.platform}-${process.arch}/bin/restate-server`;

const review = restate.service({
  name: 'review',
  handlers: {
    async run(ctx, { rounds, toolCalls }) {
      const messages = [];
      for (let round = 0; round < rounds; round++) {
        for (let call = 0; call < toolCalls; call++) {
          messages.push(await ctx.run('writer', reply));
          messages.push(await ctx.run('look', toolResult));
        }
        messages.push(await ctx.run('writer', reply));
        messages.push(await ctx.run('validator', reply));
      }
      return messages.length;
    },
  },
});

export async function open(folder, { partitions }) {
  const [node, ingress, admin] = [await freePort(), await freePort(), await freePort()];
  const env = {
    RESTATE_BASE_DIR: folder,
    RESTATE_BIND_ADDRESS: `127.0.0.1:${node}`,
    RESTATE_ADVERTISED_ADDRESS: `http://127.0.0.1:${node}`,
    RESTATE_INGRESS__BIND_ADDRESS: `127.0.0.1:${ingress}`,
    RESTATE_ADMIN__BIND_ADDRESS: `127.0.0.1:${admin}`,
    RESTATE_DISABLE_TELEMETRY: 'true',
    DO_NOT_TRACK: '1',
    RESTATE_LOG_FILTER: 'off',
    ...(partitions && { RESTATE_DEFAULT_NUM_PARTITIONS: String(partitions) }),
  };
  const server = spawn(fileURLToPath(new URL(PROGRAM, import.meta.url)), ['--no-logo'], {
    env,
    stdio: ['ignore', 'ignore', 'inherit'],
  });
  process.once('exit', () => server.kill('SIGKILL'));
  const endpoint = createServer(restate.createEndpointHandler({ services: [review], logger: () => {} })).listen(
    0,
    '127.0.0.1',
  );
  await once(endpoint, 'listening');

  const body = JSON.stringify({ uri: `http://127.0.0.1:${endpoint.address().port}` });
  const register = () =>
    fetch(`http://127.0.0.1:${admin}/deployments`, {
      method: 'POST',
      headers: { 'content-type': 'application/json' },
      body,
    });
  while (!(await register().catch(() => undefined))?.ok) {
    if (server.exitCode !== null) throw new Error('restate-server did not start');
    await sleep(200);
  }
  const client = connect({ url: `http://127.0.0.1:${ingress}` }).serviceClient(review);
  while (!(await client.run({ rounds: 1, toolCalls: 0 }).catch(() => 0))) await sleep(200);
  return {
    store: folder,
    prepare: (shape) => () => client.run(shape),
    async close() {
      server.kill('SIGKILL');
      await once(server, 'exit');
      endpoint.close();
    },
  };
}
