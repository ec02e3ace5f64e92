/** What a command prints when the task that it waited for has ended, or needs an answer. */
import { hasEnded, type Outcome } from '../../protocol/outcome.ts';
import { exitCodeOf } from '../exit.ts';
import type { Session } from '../session.ts';
import { plural } from '../terminal/figures.ts';
import { stderr } from '../terminal/streams.ts';
import { costLines } from './cost.ts';
import { outputLines, paragraphs, reviewLines, statusLines, waitingLines, withHeading } from './outcome.ts';
import { patchLines } from './patch.ts';

/** Resolves to the exit code. With `apply`, a success's files are brought into the workspace after it is printed. */
export async function printOutcome(session: Session, outcome: Outcome, { apply }: { apply: boolean }): Promise<number> {
  const runtime = await session.runtime();
  const { task_id: id, status, changed_files } = outcome;
  const hasChanges = hasEnded(status) && changed_files.length > 0;
  await session.print(outcome, async () =>
    paragraphs(
      outputLines(outcome),
      withHeading('Changes', hasChanges ? patchLines(await runtime.diff(id)) : []),
      status === 'succeeded' ? [] : reviewLines(outcome),
      costLines(await runtime.cost(id), 'roles'),
      statusLines(outcome),
      waitingLines(outcome, session),
    ),
  );
  if (hasChanges && apply && status === 'succeeded') {
    stderr.line(`Applied: ${plural((await runtime.apply(id)).length, 'file')} changed in the workspace.`);
  } else if (hasChanges) {
    const why = apply ? 'The task did not succeed, so nothing was applied.' : 'The changes are in a private copy.';
    stderr.line(`${why} To take them: ${session.suggest('apply', id)}`);
  }
  if (status === 'failed')
    stderr.line(`If its cause has passed, carry on from the step that failed: ${session.suggest('retry', id)}`);
  return exitCodeOf([outcome]);
}
