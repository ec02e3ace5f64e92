/** `stats`: figures across tasks. */
import type { Stats, TaskStats } from '../../runtime/index.ts';
import { action, DurationText, Text } from '../action.ts';
import { paragraphs, withHeading } from '../present/outcome.ts';
import { count, elapsed, localTime, money, percent, plural } from '../terminal/figures.ts';
import { stderr } from '../terminal/streams.ts';
import { type Column, numberColumn, table, truncate } from '../terminal/table.ts';

const SHOWN_ROWS = 10;
const HASH_CHARS = 12;
const TEXT_COLUMNS = 100;

type Tool = Stats['tools'][number];

const mean = (title: string, cell: (figures: NonNullable<TaskStats['mean']>) => string) =>
  numberColumn<TaskStats>(title, (row) => (row.mean ? cell(row.mean) : '-'));
const minute = (time: string) => localTime(time).slice(0, -3);

const LOOP: Column<{ loop: string }> = { title: 'loop', cell: ({ loop }) => loop };
const FIGURES: Column<TaskStats>[] = [
  numberColumn('tasks', ({ tasks }) => count(tasks)),
  numberColumn('success', ({ success_rate }) => percent(success_rate)),
  mean('rounds', ({ rounds }) => rounds.toFixed(1)),
  mean('tokens', ({ tokens }) => count(tokens)),
  mean('cost', ({ cost }) => money(cost)),
  mean('time', ({ duration_ms }) => elapsed(duration_ms)),
  mean('elapsed', ({ elapsed_ms }) => elapsed(elapsed_ms)),
  numberColumn('feedback', ({ feedback }) => count(feedback)),
];
const DEFINITIONS: Column<Stats['definitions'][number]>[] = [
  LOOP,
  { title: 'definition', cell: ({ definition }) => definition.slice(0, HASH_CHARS) },
  { title: 'first used', cell: ({ first_at }) => minute(first_at) },
  ...FIGURES,
];
const TOOLS: Column<Tool>[] = [
  { title: 'tool', cell: ({ tool }) => tool },
  numberColumn('calls', ({ calls }) => count(calls)),
  numberColumn('errors', ({ errors }) => count(errors)),
  numberColumn('error rate', ({ errors, calls }) => percent(errors / calls)),
  numberColumn('mean time', ({ duration_ms, calls }) => elapsed(duration_ms / calls)),
];
const REFLECTIONS: Column<Stats['reflections'][number]>[] = [
  LOOP,
  { title: 'trigger', cell: ({ trigger }) => trigger },
  { title: 'role', cell: ({ role }) => role ?? '-' },
  numberColumn('count', (row) => count(row.count)),
];
const FEEDBACK: Column<Stats['feedback'][number]>[] = [
  { title: 'when', cell: ({ at }) => minute(at) },
  { title: 'task', cell: ({ task_id }) => task_id },
  { title: 'by', cell: ({ by }) => by ?? '-' },
  { title: 'text', truncates: true, cell: ({ text }) => truncate(text, TEXT_COLUMNS) },
];

function section<Row>(title: string, columns: Column<Row>[], rows: Row[], shown = rows.length): string[] {
  const more = rows.length > shown ? [`…and ${count(rows.length - shown)} more, in --json.`] : [];
  return withHeading(title, rows.length > 0 ? [...table(columns, rows.slice(0, shown)), ...more] : []);
}

function statsLines({ total, loops, definitions, tools, reflections, feedback }: Stats): string[] {
  const { input_tokens, output_tokens, cached_tokens, cost, estimated } = total.usage;
  const statuses = Object.entries(total.statuses)
    .sort(([, a], [, b]) => b - a)
    .map(([status, tasks]) => `${count(tasks)} ${status}`);
  const tokens = `${estimated ? 'about ' : ''}${plural(input_tokens + output_tokens, 'token')}`;
  const cached = cached_tokens ? ` (${count(cached_tokens)} from the provider's cache)` : '';
  const failing = tools.filter(({ errors }) => errors > 0).sort((a, b) => b.errors - a.errors);
  return paragraphs(
    [
      `${plural(total.tasks, 'task')}: ${statuses.join(', ')}.`,
      `They used ${tokens}${cached}${cost === null ? '' : ` and cost ${money(cost)}`}.`,
    ],
    section<Stats['loops'][number]>('By loop (means of the tasks that ended)', [LOOP, ...FIGURES], loops),
    section('By definition', DEFINITIONS, definitions),
    section('Most used tools', TOOLS, tools, SHOWN_ROWS),
    section('Most failing tools', TOOLS, failing, SHOWN_ROWS),
    section('Where reflections start', REFLECTIONS, reflections, SHOWN_ROWS),
    section('Latest feedback', FEEDBACK, feedback, SHOWN_ROWS),
  );
}

export const stats = action({ since: DurationText.optional(), loop: Text }, async (filter, session) => {
  const figures = await (await session.runtime()).stats(filter);
  if (figures.total.tasks === 0 && !session.json) stderr.line('No tasks.');
  else await session.print(figures, () => statsLines(figures));
});
