/** A page of tasks. */

import pLimit from 'p-limit';
import { z } from 'zod';
import { UsageError } from '../../protocol/errors.ts';
import { type Outcome, Status } from '../../protocol/outcome.ts';
import { Labels } from '../../protocol/task-options.ts';
import { checked, timeAgo } from '../common/arguments.ts';
import { quote } from '../common/spelling.ts';
import type { Core } from '../core/core.ts';
import type { IndexedTask } from '../journal/cache/store.ts';
import { type IndexQuery, taskIndex } from '../journal/cache/task-index.ts';
import { readOutcome, readSupervisor, stateIn } from '../journal/read.ts';
import { cachedIsServed, describeUnservedRoles, type IsServed, retryDelayReason } from './idle.ts';
import { withUnreportedUsage } from './show.ts';

export interface ListOptions
  extends Pick<IndexQuery, 'status' | 'loop' | 'labels' | 'thread' | 'search' | 'limit' | 'after'> {
  /** A duration, such as `1d`. */
  since?: string;
}

const AT_ONCE = 32;

const Filters = z.object({
  labels: Labels.optional(),
  thread: z.string('the thread must be text').optional(),
  search: z.string('the search must be text').optional(),
});

async function listedOutcome({ bus }: Core, id: string, isServed: IsServed): Promise<Outcome | undefined> {
  const outcome = await readOutcome(bus, id);
  if (outcome?.status !== 'queued' && outcome?.status !== 'running')
    return outcome && withUnreportedUsage(bus, outcome);
  const state = stateIn(await readSupervisor(bus, id));
  return { ...outcome, reason: (await describeUnservedRoles(state, isServed)) ?? retryDelayReason(state.context.task) };
}

/** A task that was published straight to a subject has no record until a supervisor takes it. */
async function warnOfUnservedLoops({ bus, warn }: Core, isServed: IsServed, outcomes: Outcome[]): Promise<void> {
  for (const { mailbox, waiting } of await bus.queues()) {
    const isListed = outcomes.some(({ loop, status }) => loop === mailbox.loop && status === 'queued');
    if (mailbox.kind !== 'submit' || waiting === 0 || isListed || (await isServed(mailbox))) continue;
    warn(
      `${waiting === 1 ? '1 task waits' : `${waiting} tasks wait`} for the loop ${quote(mailbox.loop)}, which nobody serves.`,
    );
  }
}

/** The index's entries for a page of tasks. */
export function findTasks(
  core: Core,
  { since, ...query }: ListOptions & Pick<IndexQuery, 'words'>,
): Promise<IndexedTask[]> {
  const { status, limit } = query;
  if (status !== undefined && !Status.safeParse(status).success)
    throw new UsageError(`The status must be one of ${Status.options.join(', ')}.`);
  if (limit !== undefined && !(Number.isInteger(limit) && limit >= 0))
    throw new UsageError('The limit must be a whole number.');
  return taskIndex(core, { ...query, since: timeAgo(core.clock, since), ...checked(Filters, query) });
}

export async function listTasks(core: Core, query: ListOptions): Promise<Outcome[]> {
  const { status } = query;
  const entries = await findTasks(core, query);
  const isServed = cachedIsServed(core.bus);
  const outcomes = (await pLimit(AT_ONCE).map(entries, ({ task_id }) => listedOutcome(core, task_id, isServed)))
    .filter((outcome) => outcome !== undefined)
    .filter((outcome) => outcome.status === (status ?? outcome.status));
  if (status === undefined && query.after === undefined) await warnOfUnservedLoops(core, isServed, outcomes);
  return outcomes;
}
