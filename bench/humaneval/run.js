/**
 * A writer and a checks-only validator on HumanEval-X's JavaScript tasks, with a real model, over NATS.
 *
 *   OPENAI_BASE_URL=... LOOP_MODEL=... node bench/humaneval/run.js TASKS.jsonl [COUNT]
 *
 * The loop sees only each task's example tests. The hidden tests are the score, and run in the sandbox too.
 */
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import pLimit from 'p-limit';
import { defineLoop, openRuntime } from '../../dist/index.js';
import { startNats } from '../../test/support/nats.js';

const ROUNDS = 3;
const AT_ONCE = 4;
/** Their own tests do not pass their reference solutions. */
const BROKEN = ['JavaScript/112', 'JavaScript/155', 'JavaScript/162'];

const [file, count = 20] = process.argv.slice(2);
if (!file || !process.env.LOOP_MODEL) {
  console.error('Usage: OPENAI_BASE_URL=URL LOOP_MODEL=NAME node bench/humaneval/run.js TASKS.jsonl [COUNT]');
  process.exit(2);
}
const all = readFileSync(file, 'utf8').trim().split('\n').map(JSON.parse);
const usable = all.filter(({ task_id, example_test }) => !BROKEN.includes(task_id) && example_test.trim());
const tasks = Array.from({ length: Number(count) }, (_, index) => usable[Math.floor((index * usable.length) / count)]);

const validator = { name: 'validator', checks: [{ name: 'tests', run: 'node check.cjs', timeout: '20s' }] };
const workspace = fileURLToPath(new URL('workspace', import.meta.url));
const review = (name, writer, max_rounds, rest) =>
  defineLoop({
    name,
    workspace,
    roles: [{ name: 'writer', ...writer }, validator],
    loop: { type: 'review', max_rounds },
    ...rest,
  });

const prompt = 'You write JavaScript. Answer with the whole function in one code block, and nothing else.';
const model = {
  model: process.env.LOOP_MODEL,
  context_tokens: 8192,
  timeout: '10m',
  params: { max_tokens: 300, temperature: 0.6, stop: ['\n```\n'] },
};
const writing = (rounds) =>
  review(`rounds-${rounds}`, { model: 'writer', prompt }, rounds, {
    models: { writer: model },
    limits: { max_retries: 1, max_reflections: 1 },
  });
const [once, looped] = [writing(1), writing(ROUNDS)];
const scoring = review('scoring', { run: ({ input }) => input.answer }, 1);

const server = await startNats();
const data = mkdtempSync(join(tmpdir(), 'loopwright-humaneval-'));
const runtime = await openRuntime({ data, nats: server.url });

async function score({ declaration, test }, answer) {
  const { status } = await runtime.run(scoring, { goal: 'Score', input: { declaration, test, answer: answer ?? '' } });
  return status === 'succeeded';
}

function write(loop, { prompt, declaration, example_test }) {
  return runtime.run(loop, {
    goal: `Complete this function:\n\n${prompt}`,
    input: { declaration, test: example_test },
  });
}

/** The first answer is shared: it is the one shot, the loop's first round, and the first of the samples. */
async function attempt(task) {
  if (!(await score(task, task.canonical_solution))) throw new Error(`${task.task_id}: the reference solution fails`);
  const outcome = await write(looped, task);
  const seen = { answers: [], triggers: [], invalid: 0 };
  for await (const { type, from, payload } of runtime.tail(outcome.task_id, { follow: false })) {
    if (type === 'result' && from === 'writer') seen.answers.push(payload.output);
    if (type === 'reflection' && payload.trigger !== 'task_end') seen.triggers.push(payload.trigger);
    if (type === 'action' && payload.action === 'invalid') seen.invalid += 1;
  }
  let sample = { output: seen.answers[0], status: outcome.verdicts[0]?.pass && 'succeeded' };
  let sampleCalls = 1;
  while (sample.status !== 'succeeded' && sampleCalls < outcome.usage.model_calls) {
    sample = await write(once, task);
    sampleCalls += sample.usage.model_calls;
  }
  return {
    task: task.task_id,
    status: outcome.status,
    rounds: outcome.rounds,
    calls: outcome.usage.model_calls,
    sampleCalls,
    invalid: seen.invalid,
    triggers: seen.triggers,
    oneShot: await score(task, seen.answers[0]),
    review: await score(task, outcome.output),
    resampling: await score(task, sample.output),
  };
}

const rows = [];
try {
  await pLimit(AT_ONCE).map(tasks, async (task) => {
    rows.push(await attempt(task));
    console.error(JSON.stringify(rows.at(-1)));
  });
} finally {
  await runtime.close();
  await server.stop();
  rmSync(data, { recursive: true });
}

const sum = (field) => rows.reduce((total, row) => total + Number(row[field]), 0);
const tally = (words) =>
  [...new Set(words)].map((word) => `${words.filter((other) => other === word).length} ${word}`).join(', ') || 'none';
console.log(`${process.env.LOOP_MODEL}, ${rows.length} tasks

| | Pass the hidden tests | Model calls |
|---|---|---|
| One shot: the first usable answer | ${sum('oneShot')} | |
| Review loop, up to ${ROUNDS} rounds | ${sum('review')} | ${sum('calls')} |
| Resampling | ${sum('resampling')} | ${sum('sampleCalls')} |

The loops ended: ${tally(rows.map(({ status }) => status))}.
Replies that could not be used: ${sum('invalid')}. Reflections: ${tally(rows.flatMap(({ triggers }) => triggers))}.`);
