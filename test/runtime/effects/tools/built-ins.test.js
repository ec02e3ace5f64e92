import { describe, expect, it } from 'vitest';
import { BOUNDS } from '../../../../src/protocol/bounds.ts';
import { open } from './harness.js';

describe('calculate', () => {
  const calculate = async (expression) => (await open({ listed: ['calculate'] })).call('calculate', { expression });

  it.each([
    ['2 + 3 * (4 - 1)', 11],
    ['10 - 4 - 3', 3],
    ['-2^2', -4],
    ['2 ** 3 ** 2', 512],
    ['2^-1 * 4', 2],
    ['0.1 + 0.2', 0.3],
    ['1.5e3 % 7', 2],
    ['6 × 7 − 4 ÷ 2', 40],
    ['round(1.005, 2) + round(-2.5)', -1.99],
    ['max(1, SQRT(16), log(8, 2)) + cos(pi)', 3],
    ['9007199254740990 + 1', 9007199254740991],
  ])('%s is %d', async (expression, data) => {
    expect(await calculate(expression)).toMatchObject({ status: 'success', data });
  });

  it.each([
    ['1 / 0', 'not a finite number'],
    ['1,000 + 1', 'found ","'],
    ['(1 + 2', 'found the end'],
    ['', 'found the end'],
    ['sqrt(1, 2)', 'number of arguments'],
    ['process.pid', 'found "process"'],
    ['constructor(1)', 'found "constructor"'],
    ['('.repeat(5000), 'nested'],
  ])('refuses what is not arithmetic (%#)', async (expression, reason) => {
    expect((await calculate(expression)).error_message).toContain(reason);
  });
});

describe('the tools over the task', () => {
  it.each([
    ['read_blackboard', {}, 'readBlackboard', [undefined, false]],
    ['read_blackboard', { key: 'plan', private: true }, 'readBlackboard', ['plan', true]],
    ['query_state', {}, 'state', []],
    ['recall', { query: 'flaky tests' }, 'recall', ['flaky tests', 5]],
    ['query_trace', { role: 'writer' }, 'trace', [{ role: 'writer', limit: 20 }]],
    ['summarize_log', {}, 'digest', []],
  ])('%s %j asks the runtime every time', async (name, args, method, passed) => {
    const asked = [];
    const task = { [method]: async (...given) => asked.push(given) };
    const { call } = await open({ listed: [name], site: { task } });
    expect([(await call(name, args)).data, (await call(name, args)).data]).toEqual([1, 2]);
    expect(asked[0]).toEqual(passed);
  });

  it('vets a blackboard write for the supervisor, refusing a missing or oversize value', async () => {
    const { toolSet } = await open({ listed: ['write_blackboard'] });
    const validate = (args) => toolSet.validate('write_blackboard', { key: 'k', ...args });
    expect(await validate({ value: '[1]' })).toEqual({
      tool: 'write_blackboard',
      args: { key: 'k', value: '[1]' },
      effect: 'idempotent',
    });
    expect((await validate({})).error).toContain('value');
    expect((await validate({ value: 'é'.repeat(BOUNDS.blackboardValueBytes / 2) })).error).toContain('at most');
  });
});
