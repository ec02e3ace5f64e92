/** A task at one message, a replay and a comparison, for a person to read. */
import { stringify } from 'yaml';
import type { Outcome } from '../../protocol/outcome.ts';
import { asText } from '../../protocol/text.ts';
import type { Usage } from '../../protocol/usage.ts';
import type { Comparison, Inspection, Replay } from '../../runtime/index.ts';
import { count, money, plural } from '../terminal/figures.ts';
import { stdout } from '../terminal/streams.ts';
import { fit, table } from '../terminal/table.ts';
import { indented, oneLine } from '../terminal/text.ts';
import { callText, gistOf } from './message.ts';
import { paragraphs, titled } from './outcome.ts';
import { patchLines } from './patch.ts';

const LINE_COLUMNS = 160;
const CELL_COLUMNS = 40;
const { colours } = stdout;

const item = (text: string) => `  ${fit(text, LINE_COLUMNS)}`;
const inFull = (value: unknown) =>
  value === null ? [] : indented(stringify(value, { lineWidth: 0, aliasDuplicateObjects: false }));

function memoryLines(memory: Inspection['working_memory']): string[] {
  const { summary, turns = [], pending } = memory ?? {};
  const waiting = pending?.calls.map(({ tool, args }, index) => {
    const result = pending.results[index];
    return item(`now: ${callText(tool, args)} → ${result ? result.status : 'no result yet'}`);
  });
  return [
    ...(summary ? [item(`summary: ${summary}`)] : []),
    ...turns.flatMap((turn) => {
      if ('instruction' in turn) return item(`instruction: ${turn.instruction}`);
      const results = turn.results.map(({ data, error_message }) => `  ${item(`→ ${error_message ?? asText(data)}`)}`);
      return [item(`step ${turn.step}: ${gistOf({ type: 'action', payload: turn.action })[0]}`), ...results];
    }),
    ...(waiting ?? []),
  ];
}

export function inspectionLines(seen: Inspection): string[] {
  const { task_id, message, actor, step, state, flow_state, blackboard, files } = seen;
  return paragraphs(
    [
      colours.bold(oneLine(`Task ${task_id} at ${message.id} (${message.type})`)),
      item(gistOf(message)[0]),
      oneLine(
        `${actor} is then ${state}${step ? `, at step ${step}` : ''}. The flow is in "${flow_state ?? 'start'}".`,
      ),
    ],
    titled('Working memory', memoryLines(seen.working_memory)),
    titled(
      'Blackboard',
      blackboard.map(({ key, owner, value }) =>
        item(`${key}${owner ? ` (private to ${owner})` : ''} = ${asText(value)}`),
      ),
    ),
    titled(
      'Files',
      files ? [`tree ${files.tree}`, ...files.changed_files.map((path) => `changed ${path}`)].map(item) : [],
    ),
    titled('Model request', inFull(seen.request)),
    titled('Raw reply', inFull(seen.reply)),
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
const spent = (figure: (usage: Usage) => string) => (outcome: Outcome) =>
  `${figure(outcome.usage)}${outcome.fork ? ` (+${figure(outcome.fork.inherited)} shared)` : ''}`;

const ROWS: [string, (outcome: Outcome) => string][] = [
  ['status', ({ status }) => status],
  ['output', ({ output }) => fit(asText(output), CELL_COLUMNS)],
  ['rounds', ({ rounds }) => count(rounds)],
  ['changed files', ({ changed_files }) => fit(changed_files.join(', ') || '-', CELL_COLUMNS)],
  ['model calls', spent(({ model_calls }) => count(model_calls))],
  ['tool calls', spent(({ tool_calls }) => count(tool_calls))],
  ['tokens', spent(({ input_tokens, output_tokens }) => count(input_tokens + output_tokens))],
  ['cost', (outcome) => (outcome.usage.cost === null ? '-' : spent(({ cost }) => money(cost))(outcome))],
  ['definition', ({ definition }) => definition ?? '-'],
];

export function comparisonLines({ a, b, parting }: Comparison): string[] {
  const column = (outcome: Outcome) => ({
    title: oneLine(outcome.task_id),
    cell: ([, figure]: (typeof ROWS)[number]) => figure(outcome),
  });
  const figures = table([{ title: '', cell: ([name]) => name }, column(a), column(b)], ROWS);
  if (!parting) return paragraphs(['The two runs took the same steps.'], figures);
  const places = `${parting.a ?? 'nothing'} in ${a.task_id}, ${parting.b ?? 'nothing'} in ${b.task_id}`;
  const where = oneLine(`They part at the ${parting.type} of ${parting.role}: ${places}.`);
  return paragraphs([where], patchLines(Buffer.from(parting.diff)), figures);
}
