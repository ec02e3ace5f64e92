/** Gives the caller of `run` the answer as the loop's `output` parses it. */
import { RefusedError } from '../../protocol/errors.ts';
import type { Outcome, Status } from '../../protocol/outcome.ts';
import type { Loop } from '../config/loop.ts';

/** Short of success, `output` is null unless the work so far fits. */
export type TypedOutcome<Output> = unknown extends Output
  ? Outcome
  : Omit<Outcome, 'status' | 'output'> &
      ({ status: 'succeeded'; output: Output } | { status: Exclude<Status, 'succeeded'>; output: Output | null });

export function typedOutcome<Output>(loop: Loop, outcome: Outcome): Promise<TypedOutcome<Output>>;
export async function typedOutcome({ schemas: { output: schema } }: Loop, outcome: Outcome): Promise<Outcome> {
  if (!schema) return outcome;
  const parsed = await schema.parse(outcome.output);
  if ('value' in parsed) return { ...outcome, output: parsed.value };
  if (outcome.status !== 'succeeded') return { ...outcome, output: null };
  throw new RefusedError(
    `The answer of task "${outcome.task_id}" does not fit this loop's output: ${parsed.problem}. "show" gives it as it is.`,
  );
}
