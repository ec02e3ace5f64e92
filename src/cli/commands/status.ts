/** `status`: the workers, and the mail that waits for each role. */
import type { ServiceStatus } from '../../runtime/index.ts';
import { action, Text } from '../action.ts';
import { EXIT } from '../exit.ts';
import { paragraphs } from '../present/outcome.ts';
import { count, elapsed, plural } from '../terminal/figures.ts';
import { stderr } from '../terminal/streams.ts';
import { type Column, numberColumn, table } from '../terminal/table.ts';
import { oneLine } from '../terminal/text.ts';

const WORKERS: Column<ServiceStatus['workers'][number]>[] = [
  { title: 'worker', cell: ({ id }) => id },
  { title: 'loop', cell: ({ loop }) => loop },
  numberColumn('busy', ({ busy }) => count(busy)),
  numberColumn('slots', ({ slots }) => count(slots)),
  { title: 'roles', cell: ({ roles }) => roles.join(', ') },
];
const QUEUES: Column<ServiceStatus['queues'][number]>[] = [
  { title: 'loop', cell: ({ loop }) => loop },
  { title: 'role', cell: ({ role }) => role },
  numberColumn('waiting', ({ waiting }) => count(waiting)),
  numberColumn('oldest', ({ waiting, oldest_ms }) => (waiting > 0 ? elapsed(oldest_ms) : '-')),
  numberColumn('workers', ({ workers }) => count(workers)),
];

export const status = action({ loop: Text }, async (filter, session) => {
  const { workers, queues } = await (await session.runtime()).status(filter);
  await session.print({ workers, queues }, () =>
    paragraphs(
      workers.length > 0 ? table(WORKERS, workers) : ['No worker answered.'],
      queues.length > 0 ? table(QUEUES, queues) : ['No mail waits.'],
    ),
  );
  const unserved = queues.filter((queue) => queue.waiting > 0 && queue.workers === 0);
  for (const { loop, role, waiting } of unserved)
    stderr.line(
      oneLine(`Nobody serves "${role}" of the loop "${loop}", which has ${plural(waiting, 'message')} waiting.`),
    );
  return unserved.length > 0 ? EXIT.failed : EXIT.ok;
});
