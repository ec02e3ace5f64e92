/** One seed's deployment: the runtime's processes, kept alive, and what its models and tools were asked to do. */
import { Broker } from './broker.js';
import { connect } from './bus.js';
import { WRONG_KEY } from './workloads.js';
import { OUTAGE, Process } from './world.js';

export class Scene {
  /** What was done outside the runtime, and what its callers were told. */
  modelCalls = [];
  toolRuns = [];
  replies = [];
  /** What the runtime threw or logged as an error, but for the outages. */
  errors = new Set();
  /** The models' endpoint refuses every call between these times. */
  outage = { from: 0, to: 0 };
  #shared;

  /** `shared` is what all seeds share: the product, and an LMDB view for each machine. */
  constructor(world, shared) {
    this.world = world;
    this.broker = new Broker(world);
    this.#shared = shared;
    this.log = shared.product.pino({ level: 'error' }, { write: (line) => this.complain(line) });
    for (const views of shared.machines) wipe(views);
  }

  complain(problem) {
    if (!String(problem).includes(OUTAGE)) this.errors.add(String(problem.stack ?? problem));
  }

  #duration() {
    return this.world.random() < 0.15 ? this.world.between(500, 2500) : this.world.between(1, 100);
  }

  /** Gives the task that the call is for. A request also names the earlier tasks of its thread. */
  async think(named, role) {
    const startOf = (id) => this.broker.records(`${id}.supervisor`).find(({ data }) => data.includes('"type":"start"'));
    const task = named.toSorted((a, b) => startOf(a).position - startOf(b).position).at(-1);
    this.modelCalls.push({ task, role });
    await this.world.current.wait(this.#duration());
    const isDown = this.outage.from <= this.world.now && this.world.now < this.outage.to;
    if (isDown || this.world.strikes('model failure')) throw Object.assign(new Error('overloaded'), { status: 503 });
    return task;
  }

  /** Refuses the key of a task that has not been retried, after long enough for other roles to be at any step. */
  async unlock(task) {
    if (this.broker.records(`${task}.supervisor`).some(({ data }) => JSON.parse(data).input.type === 'retry')) return;
    await this.world.current.wait(this.world.between(0, this.world.pick([300, 1500])));
    throw Object.assign(new Error(WRONG_KEY), { status: 401 });
  }

  /** `hasChanged`: the tool is not the one that the model was offered. */
  async act(tool, key, hasChanged) {
    const run = this.toolRuns.push({ tool, key, hasChanged, position: this.broker.log.length });
    await this.world.current.wait(this.#duration());
    return `run ${run}`;
  }

  /** Starts a process on one of the machines, with a runtime of its own. `died` hears of its end. */
  #spawn(work, died, views = this.world.pick(this.#shared.machines), product = this.#shared.product) {
    const process = new Process(this.world);
    process.mourners.add(died);
    if (this.world.strikes('lost views')) wipe(views);
    process.after(0, async () => {
      const bus = connect(this.broker, process, product);
      const opened = await product.openCore({ env: {}, log: this.log }, { bus, clock: process });
      const core = { ...opened, views: async () => views };
      await work({ process, core, runtime: product.runtimeOn(core) });
    });
  }

  /** Does something in a new process, as a command would. Gives `value` or `error`, or neither if it died. */
  command(work, views) {
    return new Promise((resolve) => {
      async function run({ process, core, runtime }) {
        await work(runtime, core).then(
          (value) => resolve({ value }),
          (error) => resolve({ error }),
        );
        await runtime.close();
        process.crash();
      }
      this.#spawn(run, () => resolve({}), views);
    });
  }

  /** Keeps a process at this work: whenever it dies, another starts. */
  keep(work, productNow = () => undefined) {
    const { world } = this;
    const again = () => world.after(world.between(10, 2000), () => this.keep(work, productNow));
    this.#spawn(work, again, undefined, productNow());
  }

  /** Keeps a server of `{ product, loop }` up. Gives the function that replaces it with one of another version. */
  serve(first, roles) {
    let [wanted, started, leave] = [first, first, () => {}];
    const work = async ({ process, runtime }) => {
      const version = started;
      const service = await runtime.serve(version.loop, { roles, concurrency: this.world.between(1, 4) });
      await new Promise((resolve) => {
        leave = () => process.after(0, resolve);
        if (wanted !== version) leave();
        else if (this.world.strikes('shutdown')) void process.wait(this.world.between(1, 3000)).then(resolve);
      });
      await service.stop({ drain: '50ms' });
      process.crash();
    };
    this.keep(work, () => {
      started = wanted;
      return started.product;
    });
    return (next) => {
      wanted = next;
      leave();
    };
  }
}

function wipe({ commit, marks, entries, tasks, order }) {
  if (marks.getKeysCount() === 0) return;
  commit(() => {
    for (const table of [marks, entries, tasks, order]) table.clearSync();
  });
}
