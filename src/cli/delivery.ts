/** Where a command puts a task's changes: into the workspace, on a branch, or nowhere until the user asks. */
import { isExpected } from '../protocol/errors.ts';
import type { Outcome } from '../protocol/outcome.ts';
import type { BranchOptions } from '../runtime/index.ts';
import type { Session } from './session.ts';
import { printable } from './terminal/text.ts';

export interface Delivery {
  apply?: boolean;
  branch?: BranchOptions;
}

export const deliveryOf = ({ apply, branch, pr }: { apply?: boolean; branch?: string; pr: boolean }): Delivery => ({
  apply,
  ...((branch !== undefined || pr) && { branch: { name: branch, pr } }),
});

export const branchFlags = ({ name = 'loopwright/', pr }: BranchOptions): string[] => [
  '--branch',
  name,
  ...(pr ? ['--pr'] : []),
];

/** Makes the branch of a task that succeeded. If that fails, it says why, and how to try again. */
export async function deliverBranch(
  session: Session,
  outcome: Outcome,
  options: BranchOptions | undefined,
): Promise<{ outcome: Outcome; problem?: string }> {
  if (!options || outcome.status !== 'succeeded') return { outcome };
  const [runtime, id] = [await session.runtime(), outcome.task_id];
  try {
    return { outcome: await runtime.branch(id, options) };
  } catch (error) {
    if (!isExpected(error)) throw error;
    const again = session.suggest('apply', id, ...branchFlags(options));
    return {
      outcome: await runtime.show(id),
      problem: printable(`${error.message}\nThe work is safe. Once that is mended: ${again}`),
    };
  }
}
