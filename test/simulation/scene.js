/** One seed's deployment: the runtime's processes, kept alive, and what its models and tools were asked to do. */
import { Broker } from './broker.js';
import { connect } from './bus.js';
import { OUTAGE, Process } from './world.js';

export class Scene {
  /** What was done outside the runtime, and what its callers were told. */
  modelCalls = [];
  toolRuns = [];
  replies = [];
  /** What the runtime threw or logged as an error, but for the outages. */
  errors = [];
  #kit;

  /** `kit` is what all seeds share: the product, and an LMDB view for each machine. */
  constructor(world, kit) {
    this.world = world;
    this.broker = new Broker(world);
    this.#kit = kit;
    this.log = kit.product.pino({ level: 'error' }, { write: (line) => this.complain(line) });
    for (const views of kit.machines) wipe(views);
  }

  complain(problem) {
    if (!String(problem).includes(OUTAGE)) this.errors.push(String(problem.stack ?? problem));
  }

  #duration() {
    return this.world.random() < 0.15 ? this.world.between(500, 2500) : this.world.between(1, 100);
  }

  async think(task, role) {
    this.modelCalls.push({ task, role });
    await this.world.current.wait(this.#duration());
    if (this.world.strikes('model failure')) throw Object.assign(new Error('overloaded'), { status: 503 });
  }

  async act(tool, key) {
    const run = this.toolRuns.push({ tool, key, position: this.broker.log.length });
    await this.world.current.wait(this.#duration());
    return `run ${run}`;
  }

  /** A new process, with a runtime of its own on one of the machines. */
  spawn(views = this.world.pick(this.#kit.machines)) {
    const { product } = this.#kit;
    const process = new Process(this.world);
    const bus = connect(this.broker, process, product);
    const core = { bus, clock: process, log: this.log, sandbox: false, notify() {}, close: bus.close };
    core.views = async () => views;
    if (this.world.strikes('lost views')) wipe(views);
    return { process, core, runtime: product.runtimeOn(core) };
  }

  /** Does something in a new process, as a command would. Gives `value` or `error`, or neither if it died. */
  command(work, views) {
    const { process, core, runtime } = this.spawn(views);
    return new Promise((resolve) => {
      process.mourners.add(() => resolve({}));
      process.after(0, async () => {
        resolve(
          await work(runtime, core).then(
            (value) => ({ value }),
            (error) => ({ error }),
          ),
        );
        await runtime.close();
        process.crash();
      });
    });
  }

  /** Keeps a process at this work: whenever it dies, another starts. */
  keep(work) {
    const { world } = this;
    const started = this.spawn();
    started.process.mourners.add(() => world.after(world.between(10, 2000), () => this.keep(work)));
    started.process.after(0, () => work(started).catch((error) => this.complain(error)));
  }

  serve(loop, roles) {
    this.keep(async ({ process, runtime }) => {
      const service = await runtime.serve(loop, { roles, concurrency: this.world.between(1, 4) });
      if (!this.world.strikes('shutdown')) return;
      await process.wait(this.world.between(1, 3000));
      await service.stop({ drain: '50ms' });
      process.crash();
    });
  }
}

function wipe({ commit, marks, entries, tasks, order }) {
  if (marks.getKeysCount() === 0) return;
  commit(() => {
    for (const table of [marks, entries, tasks, order]) table.clearSync();
  });
}
