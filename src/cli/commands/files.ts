/** `diff` and `apply`: a task's changes to files. */
import { z } from 'zod';
import { action, Text } from '../action.ts';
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

export const apply = action({ id: z.string(), to: Text }, async ({ id, to }, session) => {
  const paths = await (await session.runtime()).apply(id, { to });
  await session.print({ task_id: id, changed_files: paths }, () => paths.map(oneLine));
  stderr.line(paths.length > 0 ? `Applied: ${plural(paths.length, 'file')} changed.` : 'There was nothing to change.');
});
