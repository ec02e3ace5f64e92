/** Reads a suite's cases, and finds all that is wrong with them before any is paid for. */
import { createHash } from 'node:crypto';
import { z } from 'zod';
import { BOUNDS } from '../../../protocol/bounds.ts';
import { UsageError } from '../../../protocol/errors.ts';
import { toPlainJson } from '../../../protocol/json.ts';
import { submissionOf } from '../../client/submission.ts';
import { checkIntegers } from '../../common/arguments.ts';
import { quote } from '../../common/spelling.ts';
import { dotted, fit, sentence } from '../../config/faults.ts';
import { asMeant, parseJsonLines } from '../../config/json-lines.ts';
import type { Loop } from '../../config/loop.ts';
import { type Path, type Place, placed, refusal } from '../../config/problems.ts';
import { parseSource } from '../../config/source.ts';
import { readText } from '../../config/text-file.ts';
import { Expectations } from './expectations.ts';

const Written = z.strictObject({
  id: z.string().max(BOUNDS.idBytes).optional(),
  goal: z.string().optional(),
  input: z.unknown().optional(),
  mocks: z.record(z.string(), z.unknown()).optional(),
  expect: Expectations.optional(),
});

export type EvalCase = z.infer<typeof Written>;
export type NamedCase = EvalCase & { id: string };

const NAME_CHARS = 60;

/** A case without an id is known by its work, and not by its place, so that cases can be added and moved. */
function nameOf(goal: string, input: unknown): string {
  const work = input === undefined ? goal : `${goal} ${JSON.stringify(input)}`;
  if (work.length <= NAME_CHARS) return work;
  return `${work.slice(0, NAME_CHARS).toWellFormed()}… ${createHash('sha256').update(work).digest('hex').slice(0, 8)}`;
}

/** For the cases of one suite: it remembers their names. */
function caseSchema(loop: Loop): z.ZodType<NamedCase> {
  const names = new Set<string>();
  return z.preprocess(asMeant, Written).transform((written, context) => {
    try {
      const { goal, input } = submissionOf(loop, { ...written, id: undefined });
      const id = written.id ?? nameOf(goal, input);
      if (names.has(id)) context.addIssue(`repeats the case ${quote(id)}. Give each its own "id"`);
      names.add(id);
      if (!written.expect) return { ...written, id };
      const expect = Expectations.parse(toPlainJson(written.expect));
      checkIntegers('what it expects', expect);
      return { ...written, id, expect };
    } catch (error) {
      if (!(error instanceof UsageError)) throw error;
      context.addIssue(`cannot be run. ${error.message}`);
      return z.NEVER;
    }
  });
}

function fitList(list: unknown, loop: Loop, placeOf: (path: Path) => Place): NamedCase[] {
  const fitted = fit(z.array(caseSchema(loop)), list);
  if ('value' in fitted) return fitted.value;
  const subject = ([index, ...keys]: Path) =>
    index === undefined ? 'the top level' : `case ${Number(index) + 1}${keys.length > 0 ? `: ${dotted(keys)}` : ''}`;
  throw refusal(fitted.faults.map((fault) => placed(placeOf(fault.path), sentence(fault, subject))));
}

function readCases(file: string, loop: Loop, warn: (text: string) => void): NamedCase[] {
  const text = readText(file);
  if (!/\.ya?ml$/i.test(file)) return parseJsonLines(Buffer.from(text), file, caseSchema(loop));
  const { value, warnings, placeOf } = parseSource(text, file);
  for (const warning of warnings) warn(warning);
  return fitList(value ?? [], loop, placeOf);
}

/** `given` is a file's path, or the cases themselves. */
export function casesOf(given: string | EvalCase[], loop: Loop, warn: (text: string) => void): NamedCase[] {
  const file = typeof given === 'string' ? given : 'cases';
  const cases = typeof given === 'string' ? readCases(given, loop, warn) : fitList(given, loop, () => ({ file }));
  if (cases.length > 0) return cases;
  throw refusal([`${file}: it is empty. A case looks like {"goal": "…", "expect": {"contains": "…"}}.`]);
}
