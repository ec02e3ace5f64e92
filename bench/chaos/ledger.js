/** The world outside Loopwright: a scripted model and a payment service, which write down every request they get. */
import { setTimeout as sleep } from 'node:timers/promises';
import { callTool, finalAnswer } from '../../dist/testing/index.js';
import { startModelServer } from '../../test/support/model-server.js';

const STEPS = {
  charge: (order) => callTool('charge', { order }),
  report: (order) => finalAnswer(`${order} is settled`),
  review: () => finalAnswer({ pass: true, findings: [] }),
};

function stepOf({ tools, messages }) {
  if (!tools.some((tool) => tool.function.name === 'charge')) return 'review';
  return messages.some(({ role }) => role === 'tool') ? 'report' : 'charge';
}

/**
 * An entry is `{ order, step, sender, at, open }`. A payment's step is `payment`, and the sender is the API key, which
 * each process has its own of. A reply's thought is its entry's index, by which it is found in the journals.
 */
export async function startLedger(between) {
  const entries = [];
  const server = await startModelServer(async (request, { headers }) => {
    const [order] = /order-\d+/.exec(JSON.stringify(request));
    const step = request.messages ? stepOf(request) : 'payment';
    const entry = { order, step, sender: headers.authorization.split(' ')[1], at: Date.now(), open: true };
    const index = entries.push(entry) - 1;
    await sleep(between(100, 400));
    entry.open = false;
    return step === 'payment' ? { status: 200 } : { ...STEPS[step](order), content: String(index) };
  });
  return { entries, url: server.url, close: server.close };
}
