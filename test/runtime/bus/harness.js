/** Places where a bus lives, which a test can open many times and from other processes. All ends with the test. */
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { connect } from '@nats-io/transport-node';
import pino from 'pino';
import { onTestFinished } from 'vitest';
import { openBus } from '../../../src/runtime/bus/open.ts';
import { newPrefix } from '../../support/nats.js';
import { tempFolder } from '../../support/runtime.js';

export const log = pino({ level: 'silent' });
export const ACK = { kind: 'ack' };
export const inbox = (role = 'writer', loop = 'demo') => ({ kind: 'inbox', loop, role });
export const TIMERS = { kind: 'timer', loop: 'demo' };
export const mail = (data, mailbox = inbox()) => ({ kind: 'mail', mailbox, data });
export const timer = (data, at, task = 't') => ({ kind: 'timer', loop: 'demo', task, at, data });
export const texts = (items) => items.map(({ data }) => data);
export const count = (length) => Array.from({ length }, (_, index) => String(index));
export const never = () => new Promise(() => {});

/** Local without a URL. */
export function site(nats, variables = {}) {
  const env = { LOOP_PREFIX: newPrefix(), ...variables };
  const options = { data: tempFolder(), nats, env };
  return {
    data: options.data,
    prefix: env.LOOP_PREFIX,
    stream: (kind) => `${env.LOOP_PREFIX}_${kind}`.toUpperCase(),
    async open() {
      const bus = await openBus({ ...options, log });
      onTestFinished(() => bus.close());
      return bus;
    },
    /** Runs a part of `peer.js` in another process. `said` fills with what it reports. */
    peer(part, argument, forkOptions) {
      const child = fork(new URL('peer.js', import.meta.url), [JSON.stringify({ options, part, argument })], {
        execArgv: [],
        ...forkOptions,
      });
      const peer = { said: [], exited: once(child, 'close'), signal: (name) => child.kill(name) };
      child.on('message', (message) => peer.said.push(message));
      onTestFinished(async () => {
        child.kill('SIGKILL');
        await peer.exited;
      });
      return peer;
    },
  };
}

/** Consumes a mailbox. `got` fills with the deliveries. */
export async function serve(bus, { mailbox = inbox(), slots = 8, leaseMs = 60_000, handle = () => ACK } = {}) {
  const got = [];
  const consumer = await bus.consume(mailbox, {
    slots,
    leaseMs,
    async handle(delivery) {
      got.push({ ...delivery, at: Date.now() });
      return handle(delivery);
    },
  });
  return { got, stop: () => consumer.stop(), closed: consumer.closed };
}

export async function follow(bus, taskId) {
  const stopping = new AbortController();
  const records = await bus.follow(taskId, stopping.signal);
  const got = [];
  const ended = (async () => {
    for await (const record of records) got.push(record);
  })();
  const stop = () => {
    stopping.abort();
    return ended;
  };
  return { got, ended, stop };
}

/** Handlers return `passed`, and the test lets them go. */
export function gate() {
  let open;
  const passed = new Promise((resolve) => {
    open = resolve;
  });
  return { passed, open };
}

/** A plain NATS client, as another program would be. */
export async function client(url, options) {
  const connection = await connect({ servers: url.split(','), ...options });
  onTestFinished(() => connection.close());
  return connection;
}
