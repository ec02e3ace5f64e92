/** `run`: hosts a loop's roles for one task. */
import { loadLoop, newTaskId } from '../../runtime/index.ts';
import { action } from '../action.ts';
import { driveTask } from '../live/drive.ts';
import { TaskArguments, taskOptionsOf } from '../task-options.ts';
import { stderr } from '../terminal/streams.ts';

export const run = action(TaskArguments.shape, async (given, session) => {
  const task = { ...taskOptionsOf(given), id: given.id ?? newTaskId() };
  const loop = await loadLoop(given.file);
  if (session.json || !stderr.isTerminal) session.logActivity();
  return driveTask(session, { loop, task, again: ['run', given.file], apply: given.apply });
});
