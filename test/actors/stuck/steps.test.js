import { describe, expect, it } from 'vitest';
import { detectStuckStep, NO_STEPS } from '../../../src/actors/stuck/steps.ts';

const ok = (tool, args, data, more) => ({
  tool,
  args,
  result: { status: 'success', data, error_message: null },
  ...more,
});
const failed = (tool, args, error_message) => ({ tool, args, result: { status: 'error', data: null, error_message } });
const times = (count, make) => Array.from({ length: count }, (_, index) => make(index)).flat();
const name = (index) => [...index.toString(10)].map((digit) => 'abcdefghij'[digit]).join('');
const write = (index) => ok('write_file', { path: 'a.js', content: `x = ${index}` }, 'ok', { changedFiles: true });

/** The watch goes through JSON and is frozen between steps, as a restored actor's would be. */
function read(steps) {
  let watch = NO_STEPS;
  return steps.map((step) => {
    const reading = detectStuckStep(watch, step);
    watch = JSON.parse(JSON.stringify(reading.watch), (_, value) => Object.freeze(value));
    return reading;
  });
}

/** The number of the first step that is flagged, or 0. */
const flaggedAt = (steps) => read(steps).findIndex((reading) => reading.stuck) + 1;

describe('an agent is stuck', () => {
  const search = (queries, data) => queries.map((query) => ok('search', { query }, data));
  const cycle = (length) => times(4, () => times(length, (index) => ok('read_file', { path: `${index}.js` }, index)));

  it.each([
    ['at the third identical call', times(9, () => ok('read_file', { path: 'a.js' }, 'text')), 3],
    [
      'when only case, spacing and punctuation change',
      search(['node streams', 'Node  streams', 'node streams?'], 'a'),
      3,
    ],
    [
      'when only the order of keys changes',
      [
        { a: 1, b: 2 },
        { b: 2, a: 1 },
        { a: 1, b: 2 },
      ].map((a) => ok('t', a, 1)),
      3,
    ],
    [
      'when it pads a query and gets the same page',
      search(['node streams', 'node streams docs', 'the node streams docs', 'docs node streams api'], 'a page'),
      4,
    ],
    [
      'when it rewords a query that finds nothing',
      search(
        ['fix', 'mend', 'repair', 'solve'].map((verb) => `how to ${verb} the build`),
        'No results',
      ),
      4,
    ],
    ['when different calls keep getting one error', times(9, (index) => failed('get', { index }, 'denied')), 5],
    ['in a cycle of two', cycle(2), 5],
    ['in a cycle of eight', cycle(8), 11],
    [
      'when a log differs only in timings and temporary paths',
      times(9, (index) => ok('run_test', {}, { output: `ok /tmp/run-${name(index)}/a.js\n# duration_ms 1${index}.5` })),
      3,
    ],
    [
      'when edit after edit leaves a test failing in the same way',
      times(9, (index) => [write(index), failed('run_test', {}, `expected 2, got 3 (${index}ms)`)]),
      8,
    ],
    ['when it undoes and redoes an edit', times(9, (index) => write(index % 2)), 5],
    ['when it repeats a call with a huge result', times(9, () => ok('get', {}, 'x'.repeat(200_000))), 3],
  ])('%s', (_, steps, expected) => {
    expect(flaggedAt(steps)).toBe(expected);
  });

  it('and the evidence names the tool', () => {
    expect(read(times(3, () => ok('lint', {}, 'clean'))).at(-1).stuck).toBe(
      'lint was called 3 times with the same arguments, and gave the same result',
    );
  });
});

describe('an agent is not stuck', () => {
  const page = 'The same long text. '.repeat(250);

  it.each([
    ['reading similar files', times(200, (index) => ok('read_file', { path: `src/part${index}.js` }, 'export {};'))],
    ['writing similar files', times(200, (index) => ok('write_file', { path: name(index), content: page }, 'ok'))],
    [
      'filling in a template',
      times(200, (index) => ok('send', { text: `Welcome to the team, ${name(index)}!` }, 'ok')),
    ],
    ['searching for many names in vain', times(200, (index) => ok('search', { pattern: name(index) }, 'No matches'))],
    ['paging', times(200, (index) => ok('list', { query: 'open orders', page: index }, []))],
    ['counting, with one short result', times(500, (i) => ok('count', { i }, 'ok'))],
    ['counting, with one long result', times(500, (i) => ok('count', { i }, page))],
    ['walking a grid', times(100, (index) => ok('paint', { at: [index % 10, Math.floor(index / 10)] }, 'ok'))],
    ['while failures change', times(50, (index) => [write(index), failed('run_test', {}, `${50 - index} tests fail`)])],
    [
      'checking after each change',
      times(50, (index) => [write(index), ...['run_test', 'lint', 'build'].map((tool) => ok(tool, {}, 'passed'))]),
    ],
    ['turning pages with one call', times(50, (index) => [ok('next', {}, 'ok'), ok('look', {}, `page ${index}`)])],
    ['while one call keeps giving news', times(50, (index) => ok('clock', {}, `2026-01-01T10:00:${10 + index}Z`))],
    ['while the end of a huge result changes', times(5, (index) => ok('log', {}, `${'x'.repeat(200_000)}${index}`))],
    ['polling', times(50, () => ok('status', {}, 'pending', { polls: true }))],
    ['sleeping between polls', times(50, () => [ok('status', {}, 'pending', { polls: true }), ok('sleep', {}, 'ok')])],
  ])('%s', (_, steps) => {
    expect(flaggedAt(steps)).toBe(0);
  });
});

it('calls a step novel when its call or its result is new', () => {
  const steps = [
    ok('get', { id: 1 }, 'a'),
    ok('get', { id: 1 }, 'a'),
    ok('get', { id: 2 }, 'a'),
    ok('get', { id: 1 }, 'b'),
  ];
  expect(read(steps).map((reading) => reading.novel)).toEqual([true, false, true, true]);
});

it('keeps a small state, however long the run and large its steps', () => {
  const words = (count, index) => times(count, (word) => name(index + word)).join(' ');
  const readings = read(times(100, (index) => ok('note', { text: words(index < 50 ? 2000 : 24, index) }, index)));
  expect(Math.max(...readings.map(({ watch }) => JSON.stringify(watch).length))).toBeLessThan(10_000);
});
