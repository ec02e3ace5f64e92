import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { defineLoop } from '../../../../src/index.ts';
import { callTool, finalAnswer } from '../../../../src/testing/index.ts';
import { onBothBuses, payloadsOf, tempFolder, textOf } from '../../../support/runtime.js';
import { always, fenced, meeting, rejection, team, write } from './harness.js';

const over = (for_each, more) => ({ stages: [{ role: 'worker', for_each, ...more }] });
const object = (properties) => ({ type: 'object', properties });
const LIST = { type: 'array' };
const WRITES = { tools: ['write_file'] };

onBothBuses('a pipeline with scripted models', (newWorld) => {
  const run = async (loop, input) => (await newWorld().open()).run(defineLoop(loop), { input });

  it('runs a list of roles at once, on the answers before it, and orders their answers as declared', async () => {
    const meet = meeting(2);
    const [french, german] = ['fr', 'de'].map((answer) => always(() => meet().then(() => answer)));
    const outcome = await run({
      ...team({ german, french, drafter: always('the draft') }),
      loop: { stages: ['drafter', ['french', 'german']] },
    });
    expect(outcome).toMatchObject({ status: 'succeeded', output: ['fr', 'de'], rounds: 0, verdicts: [] });
    expect(fenced(german.requests[0], 'answer of drafter')).toBe('the draft');
  });

  it('stops at a failed verdict, and keeps what was finished when a stage fails', async () => {
    const last = always('published');
    expect(await run(team({ writer: always('draft'), validator: always(rejection('too long')), last }))).toMatchObject({
      status: 'incomplete',
      output: 'draft',
      reason: expect.stringContaining('too long'),
    });
    expect(last.requests).toEqual([]);
    const broken = { run: () => Promise.reject(new Error('out of ink')) };
    expect(await run({ ...team({ writer: always('draft'), broken }), limits: { max_retries: 0 } })).toMatchObject({
      status: 'failed',
      output: 'draft',
      reason: expect.stringContaining('out of ink'),
    });
  });

  it('works on 200 items, never more at once than its concurrency, and keeps their order', async () => {
    const items = Array.from({ length: 200 }, (_, index) => `item-${index}`);
    const meet = meeting(20);
    let [running, most] = [0, 0];
    const worker = always(async (request) => {
      most = Math.max(most, ++running);
      await meet();
      running -= 1;
      return textOf(request)
        .match(/item-\d+/g)
        .join();
    });
    const outcome = await run({ ...team({ worker }), loop: over('input.items', { concurrency: 20 }) }, { items });
    expect(outcome).toMatchObject({ status: 'succeeded', output: items, usage: { model_calls: 200 } });
    expect(most).toBe(20);
  });

  it('gives a job its item, whatever its value, and the input without the list', async () => {
    const worker = { run: ({ input, context }) => [context.item, input] };
    const items = [0, null, '', []];
    const { output } = await run({ ...team({ worker }), loop: over('input.a.items') }, { a: { items }, tone: 'dry' });
    expect(output).toEqual(items.map((item) => [item, { tone: 'dry' }]));
  });

  it('takes an empty list as no work, and fails on what is not a list', async () => {
    const runtime = await newWorld().open();
    const loop = defineLoop({ ...team({ worker: always() }), loop: over('input.items') });
    expect(await runtime.run(loop, { input: { items: [] } })).toMatchObject({ status: 'succeeded', output: [] });
    for (const [input, cause] of [
      [{ items: 'abc' }, 'input.items, which is not one'],
      [undefined, 'input.items, which is missing'],
      [{ items: Array(10_001).fill(0) }, 'over the limit of 10000'],
    ]) {
      expect(await runtime.run(loop, { input })).toMatchObject({
        status: 'failed',
        reason: expect.stringContaining(cause),
      });
    }
  });

  it('keeps the output when a validator has no item to check', async () => {
    const loop = { stages: ['writer', { role: 'validator', for_each: 'input.rules' }] };
    const outcome = await run({ ...team({ writer: always('draft'), validator: always() }), loop }, { rules: [] });
    expect(outcome).toMatchObject({ status: 'succeeded', output: 'draft' });
  });

  it('follows fields through objects and lists, from a role with a dot in its name', async () => {
    const outcome = await run({
      ...team({
        'plan.v2': {
          model: always(finalAnswer({ plan: { dirs: ['a', 'b'] } })),
          output: object({ plan: object({ dirs: LIST }) }),
        },
        plan: { run: ({ context: { item } }) => ({ files: [`${item}/1`, `${item}/2`] }) },
        worker: { run: ({ context }) => context.item },
      }),
      loop: {
        stages: [
          'plan.v2',
          { role: 'plan', for_each: 'plan.v2.plan.dirs' },
          { role: 'worker', for_each: 'plan.files' },
        ],
      },
    });
    expect(outcome).toMatchObject({ status: 'succeeded', output: ['a/1', 'a/2', 'b/1', 'b/2'] });
  });

  it('fails with an item, or with on_error goes on while any item succeeds', async () => {
    const worker = { run: ({ context: { item } }) => (item === 'bad' ? Promise.reject(new Error('rotten')) : item) };
    const attempt = (on_error, items) =>
      run(
        { ...team({ worker }), loop: over('input.items', { on_error, concurrency: 1 }), limits: { max_retries: 0 } },
        { items },
      );
    const rotten = expect.stringContaining('rotten');
    const items = ['a', 'bad', 'c'];
    expect(await attempt('fail', items)).toMatchObject({ status: 'failed', output: ['a', null, null], reason: rotten });
    expect(await attempt('continue', items)).toMatchObject({
      status: 'succeeded',
      output: ['a', { error: rotten }, 'c'],
    });
    expect(await attempt('continue', ['bad', 'bad'])).toMatchObject({ status: 'failed', reason: rotten });
  });

  it('merges parallel edits to one file, and shows them to the next stage', async () => {
    const runtime = await newWorld().open();
    const workspace = tempFolder({ 'a.txt': 'one\n\n\n\ntwo\n\n\n\nthree\n' });
    const edit = (request) => {
      const word = fenced(request, 'item');
      return write('a.txt', readFileSync(join(workspace, 'a.txt'), 'utf8').replace(word, word.toUpperCase()));
    };
    const reader = { run: (_, site) => readFileSync(join(site.workspace, 'a.txt'), 'utf8').split(/\s+/).join(' ') };
    const loop = defineLoop({
      ...team({ worker: { model: always(edit, 'done'), ...WRITES }, reader }),
      workspace,
      loop: { stages: [...over('input.words', { concurrency: 2 }).stages, 'reader'] },
    });
    expect(await runtime.run(loop, { input: { words: ['one', 'two', 'three'] } })).toMatchObject({
      status: 'succeeded',
      output: 'ONE TWO THREE ',
      changed_files: ['a.txt'],
    });
  });

  it('reports a conflict to the supervisor, which has the later roles work again on the merged files, in declared order', async () => {
    const runtime = await newWorld().open();
    const workspace = tempFolder({ 'a.txt': 'old\n' });
    const append = (word, answer = word) => ({
      tools: ['run_command'],
      model: always(callTool('run_command', { command: `sed -i 's/$/ ${word}/' a.txt` }), answer),
    });
    const afterC = async () => {
      await expect
        .poll(() => payloadsOf(runtime, 't', 'result'))
        .toContainEqual(expect.objectContaining({ output: 'c' }));
      return 'b';
    };
    const members = { a: append('a'), b: append('b', afterC), c: append('c') };
    const loop = defineLoop({ ...team(members), workspace, loop: { stages: [['a', 'b', 'c']] } });
    expect(await runtime.run(loop, { id: 't' })).toMatchObject({ status: 'succeeded', output: ['a', 'b', 'c'] });
    const conflict = { trigger: 'merge_conflict', evidence: expect.stringContaining('a.txt') };
    expect(await payloadsOf(runtime, 't', 'reflection')).toMatchObject([conflict, conflict]);
    expect(textOf(members.b.model.requests.at(-1))).toMatch(/conflict.*a\.txt/);
    expect(String(await runtime.diff('t'))).toContain('+old a b c\n');
  });

  it('takes any name for a role', async () => {
    const runtime = await newWorld().open();
    const names = ['写作者', '__proto__', 'constructor', 'done', 'failed', 'a.b', 'two words', '*', '>', '#flow'];
    const loop = defineLoop({
      name: '流程 1.0',
      task: '写一首诗',
      models: { echo: always((request) => /You are "(.+?)"/.exec(textOf(request))[1]) },
      roles: names.map((name) => ({ name, model: 'echo' })),
      loop: { stages: [...names, names] },
    });
    const outcome = await runtime.run(loop, { id: 't' });
    expect(outcome).toMatchObject({ status: 'succeeded', output: names });
    expect(Object.keys((await runtime.show('t')).roles)).toEqual(names);
  });
});
