/** Another process on the bus. It plays the part that its argument names, and reports to its parent. */
import { setTimeout as sleep } from 'node:timers/promises';
import pino from 'pino';
import { openBus } from '../../../dist/runtime/bus/open.js';

const { options, part, argument } = JSON.parse(process.argv[2]);
const open = () => openBus({ ...options, log: pino({ level: 'silent' }) });
const say = (message) => new Promise((resolve) => process.send(message, resolve));
const mailbox = { kind: 'inbox', loop: 'demo', role: 'writer' };

const parts = {
  open,

  /** Takes a message and keeps it, perhaps sending itself a signal. */
  async hold(signal) {
    const bus = await open();
    const handle = ({ data }) => new Promise(() => say(data).then(() => signal && process.kill(process.pid, signal)));
    await bus.consume(mailbox, { slots: 1, leaseMs: 1000, handle });
  },

  async hint() {
    const bus = await open();
    await bus.listen('revoke.demo', say);
    bus.hint('outcome.t1', 'from afar');
  },

  /** Adds one to a counter by compare-and-set, and reports each value that it was told is stored. */
  async count(times) {
    const bus = await open();
    for (let won = 0, head = 0, value = 0; won < times; ) {
      for (const { position } of await bus.read('counter.supervisor', head)) [head, value] = [position, value + 1];
      const record = `${value} ${process.pid}`;
      if ((await bus.append('counter.supervisor', record, head)) === 'conflict') continue;
      won++;
      await say(record);
    }
    await bus.close();
    process.disconnect();
  },

  async reopen() {
    for (;;) {
      const bus = await open();
      await bus.head('counter.supervisor');
      await bus.close();
      await say('opened');
    }
  },

  /** Opens, writes and closes, as a short command does, with pauses in which the store may have no user. */
  async visit(times) {
    for (let visit = 0; visit < times; visit++) {
      const bus = await open();
      await bus.send([{ kind: 'log', journal: 'counter.supervisor', data: 'visit' }]);
      await bus.close();
      await sleep(visit % 10);
    }
    process.disconnect();
  },

  /** Opens many new data folders, and reports those in which it wrote the first record. */
  async found(folders) {
    for (let folder = 0; folder < folders; folder++) {
      const bus = await openBus({ ...options, data: `${options.data}/${folder}` });
      if ((await bus.append('first.supervisor', String(process.pid), 0)) !== 'conflict') await say(String(folder));
      await bus.close();
    }
    process.disconnect();
  },

  /** Appends until it is refused. */
  async fill() {
    const bus = await open();
    let [head, stored] = [0, 0];
    try {
      for (; ; stored++) head = await bus.append('big.supervisor', String(stored).padEnd(50_000), head);
    } catch ({ name, message }) {
      await say({ name, message, stored, readable: (await bus.read('big.supervisor')).length });
    }
    await bus.close();
    process.disconnect();
  },
};

process.once('disconnect', () => process.exit());
await parts[part](argument);
