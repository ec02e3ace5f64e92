/** Checks a final answer against its role's schema, and says exactly what is wrong with one that does not fit. */
import { isDeepStrictEqual } from 'node:util';
import { BOUNDS } from '../../../../protocol/bounds.ts';
import { largeIntegerAdvice, roundingProblem } from '../../../../protocol/integers.ts';
import { nestsDeeperThan } from '../../../../protocol/json.ts';
import { type JsonSchema, schemaProblem } from '../../../../protocol/json-schema.ts';
import { asText } from '../../../../protocol/text.ts';
import { coerce } from '../../../config/coerce.ts';
import { type Found, findJson } from './find-json.ts';

export type Checked = { answer: unknown } | { problem: string };

export const TOO_DEEP = `It is nested more than ${BOUNDS.nesting} levels deep.`;

export function fit(schema: JsonSchema, value: unknown): Checked {
  if (nestsDeeperThan(value, BOUNDS.nesting)) return { problem: TOO_DEEP };
  const rounding = roundingProblem(value);
  if (rounding) return { problem: `In the answer, ${rounding}.` };
  if (schemaProblem(schema, value) === undefined) return { answer: value };
  const coerced = coerce(schema, value);
  const problem = schemaProblem(schema, coerced);
  if (problem === undefined) return { answer: coerced };
  return { problem: `The answer does not fit its schema: ${problem}${largeIntegerAdvice(coerced, problem)}.` };
}

/** The one value that the model means, or none. To guess between two could turn a failing verdict into a pass. */
export function theOne(found: Found[]): Checked | undefined {
  const fenced = found.filter((candidate) => candidate.fenced);
  const [first, ...others] = fenced.length > 0 ? fenced : found;
  if (first === undefined) return undefined;
  if (others.every(({ value }) => isDeepStrictEqual(value, first.value))) return { answer: first.value };
  return { problem: 'It holds several different JSON values. Give exactly one.' };
}

export function answerInText(schema: JsonSchema, text: string, mayBeCut: boolean): Checked {
  const tried = findJson(text, mayBeCut).map(({ value, fenced }) => ({ value, fenced, checked: fit(schema, value) }));
  const chosen = theOne(
    tried.flatMap(({ checked, fenced }) => ('answer' in checked ? [{ value: checked.answer, fenced }] : [])),
  );
  if (chosen) return chosen;
  if (schema.type === 'string' || Array.isArray(schema.enum)) return fit(schema, text);
  const [longest] = tried.sort((a, b) => asText(b.value).length - asText(a.value).length);
  return (
    longest?.checked ?? { problem: 'It holds no complete JSON value. The answer must be JSON that fits the schema.' }
  );
}

/** For the `answer` of a `final_answer`. */
export function answerGiven(expected: 'text' | JsonSchema, given: unknown, mayBeCut: boolean): Checked {
  if (given === undefined) return { problem: 'It lacks "answer".' };
  if (expected === 'text') {
    const text = given === null ? '' : asText(given);
    return text.trim() ? { answer: text } : { problem: 'The answer is empty.' };
  }
  const checked = fit(expected, given);
  return 'problem' in checked && typeof given === 'string' ? answerInText(expected, given.trim(), mayBeCut) : checked;
}
