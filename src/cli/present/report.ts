/** What a command prints when the task that it waited for has ended, or needs an answer. */

import { hasEnded, type Outcome } from '../../protocol/outcome.ts';
import { type Delivery, deliverBranch } from '../delivery.ts';
import { EXIT, exitCodeOf } from '../exit.ts';
import type { Session } from '../session.ts';
import { plural } from '../terminal/figures.ts';
import { stderr } from '../terminal/streams.ts';
import { costLines } from './cost.ts';
import {
  evidenceLines,
  outputLines,
  paragraphs,
  reviewLines,
  statusLines,
  waitingLines,
  withHeading,
} from './outcome.ts';
import { patchLines } from './patch.ts';

/** What to do with changes that are on no branch, and were not applied. */
function adviceOnChanges(session: Session, { task_id: id, status }: Outcome): string {
  return status === 'succeeded'
    ? `The changes are in a private copy. To take them: ${session.suggest('apply', id)}`
    : `The task did not succeed, so nothing was applied. To read its changes: ${session.suggest('diff', id)}`;
}

/** Delivers the changes of a success, prints the outcome, and resolves to the exit code. */
export async function printOutcome(session: Session, ended: Outcome, { apply, branch }: Delivery): Promise<number> {
  const runtime = await session.runtime();
  const { outcome, problem } = await deliverBranch(session, ended, branch);
  const { task_id: id, status, changed_files } = outcome;
  const hasChanges = hasEnded(status) && changed_files.length > 0;
  // A worker may claim a success that the checks deny, so their verdict comes first.
  const verdicts = status === 'succeeded' ? [] : reviewLines(outcome);
  await session.print(outcome, async () =>
    paragraphs(
      verdicts,
      outputLines(outcome),
      withHeading('Changes', hasChanges ? patchLines(await runtime.diff(id)) : []),
      evidenceLines(outcome),
      costLines(await runtime.cost(id), 'roles'),
      statusLines(outcome),
      waitingLines(outcome, session),
    ),
  );
  if (problem) stderr.line(problem);
  if (hasChanges && apply && status === 'succeeded')
    stderr.line(`Applied: ${plural((await runtime.apply(id)).length, 'file')} changed in the workspace.`);
  else if (hasChanges && !outcome.branch && !problem) stderr.line(adviceOnChanges(session, outcome));
  else if (branch && status === 'succeeded' && !outcome.branch && !problem)
    stderr.line('No file changed, so there is no branch.');
  if (status === 'failed')
    stderr.line(`If its cause has passed, carry on from the step that failed: ${session.suggest('retry', id)}`);
  return problem ? EXIT.failed : exitCodeOf([outcome]);
}
