/**
 * The web page's requests over 100,000 queued tasks, and 250 that wait at a gate. The server and its client share this
 * process. `first` is the first call, and the other figures are the medians of the five after it.
 *
 *   node bench/service/page.js [--nats] [--tasks 100000]
 */
import { defineLoop } from '../../dist/index.js';
import { servePage } from '../../dist/web/server.js';
import { between, flags, median, now, withRuntime } from './world.js';

const WAITING = 250;
const total = Number(flags.tasks ?? 100_000);
const REQUESTS = {
  'the newest page': 'tasks',
  'a page in the middle': `tasks?after=t${total / 2}`,
  'status, loop and label': 'tasks?status=queued&loop=desk&label.customer=c7',
  'common words': 'tasks?q=money+parcel',
  'words that no task has': 'tasks?q=parcel+zanzibar',
  'the same, within a loop': 'tasks?q=parcel+zanzibar&loop=desk',
  "the inbox's count": 'open',
  'the inbox': 'inbox',
  "a task's first event": 'feed?task=gate0',
  'workers and queues': 'status',
};

await withRuntime(async (runtime) => {
  const roles = [{ name: 'clerk', run: () => 'Done' }];
  const tasks = Array.from({ length: total }, (_, n) => ({
    id: `t${n}`,
    goal: `The parcel of order #${n} has not come, and the customer would like to have the money back`,
    labels: { customer: `c${n % 1000}` },
  }));
  await runtime.submitBatch(defineLoop({ name: 'desk', roles, loop: { type: 'pipeline' } }), tasks);
  const states = { gate: { ask: 'Go on?', next: 'work' }, work: { role: 'clerk', next: 'done' } };
  const gated = defineLoop({ name: 'gated', task: 'Ask', roles, loop: { type: 'machine', initial: 'gate', states } });
  for (let n = 0; n < WAITING; n += 1) await runtime.run(gated, { id: `gate${n}` });
  // This builds the machine's view of the index, which list.js measures.
  await runtime.list({ limit: 1, status: 'queued' });
  const page = await servePage({ runtime, log: console, port: 0 });

  async function time(path) {
    const began = now();
    const response = await fetch(`${page.url}api/${path}`);
    if (!response.ok) throw new Error(await response.text());
    for await (const _ of response.body) if (path.startsWith('feed')) break;
    return between(began, now());
  }
  const rows = {};
  for (const [name, path] of Object.entries(REQUESTS)) {
    const [first, runs] = [await time(path), []];
    while (runs.length < 5) runs.push(await time(path));
    rows[name] = {
      'first cpu': first.cpu,
      cpu: median(runs.map(({ cpu }) => cpu)),
      ms: median(runs.map(({ ms }) => ms)),
    };
  }
  await page.close();
  console.table(rows);
});
