/** Refuses a new task that its loop could not run as it was asked to. */

import { BOUNDS } from '../../protocol/bounds.ts';
import type { Submission } from '../../protocol/control.ts';
import { UsageError } from '../../protocol/errors.ts';
import { toPlainJson } from '../../protocol/json.ts';
import { nestedScope } from '../../protocol/task-options.ts';
import { byteLength, clip } from '../../protocol/text.ts';
import { descendantsOf, type Loop } from '../config/loop.ts';

function checkOptions({ definition, models, memory }: Loop, { options = {} }: Submission): void {
  const { limits, memoryScope } = options;
  const unpriced = Object.keys(definition.models).find((alias) => !models.get(alias)?.price);
  if (limits?.max_cost !== undefined && unpriced !== undefined) {
    throw new UsageError(
      `max_cost needs a price for model "${unpriced}". Set models.${unpriced}.price to {input, output}, per million tokens.`,
    );
  }
  if (memory && memoryScope !== undefined && byteLength(nestedScope(memory.scope, memoryScope)) > BOUNDS.idBytes)
    throw new UsageError(`The memory scope and the loop's must fit in ${BOUNDS.idBytes - 1} bytes together.`);
}

/** The input as the roles get it: with zod's defaults filled in. None at all is tried as an empty object too. */
async function parseInput({ schemas: { input: schema } }: Loop, input: unknown): Promise<unknown> {
  if (!schema) return input;
  let parsed = await schema.parse(input);
  if ('problem' in parsed && input === undefined) parsed = await schema.parse({});
  if ('value' in parsed) return parsed.value === undefined ? undefined : toPlainJson(parsed.value);
  throw new UsageError(`The input does not fit the loop's schema: ${clip(parsed.problem, BOUNDS.errorChars)}.`);
}

/** The submission as it is to be stored. One for a task that `exists` need not repeat its input. */
export async function admit<Given extends Submission>(loop: Loop, submission: Given, exists = false): Promise<Given> {
  if (exists && submission.input === undefined) return submission;
  for (const each of [loop, ...descendantsOf(loop)]) checkOptions(each, submission);
  return { ...submission, input: await parseInput(loop, submission.input) };
}
