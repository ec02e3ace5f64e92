import { Socket } from 'node:net';
import { describe, expect, it } from 'vitest';
import { BOUNDS } from '../../../../src/protocol/bounds.ts';
import { nestsDeeperThan } from '../../../../src/protocol/json.ts';
import { open, tool } from './harness.js';

const never = () => new Promise(() => {});

/** Also checks that the observation reads back as it was written. */
async function observe(run, loop) {
  const seen = await (await open({ tools: [tool('t', run)], ...loop })).call('t');
  expect(JSON.parse(JSON.stringify(seen))).toStrictEqual(seen);
  return seen;
}

describe("a tool's result", () => {
  const cycle = { name: 'a' };
  cycle.self = cycle;
  const twice = { n: 1 };

  it.each([
    ['a cycle', cycle, { name: 'a', self: '[circular]' }],
    ['one object held twice', [twice, twice], [{ n: 1 }, { n: 1 }]],
    ['a BigInt', 2n ** 64n, '18446744073709551616'],
    ['dates', [new Date(0), new Date(Number.NaN)], ['1970-01-01T00:00:00.000Z', null]],
    ['maps and sets', [new Map([['a', new Set([1])]]), new Map([[1, 2]])], [{ a: [1] }, [[1, 2]]]],
    ['undefined', undefined, null],
    ['values that JSON lacks', { a: undefined, f() {}, list: [undefined, Number.NaN, -0] }, { list: [null, null, 0] }],
    ['bytes', Buffer.from('hi'), { base64: 'aGk=' }],
    ['a NUL and lone surrogates', { '\udc00': 'a\0b\ud83d' }, { '\ufffd': 'a\0b\ufffd' }],
    ['a key named __proto__', JSON.parse('{"__proto__":{"a":1}}'), JSON.parse('{"__proto__":{"a":1}}')],
    ['a status of its own', { status: 'error', data: 1, job: 7 }, { status: 'error', data: 1, job: 7 }],
    ['a status alone', { status: 'error' }, { status: 'error' }],
  ])('has a defined form when it holds %s', async (_what, returned, data) => {
    const seen = await observe(() => returned);
    expect([seen.status, seen.data]).toEqual(['success', data]);
  });

  it.each([
    { status: 'partial', data: [1], error_message: 'one source was down' },
    { status: 'partial', data: [1] },
    { status: 'error', error_message: 'the card was declined' },
  ])('passes through when it is the observation %j', async (observation) => {
    expect(await observe(() => observation)).toMatchObject({ data: null, error_message: null, ...observation });
  });

  it.each([
    ['one string', () => 'x'.repeat(5e6)],
    ['multi-byte text just over the limit', () => '漢'.repeat(BOUNDS.toolResultChars + 1)],
    ['emoji', () => '😀'.repeat(2e5)],
    ['emoji one place on', () => `a${'😀'.repeat(2e5)}`],
    ['many rows', () => Array.from({ length: 2e5 }, (_, id) => ({ id, name: 'row' }))],
    ['many keys', () => Object.fromEntries(Array.from({ length: 5e4 }, (_, id) => [`key${id}`, id]))],
    ['a graph that doubles at each level', () => Array.from({ length: 60 }).reduce((node) => [node, node], 1)],
    ['deep nesting', () => Array.from({ length: 50_000 }).reduce((node) => ({ node }), 1)],
  ])('is cut with a marker when it is too large: %s', async (_what, run) => {
    const { status, data } = await observe(run);
    const text = JSON.stringify(data);
    expect(status).toBe('partial');
    expect(text).toContain('[cut: ');
    expect(text).not.toContain('\ufffd');
    expect(text.length).toBeLessThanOrEqual(BOUNDS.toolResultChars);
    expect(nestsDeeperThan(data, BOUNDS.nesting)).toBe(false);
  });

  it('keeps the small fields that follow a huge one', async () => {
    expect((await observe(() => ({ stdout: 'x'.repeat(5e6), code: 2 }))).data.code).toBe(2);
  });

  it('loses its secrets before it is cut', async () => {
    const secrets = [`sk-${'7'.repeat(200)}`];
    const straddling = (limit) => 'x'.repeat(limit - 150) + secrets[0] + 'x'.repeat(1000);
    const returned = await observe(() => straddling(BOUNDS.toolResultChars), { secrets });
    const thrown = await observe(() => Promise.reject(new Error(straddling(BOUNDS.errorChars))), { secrets });
    for (const text of [returned.data, thrown.error_message]) expect(text).toMatch(/^x+\[redacted\]x+… \[cut/);
  });
});

describe('a failure', () => {
  it.each([
    ['an error that holds a socket', Object.assign(new Error('reset'), { socket: new Socket() }), 'reset'],
    ['an error with a cause', new Error('fetch failed', { cause: new Error('refused') }), 'fetch failed: refused'],
    ['a string', 'no', 'no'],
    ['null', null, 'null'],
    ['a plain object', { status: 404 }, '{"status":404}'],
    ['an object that cannot be shown', { big: 1n }, 'The tool threw a value that cannot be shown.'],
  ])('is an error observation when the tool throws %s', async (_what, thrown, error_message) => {
    const seen = await observe(() => {
      throw thrown;
    });
    expect(seen).toMatchObject({ tool: 't', status: 'error', data: null, error_message });
  });

  it('says that the tool ran when only its result cannot be read', async () => {
    expect((await observe(() => ({ toJSON: () => JSON.parse('{') }))).error_message).toContain('The tool ran');
  });

  it('aborts a slow tool, does not wait for it, and warns if it is external', async () => {
    const signals = [];
    const run = (_args, { signal }) => signals.push(signal) && never();
    const { call } = await open({
      tools: [tool('send', run, { timeout: '5ms' }), tool('look', run, { effect: 'read' })],
    });
    expect(await call('send')).toMatchObject({
      status: 'error',
      timed_out: true,
      error_message: expect.stringContaining('may have happened'),
    });
    expect((await call('look', {}, { timeoutMs: 5 })).error_message).toBe('look timed out after 5ms.');
    expect(signals.map(({ aborted }) => aborted)).toEqual([true, true]);
  });

  it('does not come from a limit longer than a timer can hold', async () => {
    const run = () => new Promise((resolve) => setTimeout(resolve, 10));
    expect((await (await open({ tools: [tool('t', run, { timeout: '30d' })] })).call('t')).status).toBe('success');
  });

  it('ends a call that is cancelled, and starts no other', async () => {
    const cancel = new AbortController();
    let runs = 0;
    const run = () => {
      runs += 1;
      cancel.abort();
      return never();
    };
    const { call } = await open({ tools: [tool('t', run)] });
    const seen = await call('t', {}, { signal: cancel.signal });
    expect([seen.status, seen.timed_out]).toEqual(['error', undefined]);
    expect((await call('t', {}, { signal: cancel.signal })).error_message).toContain('before it started');
    expect(runs).toBe(1);
  });
});

describe('the cache', () => {
  async function counting(body = () => {}, traits = {}) {
    let runs = 0;
    const run = (args, context) => body(args, context) ?? ++runs;
    const { call } = await open({ tools: [tool('t', run, { effect: 'read', cache: '1h', ...traits })] });
    return (args, site) => call('t', args, site);
  }

  it('serves equal arguments in any order, across tasks', async () => {
    const call = await counting();
    expect((await call({ a: 1, b: 2 })).cached).toBeUndefined();
    expect(await call({ b: 2, a: 1 }, { taskId: 't2', input: 'other' })).toMatchObject({ data: 1, cached: true });
    expect((await call({ a: 2, b: 2 })).data).toBe(2);
  });

  it.each(['input', 'taskId'])('keeps tasks apart once the tool has looked at %s', async (fact) => {
    const call = await counting((_args, context) => context[fact]);
    await call({}, { [fact]: 'ann' });
    expect((await call({}, { [fact]: 'bob' })).data).toBe('bob');
    expect(await call({}, { [fact]: 'ann' })).toMatchObject({ data: 'ann', cached: true });
  });

  it('holds no error, and nothing of a tool that is not read', async () => {
    for (const call of [await counting(() => JSON.parse('{')), await counting(undefined, { effect: 'idempotent' })]) {
      await call();
      expect((await call()).cached).toBeUndefined();
    }
  });

  it('forgets a result when its time is up', async () => {
    const call = await counting(undefined, { cache: '20ms' });
    await expect.poll(async () => (await call()).data).toBe(2);
  });

  it('drops the oldest results when it is full', async () => {
    const call = await counting(() => 'x'.repeat(190_000));
    for (let n = 0; n < 100; n += 1) await call({ n });
    expect([(await call({ n: 99 })).cached, (await call({ n: 0 })).cached]).toEqual([true, undefined]);
  });
});
