import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it, onTestFinished } from 'vitest';
import { openRuntime, UsageError } from '../../../src/index.ts';
import { unmetExpectations } from '../../../src/runtime/debug/eval/expectations.ts';
import { onBothBuses, tempFolder } from '../../support/runtime.js';
import { CALL, echoLoop, startLoops } from '../queries/loops.js';

async function open() {
  const runtime = await openRuntime({ data: tempFolder(), env: {} });
  onTestFinished(() => runtime.close());
  return runtime;
}

describe('an expectation', () => {
  const outcome = (fields) => ({ status: 'succeeded', rounds: 2, changed_files: [], usage: {}, ...fields });
  const nested = { a: 1, list: [{ x: 1, y: 2 }, 3] };

  it.each([
    [{}, {}, { status: 'incomplete' }],
    [{ status: 'failed' }, { status: 'failed' }, {}],
    [{ equals: 'yes' }, { output: 'yes\n' }, { output: 'Yes' }],
    [{ equals: 42 }, { output: '42' }, { output: 'about 42' }],
    [{ equals: null }, { output: null }, { output: 'none' }],
    [{ equals: { a: 1, b: 2 } }, { output: { b: 2, a: 1 } }, { output: { a: 1, b: 2, c: 3 } }],
    [{ contains: ['a', 'ul'] }, { output: 'haul' }, { output: 'a' }],
    [{ contains: 'null' }, { output: { a: null } }, { output: null }],
    [{ matches: '^\\d+$' }, { output: '12\n' }, { output: '12a' }],
    [{ subset: { list: [3, { x: 1 }] } }, { output: JSON.stringify(nested) }, { output: { list: [3, { x: 2 }] } }],
    [{ changed_files: ['b', './a'] }, { changed_files: ['a', 'b'] }, { changed_files: ['a', 'b', 'c'] }],
    [{ changed_files: [] }, {}, { changed_files: ['a'] }],
    [{ max_rounds: 2 }, {}, { rounds: 3 }],
    [{ max_cost: 0.3 }, { usage: { cost: 0.1 + 0.2 } }, { usage: { cost: 0.31 } }],
    [{ max_cost: 1 }, { usage: { cost: null, model_calls: 0 } }, { usage: { cost: null, model_calls: 1 } }],
  ])('%j is met by %j and not by %j', (expected, good, bad) => {
    const [key = 'status'] = Object.keys(expected);
    expect(unmetExpectations(expected, outcome(good))).toEqual([]);
    expect(unmetExpectations(expected, outcome(bad))).toEqual([expect.stringMatching(`^${key}: `)]);
  });
});

onBothBuses('eval, with a scripted model', (newWorld) => {
  it('fails a case that waits for a person unless that is expected, and leaves no question open', async () => {
    const [runtime, loop] = [await newWorld().open(), await startLoops()];
    const goal = '<call send> <say done>';
    const report = await runtime.eval(loop(), [
      { id: 'stuck', goal },
      { id: 'asks', goal, expect: { status: 'waiting' } },
      { id: 'mocked', goal, mocks: { send: 'ok' }, expect: { equals: 'done', max_cost: 3 * CALL.cost } },
    ]);

    expect(report.cases.map(({ pass }) => pass)).toEqual([false, true, true]);
    expect(report.cases[0].failures).toEqual([expect.stringMatching(/^status: expected succeeded, got waiting.*send/)]);
    expect(report).toMatchObject({ regressions: ['stuck'], baseline: null, saved: false });
    expect(report.total).toMatchObject({ passed: 2, tokens: 5 * CALL.tokens, cost: expect.closeTo(5 * CALL.cost) });
    expect((await runtime.list()).map(({ status }) => status).sort()).toEqual(['cancelled', 'cancelled', 'succeeded']);
  });
});

describe('a baseline', () => {
  const suite = (results) =>
    Object.entries(results).map(([id, passes]) => ({ id, input: passes ? 'yes' : 'no', expect: { equals: 'yes' } }));

  it('excuses only the cases that it records as failing, and is not replaced by a run that regressed', async () => {
    const [runtime, file] = [await open(), join(tempFolder(), 'new', 'baseline.json')];
    const first = { steady: true, breaks: true, known: false, mended: false, gone: true };
    expect(await runtime.eval(echoLoop(), suite(first), { save: file })).toMatchObject({ saved: true });
    const saved = readFileSync(file, 'utf8');
    expect(JSON.parse(saved)).toMatchObject({ v: 1, loop: 'echo', definition: echoLoop().definition.hash });
    expect(JSON.parse(saved).cases[0]).toEqual({ id: 'steady', pass: true, tokens: 0, cost: null });

    const second = { fresh: false, mended: true, known: false, breaks: false, steady: true };
    expect(await runtime.eval(echoLoop(), suite(second), { baseline: file, save: file })).toMatchObject({
      regressions: ['fresh', 'breaks'],
      saved: false,
      baseline: { before: { cases: 4, pass_rate: 0.5 }, fixed: ['mended'], added: ['fresh'], removed: ['gone'] },
    });
    expect(readFileSync(file, 'utf8')).toBe(saved);

    const third = await runtime.eval(echoLoop(), suite({ known: false }), { baseline: file, save: file });
    expect(third).toMatchObject({ regressions: [], saved: true });
  });

  it('is checked before any case runs, and never saved over another kind of file', async () => {
    const [runtime, folder] = [await open(), tempFolder({ 'later.json': '{"v": 2}', 'notes.txt': 'Mine' })];
    const attempt = (key, name) => runtime.eval(echoLoop(), [{}], { [key]: join(folder, name) });
    await expect(attempt('baseline', 'none.json')).rejects.toThrow('there is no such file');
    await expect(attempt('baseline', 'later.json')).rejects.toThrow('a later release wrote it');
    await expect(attempt('save', 'notes.txt')).rejects.toThrow('it is not a baseline');
    expect(await runtime.list()).toEqual([]);
  });
});

describe('a file of cases', () => {
  async function evaluate(name, content) {
    const [runtime, file] = [await open(), join(tempFolder(), name)];
    writeFileSync(file, content);
    return runtime.eval(echoLoop(), file).catch(async (error) => {
      expect(await runtime.list()).toEqual([]);
      return error;
    });
  }

  it.each([
    [
      'a.jsonl',
      '\ufeff{"id": 7, "input": "a", "expect": {"equals": "a"}}\r\n\r\n{"input": "b", "expect": {"equals": "a"}}',
    ],
    ['a.YML', '- { id: 7, input: a, expect: { equals: a, max_rounds: "2" } }\n- input: b\n  expect:\n    equals: a\n'],
  ])('is read from %s, and a case without an id is named after its work', async (name, content) => {
    expect((await evaluate(name, content)).cases).toMatchObject([
      { id: '7', pass: true },
      { id: 'Echo "b"', pass: false },
    ]);
  });

  it.each([
    ['a.jsonl', '{}\n{"expect": {"contians": "a"}}', /a\.jsonl:2: .*unknown key "contians". Did you mean "contains"\?/],
    ['a.yaml', '- goal: a\n- goal: b\n  expects: {}', /a\.yaml:3: case 2 .*Did you mean "expect"\?/],
    ['a.yaml', '- expect: { status: succeded }', /a\.yaml:1: .*Did you mean "succeeded"\?/],
    ['a.yaml', '- expect: { matches: "(" }', /a\.yaml:1: .*matches cannot be used/],
    ['a.yaml', 'goal: a', /a\.yaml:1: the top level must be a list/],
    ['a.yaml', '- id: a\n\tgoal: b c\n\tinput:\n\t\tn: 1', /a\.yaml:2: .*indented with a tab/],
    ['a.yaml', '# none yet', /it is empty/],
    ['a.jsonl', '{"goal": "a"}\n{"goal": "a"}', /a\.jsonl:2: .*repeats the case "a"/],
    ['a.jsonl', '{"mocks": {"sned": 1}}', /a\.jsonl:1: .*"sned" names no tool/],
  ])('%s that holds %j is refused before any case runs', async (name, content, message) => {
    const error = await evaluate(name, content);
    expect(error).toBeInstanceOf(UsageError);
    expect(error.message).toMatch(message);
  });
});

it('runs only so many cases at once, and when stopped cancels those and starts no more', async () => {
  const [runtime, stop] = [await open(), new AbortController()];
  let started = 0;
  const loop = echoLoop((_, { signal }) => {
    started += 1;
    return new Promise((resolve) => signal.addEventListener('abort', () => resolve('late')));
  });
  const cases = [1, 2, 3, 4].map((input) => ({ input }));
  const ended = runtime.eval(loop, cases, { concurrency: 2, signal: stop.signal }).catch((error) => error);
  await expect.poll(() => started).toBe(2);
  stop.abort();

  expect(await ended).toBe(stop.signal.reason);
  expect((await runtime.list()).map(({ status }) => status)).toEqual(['cancelled', 'cancelled']);
});
