/** Loopwright through its library, on the local bus or on one NATS server. */
import { join } from 'node:path';
import { openRuntime } from '../../../dist/index.js';
import { CURRENT_SERVER, startNats } from '../../../test/support/nats.js';
import { loopFor } from '../loop.js';

export async function open(folder, { nats, sync }) {
  const server = nats && (await startNats({ program: CURRENT_SERVER, jetstream: sync ? 'sync_interval: always' : '' }));
  const runtime = await openRuntime({ data: join(folder, 'data'), nats: server?.url, env: {} });
  return {
    store: server?.folder ?? folder,
    prepare(shape) {
      const loop = loopFor(shape);
      return async () => {
        const { status, reason, usage } = await runtime.run(loop);
        if (status !== 'succeeded') throw new Error(reason);
        return usage.model_calls + usage.tool_calls;
      };
    },
    async close() {
      await runtime.close();
      await server?.stop();
    },
  };
}
