/** Runs one seed: it picks a workload, a deployment and a mix of faults, heals the world, and checks what happened. */
import { createHash } from 'node:crypto';
import { violationsOf } from './checks.js';
import { answerQuestions, bringTasks, serveExternally } from './people.js';
import { Scene } from './scene.js';
import { loopOf, WORKLOADS } from './workloads.js';
import { World } from './world.js';

/** The highest chance of each fault. A seed leaves some kinds out, since one kind can hide another. */
export const FAULTS = {
  crash: 0.03,
  freeze: 0.03,
  shutdown: 0.5,
  outage: 0.02,
  delay: 0.05,
  duplicate: 0.3,
  'late mail': 0.2,
  'lost acknowledgement': 0.2,
  'lost heartbeat': 0.5,
  'lost hint': 1,
  'lost views': 0.2,
  'early timer': 0.5,
  skew: 0.5,
  'model failure': 0.15,
  'endpoint outage': 0.3,
};

/** Well short of the default `max_outage`. */
const LONGEST_OUTAGE_MS = 60_000;
const STORM_MS = 20_000;
/** A task that has not ended this long after the last fault has hung. */
const HEALING_MS = 120_000;

/** The runtime times tools and models with Node's own timers, so those follow the simulated clock too. */
function takeOverTime(stage) {
  const { setTimeout: later, clearTimeout: clear } = globalThis;
  // LMDB renews its snapshot with a timer of no length, which is not the runtime's.
  globalThis.setTimeout = (action, ms, ...rest) =>
    ms > 1 && stage.scene?.world.current
      ? { cancelTimer: stage.scene.world.current.after(ms, action) }
      : later(action, ms, ...rest);
  globalThis.clearTimeout = (timer) => (timer?.cancelTimer ? timer.cancelTimer() : clear(timer));
  performance.now = () => stage.scene?.world.now ?? 0;
  process.on('unhandledRejection', (error) => stage.scene.complain(error));
}

const stage = {};

const NAMES = Object.keys(WORKLOADS);
export const workloadOf = (seed) => NAMES[seed % NAMES.length];

/** `machines` are open LMDB views. Gives the function that runs a seed; one runs at a time. */
export function simulator(product, machines) {
  const loops = new Map();
  if (!stage.isSet) takeOverTime(Object.assign(stage, { isSet: true }));

  async function loopsOf(workload) {
    const { limits, raised, deploy } = workload;
    const later = deploy?.upgrades ? await product.nextRelease() : product;
    return {
      loop: loopOf(product.defineLoop, stage, workload, limits),
      raised: raised && loopOf(product.defineLoop, stage, workload, raised),
      next: deploy && { product: later, loop: loopOf(later.defineLoop, stage, workload, limits, deploy.tools) },
    };
  }

  return async (seed) => {
    const world = new World(seed);
    const name = workloadOf(seed);
    const workload = WORKLOADS[name];
    if (!loops.has(name)) loops.set(name, await loopsOf(workload));
    const { loop, raised, next } = loops.get(name);
    const scene = new Scene(world, { product, machines });
    stage.scene = scene;
    for (const [fault, most] of Object.entries(FAULTS))
      if (world.random() < 0.7) world.rates[fault] = most * world.random();
    world.after(STORM_MS, () => {
      world.rates = {};
    });

    if (world.strikes('endpoint outage')) {
      const from = world.now + world.between(0, 2000);
      scene.outage = { from, to: from + world.between(5000, LONGEST_OUTAGE_MS) };
    }

    const thread = world.random() < 0.25 ? 'chat' : undefined;
    const tasks = (thread || world.random() < 0.2 ? ['t1', 't2'] : ['t1']).map((id) => ({
      id,
      options: { id, goal: `The goal of ${id}`, input: workload.input, thread },
      cancelAfter: world.random() < 0.2 ? world.between(0, world.pick([100, 5000])) : undefined,
    }));
    const roles = workload.roles.filter(({ external }) => !external).map((role) => role.name);
    let version = { product, loop };
    const servers = [];
    const startServers = () => {
      for (const served of [['supervisor'], ['supervisor'], roles, roles, undefined])
        servers.push(scene.serve(version, served));
    };
    if (next)
      world.after(world.between(0, world.pick([300, 3000])), () => {
        version = next;
        void replaceInTurn(world, servers, next);
      });
    // Commands stay on the first release, and a loop belongs to the release that defined it.
    const loopNow = () => (version.product === product ? version.loop : loop);
    const isHosted = world.random() < 0.2;
    for (const role of workload.roles) if (role.external) serveExternally(scene, loop.definition.name, role.name);
    answerQuestions(scene);
    if (!isHosted) startServers();
    // After `run`, servers take whatever it left in the mailboxes.
    void bringTasks(scene, { tasks, loopNow, raised, isHosted }).then(() => isHosted && startServers());
    await world.run(Math.max(STORM_MS, scene.outage.to - world.now) + HEALING_MS);

    const readings = machines.map(() => ({}));
    for (const [index, views] of machines.entries()) void read(scene, product, tasks, views, readings[index]);
    await world.run(1000);

    const { log, mail, dead } = scene.broker;
    const history = JSON.stringify([log, mail.map(({ data, count }) => [data, count]), dead, scene.toolRuns]);
    return {
      seed,
      workload: name,
      violations: violationsOf({ scene, workload, tasks, readings, isHosted }),
      faults: world.faults,
      statuses: tasks.flatMap(({ told }) => told?.status ?? []),
      log,
      digest: createHash('sha256').update(history).digest('hex'),
    };
  };
}

async function replaceInTurn(world, servers, version) {
  const left = [...servers];
  const longestGapMs = world.pick([50, 1500]);
  while (left.length > 0) {
    const [replace] = left.splice(world.between(0, left.length - 1), 1);
    replace(version);
    await world.sleep(world.between(0, longestGapMs));
  }
}

/** What a machine's views say at the end: the list of tasks by status, and each task's blackboard. */
async function read(scene, { readBlackboard, taskIndex }, tasks, views, reading) {
  const { error } = await scene.command(async (_, core) => {
    reading.index = await taskIndex(core, {});
    for (const { id } of tasks) {
      const [first] = scene.broker.records(`${id}.supervisor`);
      if (!first) continue;
      const task = JSON.parse(first.data).input;
      const keys = await readBlackboard(core, task);
      reading[id] = await Promise.all(keys.map(({ key }) => readBlackboard(core, task, key)));
    }
  }, views);
  if (error) scene.complain(error);
}
