/** `replay`, `fork` and `compare`: working with a task's record. */
import { z } from 'zod';
import { UsageError } from '../../protocol/errors.ts';
import { loadLoop, readMocks, replay as replayExport, unreleased } from '../../runtime/index.ts';
import { action, Json, Switch, Text } from '../action.ts';
import { EXIT } from '../exit.ts';
import { runInTerminal } from '../live/run.ts';
import { comparisonLines, replayLines } from '../present/debug.ts';
import { Breaks } from '../task-options.ts';
import { stderr } from '../terminal/streams.ts';

const Name = z.string();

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
