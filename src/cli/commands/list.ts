/** `list`: the tasks, newest first. */
import { z } from 'zod';
import { hasEnded, Status } from '../../protocol/outcome.ts';
import { action, Count, DurationText, LabelFlags, Text } from '../action.ts';
import { taskTable } from '../present/outcome.ts';
import { stderr } from '../terminal/streams.ts';
import { oneLine } from '../terminal/text.ts';

export const Filter = {
  status: z.enum(Status.options, `must be one of ${Status.options.join(', ')}`).optional(),
  since: DurationText.optional(),
  limit: Count,
  label: LabelFlags,
  thread: Text,
  loop: Text,
  search: Text,
};

export const listOptionsOf = ({ label, ...filter }: z.output<z.ZodObject<typeof Filter>>) => ({
  ...filter,
  labels: label,
});

export const list = action(Filter, async (filter, session) => {
  const outcomes = await (await session.runtime()).list(listOptionsOf(filter));
  if (outcomes.length === 0 && !session.json) stderr.line('No tasks.');
  else await session.print(outcomes, () => taskTable(outcomes));
  if (session.json) return;
  const idle = outcomes.filter(
    ({ status, questions, reason }) => reason && !hasEnded(status) && questions.length === 0,
  );
  for (const reason of new Set(idle.map(({ reason }) => reason))) {
    const [first, ...others] = idle.filter((outcome) => outcome.reason === reason);
    stderr.line(oneLine(`${first?.task_id}${others.length > 0 ? ` and ${others.length} more` : ''}: ${reason}`));
  }
});
