/** `prune`: deletes the tasks that ended long ago. */
import { action, DurationText } from '../action.ts';
import { plural } from '../terminal/figures.ts';

export const prune = action({ olderThan: DurationText }, async (options, session) => {
  const ids = await (await session.runtime()).prune(options);
  await session.print({ pruned: ids }, () => [`Pruned ${plural(ids.length, 'task')}.`]);
});
