import { expect, it } from 'vitest';
import { callTool, callTools, scriptedModel } from '../../../../src/testing/index.ts';
import { onBothBuses, payloadsOf, textOf } from '../../../support/runtime.js';
import {
  advice,
  always,
  decisionsOf,
  HELP,
  hang,
  openLater,
  openWithEarlyTimers,
  PASS,
  rejection,
  resultsIn,
  reviewed,
  solo,
  T1,
  tool,
} from './harness.js';

const USAGE = { prompt_tokens: 100, completion_tokens: 20 };
/** At this price a call costs 1. */
const PRICE = { input: 10_000, output: 0 };
const priced = (reply) => ({ model: always((...args) => ({ ...reply(...args), usage: USAGE })), price: PRICE });
const pages = () => tool('read', ({ n }) => `page ${n}`);
/** Reads until it has seen so many pages. */
const reader = (count) => (request) => {
  const n = resultsIn(request).length;
  return n < count ? callTool('read', { n }) : { content: 'done' };
};

onBothBuses('budgets, with scripted models', (newWorld) => {
  it.each([
    ['max_tokens', 360, 10_000],
    ['max_cost', 3, 100],
    ['max_task_steps', 3, 100],
    ['max_steps', 3, 100],
  ])('%s stops a task, holds across a restart, and is raised without repeating work', async (key, low, high) => {
    const world = newWorld();
    const [main, read] = [priced(reader(5)), pages()];
    const loop = (limit) => solo(main, { tools: [read], limits: { [key]: limit } });
    const first = await world.open();
    const stopped = await first.run(loop(low), T1);
    await first.close();
    expect(stopped).toMatchObject({ status: 'incomplete', usage: { model_calls: 3, input_tokens: 300, cost: 3 } });
    expect(stopped.reason).toContain(`Raise limits.${key}`);

    const second = await world.open();
    expect(await second.run(loop(low), T1)).toEqual(stopped);
    expect(await second.run(loop(high), T1)).toMatchObject({ status: 'succeeded', usage: { model_calls: 6, cost: 6 } });
    expect([main.model.requests.length, read.calls.length]).toEqual([6, 5]);
    expect(await payloadsOf(second, 't1', 'limits')).toMatchObject([{ [key]: high }]);
  });

  it('is shared by parallel workers, who overshoot by at most a call each', async () => {
    const runtime = await newWorld().open();
    const main = priced(reader(6));
    const stages = [{ role: 'worker', for_each: 'input.items', concurrency: 4 }];
    const loop = (max_cost) => solo(main, { tools: [pages()], limits: { max_cost }, loop: { stages } });
    const task = { ...T1, input: { items: [1, 2, 3, 4, 5, 6] } };

    const { status, usage } = await runtime.run(loop(10), task);
    expect([status, usage.cost]).toEqual(['incomplete', main.model.requests.length]);
    expect(usage.cost).toSatisfy((cost) => cost >= 10 && cost <= 14);
    expect(await runtime.run(loop(50), task)).toMatchObject({ output: Array(6).fill('done'), usage: { cost: 42 } });
  });

  it("covers the analyst and a split goal's subtasks, and spends nothing on a post-mortem", async () => {
    const runtime = await newWorld().open();
    const main = priced((request, number) => (number === 1 ? HELP : reader(2)(request)));
    const analyst = priced(() => advice('decompose', { subtasks: ['one', 'two', 'three'] }));
    const outcome = await runtime.run(solo(main, { tools: [pages()], analyst, limits: { max_cost: 6 } }), T1);
    expect(outcome).toMatchObject({ status: 'incomplete', roles: { worker: { cost: 5 }, analyst: { cost: 1 } } });
    expect((await decisionsOf(runtime)).at(-1)).toBe('budget abort rules');
  });

  it('estimates usage that is not reported, marks it, and counts it', async () => {
    const runtime = await newWorld().open();
    const outcome = await runtime.run(solo(always(reader(40)), { tools: [pages()], limits: { max_tokens: 2000 } }));
    expect(outcome).toMatchObject({ status: 'incomplete', usage: { estimated: true } });
    expect(outcome.usage.input_tokens + outcome.usage.output_tokens).toBeGreaterThanOrEqual(2000);
  });

  it.each(['task_timeout', 'role_timeout'])(
    '%s aborts the call in flight, charges it, and can be raised, even if its timer fires early',
    async (key) => {
      const runtime = await openWithEarlyTimers(newWorld());
      let isSlow = true;
      const model = always((_request, _number, { signal }) => (isSlow ? hang(signal) : 'done'));
      const loop = (limit) => solo(model, { limits: { [key]: limit } });

      const stopped = await runtime.run(loop('500ms'), T1);
      expect(stopped).toMatchObject({ status: 'incomplete', reason: expect.stringContaining(`Raise limits.${key}`) });
      isSlow = false;
      const { status, usage } = await runtime.run(loop('1h'), T1);
      expect([status, usage.model_calls]).toEqual(['succeeded', model.requests.length]);
    },
  );

  it('still runs out of time after an answer', async () => {
    const runtime = await newWorld().open();
    const ask = callTool('ask_human', { question: 'Ready?' });
    const model = always((request, _, { signal }) => (resultsIn(request).length === 0 ? ask : hang(signal)));
    const loop = solo(model, { role: { tools: ['ask_human'] }, limits: { task_timeout: '1s' } });
    while ((await runtime.run(loop, T1)).status === 'waiting') await runtime.answer('t1', { text: 'yes' });
    expect((await runtime.show('t1')).reason).toContain('limits.task_timeout');
  });

  it('counts no time while the task waits for a person, or after their answer while nobody runs it', async () => {
    const world = newWorld();
    const limits = { task_timeout: '1h', role_timeout: '1h' };
    const loop = solo([callTool('ask_human', { question: 'Ready?' }), 'done'], {
      role: { tools: ['ask_human'] },
      limits,
    });
    const first = await world.open();
    await first.run(loop, T1);
    await first.close();

    await (await openLater(world, 2)).answer('t1', { text: 'yes' });
    expect(await (await openLater(world, 4)).run(loop, T1)).toMatchObject({ status: 'succeeded' });
  });
});

onBothBuses('context, with scripted models', (newWorld) => {
  it('keeps 500 steps inside context_tokens, with calls beside their results and a stable prefix', async () => {
    const runtime = await newWorld().open();
    const model = always((_, n) => (n < 500 ? callTool('read', { n }) : 'done'));
    const tools = [tool('read', ({ n }) => `page ${n} ${'lorem ipsum '.repeat(20)}`)];
    const loop = solo({ model, context_tokens: 8000 }, { tools, limits: { max_steps: 500 } });
    expect(await runtime.run(loop, T1)).toMatchObject({ status: 'succeeded', usage: { model_calls: 500 } });

    const sent = model.requests.map(({ messages }) => JSON.stringify(messages).slice(0, -1));
    const breaks = sent.filter((text, index) => index > 0 && !text.startsWith(sent[index - 1]));
    const isPaired = ({ messages }) =>
      messages.slice(2).every(({ role }, index) => role === (index % 2 ? 'tool' : 'assistant')) &&
      messages.length % 2 === 0;
    expect(Math.max(...model.requests.map((request) => JSON.stringify(request).length))).toBeLessThan(8000 * 4);
    expect(model.requests.every(isPaired)).toBe(true);
    expect(await payloadsOf(runtime, 't1', 'summary')).toHaveLength(breaks.length);
    expect(breaks.length).toSatisfy((count) => count > 0 && count < 50);
    expect(textOf(model.requests[499])).toMatch(/Do the job[\s\S]*page 499/);
  });

  it("journals and charges a small model's summary", async () => {
    const runtime = await newWorld().open();
    const small = always('All pages so far were blank');
    const model = always((request, n) => (textOf(request).includes('were blank') ? 'done' : callTool('read', { n })));
    const tools = [tool('read', ({ n }) => `page ${n} ${'lorem ipsum '.repeat(100)}`)];
    const { usage } = await runtime.run(solo({ model, context_tokens: 3000 }, { tools, models: { small } }), T1);
    expect(await payloadsOf(runtime, 't1', 'summary')).toMatchObject([{ text: expect.stringContaining('were blank') }]);
    expect(usage.model_calls).toBe(model.requests.length + 1);
  });

  it('shows the last 3 rounds in full and older ones in brief, never their tool calls', async () => {
    const runtime = await newWorld().open();
    const rounds = ['one', 'two', 'three', 'four', 'five', 'six'];
    const model = scriptedModel(rounds.flatMap((name) => [callTool('read', { n: name }), `draft ${name}`]));
    const checker = scriptedModel([...rounds.slice(0, 5).map((name) => rejection(`fault ${name}`)), PASS]);
    await runtime.run(reviewed(model, checker, { tools: [pages()] }));

    const brief = textOf(model.requests[10]);
    expect(brief.match(/draft \w+|page \w+/g)).toEqual(['draft three', 'draft four', 'draft five']);
    expect(brief).toContain('fault one');
  });

  it.each([
    ['the system prompt', { role: { prompt: 'lorem ipsum '.repeat(3000) } }, {}],
    ['the output cap', {}, { params: { max_tokens: 1990 } }],
  ])('fails once, with no model call, when %s does not fit', async (part, more, config) => {
    const runtime = await newWorld().open();
    const model = always('done');
    const { status, reason } = await runtime.run(solo({ model, context_tokens: 2000, ...config }, more), T1);
    expect([status, model.requests]).toEqual(['failed', []]);
    expect(reason).toContain(`Estimated tokens: ${part}`);
  });

  it.each([
    ['until one fits', 12_000, 'succeeded'],
    ['and stops when none does', 0, 'failed'],
  ])('after an overflow makes each request smaller, %s', async (_, room, status) => {
    const runtime = await newWorld().open();
    const read = tool('read', () => 'lorem ipsum '.repeat(10_000));
    const sizeOf = (request) => JSON.stringify(request).length;
    const model = always((request, number) => {
      if (number === 1) return callTool('read');
      if (sizeOf(request) > room) throw Object.assign(new Error('maximum context length exceeded'), { status: 400 });
      return 'done';
    });
    expect(await runtime.run(solo(model, { tools: [read] }), T1)).toMatchObject({ status });
    const sizes = model.requests.slice(1).map(sizeOf);
    expect(sizes).toEqual([...new Set(sizes)].sort((a, b) => b - a));
    expect(read.calls).toHaveLength(1);
  });

  it('caches a read tool by its arguments, across tasks, and never its errors', async () => {
    const runtime = await newWorld().open();
    const read = tool('read', ({ n }, _, count) => (count === 1 ? Promise.reject(new Error('not yet')) : n), {
      cache: '1h',
    });
    const calls = callTools(
      ['read', { n: 1, m: 2 }],
      ['read', { n: 1, m: 2 }],
      ['read', { m: 2, n: 1 }],
      ['read', { n: 2 }],
    );
    const loop = solo(scriptedModel([calls, 'done'], { per: 'assignment' }), { tools: [read] });
    await runtime.run(loop, T1);
    expect((await payloadsOf(runtime, 't1', 'observation')).map(({ cached = false }) => cached)).toEqual([
      false,
      false,
      true,
      false,
    ]);
    await runtime.run(loop);
    expect(read.calls).toHaveLength(3);
  });
});
