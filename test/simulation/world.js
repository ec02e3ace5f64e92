/** A seeded world: one clock, one queue of events, and processes that can crash or freeze between any two of them. */
import { setImmediate as settled } from 'node:timers/promises';

const EPOCH = Date.UTC(2026, 0, 1);
/** Far more than any run needs: past it, something spins. */
const MOST_EVENTS = 100_000;

/** What an injected outage says, so that it can be told from a fault of the runtime. */
export const OUTAGE = 'The simulated bus is out of reach.';

export class World {
  now = EPOCH;
  /** The process whose event is running. Everything that the event sets off belongs to it. */
  current;
  /** The chance of each kind of fault, at each place where it can happen. */
  rates = {};
  /** How many of each kind there were. */
  faults = {};
  #eventsRun = 0;
  /** Latest first. */
  #events = [];
  #state;

  constructor(seed) {
    this.#state = Math.imul(seed, 0x9e3779b1);
  }

  /** Mulberry32. */
  random() {
    this.#state = (this.#state + 0x6d2b79f5) | 0;
    let bits = Math.imul(this.#state ^ (this.#state >>> 15), this.#state | 1);
    bits ^= bits + Math.imul(bits ^ (bits >>> 7), bits | 61);
    return ((bits ^ (bits >>> 14)) >>> 0) / 2 ** 32;
  }

  between(least, most) {
    return least + Math.floor(this.random() * (most - least + 1));
  }

  pick(items) {
    return items[this.between(0, items.length - 1)];
  }

  strikes(fault) {
    if (!this.rates[fault] || this.random() >= this.rates[fault]) return false;
    this.faults[fault] = (this.faults[fault] ?? 0) + 1;
    return true;
  }

  /** How long something is on its way. Unequal delays are what reorders. */
  latency() {
    return this.strikes('delay') ? this.between(20, 1500) : this.between(0, 3);
  }

  after(ms, action) {
    const event = { at: this.now + Math.max(0, ms), action };
    this.#events.splice(this.#events.findLastIndex(({ at }) => at > event.at) + 1, 0, event);
    return () => {
      const index = this.#events.lastIndexOf(event);
      if (index >= 0) this.#events.splice(index, 1);
    };
  }

  sleep(ms) {
    return new Promise((resolve) => this.after(ms, resolve));
  }

  /** Runs one event at a time, with all the promises that it settles, until none is left or the time is up. */
  async run(ms) {
    const end = this.now + ms;
    await settled();
    while (this.#events.at(-1)?.at <= end && ++this.#eventsRun < MOST_EVENTS) {
      const { at, action } = this.#events.pop();
      this.now = at;
      this.current = undefined;
      action();
      await settled();
    }
  }
}

/** A process sees the world only through its events, so holding them back freezes it and dropping them kills it. */
export class Process {
  isAlive = true;
  /** Called when it dies. */
  mourners = new Set();
  #world;
  #skew;
  /** The events that wait for it to thaw. */
  #backlog;

  constructor(world) {
    this.#world = world;
    this.#skew = world.strikes('skew') ? world.between(-200, 200) : 0;
  }

  get isRunning() {
    return this.isAlive && !this.#backlog;
  }

  now = () => this.#world.now + this.#skew;

  unique = () =>
    Array.from({ length: 4 }, () =>
      this.#world
        .between(0, 2 ** 32 - 1)
        .toString(16)
        .padStart(8, '0'),
    ).join('');

  after = (ms, action) => {
    let isWanted = true;
    const fire = () => {
      if (!this.isAlive || !isWanted) return;
      if (this.#backlog) return void this.#backlog.push(fire);
      this.#world.current = this;
      action();
    };
    const cancelTimer = this.#world.after(ms, fire);
    return () => {
      isWanted = false;
      cancelTimer();
    };
  };

  crash() {
    if (!this.isAlive) return;
    this.isAlive = false;
    for (const mourn of this.mourners) this.#world.after(0, mourn);
  }

  freeze(ms) {
    if (this.#backlog) return;
    this.#backlog = [];
    this.#world.after(ms, () => {
      const events = this.#backlog;
      this.#backlog = undefined;
      for (const fire of events) this.#world.after(this.#world.between(0, 3), fire);
    });
  }

  /** A place where it may crash or freeze. */
  risk() {
    if (!this.isRunning) return;
    if (this.#world.strikes('crash')) this.crash();
    else if (this.#world.strikes('freeze')) this.freeze(this.#world.between(100, 4000));
  }

  /** Something that takes time outside the process. It may be struck before it hears the end. */
  wait(ms) {
    this.risk();
    return new Promise((resolve) => this.after(ms, resolve));
  }

  /** One round trip to the bus. It can be struck before the request leaves, and between the change and the reply. */
  async request(change, Outage) {
    const world = this.#world;
    this.risk();
    if (!this.isRunning) await new Promise((resolve) => this.after(0, resolve));
    const fails = Outage && world.strikes('outage');
    return new Promise((resolve, reject) => {
      world.after(world.latency(), () => {
        const result = fails && world.random() < 0.5 ? undefined : change();
        this.risk();
        this.after(world.latency(), () => (fails ? reject(new Outage(OUTAGE)) : resolve(result)));
      });
    });
  }
}
