/** Commits or rolls back the changes that a tool call made to the task's files. */
import type { Checkout } from '../workspace/workspace.ts';
import { describeThrown } from './result.ts';
import type { CallContext, CallOutcome } from './tool.ts';

function withError(outcome: CallOutcome, message: string): CallOutcome {
  return { ...outcome, status: 'error', error_message: [message, outcome.error_message].filter(Boolean).join(' ') };
}

/** Commits the changes or throws them away, so that the folder again holds exactly a tree on record. */
export async function commitOrRollback(
  checkout: Checkout,
  context: CallContext,
  outcome: CallOutcome,
  keep: boolean,
  paths?: string[],
): Promise<CallOutcome> {
  if (!keep) {
    await checkout.rollback();
    return outcome;
  }
  try {
    const { tree, reverted } = await checkout.commit(paths);
    const kept = tree === context.tree ? outcome : { ...outcome, tree };
    if (reverted.length === 0) return kept;
    return withError(kept, `These files are protected, so the changes to them were undone: ${reverted.join(', ')}.`);
  } catch (error) {
    await checkout.rollback();
    return withError(
      paths ? { ...outcome, data: null } : outcome,
      `The call ran, but its changes to the files could not be kept: ${describeThrown(error)}`,
    );
  }
}
