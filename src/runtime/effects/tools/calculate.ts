/** The `calculate` tool: a small parser of arithmetic. Nothing in an expression is ever run as code. */
import { z } from 'zod';
import { BOUNDS } from '../../../protocol/bounds.ts';
import { roundingProblem } from '../../../protocol/integers.ts';
import { failed, succeeded } from '../../../protocol/steps.ts';
import { defineBuiltIn } from './tool.ts';

type Operator = { precedence: number; rightAssociative?: true; apply(a: number, b: number): number };

/** A sign binds less than a power, so that `-2^2` is -4. */
const SIGN_PRECEDENCE = 3;
const POWER: Operator = { precedence: 4, rightAssociative: true, apply: (a, b) => a ** b };
const OPERATORS = new Map<string, Operator>([
  ['+', { precedence: 1, apply: (a, b) => a + b }],
  ['-', { precedence: 1, apply: (a, b) => a - b }],
  ['*', { precedence: 2, apply: (a, b) => a * b }],
  ['/', { precedence: 2, apply: (a, b) => a / b }],
  ['%', { precedence: 2, apply: (a, b) => a % b }],
  ['^', POWER],
  ['**', POWER],
]);
const SYMBOL_ALIASES: Record<string, string> = { '×': '*', '÷': '/', '−': '-', π: 'pi' };
const CONSTANTS = new Map([
  ['pi', Math.PI],
  ['e', Math.E],
]);

/** Halves round away from zero, and the shift is in decimal, so that 1.005 rounds to 1.01. */
function round(value: number, digits = 0): number {
  const shifted = Number((Math.abs(value) * 10 ** digits).toPrecision(15));
  return Number.isInteger(value) && digits >= 0 ? value : (Math.sign(value) * Math.round(shifted)) / 10 ** digits;
}

const UNARY_FUNCTIONS = [
  'abs',
  'sqrt',
  'cbrt',
  'exp',
  'log2',
  'log10',
  'floor',
  'ceil',
  'sin',
  'cos',
  'tan',
  'asin',
  'acos',
  'atan',
] as const;
const FUNCTIONS = new Map<string, [apply: (...args: number[]) => number, minArgs: number, maxArgs: number]>([
  ['ln', [Math.log, 1, 1]],
  ['log', [(value, base = Math.E) => Math.log(value) / Math.log(base), 1, 2]],
  ['pow', [Math.pow, 2, 2]],
  ['round', [round, 1, 2]],
  ['min', [Math.min, 1, Infinity]],
  ['max', [Math.max, 1, Infinity]],
  ...UNARY_FUNCTIONS.map((name): [string, [(value: number) => number, number, number]] => [name, [Math[name], 1, 1]]),
]);
const FUNCTION_AND_CONSTANT_NAMES = [...FUNCTIONS.keys(), ...CONSTANTS.keys()].join(', ');
const TOKEN = /(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?|[a-z_]\w*|\*\*|\S/gu;

/** Throws if the text is not arithmetic. */
function evaluate(text: string): number {
  const tokens = (text.toLowerCase().match(TOKEN) ?? []).map(
    (token) => (token.length === 1 && SYMBOL_ALIASES[token]) || token,
  );
  let at = 0;
  const unexpected = (wanted: string) =>
    new Error(`Expected ${wanted}, but found ${at < tokens.length ? `"${tokens[at]}"` : 'the end'}.`);

  function accept(token: string): boolean {
    if (tokens[at] !== token) return false;
    at += 1;
    return true;
  }

  function parseArguments(depth: number): number[] {
    if (!accept('(')) throw unexpected('"("');
    const values = [expression(0, depth)];
    while (accept(',')) values.push(expression(0, depth));
    if (!accept(')')) throw unexpected('")"');
    return values;
  }

  function parseOperand(depth: number): number {
    if (depth > BOUNDS.nesting) throw new Error(`The expression is nested more than ${BOUNDS.nesting} levels deep.`);
    if (accept('-')) return -expression(SIGN_PRECEDENCE, depth);
    if (accept('+')) return expression(SIGN_PRECEDENCE, depth);
    if (accept('(')) {
      const value = expression(0, depth);
      if (!accept(')')) throw unexpected('")"');
      return value;
    }
    const token = tokens[at] ?? '';
    const value = /^\.?\d/.test(token) ? Number(token) : CONSTANTS.get(token);
    const known = FUNCTIONS.get(token);
    if (value !== undefined && accept(token)) return value;
    if (!known || !accept(token)) throw unexpected(`a number or one of ${FUNCTION_AND_CONSTANT_NAMES}`);
    const [apply, minArgs, maxArgs] = known;
    const args = parseArguments(depth);
    if (args.length < minArgs || args.length > maxArgs) throw new Error(`Wrong number of arguments for ${token}.`);
    return apply(...args);
  }

  function expression(minPrecedence: number, depth: number): number {
    let value = parseOperand(depth + 1);
    for (;;) {
      const operator = OPERATORS.get(tokens[at] ?? '');
      if (!operator || operator.precedence < minPrecedence) return value;
      at += 1;
      value = operator.apply(value, expression(operator.precedence + (operator.rightAssociative ? 0 : 1), depth + 1));
    }
  }

  const value = expression(0, 0);
  if (at < tokens.length) throw unexpected('an operator');
  return value;
}

export const calculate = defineBuiltIn({
  description:
    `Works out an arithmetic expression to 15 digits, with + - * / % ^, brackets and ${FUNCTION_AND_CONSTANT_NAMES}. Angles are in radians, ` +
    'and log is natural unless given a base. Use it instead of doing sums in your head. Not for code, algebra, units or dates.',
  parameters: z.object({ expression: z.string().max(10_000).describe('Such as round(1250 * 1.07^3, 2)') }),
  effect: 'read',
  async run({ expression }) {
    const value = evaluate(expression);
    if (!Number.isFinite(value))
      return failed('The result is not a finite number: a division by zero, an overflow or a value out of range.');
    if (roundingProblem(value)) {
      const error_message = 'The result is too large to be exact: only these digits are known.';
      return { status: 'partial', data: value.toExponential(14), error_message };
    }
    // Digits past the fifteenth are noise of binary fractions: 0.1 + 0.2 is 0.3.
    return succeeded(Number.isInteger(value) ? value : Number(value.toPrecision(15)));
  },
});
