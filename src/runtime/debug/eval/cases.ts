/** Reads a suite's cases, and finds all that is wrong with them before any is paid for. */
import { z } from 'zod';
import { BOUNDS } from '../../../protocol/bounds.ts';
import { UsageError } from '../../../protocol/errors.ts';
import { toPlainJson } from '../../../protocol/json.ts';
import { submissionOf } from '../../client/submission.ts';
import { checkIntegers } from '../../common/arguments.ts';
import { sha256 } from '../../common/hash.ts';
import { quote } from '../../common/spelling.ts';
import { normalizeExportedRow, parseJsonLines } from '../../config/json-lines.ts';
import type { Loop } from '../../config/loop.ts';
import { type FileLocation, type KeyPath, problemsToError, withLocation } from '../../config/problems.ts';
import { dotPath, formatSchemaError, parseWithErrors } from '../../config/schema-errors.ts';
import { readText } from '../../config/text-file.ts';
import { parseYaml } from '../../config/yaml.ts';
import { Expectations } from './expectations.ts';

const CaseSchema = z.strictObject({
  id: z.string().max(BOUNDS.idBytes).optional(),
  goal: z.string().optional(),
  input: z.unknown().optional(),
  mocks: z.record(z.string(), z.unknown()).optional(),
  expect: Expectations.optional(),
});

export type EvalCase = z.infer<typeof CaseSchema>;
export type NamedCase = EvalCase & { id: string };

const NAME_CHARS = 60;

/** A case without an id is known by its work, and not by its place, so that cases can be added and moved. */
function nameOf(goal: string, input: unknown): string {
  const work = input === undefined ? goal : `${goal} ${JSON.stringify(input)}`;
  if (work.length <= NAME_CHARS) return work;
  return `${work.slice(0, NAME_CHARS).toWellFormed()}… ${sha256(work, 8)}`;
}

/** For the cases of one suite: it remembers their names. */
function caseSchema(loop: Loop): z.ZodType<NamedCase> {
  const names = new Set<string>();
  return z.preprocess(normalizeExportedRow, CaseSchema).transform((written, context) => {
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

function fitList(list: unknown, loop: Loop, locationOf: (path: KeyPath) => FileLocation): NamedCase[] {
  const fitted = parseWithErrors(z.array(caseSchema(loop)), list);
  if ('value' in fitted) return fitted.value;
  const subject = ([index, ...keys]: KeyPath) =>
    index === undefined ? 'the top level' : `case ${Number(index) + 1}${keys.length > 0 ? `: ${dotPath(keys)}` : ''}`;
  throw problemsToError(
    fitted.faults.map((fault) => withLocation(locationOf(fault.path), formatSchemaError(fault, subject))),
  );
}

function readCases(file: string, loop: Loop, warn: (text: string) => void): NamedCase[] {
  const text = readText(file);
  if (!/\.ya?ml$/i.test(file)) return parseJsonLines(Buffer.from(text), file, caseSchema(loop));
  const { value, warnings, locationOf } = parseYaml(text, file);
  for (const warning of warnings) warn(warning);
  return fitList(value ?? [], loop, locationOf);
}

/** `given` is a file's path, or the cases themselves. */
export function casesOf(given: string | EvalCase[], loop: Loop, warn: (text: string) => void): NamedCase[] {
  const file = typeof given === 'string' ? given : 'cases';
  const cases = typeof given === 'string' ? readCases(given, loop, warn) : fitList(given, loop, () => ({ file }));
  if (cases.length > 0) return cases;
  throw problemsToError([`${file}: it is empty. A case looks like {"goal": "…", "expect": {"contains": "…"}}.`]);
}
