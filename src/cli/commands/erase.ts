/** `erase` removes tasks and all that they hold. `compact` takes what was removed off the disk. */
import { compact as compactStores } from '../../runtime/index.ts';
import { action, LabelFlags, Text } from '../action.ts';
import { plural } from '../terminal/figures.ts';
import { stderr } from '../terminal/streams.ts';
import { oneLine } from '../terminal/text.ts';

export const erase = action(
  { id: Text, thread: Text, label: LabelFlags, loop: Text },
  async ({ label, ...which }, session) => {
    const result = await (await session.runtime()).erase({ ...which, labels: label });
    await session.print(result, () => [
      `Erased ${plural(result.erased.length, 'task')}.`,
      ...result.copies.map(({ task_id, of, as }) =>
        oneLine(`Task ${task_id}, a ${as} of ${of}, holds a copy and was not erased.`),
      ),
    ]);
    if (!session.json && result.erased.length > 0)
      stderr.line(`Some of the bytes stay on the disk until you run: ${session.suggest('compact')}`);
  },
);

export const compact = action({}, async (_, session) => {
  const { data, nats, log } = session;
  await compactStores({ data, nats, log });
  await session.print({ compacted: true }, () => ['Compacted.']);
});
