/** One trial: submits tasks while faults strike, answers as a careful operator would, and audits the result. */
import { createHash } from 'node:crypto';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { jetstream, jetstreamManager } from '@nats-io/jetstream';
import { connect } from '@nats-io/transport-node';
import { loadLoop, openRuntime } from '../../dist/index.js';
import { audit, readLog } from './audit.js';
import { dealFaults, FAULTS } from './faults.js';
import { LOOP, startFleet } from './fleet.js';
import { startLedger } from './ledger.js';
import { startNetwork } from './network.js';

/** The first faults are kills of a busy worker with nothing else wrong. The time to resume is taken from these. */
const ALONE = 1 / 12;
export const RESUME_MARGIN_MS = 2000;
/** A task that has not ended this long after the last fault is hung. */
const PATIENCE_MS = 90_000;

/** Gives whole numbers from `low` up to, but not including, `high`. */
function seeded(seed) {
  let drawn = 0;
  return (low, high) =>
    low + (createHash('sha256').update(`${seed} ${drawn++}`).digest().readUInt32BE() % (high - low));
}

/** What `look` gives once that is truthy, or undefined if it never is. An error counts as not yet. */
async function until(look, everyMs = 20) {
  for (const deadline = Date.now() + PATIENCE_MS; Date.now() < deadline; await sleep(everyMs)) {
    const found = await (async () => look())().catch(() => undefined);
    if (found) return found;
  }
}

/**
 * Lets a task take the current loop file. Never runs a call again: says that it happened if the ledger shows it, and
 * otherwise goes on without it.
 */
async function answerQuestions(runtime, { entries }) {
  for (const { task_id, questions } of await runtime.list({ status: 'waiting' })) {
    const isPaid = entries.some(({ order, step }) => order === task_id && step === 'payment');
    const outcome = isPaid ? { text: 'charged' } : { reject: true };
    for (const { id, kind } of questions)
      await runtime.answer(task_id, { question: id, ...(kind === 'mismatch' ? { approve: true } : outcome) });
  }
}

/** Tells a message that the server has lost from one that it holds and does not deliver. */
async function describeMailboxes(client, { servers }, say) {
  const { streams, consumers } = await jetstreamManager(client);
  for (const stream of ['LOOP_INBOX', 'LOOP_SUBMIT']) {
    say(`${stream} ${JSON.stringify((await streams.info(stream, { subjects_filter: '>' })).state)}`);
    for await (const { config: _, ...consumer } of consumers.list(stream)) say(JSON.stringify(consumer));
  }
  for (const { log } of servers) say(log);
}

export async function runTrial({ replicas, tasks, faults, seed, say }) {
  const between = seeded(seed);
  const folder = mkdtempSync(join(tmpdir(), 'loopwright-chaos-'));
  const network = await startNetwork(replicas);
  const ledger = await startLedger(seeded(`${seed} latency`));
  const env = { LOOP_REPLICAS: String(replicas), LOG_LEVEL: 'silent' };
  const runtime = await openRuntime({ data: join(folder, 'operator'), nats: network.url, env });
  const client = await connect({ servers: network.url.split(','), maxReconnectAttempts: -1, reconnectTimeWait: 200 });
  const fleet = await startFleet({ network, ledger, folder });
  const folders = [folder, ...network.servers.map((server) => server.folder)];
  process.once('exit', () => {
    for (const path of folders) rmSync(path, { recursive: true, force: true, maxRetries: 3 });
  });
  const { leaseMs } = await loadLoop(LOOP, { env: {} });
  const [orders, submissions, struck, afflicted] = [[], [], [], new Map()];
  const heldBy = ({ name }) => ledger.entries.filter(({ sender, open }) => open && sender === name);

  function submitUpTo(count) {
    while (orders.length < count) {
      const id = `order-${orders.length + 1}`;
      const data = JSON.stringify({ id, goal: `Settle ${id}` });
      orders.push(id);
      submissions.push(until(() => jetstream(client).publish('loop.submit.chaos', data), 250));
    }
  }

  /** One server at a time, since a cluster promises nothing with two gone. A busy worker if there is one. */
  function victimsOf({ of }) {
    if (of === 'fleet') return afflicted.has(fleet) ? [] : [fleet];
    if (of === 'server') return network.servers.some((server) => afflicted.has(server)) ? [] : network.servers;
    const well = fleet.members.filter(
      (member) => member.ready && !afflicted.has(member) && (member.role === 'supervisor') === (of === 'supervisor'),
    );
    const busy = well.filter((member) => heldBy(member).length > 0);
    return busy.length > 0 ? busy : well;
  }

  async function strike(fault, alone) {
    const [choice, ms] = [between(0, 6000), between(leaseMs / 2, leaseMs * (fault.of === 'server' ? 4 : 2.5))];
    const victim = await until(() => victimsOf(fault)[choice % victimsOf(fault).length]);
    if (!victim) throw new Error(`No process is left for a ${fault.name}.\n${fleet.crashes.at(-1) ?? ''}`);
    const held = heldBy(victim).map(({ order }) => order);
    const entry = { fault, alone, held, victim: victim.name, from: Date.now() };
    say(`${struck.push(entry)}/${faults} ${fault.name}`);
    const over = fault.strike(victim, ms).then(() => {
      entry.to = Date.now();
      afflicted.delete(victim);
    });
    afflicted.set(victim, over);
  }

  let isOver = false;
  const operator = (async () => {
    while (!isOver)
      await answerQuestions(runtime, ledger)
        .catch(() => {})
        .then(() => sleep(1500));
  })();
  try {
    const began = Date.now();
    const alone = Math.ceil(faults * ALONE);
    const plan = [...Array(alone).fill(FAULTS[0]), ...dealFaults(faults - alone, replicas, between)];
    for (const [index, fault] of plan.entries()) {
      if (index < alone) await until(() => fleet.members.every(({ ready }) => ready));
      submitUpTo(Math.ceil((tasks * (index + 1)) / faults));
      if (index < alone) await until(() => ledger.entries.some(({ open }) => open));
      await sleep(index < alone ? 0 : between(100, 900));
      await strike(fault, index < alone);
      await sleep(index < alone ? leaseMs + RESUME_MARGIN_MS : between(300, 1100));
    }
    await Promise.all([...afflicted.values(), ...submissions]);
    say('The faults are over. Waiting for the last tasks.');
    const open = new Set(orders);
    await until(async () => {
      for (const { task_id, status } of await runtime.list({}))
        if (!/queued|running|waiting/.test(status)) open.delete(task_id);
      return open.size === 0;
    }, 2000);
    const seconds = Math.round((Date.now() - began) / 1000);
    const log = await until(() => readLog(client), 1000);
    const score = audit({ orders, entries: ledger.entries, log, struck });
    for (const order of score.lost.slice(0, 5)) {
      say(`${order}: ${await runtime.show(order).then(({ status, reason }) => `${status}, ${reason}`, String)}`);
      say(log.flatMap(({ task_id, id, type }) => (task_id === order ? `${id} ${type}` : [])).join(', '));
    }
    if (score.lost.length > 0) await describeMailboxes(client, network, say);
    return { ...score, tasks, struck, seconds, leaseMs, crashes: fleet.crashes, version: network.version };
  } finally {
    isOver = true;
    await fleet.stop();
    await Promise.all([runtime.close(), client.close(), ledger.close(), operator]);
    await network.stop();
  }
}
