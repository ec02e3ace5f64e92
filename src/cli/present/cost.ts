/** The cost report, as tables. */
import type { RoleUsage } from '../../protocol/outcome.ts';
import type { CostReport } from '../../runtime/index.ts';
import { count, elapsed, money } from '../terminal/figures.ts';
import { stdout } from '../terminal/streams.ts';
import { type Column, numberColumn, table } from '../terminal/table.ts';
import { oneLine } from '../terminal/text.ts';
import { paragraphs } from './outcome.ts';

type Row = RoleUsage & { name: string; cache_hits?: number };

const tokens = (value: number, { estimated }: Row) => `${estimated ? '~' : ''}${count(value)}`;

const MODEL_CALLS: Column<Row> = numberColumn('model calls', (row) => count(row.model_calls));
const TOOL_COLUMNS: Column<Row>[] = [
  numberColumn('tool calls', (row) => count(row.tool_calls)),
  numberColumn('cache hits', (row) => count(row.cache_hits ?? 0)),
];
const usageColumns = (total: RoleUsage): Column<Row>[] => [
  numberColumn('tokens in', (row) => tokens(row.input_tokens, row)),
  ...(total.cached_tokens ? [numberColumn('cached', (row: Row) => count(row.cached_tokens ?? 0))] : []),
  numberColumn('tokens out', (row) => tokens(row.output_tokens, row)),
  numberColumn('cost', (row) => money(row.cost)),
  numberColumn('time', (row) => elapsed(row.duration_ms)),
];

const nameColumn = (title: string): Column<Row> => ({ title, cell: ({ name }) => name });

export function costLines(
  { total, roles, models, flags }: Omit<CostReport, 'rounds'>,
  by: 'roles' | 'roles and models',
): string[] {
  const roleRows = Object.entries(roles).map(([name, spent]) => ({ name, ...spent }));
  const modelRows = Object.entries(models).map(([alias, { model, ...spent }]) => ({
    name: model === null || model === alias ? alias : `${alias} (${model})`,
    ...spent,
  }));
  if (roleRows.length === 0) return [];
  const notes = [
    ...(total.estimated ? ['~ estimated: the model did not report these tokens.'] : []),
    ...(total.cost === null && total.model_calls > 0 ? ['To see the cost, set models.<alias>.price.'] : []),
  ];
  return paragraphs(
    table(
      [nameColumn('role'), MODEL_CALLS, ...TOOL_COLUMNS, ...usageColumns(total)],
      [...roleRows, { name: 'total', ...total }],
    ),
    by === 'roles' || modelRows.length === 0
      ? []
      : table([nameColumn('model'), MODEL_CALLS, ...usageColumns(total)], modelRows),
    notes.length > 0 ? [stdout.colours.dim(notes.join(' '))] : [],
    flags.map(({ text }) => stdout.colours.yellow(`! ${oneLine(text)}`)),
  );
}
