import { createHash } from 'node:crypto';
import { Socket } from 'node:net';
import { expect, it } from 'vitest';
import { defineLoop } from '../../../../src/index.ts';
import { BOUNDS } from '../../../../src/protocol/bounds.ts';
import { UsageError } from '../../../../src/protocol/errors.ts';
import { journals } from '../../../../src/protocol/subjects.ts';
import { callTool, callTools } from '../../../../src/testing/index.ts';
import { onBothBuses, payloadsOf, textOf } from '../../../support/runtime.js';
import { pipeline, reaches, script, serving, start, takes, tool } from './harness.js';

const hash = (value) => createHash('sha256').update(JSON.stringify(value)).digest('hex');
const nested = (depth) => JSON.parse(`${'['.repeat(depth)}${']'.repeat(depth)}`);

onBothBuses('size and serialisation', (newWorld) => {
  it('stores bytes in proportion to the steps, in records that do not grow, and can still pause', async () => {
    const runtime = await start(newWorld());
    const look = tool('look', 'read', (_, count) => `${count} `.padEnd(5000, 'x'));
    const send = tool('send', 'external', undefined, { needsApproval: true });
    async function sizesAfter(turns) {
      let turn = 0;
      const writer = () => (++turn > turns ? callTool('send') : callTool('look'));
      const loop = pipeline({ writer }, [look, send], { limits: { max_steps: 300 } });
      expect(await runtime.run(loop, { id: `t${turns}` })).toMatchObject({ status: 'waiting' });
      const stored = await Promise.all(
        ['supervisor', 'a1'].map((name) => runtime.bus.read(journals.of(`t${turns}`, name))),
      );
      const sizes = stored.flat().map(({ data }) => data.length);
      return { total: sizes.reduce((sum, size) => sum + size), largest: Math.max(...sizes) };
    }
    const [short, long] = [await sizesAfter(100), await sizesAfter(200)];

    expect(long.total / short.total).toBeCloseTo(2, 0);
    expect(long.largest).toBeLessThan(short.largest * 1.5);
  });

  /** Runs each tool once. A second process then takes over, and must ask the model exactly what the first did. */
  async function observe(runs) {
    const world = newWorld();
    const tools = runs.map((run, index) => tool(`tool${index}`, 'external', run));
    const writer = script(callTools(...tools.map(({ definition }) => [definition.name])), 'seen');
    const loop = pipeline({ writer }, tools);
    const [first, second] = [await serving(world, loop), await start(world)];
    const isLast = (record) => takes('action')(record) && record.input.payload.action === 'final_answer';
    const crashed = first.at('before', isLast, first.crash);
    await second.submit(loop, { id: 't1' });
    await crashed;
    await second.serve(loop);
    await reaches(second, 'succeeded');

    const [, live, restored] = writer.requests;
    expect(hash(restored)).toBe(hash(live));
    expect(textOf(live).isWellFormed()).toBe(true);
    expect(tools.map((some) => some.runs.length)).toEqual(runs.map(() => 1));
    return payloadsOf(second, 't1', 'observation');
  }

  it('cuts an oversize result or error with a marker, and runs the tool once', async () => {
    const results = await observe([
      () => 'x'.repeat(5_000_000),
      () => '长'.repeat(BOUNDS.toolResultChars + 1),
      () => Promise.reject(new Error('e'.repeat(5_000_000))),
    ]);
    expect(results.map(({ status }) => status)).toEqual(['partial', 'partial', 'error']);
    for (const text of results.map(({ data, error_message }) => data ?? error_message)) {
      expect(text.length).toBeLessThanOrEqual(BOUNDS.toolResultChars);
      expect(/\bcut\b/.test(text)).toBe(true);
    }
  });

  it('gives a JSON form to what has none, the same live and restored', async () => {
    const cycle = { name: 'loop' };
    cycle.self = cycle;
    const results = await observe([
      () => cycle,
      () => 10n ** 20n,
      () => new Date(0),
      () => new Map([['a', 1]]),
      () => undefined,
      () => Promise.reject(Object.assign(new Error('reset'), { socket: new Socket() })),
    ]);
    expect(results.map(({ data, error_message }) => error_message ?? data)).toEqual([
      { name: 'loop', self: '[circular]' },
      '100000000000000000000',
      '1970-01-01T00:00:00.000Z',
      { a: 1 },
      null,
      'reset',
    ]);
  });

  it('keeps a NUL, mends a lone surrogate, and never cuts an emoji in two', async () => {
    const emoji = '😀'.repeat(BOUNDS.toolResultChars);
    const results = await observe([() => 'a\0b\ud83dc', () => emoji, () => `x${emoji}`]);
    expect(results[0].data).toBe('a\0b\uFFFDc');
    expect(results.slice(1).map(({ data }) => data.isWellFormed() && !data.includes('\uFFFD'))).toEqual([true, true]);
  });

  it('refuses a goal, an input or nesting past its limit, names the limit, and stores nothing', async () => {
    const runtime = await start(newWorld());
    const loop = pipeline({ writer: script('unused') });
    const cycle = [];
    cycle.push(cycle);
    const refusals = [
      [{ goal: '长'.repeat(Math.ceil(BOUNDS.goalBytes / 3)) }, `goal is over the limit of ${BOUNDS.goalBytes} bytes`],
      [{ input: 'x'.repeat(BOUNDS.inputBytes) }, `input is over the limit of ${BOUNDS.inputBytes} bytes`],
      ...[nested(BOUNDS.nesting + 1), nested(200_000), cycle].map((input) => [{ input }, 'limit of 100 levels']),
    ];
    for (const [options, message] of refusals) {
      for (const method of [runtime.run, runtime.submit]) {
        const error = await method(loop, options).catch((thrown) => thrown);
        expect([error instanceof UsageError, error.message]).toEqual([true, expect.stringContaining(message)]);
      }
    }
    expect(await runtime.list()).toEqual([]);
  });

  it("carries values up to those limits, past NATS's payload limit, from a client through two roles and back", async () => {
    const world = newWorld();
    const seen = [];
    const role = (name, answer) => ({ name, run: (assignment) => seen.push(assignment) && answer(assignment) });
    const loop = defineLoop({
      name: 'race',
      roles: [role('first', ({ input }) => input), role('second', ({ context }) => context.answers[0].output)],
      loop: { type: 'pipeline' },
    });
    await serving(world, loop, { roles: ['supervisor'] });
    await serving(world, loop, { roles: ['first', 'second'] });
    const client = await start(world);
    const goal = 'g'.repeat(BOUNDS.goalBytes);
    const input = { text: '长'.repeat(400_000), deep: nested(BOUNDS.nesting - 1) };
    const outcome = await client.submit(loop, { goal, input, wait: true });

    expect([outcome.status, outcome.reason]).toEqual(['succeeded', null]);
    expect([seen[1].goal, seen[1].input, outcome.output].map(hash)).toEqual([goal, input, input].map(hash));
  });
});
