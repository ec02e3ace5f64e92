/**
 * Takes tasks in flight through a rolling deploy and through an outage, with real `serve` processes on both buses.
 * Prints the table of docs/benchmarks/change.md, and exits 1 on a miss. The endpoint is a scripted test double.
 */
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { loadLoop, openRuntime } from '../dist/index.js';
import { callTool, finalAnswer } from '../dist/testing/index.js';
import { startModelServer } from '../test/support/model-server.js';
import { startNats } from '../test/support/nats.js';

const MAIN = fileURLToPath(new URL('../dist/cli/main.js', import.meta.url));
const ORDERS = Array.from({ length: 30 }, (_, index) => `order-${index}`);
const EFFECTS = ['payment', 'message'];
const OUTAGE_MS = 60_000;
const PATIENCE_MS = 120_000;

const root = mkdtempSync(join(tmpdir(), 'loopwright-deploy-'));
const children = new Set();
process.once('exit', () => {
  for (const child of children) child.kill('SIGKILL');
  rmSync(root, { recursive: true, force: true, maxRetries: 3 });
});
for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => process.exit(130));

/** Whether it came true in time. */
async function until(isTrue) {
  for (const deadline = Date.now() + PATIENCE_MS; Date.now() < deadline; await sleep(250))
    if (await isTrue()) return true;
  return false;
}

/** A loop whose second tool has this name. Neither tool sends an idempotency key, so a repeat shows. */
function writeLoop(name) {
  const tools = `
    const tool = (name, effect) => ({
      name,
      description: 'Sends the ' + effect + ' for an order',
      parameters: { type: 'object', properties: { order: { type: 'string' } }, required: ['order'] },
      effect: 'external',
      run: ({ order }) =>
        fetch(process.env.OPENAI_BASE_URL, { method: 'POST', body: JSON.stringify({ order, effect }) })
          .then((response) => response.text()),
    });
    export default { tools: [tool('charge', 'payment'), tool('${name}', 'message')] };`;
  const loop = {
    name: 'orders',
    modules: [`${name}.mjs`],
    approvals: { allow: ['charge', name] },
    roles: [{ name: 'cashier', model: 'large', tools: ['charge', name] }],
  };
  writeFileSync(join(root, `${name}.mjs`), tools);
  writeFileSync(join(root, `${name}.yaml`), JSON.stringify(loop));
  return join(root, `${name}.yaml`);
}
const [BEFORE, AFTER] = ['notify', 'tell'].map(writeLoop);

/** Plays the model and counts the effects. It holds each task at one of its three model calls until it is released. */
async function startEndpoint() {
  const endpoint = { effects: [], held: new Set(), released: new Set(), isDown: false, refused: 0 };
  const server = await startModelServer(async (request, { signal }) => {
    if (!request.messages) {
      endpoint.effects.push(`${request.order} ${request.effect}`);
      return { status: 200, body: 'sent' };
    }
    const [order, number] = /order-(\d+)/.exec(JSON.stringify(request.messages));
    const step = request.messages.filter(({ content }) => /^status: success/.test(content)).length;
    if (step === number % 3) {
      endpoint.held.add(order);
      await until(() => endpoint.released.has(order) || signal.aborted);
    }
    if (endpoint.isDown) {
      endpoint.refused++;
      return { status: 503, body: { error: { message: 'down' } } };
    }
    const second = request.tools.find((tool) => /^(notify|tell)$/.test(tool.function.name)).function.name;
    return step < 2 ? callTool(['charge', second][step], { order }) : finalAnswer(`${order} is settled`);
  });
  const release = (orders) => {
    for (const order of orders) endpoint.released.add(order);
  };
  return Object.assign(endpoint, { url: server.url, close: server.close, release });
}

/** Starts a process, and gives the function that stops it as a deploy would. */
async function serve(file, env) {
  const args = [MAIN, 'serve', file, '--concurrency', '16', '--drain', '1s'];
  const child = spawn(process.execPath, args, { env, stdio: ['ignore', 'ignore', 'pipe'] });
  children.add(child);
  const closed = once(child, 'close');
  const lines = [];
  createInterface(child.stderr).on('line', (line) => lines.push(line));
  const isReady = () => lines.some((line) => line.startsWith('ready'));
  await until(() => isReady() || child.exitCode !== null);
  if (!isReady()) throw new Error(`serve did not start:\n${lines.join('\n')}`);
  return () => {
    child.kill('SIGTERM');
    return closed;
  };
}

const CHANGES = {
  async deploy({ endpoint, stops, env }) {
    for (const [index, stop] of stops.entries()) {
      await stop();
      stops[index] = await serve(AFTER, env);
      if (index > 0) continue;
      // These go on while one process has each file.
      const early = ORDERS.slice(0, ORDERS.length / 3);
      endpoint.release(early);
      await until(() => early.some((order, number) => number % 3 < 2 && endpoint.effects.includes(`${order} message`)));
    }
    endpoint.release(ORDERS);
  },

  async outage({ endpoint }) {
    endpoint.isDown = true;
    endpoint.release(ORDERS);
    await sleep(OUTAGE_MS);
    endpoint.isDown = false;
  },
};

/** Approves each `mismatch` question, and no other, until every task has ended. Gives how many there were. */
async function operate(runtime) {
  let approved = 0;
  await until(async () => {
    const tasks = await runtime.list({});
    for (const { task_id, questions } of tasks) {
      for (const { id } of questions.filter(({ kind }) => kind === 'mismatch')) {
        await runtime.answer(task_id, { question: id, approve: true });
        approved++;
      }
    }
    return tasks.every(({ status }) => !/queued|running|waiting/.test(status));
  });
  return approved;
}

async function runTrial(bus, change) {
  const nats = bus === 'NATS' ? await startNats() : undefined;
  const endpoint = await startEndpoint();
  const data = join(root, `${bus}-${change}`);
  const env = {
    ...(nats && { NATS_URL: nats.url }),
    OPENAI_BASE_URL: endpoint.url,
    OPENAI_API_KEY: 'scripted-key',
    LOOP_MODEL: 'scripted',
    LOOP_DATA: data,
    LOG_LEVEL: 'error',
  };
  const runtime = await openRuntime({ data, nats: nats?.url, env });
  const stops = [await serve(BEFORE, env), await serve(BEFORE, env)];
  try {
    const loop = await loadLoop(BEFORE, { env });
    for (const id of ORDERS) await runtime.submit(loop, { id, goal: `Settle ${id}` });
    await until(() => endpoint.held.size === ORDERS.length);
    const inFlight = (await runtime.list({ status: 'running' })).filter(({ task_id }) => endpoint.held.has(task_id));
    await CHANGES[change]({ endpoint, stops, env });
    const changedAt = Date.now();
    const approved = await operate(runtime);
    const seconds = Math.round((Date.now() - changedAt) / 1000);

    const tasks = await Promise.all(ORDERS.map((id) => runtime.show(id)));
    const failed = tasks.filter(
      ({ task_id, status, output }) => status !== 'succeeded' || output !== `${task_id} is settled`,
    );
    for (const { task_id, status, reason } of failed)
      console.error(`${bus}, ${change}: ${task_id}: ${status}, ${reason}`);
    const made = new Set(endpoint.effects);
    return {
      title: `${bus}, ${change}`,
      inFlight: inFlight.length,
      failed: failed.length,
      repeated: endpoint.effects.length - made.size,
      missing: ORDERS.length * EFFECTS.length - made.size,
      approved,
      refused: endpoint.refused,
      seconds,
    };
  } finally {
    await Promise.all(stops.map((stop) => stop()));
    await Promise.all([runtime.close(), endpoint.close()]);
    await nats?.stop();
  }
}

/** A row with `wanted` is a promise. */
const ROWS = [
  { title: 'Tasks in flight', key: 'inFlight', wanted: ORDERS.length },
  { title: 'Tasks failed or hung', key: 'failed', wanted: 0 },
  { title: 'External effects repeated', key: 'repeated', wanted: 0 },
  { title: 'External effects left out', key: 'missing', wanted: 0 },
  { title: '`mismatch` questions approved', key: 'approved' },
  { title: 'Model calls refused', key: 'refused' },
  { title: 'Seconds from the end of the change to the last outcome', key: 'seconds' },
];

const trials = [];
for (const change of Object.keys(CHANGES))
  trials.push(...(await Promise.all(['Local', 'NATS'].map((bus) => runTrial(bus, change)))));

const line = (cells) => console.log(`| ${cells.join(' | ')} |`);
line(['', ...trials.map(({ title }) => title)]);
line(['---', ...trials.map(() => '---')]);
for (const { title, key, wanted } of ROWS)
  line([wanted === undefined ? title : `**${title}**`, ...trials.map((trial) => trial[key])]);
const isMissed = ({ key, wanted }) => wanted !== undefined && trials.some((trial) => trial[key] !== wanted);
process.exit(ROWS.some(isMissed) ? 1 : 0);
