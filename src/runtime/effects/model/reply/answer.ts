/** Checks a final answer against its role's schema, and says exactly what is wrong with one that does not fit. */
import { isDeepStrictEqual } from 'node:util';
import { BOUNDS } from '../../../../protocol/bounds.ts';
import { largeIntegerAdvice, roundingProblem } from '../../../../protocol/integers.ts';
import { nestsDeeperThan } from '../../../../protocol/json.ts';
import { type JsonSchema, schemaProblem } from '../../../../protocol/json-schema.ts';
import { asText } from '../../../../protocol/text.ts';
import { coerce } from '../../../config/coerce.ts';
import { type FoundJson, findJson } from './find-json.ts';

export type CheckedAnswer = { answer: unknown } | { problem: string };

export const TOO_DEEP = `It is nested more than ${BOUNDS.nesting} levels deep.`;

export function checkAnswer(schema: JsonSchema, value: unknown): CheckedAnswer {
  if (nestsDeeperThan(value, BOUNDS.nesting)) return { problem: TOO_DEEP };
  const rounding = roundingProblem(value);
  if (rounding) return { problem: `In the answer, ${rounding}.` };
  if (schemaProblem(schema, value) === undefined) return { answer: value };
  const coerced = coerce(schema, value);
  const problem = schemaProblem(schema, coerced);
  if (problem === undefined) return { answer: coerced };
  return { problem: `The answer does not fit its schema: ${problem}${largeIntegerAdvice(coerced, problem)}.` };
}

/** Picks the one JSON value that the model means. Guessing between two could turn a failing verdict into a pass. */
export function pickSingleValue(found: FoundJson[]): CheckedAnswer | undefined {
  const fenced = found.filter((candidate) => candidate.fenced);
  const [first, ...others] = fenced.length > 0 ? fenced : found;
  if (first === undefined) return undefined;
  if (others.every(({ value }) => isDeepStrictEqual(value, first.value))) return { answer: first.value };
  return { problem: 'It holds several different JSON values. Give exactly one.' };
}

export function answerInText(schema: JsonSchema, text: string, mayBeCut: boolean): CheckedAnswer {
  const tried = findJson(text, mayBeCut).map(({ value, fenced }) => ({
    value,
    fenced,
    checked: checkAnswer(schema, value),
  }));
  const chosen = pickSingleValue(
    tried.flatMap(({ checked, fenced }) => ('answer' in checked ? [{ value: checked.answer, fenced }] : [])),
  );
  if (chosen) return chosen;
  if (schema.type === 'string' || Array.isArray(schema.enum)) return checkAnswer(schema, text);
  const [longest] = tried.sort((a, b) => asText(b.value).length - asText(a.value).length);
  return (
    longest?.checked ?? { problem: 'It holds no complete JSON value. The answer must be JSON that fits the schema.' }
  );
}

/** For the `answer` of a `final_answer`. */
export function checkAnswerField(expected: 'text' | JsonSchema, given: unknown, mayBeCut: boolean): CheckedAnswer {
  if (given === undefined) return { problem: 'It lacks "answer".' };
  if (expected === 'text') {
    const text = given === null ? '' : asText(given);
    return text.trim() ? { answer: text } : { problem: 'The answer is empty.' };
  }
  const checked = checkAnswer(expected, given);
  return 'problem' in checked && typeof given === 'string' ? answerInText(expected, given.trim(), mayBeCut) : checked;
}
