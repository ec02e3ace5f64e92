/** One runtime's turn, in a process of its own: `trial.js RUNTIME OPTIONS`. Prints its figures as JSON. */
import { bytesIn, inTempFolder, median, repeat, throughput, timed } from './measure.js';
import { long, REVIEW, stepsOf } from './workload.js';

const { open } = await import(`./runtimes/${process.argv[2]}.js`);
const options = JSON.parse(process.argv[3] ?? '{}');

function taskOf(runtime, shape) {
  const task = runtime.prepare(shape);
  return async () => {
    const steps = await task();
    if (steps !== stepsOf(shape)) throw new Error(`A task took ${steps} steps, not ${stepsOf(shape)}`);
    return steps;
  };
}

const withRuntime = (work) =>
  inTempFolder(async (folder) => {
    const runtime = await open(folder, options);
    return work(runtime).finally(runtime.close);
  });

async function growth(runtime, steps, tasks) {
  const task = taskOf(runtime, long(steps));
  const size = () => {
    runtime.settle?.();
    return bytesIn(runtime.store);
  };
  await task();
  const before = size();
  const times = [];
  while (times.length < tasks) times.push(await timed(task));
  return { ms: median(times), bytes: (size() - before) / tasks };
}

const speed = await withRuntime(async (runtime) => {
  const task = taskOf(runtime, REVIEW);
  await repeat(task, 200, 100);
  const hundred = await repeat(task, 600, 100);
  await repeat(task, 600, 100);
  return { hundred, warm: await repeat(task, 600, 100), one: await throughput(task, 1, 1500) };
});
const sizes =
  options.sizes &&
  (await withRuntime(async (runtime) => {
    await throughput(taskOf(runtime, long(50)), 1, 500);
    const [short, tall] = [await growth(runtime, 50, 15), await growth(runtime, 500, 3)];
    return { ms50: short.ms, ms500: tall.ms, bytes50: short.bytes, bytes500: tall.bytes };
  }));
process.stdout.write(JSON.stringify({ ...speed, ...sizes }), () => process.exit(0));
