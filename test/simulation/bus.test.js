/** The simulator's bus keeps the same contract as the real ones. Here it runs on real time, with no faults. */
import { describe, onTestFinished } from 'vitest';
import { RefusedError } from '../../src/protocol/errors.ts';
import { checkName } from '../../src/runtime/bus/limits.ts';
import { contract } from '../runtime/bus/contract.js';
import { inbox, never } from '../runtime/bus/harness.js';
import { Broker } from './broker.js';
import { connect } from './bus.js';
import { Process } from './world.js';

const YEAR_MS = 365 * 24 * 3600 * 1000;

function realWorld() {
  let isOver = false;
  onTestFinished(() => {
    isOver = true;
  });
  return {
    get now() {
      return Date.now();
    },
    strikes: () => false,
    latency: () => 0,
    pick: (items) => items[0],
    after(ms, action) {
      let isWanted = ms < YEAR_MS;
      const due = Date.now() + ms;
      const fire = () => {
        if (!isWanted || isOver) return;
        if (Date.now() < due) setTimeout(fire, due - Date.now()).unref();
        else action();
      };
      setImmediate(fire);
      return () => {
        isWanted = false;
      };
    },
  };
}

const PARTS = {
  hold: (bus, peer, signal) =>
    bus.consume(inbox(), {
      slots: 1,
      leaseMs: 1000,
      handle({ data }) {
        peer.said.push(data);
        if (signal) peer.signal(signal);
        return never();
      },
    }),
  async hint(bus, peer) {
    await bus.listen('revoke.demo', (data) => peer.said.push(data));
    bus.hint('outcome.t1', 'from afar');
  },
};

function place() {
  const broker = new Broker(realWorld());
  const busOf = (process) => connect(broker, process, { RefusedError, checkName });
  return {
    open: async () => busOf(new Process(broker.world)),
    peer(part, argument) {
      const process = new Process(broker.world);
      const peer = { said: [], signal: (name) => (name === 'SIGKILL' ? process.crash() : process.freeze(YEAR_MS)) };
      void PARTS[part](busOf(process), peer, argument);
      return peer;
    },
  };
}

describe('the in-memory bus', () => contract(place));
