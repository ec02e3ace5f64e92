/** `export`, `replay`, `fork` and `compare`: working with a task's record. */
import { z } from 'zod';
import { UsageError } from '../../protocol/errors.ts';
import { loadLoop, readMocks, replay as replayExport, unreleased } from '../../runtime/index.ts';
import { action, Json, Switch, Text } from '../action.ts';
import { EXIT } from '../exit.ts';
import { runInTerminal } from '../live/run.ts';
import { comparisonLines, replayLines } from '../present/debug.ts';
import { Breaks } from '../task-options.ts';
import { stderr, stdout } from '../terminal/streams.ts';
import { printable } from '../terminal/text.ts';

const Name = z.string();

/** A record a line, so that the file reads well in a diff. */
export const exportTask = action({ id: Name }, async ({ id }, session) => {
  const { records, ...head } = await (await session.runtime()).export(id);
  const lines = records.map((record) => JSON.stringify(record)).join(',\n');
  stdout.line(printable(`${JSON.stringify(head).slice(0, -1)},"records":[\n${lines}\n]}`));
});

export const replay = action({ file: Name, id: Text, from: Text }, async ({ file, id, from }, session) => {
  if ((id === undefined) === (from === undefined)) throw new UsageError("Give either a task's id or --from EXPORT.");
  const loop = await loadLoop(file, { lenient: true });
  const result = await (id === undefined
    ? replayExport(loop, { from: from ?? '' })
    : (await session.runtime()).replay(loop, id));
  await session.print(result, () => replayLines(result));
  return result.ok ? EXIT.ok : EXIT.failed;
});

const At = z.string('is required: the id of the last message that the fork shares');

export const fork = action(
  { file: Name, original: Name, at: At, result: Json, id: Text, break: Breaks, mock: Text, apply: Switch },
  async ({ file, original, at, result, id, break: breaks, mock, apply }, session) => {
    const loop = await loadLoop(file);
    const options = { at, result, id, breaks, mocks: readMocks(mock) };
    const runtime = await session.runtime();
    await runtime[unreleased].requireSandbox(loop);
    const task = { id: (await runtime.fork(loop, original, { ...options, run: false })).task_id };
    if (session.json || !stderr.isTerminal) session.enableInfoLogs();
    return runInTerminal(session, { loop, task, resumeWith: ['run', file], apply });
  },
);

export const compare = action({ a: Name, b: Name }, async ({ a, b }, session) => {
  const comparison = await (await session.runtime()).compare(a, b);
  await session.print(comparison, () => comparisonLines(comparison));
});
