/** A page of tasks. */
import pLimit from 'p-limit';
import { UsageError } from '../../protocol/errors.ts';
import { type Outcome, Status } from '../../protocol/outcome.ts';
import { taskIndex } from '../blackboard/task-index.ts';
import type { Core } from '../core.ts';
import type { ListOptions } from '../runtime.ts';
import { timeAgo } from '../tasks/arguments.ts';
import { readOutcome } from './record.ts';

const AT_ONCE = 32;

export async function listTasks(core: Core, { since, ...query }: ListOptions): Promise<Outcome[]> {
  const { status, limit } = query;
  if (status !== undefined && !Status.safeParse(status).success)
    throw new UsageError(`The status must be one of ${Status.options.join(', ')}.`);
  if (limit !== undefined && !(Number.isInteger(limit) && limit >= 0))
    throw new UsageError('The limit must be a whole number.');
  const from = since === undefined ? undefined : timeAgo(core.clock, since);
  const entries = await taskIndex(core, { ...query, since: from });
  const outcomes = await pLimit(AT_ONCE).map(entries, ({ task_id }) => readOutcome(core.bus, task_id));
  return outcomes
    .filter((outcome) => outcome !== undefined)
    .filter((outcome) => outcome.status === (status ?? outcome.status));
}
