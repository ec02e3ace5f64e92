/** `code`: one goal in the git repository around the working folder, ending in a branch. */

import { z } from 'zod';
import { UsageError } from '../../protocol/errors.ts';
import { unreleased } from '../../runtime/index.ts';
import { action, Cost, Count, Switch, Text } from '../action.ts';
import { exitCodeOfSignal, untilStopSignal } from '../exit.ts';
import { runInTerminal } from '../live/run.ts';
import { TaskArguments, taskOptionsOf } from '../task-options.ts';
import { stderr } from '../terminal/streams.ts';
import { oneLine } from '../terminal/text.ts';

const Arguments = {
  ...TaskArguments.pick({ goal: true, id: true, attach: true, fromTask: true }).shape,
  check: z.array(z.string().regex(/\S/, 'needs a command')).optional(),
  agent: Text,
  attempts: Count,
  maxCost: Cost,
  maxTokens: Count,
  branch: Text,
  pr: Switch,
};

const LIMIT_FLAGS: Record<string, string> = { 'limits.max_tokens': '--max-tokens', 'limits.max_cost': '--max-cost' };

export const code = action(Arguments, async (given, session) => {
  const { check: checks, maxCost, maxTokens, fromTask, pr } = given;
  // Here the budget is the loop's, so that it can be raised.
  const task = taskOptionsOf({ ...given, maxCost: undefined, maxTokens: undefined });
  const runtime = await session.runtime();
  if (task.goal === undefined && !(task.id && (await runtime[unreleased].status(task.id))))
    throw new UsageError(
      'Give a goal, as in: loopwright code "Fix the failing test". With --id alone, a task that exists is carried on.',
    );

  const stop = new AbortController();
  const options = {
    id: task.id,
    checks,
    agent: given.agent,
    attempts: given.attempts,
    maxCost,
    maxTokens,
    fromTask,
    branch: { name: given.branch, pr },
    signal: stop.signal,
  };
  const made = await Promise.race([runtime.codeLoop(options), untilStopSignal()]);
  if (typeof made === 'string') {
    stop.abort();
    session.isStopping = true;
    return exitCodeOfSignal(made);
  }
  const { loop, id, branch } = made;
  stderr.line(oneLine(`The loop is saved as ${loop.file}`));
  const exitCode = await runInTerminal(session, { loop, task: { ...task, id }, resumeWith: ['code'], branch });
  const { reason } = (await runtime.show(id).catch(() => undefined)) ?? {};
  const [, limit] = /\b((?:limits|loop)\.\w+) \(now /.exec(reason ?? '') ?? [];
  const again = (...flags: string[]) => session.suggest('code', '--id', id, ...flags);
  const flag = limit && LIMIT_FLAGS[limit];
  if (flag) stderr.line(`To raise it and carry on: ${again(flag, 'N')}`);
  else if (limit) stderr.line(oneLine(`To carry on, raise ${limit} in ${loop.file}, then: ${again()}`));
  return exitCode;
});
