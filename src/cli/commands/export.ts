/** `export`: a task's record, or conversations for fine-tuning. */
import { z } from 'zod';
import { UsageError } from '../../protocol/errors.ts';
import { action, Text } from '../action.ts';
import type { Session } from '../session.ts';
import { plural } from '../terminal/figures.ts';
import { stderr, stdout } from '../terminal/streams.ts';
import { printable } from '../terminal/text.ts';
import { Filter, listOptionsOf } from './list.ts';

/** A record a line, so that the file reads well in a diff. */
async function printRecord(session: Session, id: string): Promise<void> {
  const { records, ...head } = await (await session.runtime()).export(id);
  const lines = records.map((record) => JSON.stringify(record)).join(',\n');
  stdout.line(printable(`${JSON.stringify(head).slice(0, -1)},"records":[\n${lines}\n]}`));
}

const Format = z.enum(['record', 'chat'], 'must be record or chat').default('record');
const isGiven = (options: object) => Object.values(options).some((value) => value !== undefined);

export const exportTasks = action(
  { id: Text, format: Format, role: Text, accepted: z.boolean().optional(), ...Filter },
  async ({ id, format, role, accepted, ...filter }, session) => {
    if (format === 'record') {
      if (id === undefined || isGiven({ role, accepted, ...filter }))
        throw new UsageError("Give one task's id, and no filter. To export many tasks, add --format chat.");
      return printRecord(session, id);
    }
    if (id !== undefined && isGiven(filter)) throw new UsageError("Give either a task's id or a filter.");
    let count = 0;
    for await (const example of (await session.runtime()).exportChat({
      id,
      role,
      accepted,
      ...listOptionsOf(filter),
    })) {
      stdout.line(printable(JSON.stringify(example)));
      await stdout.flushed();
      count += 1;
    }
    stderr.line(`Exported ${plural(count, 'conversation')}.`);
  },
);
