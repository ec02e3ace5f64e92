/**
 * The time from one turn of a thread to the next, with 20 and with 200 tasks queued. The role is a function.
 *
 *   node bench/service/thread.js [--nats]
 */
import { defineLoop } from '../../dist/index.js';
import { between, median, now, withRuntime } from './world.js';

const rows = [];
// The first pass only warms the process up.
for (const length of [200, 20, 200]) {
  await withRuntime(async (runtime) => {
    const times = [];
    const run = () => String(times.push(now()));
    const loop = defineLoop({ roles: [{ name: 'clerk', run }], loop: { type: 'pipeline' } });
    const queued = await runtime.submitBatch(
      loop,
      Array.from({ length }, (_, n) => ({ goal: `Turn ${n}` })),
      { thread: 'chat' },
    );
    await runtime.serve(loop);
    await runtime.wait(queued.at(-1).task_id);
    // The first turns are those that have the whole queue behind them.
    const turns = times.slice(1, 20).map((at, n) => between(times[n], at));
    const whole = between(times[0], times.at(-1));
    rows.push({
      queued: length,
      'first 19, median ms': median(turns.map(({ ms }) => ms)),
      'first 19, median cpu': median(turns.map(({ cpu }) => cpu)),
      'all, mean ms': Math.round(whole.ms / (length - 1)),
      'all, mean cpu': Math.round(whole.cpu / (length - 1)),
    });
  });
}
console.table(rows.slice(1));
