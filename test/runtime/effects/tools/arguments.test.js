import { describe, expect, it } from 'vitest';
import { z } from 'zod';
import { open, tool } from './harness.js';

const echo = (args) => args;

describe('a tool set', () => {
  it('is the same for the same list, and holds no more than that list', async () => {
    const { toolRegistry, role, toolSet } = await open({ tools: [tool('a', echo), tool('b', echo)] });
    expect((await toolRegistry.toolSet(['a', 'b'], role)).specs).toBe(toolSet.specs);
    expect((await (await toolRegistry.toolSet(['a'], role)).validate('b', {})).error).toContain('no tool "b"');
  });

  it('is refused when the task names a tool that the local role lacks', async () => {
    const { toolRegistry, role } = await open({ listed: ['calculate'] });
    expect(await toolRegistry.toolSet(['fetch_url'], role)).toEqual({
      kind: 'mismatch',
      reason: expect.stringContaining('fetch_url'),
    });
  });

  it('answers an unknown tool with the nearest name and the list', async () => {
    const { call } = await open({ listed: ['calculate', 'recall'] });
    expect(await call('calculte')).toMatchObject({
      status: 'error',
      error_message: 'There is no tool "calculte". Did you mean "calculate"? The tools are: calculate, recall.',
    });
  });
});

const Order = z.object({
  n: z.int().optional(),
  on: z.boolean().optional(),
  note: z.string().optional(),
  either: z.union([z.string(), z.number()]).optional(),
  items: z.array(z.object({ id: z.number() })).nullish(),
});

describe.each([
  ['zod', Order],
  ['JSON Schema', z.toJSONSchema(Order)],
  [
    'JSON Schema with references',
    { $ref: '#/$defs/order', $defs: { order: { type: 'object', properties: z.toJSONSchema(Order).properties } } },
  ],
])('arguments declared in %s', (_kind, parameters) => {
  it.each([
    ['', {}],
    [undefined, {}],
    ['{"n":1}', { n: 1 }],
    [
      { n: '10', on: 'true' },
      { n: 10, on: true },
    ],
    [{ items: '[{"id":"1"}]' }, { items: [{ id: 1 }] }],
    [{ n: null, items: null }, { items: null }],
    [
      { n: '1', note: '[1,2]', either: '10' },
      { n: 1, note: '[1,2]', either: '10' },
    ],
  ])('reads %j as %j', async (given, args) => {
    const { toolSet, call } = await open({ tools: [tool('order', echo, { parameters })] });
    expect((await toolSet.validate('order', given)).args).toEqual(args);
    expect((await call('order', given)).data).toEqual(args);
  });

  it.each([
    ['{"n":1}{"n":2}', 'one JSON object'],
    ['not JSON', 'one JSON object'],
    [JSON.stringify('{"n":1}'), 'one JSON object'],
    [{ n: 'ten' }, /\bn\b/],
    [{ n: '' }, /\bn\b/],
    [{ note: 5 }, 'note'],
    [{ items: [{ id: '12345678901234567890' }] }, 'id'],
  ])('refuses %j without running the tool', async (given, named) => {
    let runs = 0;
    const { call } = await open({ tools: [tool('order', () => runs++, { parameters })] });
    expect((await call('order', given)).error_message).toMatch(named);
    expect(runs).toBe(0);
  });
});

describe('a validated call', () => {
  it('stays plain JSON, while the tool gets transforms and defaults once', async () => {
    const parameters = z.object({ day: z.iso.date().transform((day) => new Date(day)), n: z.number().default(3) });
    const { toolSet, call } = await open({
      tools: [tool('when', ({ day, n }) => day.getUTCFullYear() + n, { parameters })],
    });
    expect((await toolSet.validate('when', { day: '2020-05-01' })).args).toEqual({ day: '2020-05-01' });
    expect((await call('when', { day: '2020-05-01' })).data).toBe(2023);
  });

  it('is not changed by a tool that edits its arguments', async () => {
    const { call } = await open({ tools: [tool('pop', ({ list }) => list.pop())] });
    const args = { list: [1, 2] };
    await call('pop', args);
    expect(args).toEqual({ list: [1, 2] });
  });

  it('has an error when the arguments are nested too deeply, or their check throws', async () => {
    const parameters = z.object({ a: z.unknown() }).refine(() => JSON.parse('{'));
    const { toolSet } = await open({ tools: [tool('t', echo, { parameters })] });
    const deep = `{"a":${'['.repeat(50_000)}${']'.repeat(50_000)}}`;
    expect(await toolSet.validate('t', deep)).toEqual({
      tool: 't',
      args: null,
      error: expect.stringContaining('nested'),
    });
    expect((await toolSet.validate('t', { a: 1 })).error).toContain('Bad arguments for t');
  });

  it('carries its effect, external by default, and whether it polls', async () => {
    const { toolSet } = await open({ tools: [tool('a', echo), tool('b', echo, { effect: 'read', polls: true })] });
    expect(await toolSet.validate('a', {})).toEqual({ tool: 'a', args: {}, effect: 'external', needs_approval: true });
    expect(await toolSet.validate('b', {})).toEqual({ tool: 'b', args: {}, effect: 'read', polls: true });
  });
});

describe('approval', () => {
  it.each([
    ['is needed by an idempotent tool', { effect: 'idempotent' }, {}, true],
    ['is lifted by allow', {}, { allow: ['pay'] }, undefined],
    ['is lifted by the tool', { needsApproval: false }, {}, undefined],
    [
      'follows require over all else',
      { effect: 'read', needsApproval: false },
      { require: ['pay'], allow: ['pay'] },
      true,
    ],
    ['follows a predicate that says no', { needsApproval: async ({ sum }) => sum > 100 }, {}, undefined],
    [
      'follows a predicate that says yes, despite allow',
      { needsApproval: ({ sum }) => sum > 1 },
      { allow: ['pay'] },
      true,
    ],
    ['is needed when the predicate throws', { effect: 'read', needsApproval: ({ no }) => no.field }, {}, true],
  ])('%s', async (_title, traits, rules, needed) => {
    const { toolSet } = await open({
      tools: [tool('pay', echo, traits)],
      approvals: { require: [], allow: [], ...rules },
    });
    expect((await toolSet.validate('pay', { sum: 50 })).needs_approval).toBe(needed);
  });
});
