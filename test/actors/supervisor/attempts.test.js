/** `loop.attempts`. Every model here is a scripted test double. */
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { defineLoop } from '../../../src/index.ts';
import { callTool, finalAnswer, scriptedModel } from '../../../src/testing/index.ts';
import { onBothBuses, payloadsOf, tempFolder, textOf } from '../../support/runtime.js';

const untilAborted = (signal) =>
  new Promise((_, reject) => signal.addEventListener('abort', () => reject(signal.reason)));
const judge = (verdict) => ({ name: 'validator', run: ({ context }) => verdict(context.output) });
const rejection = (score) => ({ pass: false, score, findings: [{ problem: `only ${score}` }] });
const review = (roles, loop, rest) => defineLoop({ name: 'tries', roles, loop: { type: 'review', ...loop }, ...rest });

async function endings(runtime, id) {
  const ended = (await payloadsOf(runtime, id, 'attempt')).filter(({ status }) => status !== 'running');
  return ended.map(({ status }) => status).sort();
}

onBothBuses('attempts', (newWorld) => {
  test('the first to pass wins with its own files, and the others are cancelled', async () => {
    const runtime = await newWorld().open();
    let [started, aborted] = [0, 0];
    const run = async (_, { signal, workspace }) => {
      const turn = ++started;
      writeFileSync(join(workspace, `${turn}.txt`), 'x');
      if (turn < 3) await untilAborted(signal).finally(() => aborted++);
      return 'good';
    };
    const roles = [{ name: 'writer', run }, judge(() => ({ pass: true }))];
    const loop = review(roles, { attempts: 3 }, { workspace: tempFolder({ a: '' }) });
    const outcome = await runtime.run(loop, { goal: 'Go' });
    expect(outcome).toMatchObject({ status: 'succeeded', output: 'good', rounds: 1, changed_files: ['3.txt'] });
    expect(await endings(runtime, outcome.task_id)).toEqual(['cancelled', 'cancelled', 'succeeded']);
    await expect.poll(() => aborted).toBe(2);
    expect(await runtime.replay(loop, outcome.task_id)).toMatchObject({ ok: true });
  });

  test('each hears only its own findings; without a pass the best is kept, and a raised limit carries all on', async () => {
    const runtime = await newWorld().open();
    const firsts = [0.2, 0.6, 0.4];
    const heard = [];
    const run = ({ context: { rounds } }) => {
      if (!rounds) return String(firsts.shift());
      heard.push([
        rounds.map(({ answer }) => answer),
        rounds.flatMap(({ findings }) => findings.map((f) => f.problem)),
      ]);
      return `${rounds[0].answer}1`;
    };
    const roles = [{ name: 'writer', run }, judge((output) => rejection(Number(output)))];
    const first = await runtime.run(review(roles, { attempts: 3, max_rounds: 1 }), { goal: 'Go', id: 't' });
    expect(first).toMatchObject({ status: 'incomplete', output: '0.6', rounds: 1, verdicts: [{ score: 0.6 }] });
    const second = await runtime.run(review(roles, { attempts: 3, max_rounds: 2 }), { goal: 'Go', id: 't' });
    expect(second).toMatchObject({ status: 'incomplete', output: '0.61', rounds: 2, attempt: first.attempt });
    expect(heard.sort()).toEqual(['0.2', '0.4', '0.6'].map((answer) => [[answer], [`only ${answer}`]]));
  });

  test('one that fails does not end the others, and if all fail a retry carries them on', async () => {
    const runtime = await newWorld().open();
    let broken = 2;
    const run = () => {
      if (broken-- > 0) throw new Error('broken');
      return 'good';
    };
    const loop = review(
      [{ name: 'writer', run }, judge(() => ({ pass: true }))],
      { attempts: 2 },
      { supervisor: { strategies: ['abort'] } },
    );
    expect(await runtime.run(loop, { goal: 'Go', id: 'both' })).toMatchObject({ status: 'failed' });
    expect(await endings(runtime, 'both')).toEqual(['failed', 'failed']);
    await runtime.retry('both');
    expect(await runtime.run(loop, { goal: 'Go', id: 'both' })).toMatchObject({ status: 'succeeded' });
    broken = 1;
    expect(await runtime.run(loop, { goal: 'Go', id: 'one' })).toMatchObject({ status: 'succeeded', output: 'good' });
  });

  test('they share one budget, and no blackboard', async () => {
    const runtime = await newWorld().open();
    let written = 0;
    const writer = scriptedModel(
      [
        () => callTool('write_blackboard', { key: 'idea', value: `idea-${++written}` }),
        callTool('read_blackboard', { key: 'idea' }),
        (request) =>
          finalAnswer(
            textOf(request)
              .match(/idea-\d+/g)
              .join(),
          ),
      ],
      { per: 'assignment' },
    );
    const answers = [];
    const roles = [
      { name: 'writer', model: 'writer', tools: ['write_blackboard', 'read_blackboard'] },
      judge((output) => rejection(answers.push(output) / 100)),
    ];
    const loop = review(roles, { attempts: 3, max_rounds: 9 }, { models: { writer }, limits: { max_task_steps: 12 } });
    const outcome = await runtime.run(loop, { goal: 'Go' });
    expect(outcome).toMatchObject({ status: 'incomplete', reason: expect.stringContaining('max_task_steps') });
    expect([writer.requests.length, outcome.usage.model_calls]).toEqual([12, 12]);
    expect(answers.length).toBeGreaterThan(1);
    expect(new Set(answers.map((answer) => answer.split(',').at(-1))).size).toBe(answers.length);
  });

  test('each asks its own questions, an answer reaches the one that asked, and a cancellation ends all', async () => {
    const runtime = await newWorld().open();
    const writer = scriptedModel(
      [callTool('ask_human', { question: 'Which?' }), (request) => finalAnswer(/colour-\w+/.exec(textOf(request))[0])],
      { per: 'assignment' },
    );
    const roles = [{ name: 'writer', model: 'writer', tools: ['ask_human'] }, judge(() => ({ pass: true }))];
    const loop = review(roles, { attempts: 2 }, { models: { writer } });
    const { status, questions } = await runtime.run(loop, { goal: 'Go', id: 't' });
    expect([status, questions.length]).toEqual(['waiting', 2]);
    await expect(runtime.answer('t', { text: 'x' })).rejects.toThrow('2 questions are open');
    await runtime.answer('t', { question: questions[1].id, text: 'colour-red' });
    const outcome = await runtime.run(loop, { goal: 'Go', id: 't' });
    expect(outcome).toMatchObject({ status: 'succeeded', output: 'colour-red', attempt: 2, questions: [] });

    await runtime.run(loop, { goal: 'Go', id: 'c' });
    expect(await runtime.cancel('c')).toMatchObject({ status: 'cancelled', questions: [] });
    expect(await endings(runtime, 'c')).toEqual(['cancelled', 'cancelled']);
  });
});

test('attempts that nothing judges, or that act outside, get a warning', () => {
  const tools = [{ name: 'pay', description: 'Pays', run() {} }];
  const models = { writer: scriptedModel([]) };
  const { warnings } = defineLoop({
    roles: [{ name: 'a', model: 'writer', tools: ['pay'] }],
    tools,
    models,
    loop: { attempts: 2 },
  });
  expect(warnings).toEqual([expect.stringContaining('no role judges'), expect.stringContaining('may call "pay"')]);
});
