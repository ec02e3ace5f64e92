/** What a case may expect of its task, and how an outcome falls short of it. */
import { posix } from 'node:path';
import { z } from 'zod';
import { isObject, isSameJson, parseExternalJson } from '../../../protocol/json.ts';
import type { Outcome } from '../../../protocol/outcome.ts';
import { asText, clip, messageOf } from '../../../protocol/text.ts';

const SHOWN_CHARS = 200;

const Text = z.string().min(1);
const Texts = z.union([Text, z.array(Text)]);

/** Exports and templates put numbers in quotes. */
const orQuoted = <T>(schema: z.ZodType<T>) =>
  z.preprocess((value) => (typeof value === 'string' ? (parseExternalJson(value) ?? value) : value), schema);

const Pattern = Text.superRefine((source, context) => {
  try {
    new RegExp(source);
  } catch (error) {
    context.addIssue(`cannot be used. ${messageOf(error)}`);
  }
});

export const Expectations = z.strictObject({
  status: z.enum(['succeeded', 'incomplete', 'failed', 'waiting']).optional(),
  equals: z.unknown().optional(),
  contains: Texts.optional(),
  matches: Pattern.optional(),
  subset: z.union([z.record(z.string(), z.unknown()), z.array(z.unknown())]).optional(),
  changed_files: Texts.optional(),
  max_rounds: orQuoted(z.int().nonnegative()).optional(),
  max_cost: orQuoted(z.number().nonnegative()).optional(),
});
export type Expectations = z.infer<typeof Expectations>;

const preview = (value: unknown) => clip(JSON.stringify(value) ?? 'nothing', SHOWN_CHARS);

/** A role without a schema answers in text, even when that text is JSON. */
const asJson = (output: unknown) => (typeof output === 'string' ? parseExternalJson(output) : output);

function isEqual(output: unknown, wanted: unknown): boolean {
  if (typeof wanted !== 'string') return isSameJson(asJson(output), wanted);
  return typeof output === 'string' && output.trim() === wanted.trim();
}

/** At any depth, a map may have more keys, and a list more items, in any order. */
function containsSubset(whole: unknown, part: unknown): boolean {
  if (Array.isArray(part))
    return Array.isArray(whole) && part.every((item) => whole.some((own) => containsSubset(own, item)));
  if (!isObject(part)) return whole === part;
  return (
    isObject(whole) &&
    Object.keys(part).every((key) => Object.hasOwn(whole, key) && containsSubset(whole[key], part[key]))
  );
}

const pathsOf = (paths: string | string[]) => [...new Set([paths].flat().map((path) => posix.normalize(path)))].sort();

/** By key: nothing if it is met or not expected, and otherwise a sentence. */
const CHECKS: Record<keyof Expectations, (expected: Expectations, outcome: Outcome) => string | false> = {
  status: ({ status: wanted = 'succeeded' }, { status, reason }) =>
    status !== wanted && `expected ${wanted}, got ${status}. ${clip(reason ?? '', 2 * SHOWN_CHARS)}`.trim(),
  equals: ({ equals }, { output }) =>
    equals !== undefined && !isEqual(output, equals) && `expected ${preview(equals)}, got ${preview(output)}`,
  contains({ contains = [] }, { output }) {
    const missing = [contains].flat().filter((text) => !asText(output ?? '').includes(text));
    return missing.length > 0 && `no ${missing.map(preview).join(' or ')} in ${preview(output)}`;
  },
  matches: ({ matches }, { output }) =>
    matches !== undefined &&
    !new RegExp(matches).test(asText(output ?? '').trim()) &&
    `/${clip(matches, SHOWN_CHARS)}/ does not match ${preview(output)}`,
  subset: ({ subset }, { output }) =>
    subset !== undefined &&
    !containsSubset(asJson(output), subset) &&
    `${preview(subset)} is not part of ${preview(output)}`,
  changed_files: ({ changed_files: wanted }, { changed_files }) =>
    wanted !== undefined &&
    !isSameJson(pathsOf(wanted), pathsOf(changed_files)) &&
    `expected ${preview(pathsOf(wanted))}, got ${preview(changed_files)}`,
  max_rounds: ({ max_rounds }, { rounds }) =>
    max_rounds !== undefined && rounds > max_rounds && `expected at most ${max_rounds}, got ${rounds}`,
  max_cost({ max_cost }, { usage: { cost, model_calls } }) {
    if (max_cost === undefined) return false;
    if (cost === null) return model_calls > 0 && 'the cost is not known. Set models.<alias>.price';
    // Sums of prices carry rounding errors, which must not fail a case that costs exactly its limit.
    const spent = Number(cost.toPrecision(12));
    return spent > max_cost && `expected at most ${max_cost}, got ${spent}`;
  },
};

/** One line for each expectation that is not met, starting with its key. */
export function unmetExpectations(expected: Expectations, outcome: Outcome): string[] {
  return Object.entries(CHECKS).flatMap(([key, check]) => {
    const problem = check(expected, outcome);
    return problem ? `${key}: ${problem}` : [];
  });
}
