/**
 * Runs one seeded suite of injected faults with no recovery, with plain retry, and with the supervisor.
 * Every model is scripted. Usage: node bench/recovery.js [TASKS] [SEED]. The method is in docs/benchmarks/recovery.md.
 */
import { createHash } from 'node:crypto';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { defineLoop, openRuntime } from '../dist/index.js';
import { callTool, finalAnswer } from '../dist/testing/index.js';

const [TASKS = 300, SEED = 1] = process.argv.slice(2).map(Number);
const PAGES = 6;
const MAX_STEPS = 20;
const RETRIES = 3;

/** `share` is of 20 tasks. `cure` is what an analyst that is right advises. */
const FAULTS = {
  none: { share: 8 },
  blip: { share: 3, failures: [1, 3] },
  outage: { share: 1, failures: [4, 12] },
  'flaky tool': { share: 2, failures: [1, 5], cure: 'retry' },
  rut: { share: 3, strikes: 0.7, cure: 'adjust_and_retry' },
  'too hard': { share: 2, strikes: 0.75, cure: 'escalate' },
  impossible: { share: 1, failures: [Number.MAX_SAFE_INTEGER, Number.MAX_SAFE_INTEGER], cure: 'abort' },
};
const CHANCES = { leavesRutUnaided: 0.05, strongModelCopes: 0.8, analystIsRight: 0.7 };
const KINDS = Object.entries(FAULTS).flatMap(([kind, { share }]) => Array(share).fill(kind));

/** Each task has a stream of draws for each purpose, so it meets the same luck whatever runs it. */
function newTask(id) {
  const counts = {};
  const draw = (purpose) => {
    counts[purpose] = (counts[purpose] ?? 0) + 1;
    return createHash('sha256').update([SEED, id, purpose, counts[purpose]].join()).digest().readUInt32BE() / 2 ** 32;
  };
  const between = ([low, high]) => low + Math.floor(draw('setup') * (high - low + 1));
  const kind = KINDS[id % KINDS.length];
  const [page, failures] = [between([2, PAGES]), between(FAULTS[kind].failures ?? [0, 0])];
  return {
    id,
    kind,
    draw,
    page,
    failures,
    goal: `Read all ${PAGES} pages of report ${id}`,
    tokens: 0,
    strongTokens: 0,
  };
}

const READ = {
  name: 'read',
  description: 'Reads one page of the report',
  parameters: { type: 'object', properties: { page: { type: 'integer' } }, required: ['page'] },
};

function read(task, { page }) {
  const isBroken = (task.kind === 'flaky tool' || task.kind === 'impossible') && page === task.page;
  if (isBroken && task.failures-- > 0) throw new Error('The archive did not answer');
  return `<page ${page}> ${'Sales rose in the north and fell in the south. '.repeat(20)}`;
}

/** The worker's script. It knows the task's fault and the conversation, and not what is running it. */
function work(task, { messages }, { model, heeds }) {
  const isDown = (task.kind === 'blip' || task.kind === 'outage') && model === 'main';
  const text = JSON.stringify(messages);
  const next = Array.from({ length: PAGES }, (_, index) => index + 1).find((page) => !text.includes(`<page ${page}>`));
  if (isDown && next >= task.page && task.failures-- > 0) throw Object.assign(new Error('Overloaded'), { status: 503 });
  if (next === undefined) return { role: 'assistant', content: 'done' };

  const isFresh = !messages.some(({ role }) => role === 'assistant');
  if (isFresh) task.isStuck = task.draw('strike') < (FAULTS[task.kind].strikes ?? 0);
  if (task.isStuck && next === task.page) {
    const wasTold = !isFresh && messages.at(-1).role === 'user';
    const inRut = wasTold ? Math.max(heeds, CHANCES.leavesRutUnaided) : CHANCES.leavesRutUnaided;
    const chance = model === 'strong' ? CHANCES.strongModelCopes : task.kind === 'rut' ? inRut : 0;
    task.isStuck = task.draw('escape') >= chance;
    if (task.isStuck && task.kind === 'rut') return callTool('read', { page: next - 1 });
    if (task.isStuck) return callTool('need_reflection', { reason: 'I cannot make sense of this page' });
  }
  return callTool('read', { page: next });
}

/** The analyst's script: one look at the record, then the cure or, when it is wrong, any other strategy. */
function analyse(task, { messages }) {
  if (!messages.some(({ role }) => role === 'tool')) return callTool('summarize_log');
  const { cure = 'retry' } = FAULTS[task.kind];
  const wrong = ['retry', 'adjust_and_retry', 'escalate', 'abort'].filter((strategy) => strategy !== cure);
  const isRight = task.draw('advice') < CHANCES.analystIsRight;
  const strategy = isRight ? cure : wrong[Math.floor(task.draw('advice') * wrong.length)];
  return finalAnswer({ root_cause: task.kind, strategy, instruction: 'Go on with the next page.' });
}

/** A token is four characters of the request or the reply. A call that fails costs nothing. */
function ask(task, { messages, tools }, options) {
  const reply = (options.model === 'analyst' ? analyse : work)(task, { messages }, options);
  const tokens = Math.ceil(JSON.stringify([messages, tools, reply]).length / 4);
  task.tokens += tokens;
  if (options.model === 'strong') task.strongTokens += tokens;
  return reply;
}

/** The loop that people write first. Tool errors go back to the model. Says whether the task was finished. */
function whileLoop(task, { retries, model }) {
  const messages = [{ role: 'user', content: task.goal }];
  for (let step = 0, failed = 0; step < MAX_STEPS; ) {
    let reply;
    try {
      reply = ask(task, { messages, tools: [READ] }, { model, heeds: 0 });
    } catch {
      if (++failed > retries) return false;
      continue;
    }
    [step, failed] = [step + 1, 0];
    const call = reply.tool_calls?.[0].function;
    if (call?.name !== 'read') return reply.content === 'done';
    try {
      messages.push(reply, { role: 'tool', content: read(task, JSON.parse(call.arguments)) });
    } catch (error) {
      messages.push(reply, { role: 'tool', content: error.message });
    }
  }
  return false;
}

/** Starts the task afresh on each of these models in turn, until one finishes it. */
const plain = (retries, models) => (tasks) =>
  tasks.map((task) => models.some((model) => whileLoop(task, { retries, model })));

const supervised =
  ({ heeds, analyst = false }) =>
  async (tasks) => {
    const taskIn = (request) => tasks[/report (\d+)/.exec(JSON.stringify(request.messages))[1]];
    const scripted = (model) => (request) => ask(taskIn(request), request, { model, heeds });
    const loop = defineLoop({
      tools: [{ ...READ, effect: 'read', run: (args, { taskId }) => read(tasks[taskId], args) }],
      models: {
        main: { model: scripted('main'), fallback: 'spare', escalate_to: 'strong' },
        ...Object.fromEntries(['spare', 'strong', 'analyst'].map((model) => [model, scripted(model)])),
      },
      roles: [{ name: 'reader', model: 'main', tools: ['read'] }],
      supervisor: analyst ? { model: 'analyst' } : {},
      limits: { max_steps: MAX_STEPS, max_retries: RETRIES },
    });
    const data = mkdtempSync(join(tmpdir(), 'loopwright-bench-'));
    const runtime = await openRuntime({ data, env: {} });
    try {
      const outcomes = await Promise.all(tasks.map(({ id, goal }) => runtime.run(loop, { id: String(id), goal })));
      return outcomes.map(({ status, output }) => status === 'succeeded' && output === 'done');
    } finally {
      await runtime.close();
      rmSync(data, { recursive: true, force: true });
    }
  };

const ARMS = {
  'No recovery': plain(0, ['main']),
  'Plain retry': plain(RETRIES, ['main', 'main', 'main', 'main']),
  'Plain retry, last on the stronger model': plain(RETRIES, ['main', 'main', 'main', 'strong']),
  'Supervisor, rules': supervised({ heeds: 0.5 }),
  'Supervisor, rules and analyst': supervised({ heeds: 0.5, analyst: true }),
  'Supervisor, rules; instructions ignored': supervised({ heeds: 0 }),
};

const sum = (tasks, field) => tasks.reduce((total, task) => total + Number(task[field]), 0);
const row = (...cells) => console.log(`| ${cells.join(' | ')} |`);
const heading = (...cells) => {
  row(...cells);
  console.log(`|${'---|'.repeat(cells.length)}`);
};
const number = (value) => Math.round(value).toLocaleString('en');

const results = [];
for (const [name, run] of Object.entries(ARMS)) {
  const tasks = Array.from({ length: TASKS }, (_, id) => newTask(id));
  const finished = await run(tasks);
  results.push({ name, tasks: tasks.map((task) => ({ ...task, finished: finished[task.id] })) });
}

console.log(`${TASKS} tasks, seed ${SEED}. Every model is scripted.\n`);
heading('Run with', `Finished of ${TASKS}`, 'Tokens per finished task', 'Of them on the stronger model');
for (const { name, tasks } of results) {
  const finished = sum(tasks, 'finished');
  row(name, finished, number(sum(tasks, 'tokens') / finished), number(sum(tasks, 'strongTokens') / finished));
}
console.log('\nBy fault: tasks finished, and mean tokens per task, finished or not.\n');
heading('Fault (tasks)', ...results.map(({ name }) => name));
for (const kind of Object.keys(FAULTS)) {
  const groups = results.map(({ tasks }) => tasks.filter((task) => task.kind === kind));
  const cells = groups.map((tasks) => `${sum(tasks, 'finished')}; ${number(sum(tasks, 'tokens') / tasks.length)}`);
  row(`${kind} (${groups[0].length})`, ...cells);
}
