/** Many outcomes, a line each. */
import type { Outcome } from '../../protocol/outcome.ts';
import { count, localTime } from '../terminal/figures.ts';
import { stdout } from '../terminal/streams.ts';
import { type Column, fit, table } from '../terminal/table.ts';
import { STATUS_TONES } from './message.ts';

const GOAL_COLUMNS = 100;

const COLUMNS: Column<Outcome>[] = [
  { title: 'task', cell: ({ task_id }) => task_id },
  {
    title: 'status',
    cell: ({ status }) => status,
    paint: (text, { status }) => stdout.colours[STATUS_TONES[status]](text),
  },
  { title: 'loop', cell: ({ loop }) => loop },
  { title: 'created', cell: ({ created_at }) => localTime(created_at).slice(0, -3) },
  {
    title: 'tokens',
    align: 'right',
    cell: ({ usage }) => `${usage.estimated ? '~' : ''}${count(usage.input_tokens + usage.output_tokens)}`,
  },
  { title: 'goal', elastic: true, cell: ({ goal }) => fit(goal, GOAL_COLUMNS) },
];

export const taskTable = (outcomes: Outcome[]): string[] => table(COLUMNS, outcomes);
