/**
 * Four ways to spend model calls on HumanEval-X's JavaScript tasks, with a real model. It goes on from what FOLDER holds,
 * and can be stopped at any time. `report.js` prints the figures.
 *
 *   OPENAI_BASE_URL=... LOOP_MODEL=... node bench/humaneval/run.js TASKS.jsonl FOLDER
 */
import { createHash } from 'node:crypto';
import { appendFileSync, mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import pLimit from 'p-limit';
import { defineLoop, openRuntime } from '../../dist/index.js';
import { openSamples, readLines } from './samples.js';

const CALLS = 4;
const AT_ONCE = 8;
/** Their own tests do not pass their reference solutions. */
const BROKEN = ['JavaScript/112', 'JavaScript/155', 'JavaScript/162'];

const [file, folder] = process.argv.slice(2);
if (!folder || !process.env.LOOP_MODEL) {
  console.error('Usage: OPENAI_BASE_URL=URL LOOP_MODEL=NAME node bench/humaneval/run.js TASKS.jsonl FOLDER');
  process.exit(2);
}
mkdirSync(folder, { recursive: true });
const results = join(folder, 'results.jsonl');
const rank = ({ task_id }) => createHash('sha256').update(task_id).digest('hex');
const tasks = readLines(file)
  .filter(({ task_id, example_test }) => !BROKEN.includes(task_id) && example_test.trim())
  .sort((a, b) => (rank(a) < rank(b) ? -1 : 1));
const prompt = 'You write JavaScript. Answer with the whole function in one code block, and nothing else.';
const newModel = openSamples(join(folder, 'samples.jsonl'), prompt, {
  model: process.env.LOOP_MODEL,
  max_tokens: 300,
  temperature: 0.6,
  stop: ['\n```\n'],
});

const workspace = fileURLToPath(new URL('workspace', import.meta.url));
const validator = { name: 'validator', checks: [{ name: 'tests', run: 'node check.cjs', timeout: '20s' }] };
const review = (writer, loop, rest) =>
  defineLoop({
    workspace,
    roles: [{ name: 'writer', ...writer }, validator],
    loop: { type: 'review', ...loop },
    ...rest,
  });

const data = mkdtempSync(join(tmpdir(), 'loopwright-humaneval-'));
const runtime = await openRuntime({ data });
let loops = 0;
const run = (writer, loop, rest, task) => runtime.run(review(writer, loop, { name: `loop-${++loops}`, ...rest }), task);

async function passesHiddenTests({ declaration, test }, answer) {
  const input = { declaration, test };
  const { status } = await run({ run: () => answer ?? '' }, { max_rounds: 1 }, {}, { goal: 'Score', input });
  return status === 'succeeded';
}

/** The loop sees only the task's example tests. */
function write({ prompt: text, declaration, example_test }, model, loop, calls) {
  const limits = { max_task_steps: calls, role_timeout: '2h' };
  return run(
    { model: 'writer', prompt },
    loop,
    { models: { writer: model }, limits },
    {
      goal: `Complete this function:\n\n${text}`,
      input: { declaration, test: example_test },
    },
  );
}

const METHODS = {
  once: (task, model) => write(task, model, { max_rounds: 1 }, 1),
  async resampling(task, model) {
    let outcome;
    while (outcome?.status !== 'succeeded' && model.calls < CALLS) outcome = await METHODS.once(task, model);
    return outcome;
  },
  review: (task, model) => write(task, model, { max_rounds: CALLS }, CALLS),
  attempts: (task, model) => write(task, model, { attempts: 2, max_rounds: CALLS / 2 }, CALLS),
};

async function measure(task) {
  if (!(await passesHiddenTests(task, task.canonical_solution)))
    throw new Error(`${task.task_id}: the reference fails`);
  const row = { task: task.task_id, place: tasks.indexOf(task) };
  const scores = new Map();
  for (const [name, method] of Object.entries(METHODS)) {
    const model = newModel();
    const { status, output } = await method(task, model);
    if (!scores.has(output)) scores.set(output, await passesHiddenTests(task, output));
    row[name] = { status, calls: model.calls, correct: scores.get(output) };
  }
  appendFileSync(results, `${JSON.stringify(row)}\n`);
  console.error(JSON.stringify(row));
}

const done = new Set(readLines(results).map(({ task }) => task));
try {
  await pLimit(AT_ONCE).map(
    tasks.filter(({ task_id }) => !done.has(task_id)),
    measure,
  );
} finally {
  await runtime.close();
  rmSync(data, { recursive: true });
}
