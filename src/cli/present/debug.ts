/** A task at one message, a replay and a comparison, for a person to read. */
import { stringify } from 'yaml';
import type { Outcome } from '../../protocol/outcome.ts';
import { asText } from '../../protocol/text.ts';
import type { Usage } from '../../protocol/usage.ts';
import type { Comparison, Inspection, Replay } from '../../runtime/index.ts';
import { count, money, plural } from '../terminal/figures.ts';
import { stdout } from '../terminal/streams.ts';
import { table, truncate } from '../terminal/table.ts';
import { indented, oneLine } from '../terminal/text.ts';
import { callText, describeMessage } from './message.ts';
import { paragraphs, withHeading } from './outcome.ts';
import { patchLines } from './patch.ts';

const LINE_COLUMNS = 160;
const CELL_COLUMNS = 40;
const { colours } = stdout;

const itemLine = (text: string) => `  ${truncate(text, LINE_COLUMNS)}`;
const yamlLines = (value: unknown) =>
  value === null ? [] : indented(stringify(value, { lineWidth: 0, aliasDuplicateObjects: false }));

function memoryLines(memory: Inspection['working_memory']): string[] {
  const { summary, turns = [], pending } = memory ?? {};
  const waiting = pending?.calls.map(({ tool, args }, index) => {
    const result = pending.results[index];
    return itemLine(`now: ${callText(tool, args)} → ${result ? result.status : 'no result yet'}`);
  });
  return [
    ...(summary ? [itemLine(`summary: ${summary}`)] : []),
    ...turns.flatMap((turn) => {
      if ('instruction' in turn) return itemLine(`instruction: ${turn.instruction}`);
      const results = turn.results.map(
        ({ data, error_message }) => `  ${itemLine(`→ ${error_message ?? asText(data)}`)}`,
      );
      return [
        itemLine(`step ${turn.step}: ${describeMessage({ type: 'action', payload: turn.action })[0]}`),
        ...results,
      ];
    }),
    ...(waiting ?? []),
  ];
}

export function inspectionLines(inspection: Inspection): string[] {
  const { task_id, message, actor, step, state, flow_state, blackboard, files } = inspection;
  return paragraphs(
    [
      colours.bold(oneLine(`Task ${task_id} at ${message.id} (${message.type})`)),
      itemLine(describeMessage(message)[0]),
      oneLine(
        `${actor} is then ${state}${step ? `, at step ${step}` : ''}. The flow is in "${flow_state ?? 'start'}".`,
      ),
    ],
    withHeading('Working memory', memoryLines(inspection.working_memory)),
    withHeading(
      'Blackboard',
      blackboard.map(({ key, owner, value }) =>
        itemLine(`${key}${owner ? ` (private to ${owner})` : ''} = ${asText(value)}`),
      ),
    ),
    withHeading(
      'Files',
      files ? [`tree ${files.tree}`, ...files.changed_files.map((path) => `changed ${path}`)].map(itemLine) : [],
    ),
    withHeading('Model request', yamlLines(inspection.request)),
    withHeading('Raw reply', yamlLines(inspection.reply)),
  );
}

export function replayLines({ task_id, records, requests, divergence }: Replay): string[] {
  const same = `${plural(records, 'record')} with ${plural(requests, 'model request')}`;
  if (!divergence) return [`Task ${oneLine(task_id)} replays ${colours.green('unchanged')}: ${same}.`];
  return paragraphs(
    [`Task ${oneLine(task_id)} ${colours.red('diverges')} after ${same}.`, oneLine(divergence.summary)],
    patchLines(Buffer.from(divergence.diff)),
  );
}

/** A fork's figure is what it newly spent, with what it inherited beside it. */
const usageCell = (cellOf: (usage: Usage) => string) => (outcome: Outcome) =>
  `${cellOf(outcome.usage)}${outcome.fork ? ` (+${cellOf(outcome.fork.inherited)} shared)` : ''}`;

const COMPARED_FIELDS: [string, (outcome: Outcome) => string][] = [
  ['status', ({ status }) => status],
  ['output', ({ output }) => truncate(asText(output), CELL_COLUMNS)],
  ['rounds', ({ rounds }) => count(rounds)],
  ['changed files', ({ changed_files }) => truncate(changed_files.join(', ') || '-', CELL_COLUMNS)],
  ['model calls', usageCell(({ model_calls }) => count(model_calls))],
  ['tool calls', usageCell(({ tool_calls }) => count(tool_calls))],
  ['tokens', usageCell(({ input_tokens, output_tokens }) => count(input_tokens + output_tokens))],
  ['cost', (outcome) => (outcome.usage.cost === null ? '-' : usageCell(({ cost }) => money(cost))(outcome))],
  ['definition', ({ definition }) => definition ?? '-'],
];

export function comparisonLines({ a, b, parting }: Comparison): string[] {
  const column = (outcome: Outcome) => ({
    title: oneLine(outcome.task_id),
    cell: ([, cellOf]: (typeof COMPARED_FIELDS)[number]) => cellOf(outcome),
  });
  const figures = table([{ title: '', cell: ([name]) => name }, column(a), column(b)], COMPARED_FIELDS);
  if (!parting) return paragraphs(['The two runs took the same steps.'], figures);
  const places = `${parting.a ?? 'nothing'} in ${a.task_id}, ${parting.b ?? 'nothing'} in ${b.task_id}`;
  const where = oneLine(`They part at the ${parting.type} of ${parting.role}: ${places}.`);
  return paragraphs([where], patchLines(Buffer.from(parting.diff)), figures);
}
