/**
 * The time from one turn of a thread to the next, with 20 and with 200 tasks queued. The role is a function.
 *
 *   node bench/service/thread.js [--nats]
 */
import { defineLoop } from '../../dist/index.js';
import { median, withRuntime } from './world.js';

const rows = [];
for (const length of [20, 200]) {
  await withRuntime(async (runtime) => {
    const times = [];
    const run = () => String(times.push(performance.now()));
    const loop = defineLoop({ roles: [{ name: 'clerk', run }], loop: { type: 'pipeline' } });
    const queued = await runtime.submitBatch(
      loop,
      Array.from({ length }, (_, n) => ({ goal: `Turn ${n}` })),
      { thread: 'chat' },
    );
    await runtime.serve(loop);
    await runtime.wait(queued.at(-1).task_id);
    const turns = times.slice(1).map((at, n) => Math.round(at - times[n]));
    rows.push({
      queued: length,
      'first 19 turns, median ms': median(turns.slice(0, 19)),
      'all, median ms': median(turns),
      'slowest ms': Math.max(...turns),
    });
  });
}
console.table(rows);
