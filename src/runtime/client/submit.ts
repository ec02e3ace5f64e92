/** Queues a task: it is on record at once, and starts when a supervisor takes its message. */

import { currentOutcome } from '../../actors/supervisor/actor.ts';
import type { Outcome } from '../../protocol/outcome.ts';
import { checkId, noSuchTask } from '../common/arguments.ts';
import { newTaskId } from '../common/task-ids.ts';
import type { Loop } from '../config/loop.ts';
import { admit } from '../host/admit.ts';
import type { Dispatcher } from '../host/dispatcher.ts';
import { enqueue } from '../host/enqueue.ts';
import { type References, referencesOf, submissionOf, type TaskOptions } from './submission.ts';

/** `shared` are those of a batch, which hold unless the options have their own. */
export async function submitTask(
  dispatcher: Dispatcher,
  loop: Loop,
  options: TaskOptions,
  shared?: References,
): Promise<Outcome> {
  const hosted = dispatcher.hosted(loop);
  const mayRepeat = options.goal === undefined || (loop.schemas.input && options.input === undefined);
  const known = options.id && mayRepeat ? await dispatcher.supervisors.look(checkId(options.id)) : undefined;
  const origin = known?.context.origin;
  const submission = await admit(loop, submissionOf(loop, options, origin?.payload.goal), origin !== undefined);
  const id = submission.id ?? newTaskId(dispatcher.core.clock);
  const own = await referencesOf(dispatcher.core.bus, loop, options);
  const outcome = currentOutcome(
    await enqueue(dispatcher.supervisors, hosted, { ...submission, ...shared, ...own, id }),
  );
  if (!outcome) throw noSuchTask(id);
  return outcome;
}
