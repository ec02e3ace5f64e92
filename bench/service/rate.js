/**
 * 200 tasks over three `serve` processes, against a stand-in endpoint that refuses a fifth request within any second.
 * Twenty of them have low priority, and ten of high priority come when a fifth are done.
 *
 *   node bench/service/rate.js [--nats] [--tasks 200]
 */
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { loadLoop } from '../../dist/index.js';
import { startModelServer } from '../../test/support/model-server.js';
import { flags, withRuntime } from './world.js';

const PER_SECOND = 4;
const MAIN = fileURLToPath(new URL('../../dist/cli/main.js', import.meta.url));
const total = Number(flags.tasks ?? 200);

const accepted = [];
let refused = 0;
const endpoint = await startModelServer(async (request) => {
  const at = performance.now();
  if (at - (accepted.at(-PER_SECOND)?.at ?? -Infinity) < 1000) {
    refused += 1;
    return { status: 429, body: { error: { message: 'Too many requests' } } };
  }
  accepted.push({ at, priority: /Priority (\w+)/.exec(JSON.stringify(request))[1] });
  await sleep(300);
  return 'Done';
});

await withRuntime(async (runtime, { data, nats }) => {
  const file = join(data, 'desk.yaml');
  const models = { paced: { model: 'stand-in', base_url: endpoint.url, rate: { requests: 60 * PER_SECOND } } };
  writeFileSync(
    file,
    JSON.stringify({ models, roles: [{ name: 'clerk', model: 'paced' }], loop: { type: 'pipeline' } }),
  );
  const args = [MAIN, 'serve', file, '--data', data, '--log-level', 'warn', ...(nats ? ['--nats', nats] : [])];
  const workers = [1, 2, 3].map(() => spawn(process.execPath, args, { stdio: ['ignore', 'ignore', 'pipe'] }));
  try {
    await Promise.all(workers.map(({ stderr }) => once(stderr, 'data')));
    const loop = await loadLoop(file);
    const submit = (length, priority) =>
      runtime.submitBatch(
        loop,
        Array.from({ length }, () => ({ goal: `Priority ${priority}`, priority })),
      );
    const queued = [...(await submit(total - 30, 'normal')), ...(await submit(20, 'low'))];
    while (accepted.length < total / 5) await sleep(50);
    const before = accepted.length;
    queued.push(...(await submit(10, 'high')));
    let succeeded = 0;
    for (const { task_id } of queued) succeeded += Number((await runtime.wait(task_id)).status === 'succeeded');

    const seconds = (accepted.at(-1).at - accepted[0].at) / 1000;
    const last = (priority) => accepted.findLastIndex((call) => call.priority === priority) + 1;
    console.table({
      succeeded: `${succeeded} of ${total}`,
      'share of the rate': `${((100 * (accepted.length - 1)) / seconds / PER_SECOND).toFixed(1)}%`,
      'refused with 429': refused,
      'calls until the 10 of high priority were made': last('high') - before,
      'of low priority, made before the last normal one': accepted
        .slice(0, last('normal'))
        .filter(({ priority }) => priority === 'low').length,
    });
  } finally {
    await Promise.all(workers.map((worker) => worker.kill() && once(worker, 'exit')));
  }
});
await endpoint.close();
