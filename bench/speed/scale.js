/** How Loopwright bears size and time: `node --expose-gc scale.js TRIAL [local|nats]`. */
import { execFileSync, fork, spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { connect } from '@nats-io/transport-node';
import { openRuntime } from '../../dist/index.js';
import { CURRENT_SERVER, startNats } from '../../test/support/nats.js';
import { loopFor } from './loop.js';
import { inTempFolder, median, repeat, throughput, timed } from './measure.js';
import { long, REVIEW } from './workload.js';

const MB = 2 ** 20;
const path = (relative) => fileURLToPath(new URL(relative, import.meta.url));
const CLI = path('../../dist/cli/main.js');

/** In MB. `own` leaves out mapped files, such as the local store, which the kernel can drop at any time. */
function memory() {
  globalThis.gc();
  const status = readFileSync('/proc/self/status', 'utf8');
  const field = (name) => Math.round(Number(new RegExp(`${name}:\\s*(\\d+)`).exec(status)[1]) / 1024);
  return { heap: Math.round(process.memoryUsage().heapUsed / MB), own: field('RssAnon'), peak: field('VmHWM') };
}

function taskOf(run, expected = 'succeeded') {
  return async () => {
    const { status, reason, usage } = await run();
    if (status !== expected) throw new Error(`A task is ${status}: ${reason}`);
    return usage.model_calls + usage.tool_calls;
  };
}

async function medianOf(times, work) {
  const values = [];
  while (values.length < times) values.push(await work());
  return Number(median(values).toFixed(2));
}

async function startWorker(place, options) {
  const settings = { place, roles: ['writer', 'validator'], ...options };
  const child = fork(path('worker.js'), [JSON.stringify(settings)], { execArgv: [] });
  await once(child, 'message');
  return () => {
    child.disconnect();
    return once(child, 'exit');
  };
}

/** Steps a second of one, two and four workers, with the supervisor and the submitter in this process. */
async function withWorkers(runtime, place, options, tasksEach) {
  const loop = loopFor(REVIEW);
  const task = taskOf(() => runtime.submit(loop, { wait: true }));
  const [stops, speeds] = [[], {}];
  await runtime.serve(loop, { roles: ['supervisor'] });
  for (const count of [1, 2, 4]) {
    while (stops.length < count) stops.push(await startWorker(place, options));
    speeds[count] = Math.round(await repeat(task, count * tasksEach, count * Math.min(tasksEach, 96)));
  }
  await Promise.all(stops.map((stop) => stop()));
  return speeds;
}

const TRIALS = {
  /** The store is filled with tasks of two steps, to keep the trial short. */
  async stored(runtime, place) {
    const [review, short] = [loopFor(REVIEW), loopFor(long(2))];
    const speed = () =>
      medianOf(3, () =>
        throughput(
          taskOf(() => runtime.run(review)),
          100,
          2000,
        ),
      );
    const flags = ['--data', place.data, ...(place.nats ? ['--nats', place.nats] : []), '--limit', '50'];
    let count = 0;
    const fill = (total) =>
      repeat(
        taskOf(() => runtime.run(short, { id: `t${count++}` })),
        total - count,
      );
    const anyTask = () => `t${Math.floor(Math.random() * count)}`;
    const reads = async () => ({
      showMs: await medianOf(201, () => timed(() => runtime.show(anyTask()))),
      showAgainMs: await medianOf(201, async () => {
        const { task_id } = await runtime.show(anyTask());
        return timed(() => runtime.show(task_id));
      }),
      listMs: await medianOf(51, () => timed(() => runtime.list({ limit: 50, after: `t${count - 1}` }))),
      commandListMs: await medianOf(5, () => timed(() => execFileSync(process.execPath, [CLI, 'list', ...flags]))),
      workerStartMs: await medianOf(3, async () => {
        const began = performance.now();
        const stop = await startWorker(place, { delayMs: 0, roles: undefined });
        const ms = performance.now() - began;
        await stop();
        return ms;
      }),
    });
    await fill(1000);
    const few = { ...(await reads()), stepsPerSecond: await speed() };
    await fill(100_000);
    return { few, many: { ...(await reads()), stepsPerSecond: await speed() } };
  },

  async flight(runtime) {
    let waiting = 0;
    let release;
    const allAsking = new Promise((resolve) => {
      release = resolve;
    });
    let held;
    // The model answers nobody until all 10,000 tasks are waiting for it.
    function pause() {
      if (++waiting === 10_000) {
        held = memory();
        release();
      }
      return allAsking;
    }
    const loop = loopFor(REVIEW, { pause });
    await repeat(
      taskOf(() => runtime.run(loop)),
      10_000,
      10_000,
    );
    return { held, after: memory() };
  },

  async waiting(runtime) {
    const loop = loopFor(REVIEW, { gated: true });
    const task = taskOf(() => runtime.run(loop), 'waiting');
    await runtime.serve(loop, { concurrency: 200 });
    await repeat(task, 5000);
    const few = memory();
    await repeat(task, 95_000);
    return { few, many: memory() };
  },

  async soak(runtime) {
    const loop = loopFor(REVIEW, { pause: () => sleep(50) });
    await runtime.serve(loop);
    let tasks = 0;
    const task = taskOf(() => runtime.submit(loop, { id: `t${tasks++}`, wait: true }));
    const minutes = [];
    while (minutes.length < 60) {
      await throughput(task, 8, 60_000);
      minutes.push(memory());
    }
    return { tasks, heap: minutes.map(({ heap }) => heap), own: minutes.map(({ own }) => own) };
  },

  /** What the runtime sends to NATS for each further step of a task, and for a review, by kind of subject. */
  async traffic(runtime, { nats }) {
    if (!nats) throw new Error('This trial listens on NATS.');
    const listener = await connect({ servers: nats });
    let subjects = [];
    listener.subscribe('>', { callback: (_, { subject }) => subjects.push(subject) });
    async function sentFor(shape) {
      const loop = loopFor(shape);
      const task = taskOf(() => runtime.run(loop));
      await task();
      await listener.flush();
      subjects = [];
      await repeat(task, 10, 1);
      await listener.flush();
      const each = (pattern) => subjects.filter((subject) => pattern.test(subject)).length / 10;
      return {
        appends: each(/^loop\.log\./),
        reads: each(/^\$JS\.API\.(DIRECT\.GET|STREAM\.MSG\.GET|CONSUMER\.CREATE)/),
      };
    }
    const [short, tall, review] = [await sentFor(long(10)), await sentFor(long(110)), await sentFor(REVIEW)];
    await listener.close();
    return { step: { appends: (tall.appends - short.appends) / 100, reads: (tall.reads - short.reads) / 100 }, review };
  },

  workers: (runtime, place) => withWorkers(runtime, place, { delayMs: 200, concurrency: 8 }, 48),
  cores: (runtime, place) => withWorkers(runtime, place, { delayMs: 0, concurrency: 100 }, 400),

  /** From starting `run` again, after it was killed in a model call, until the model is asked again. */
  async resume(_, { data, nats }) {
    const model = createServer().listen(0, '127.0.0.1');
    await once(model, 'listening');
    const file = join(data, 'loop.yaml');
    writeFileSync(
      file,
      'name: resume\ntask: Write a draft\nroles: [{ name: writer, model: small }]\nloop: { type: pipeline }\n',
    );
    const env = {
      LOG_LEVEL: 'warn',
      LOOP_MODEL: 'silent',
      OPENAI_API_KEY: 'none',
      OPENAI_BASE_URL: `http://127.0.0.1:${model.address().port}`,
      NATS_URL: nats,
    };
    async function runUntilAsked(id) {
      const child = spawn(process.execPath, [CLI, 'run', file, '--id', id, '--data', data, '--json'], {
        env,
        stdio: ['ignore', 'ignore', 'inherit'],
      });
      const exited = once(child, 'exit');
      const ms = await timed(() => Promise.race([once(model, 'request'), exited]));
      if (!child.kill('SIGKILL')) throw new Error('`run` ended before it asked the model.');
      await exited;
      return ms;
    }
    let tasks = 0;
    const resumeMs = await medianOf(5, () => runUntilAsked(`t${++tasks}`).then(() => runUntilAsked(`t${tasks}`)));
    model.close();
    return { resumeMs };
  },

  async help(runtime, { data }) {
    for (let count = 0; count < 20; count++) await runtime.run(loopFor(REVIEW));
    const start = (...args) => medianOf(21, () => timed(() => execFileSync(process.execPath, args)));
    return {
      nodeMs: await start('-e', ''),
      helpMs: await start(CLI, '--help'),
      listMs: await start(CLI, 'list', '--data', data),
    };
  },
};

const [name, bus = 'local'] = process.argv.slice(2);
if (!Object.hasOwn(TRIALS, name) || !globalThis.gc) {
  console.error(`Usage: node --expose-gc bench/speed/scale.js ${Object.keys(TRIALS).join('|')} [local|nats]`);
  process.exit(2);
}
await inTempFolder(async (data) => {
  const server = bus === 'nats' ? await startNats({ program: CURRENT_SERVER }) : undefined;
  const place = { data, nats: server?.url, env: {} };
  const runtime = await openRuntime(place);
  try {
    console.log(name, bus, JSON.stringify(await TRIALS[name](runtime, place)));
  } finally {
    await runtime.close();
    await server?.stop();
  }
});
