/** `diff`, `verify` and `apply`: a task's changes to files. */

import { z } from 'zod';
import type { Outcome } from '../../protocol/outcome.ts';
import { loadLoop } from '../../runtime/index.ts';
import { action, Switch, Text } from '../action.ts';
import { deliveryOf } from '../delivery.ts';
import { EXIT } from '../exit.ts';
import { evidenceLines, failedCheckLines, paragraphs } from '../present/outcome.ts';
import { patchLines } from '../present/patch.ts';
import { plural } from '../terminal/figures.ts';
import { stderr, stdout } from '../terminal/streams.ts';
import { oneLine } from '../terminal/text.ts';

export const diff = action({ id: z.string() }, async ({ id }, session) => {
  const runtime = await session.runtime();
  const patch = await runtime.diff(id, { binary: session.json || !stdout.isTerminal });
  if (!session.json && !stdout.isTerminal) return stdout.write(patch);
  const { changed_files } = await runtime.show(id);
  await session.print({ task_id: id, changed_files, diff: patch.toString() }, () => patchLines(patch));
});

export const verify = action({ file: z.string(), id: z.string() }, async ({ file, id }, session) => {
  const result = await (await session.runtime()).verify(await loadLoop(file, { lenient: true }), id);
  const word = result.ok ? stdout.colours.green('verified') : stdout.colours.red('not verified');
  await session.print(result, () =>
    paragraphs(failedCheckLines(result.checks, true), evidenceLines(result), [`Task ${oneLine(id)}: ${word}`]),
  );
  return result.ok ? EXIT.ok : EXIT.failed;
});

function warnIfUnaccepted({ task_id, status, verdicts }: Outcome): void {
  if (status === 'succeeded') return;
  const failed = (verdicts.at(-1)?.checks ?? []).flatMap(({ name, pass }) => (pass ? [] : name));
  const why = failed.length > 0 ? `, and its last round failed the check ${failed.join(', ')}` : '';
  stderr.line(stderr.colours.yellow(oneLine(`Warning: task ${task_id} did not succeed. It ended ${status}${why}.`)));
}

export const apply = action({ id: z.string(), to: Text, branch: Text, pr: Switch }, async (given, session) => {
  const { id, to } = given;
  const [runtime, { branch }] = [await session.runtime(), deliveryOf(given)];
  if (branch) {
    const outcome = await runtime.branch(id, { ...branch, to });
    warnIfUnaccepted(outcome);
    if (!outcome.branch) stderr.line('No file changed, so there is no branch.');
    return session.print(outcome, () => [outcome.branch ?? [], outcome.pull_request ?? []].flat().map(oneLine));
  }
  const paths = await runtime.apply(id, { to });
  warnIfUnaccepted(await runtime.show(id));
  await session.print({ task_id: id, changed_files: paths }, () => paths.map(oneLine));
  stderr.line(paths.length > 0 ? `Applied: ${plural(paths.length, 'file')} changed.` : 'There was nothing to change.');
});
