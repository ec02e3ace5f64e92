/** Brings the ways in which a role's `examples` may be written into one form. */
import type { RoleSpec } from '../../protocol/definition.ts';
import { type FileRole, Sample } from '../../protocol/loop-file-roles.ts';
import type { KeyPath, Problems } from './problems.ts';

type Example = NonNullable<RoleSpec['examples']>[number];

/** Under `good` or `bad` stands the answer itself, or `{input?, output, why?}`. */
function toExample(good: boolean, given: unknown, defaults: Sample = {}): Example {
  const { data } = Sample.safeParse(given);
  const { input, output, why } = { ...defaults, ...(data?.output === undefined ? { output: given } : data) };
  return { good, input, output, why };
}

function examplesFromSample(sample: Sample): Example[] {
  const { good, bad, input, output, why } = sample;
  if (output === undefined) {
    return [good, bad].flatMap((given, index) => (given === undefined ? [] : toExample(index === 0, given, sample)));
  }
  const isGood = good ?? bad !== true;
  const isClear = typeof isGood === 'boolean' && (bad === undefined || bad === !isGood);
  return isClear ? [{ good: isGood, input, output, why }] : [];
}

export function readExamples(given: FileRole['examples'], path: KeyPath, problems: Problems): Example[] | undefined {
  if (given === undefined) return undefined;
  if (!Array.isArray(given)) {
    const { good = [], bad = [] } = given;
    return [...good.map((item) => toExample(true, item)), ...bad.map((item) => toExample(false, item))];
  }
  return given.flatMap((item, index) => {
    const examples = typeof item === 'string' ? [toExample(true, item)] : examplesFromSample(item);
    if (examples.length === 0 && !problems.isSkipped([...path, index])) {
      problems.error(
        [...path, index],
        'an example needs its answer under "good" or "bad", or under "output" with "good" set to true or false.',
      );
    }
    return examples;
  });
}
