import { describe, expect, it } from 'vitest';
import { detectStuckRound, NO_ROUNDS } from '../../../src/actors/stuck/rounds.ts';

/** Plays twelve rounds, and gives the number of the first that is flagged, with its evidence. */
function firstFlag(make) {
  let watch = NO_ROUNDS;
  for (let round = 1; round <= 12; round++) {
    const reading = detectStuckRound(watch, { output: 'done', tree: undefined, findings: ['wrong'], ...make(round) });
    if (reading.stuck) return `${round}: ${reading.stuck}`;
    watch = JSON.parse(JSON.stringify(reading.watch), (_, value) => Object.freeze(value));
  }
  return undefined;
}

describe('rounds are stopped', () => {
  const log = (n) =>
    `10:00:0${n} FAIL /tmp/check-x${n}/a.test.js (${n}.5ms)\n# duration_ms ${n}1.25\n(node:4${n}) at 0x7f00aa1${n}`;

  it.each([
    ['when three are the same', () => ({}), /^3: .*same work/],
    ['when only white space changes', (n) => ({ output: `a${' '.repeat(n)}b` }), /^3: /],
    ['when checks differ only in timings and temporary paths', (n) => ({ tree: 't', findings: [log(n)] }), /^3: /],
    ['when findings only change their order', (n) => ({ findings: n % 2 ? ['a', 'b'] : ['b', 'a'] }), /^3: /],
    ['when the same work draws new findings', (n) => ({ findings: [`remark ${n}`] }), /^4: .*not changed/],
    [
      'when findings swing',
      (n) => ({ tree: `t${n}`, findings: [n % 2 ? 'too long' : 'too short'] }),
      /^6: .*findings swing/,
    ],
    ['when the work swings under one finding', (n) => ({ tree: `t${n % 2}` }), /^5: .*two versions/],
    ['when the work goes round three versions', (n) => ({ output: `draft ${n % 3}` }), /^6: .*three versions/],
  ])('%s', (_, make, expected) => {
    expect(firstFlag(make)).toMatch(expected);
  });
});

describe('rounds go on', () => {
  it.each([
    ['while the output changes under one finding', (n) => ({ output: `draft ${n}`, tree: 't' })],
    ['while the files change under one finding', (n) => ({ tree: `t${n}` })],
    ['while the output changes only a duration', (n) => ({ output: `timeout: ${n}s` })],
    ['after one repeat', (n) => ({ output: `draft ${Math.max(n, 2)}` })],
    ['after one step back', (n) => ({ output: `draft ${n === 3 ? 1 : n}`, findings: [`fault ${n === 3 ? 1 : n}`] })],
  ])('%s', (_, make) => {
    expect(firstFlag(make)).toBeUndefined();
  });
});
