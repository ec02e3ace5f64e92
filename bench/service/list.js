/**
 * `list` over 100,000 queued tasks of 1,000 customers and 10,000 threads. Each figure is the median of five calls.
 *
 *   node bench/service/list.js [--nats] [--tasks 100000]
 */
import { defineLoop } from '../../dist/index.js';
import { between, flags, median, now, withRuntime } from './world.js';

const total = Number(flags.tasks ?? 100_000);
const QUERIES = {
  'a label': { labels: { customer: 'c7' }, limit: 50 },
  'two labels': { labels: { plan: 'pro', customer: 'c8' }, limit: 50 },
  'a thread': { thread: 'chat7' },
  'common text': { search: 'parcel', limit: 50 },
  'text of the oldest task': { search: 'order #0 ' },
};

await withRuntime(async (runtime) => {
  const loop = defineLoop({ roles: [{ name: 'clerk', run: () => 'Done' }], loop: { type: 'pipeline' } });
  const tasks = Array.from({ length: total }, (_, n) => ({
    goal: `The parcel of order #${n} has not come, and the customer would like to have the money back`,
    thread: `chat${n % 10_000}`,
    labels: { customer: `c${n % 1000}`, plan: n % 2 ? 'free' : 'pro' },
  }));
  await runtime.submitBatch(loop, tasks);

  async function time(query) {
    const began = now();
    const { length: found } = await runtime.list(query);
    return { found, ...between(began, now()) };
  }
  const rows = { "first call, which builds this machine's view": await time({ limit: 1 }) };
  for (const [name, query] of Object.entries(QUERIES)) {
    const runs = [];
    while (runs.length < 5) runs.push(await time(query));
    rows[name] = {
      found: runs[0].found,
      ms: median(runs.map(({ ms }) => ms)),
      cpu: median(runs.map(({ cpu }) => cpu)),
    };
  }
  console.table(rows);
});
