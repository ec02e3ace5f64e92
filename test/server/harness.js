/** A service on a test's own bus, and a client for it. */
import { onTestFinished } from 'vitest';
import { serveHttp } from '../../src/index.ts';
import { callTool } from '../../src/testing/index.ts';
import { desk } from '../runtime/client/service.js';
import { httpClient } from '../support/http.js';

export async function startService(world, loop, options = {}) {
  const runtime = await world.open();
  const service = await serveHttp(runtime, loop, { port: 0, ...options });
  onTestFinished(() => service.stop({ drain: '0s' }));
  return { ...service, ...httpClient(service.url, options.token), runtime };
}

/** Its scripted model asks for a refund, which needs approval, and answers with the result. */
export function refundDesk(rest) {
  const paid = [];
  const refund = {
    name: 'refund',
    description: 'Pays back',
    parameters: { type: 'object', properties: { cents: { type: 'integer' } } },
    run: ({ cents }) => paid.push(cents) && `Paid ${cents}`,
  };
  const repeat = ({ messages }) => messages.findLast(({ role }) => role === 'tool').content;
  return { paid, ...desk([callTool('refund', { cents: 900 }), repeat], { tools: [refund], ...rest }) };
}

/** A function role that answers when the test lets it. `started` has each call's `finish` and `signal`. */
export function heldRole() {
  const started = [];
  const run = (_, { signal }) => new Promise((finish) => started.push({ finish, signal }));
  return { started, run };
}
