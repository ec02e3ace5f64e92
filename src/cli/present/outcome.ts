/** Outcomes, for a person to read. Each part is a list of printable lines. */

import type { Finding } from '../../protocol/answers.ts';
import { describeEvidence } from '../../protocol/evidence-text.ts';
import type { Outcome, Verdict } from '../../protocol/outcome.ts';
import type { Session } from '../session.ts';
import { count, localTime, plural } from '../terminal/figures.ts';
import { stdout } from '../terminal/streams.ts';
import { type Column, numberColumn, table, truncate } from '../terminal/table.ts';
import { indented, oneLine, printable } from '../terminal/text.ts';
import { STATUS_STYLES } from './message.ts';
import { answerCommands, questionLines } from './question.ts';

const CHECK_LINES = 12;
const { colours } = stdout;

/** Puts a blank line between the parts that have lines. */
export const paragraphs = (...parts: string[][]): string[] =>
  parts.filter((lines) => lines.length > 0).flatMap((lines, index) => (index === 0 ? lines : ['', ...lines]));

export const withHeading = (title: string, lines: string[]): string[] =>
  lines.length > 0 ? [colours.bold(title), ...lines] : [];

export const findingText = ({ location, problem }: Finding): string => (location ? `${location}: ${problem}` : problem);

const valueText = (value: unknown) => (typeof value === 'string' ? value : JSON.stringify(value, null, 2));

export function statusLines({
  task_id,
  status,
  rounds,
  reason,
  questions,
  fork,
  branch,
  pull_request,
  attempt,
}: Outcome): string[] {
  const after = rounds > 0 ? ` after ${plural(rounds, 'round')}${attempt ? ` of attempt ${attempt}` : ''}` : '';
  return [
    `Task ${oneLine(task_id)}: ${colours[STATUS_STYLES[status]](status)}${after}`,
    ...(fork
      ? indented(
          `A fork of ${fork.task_id} at ${fork.at}. Its costs leave out the ${plural(fork.inherited.model_calls, 'model call')} that they share.`,
        )
      : []),
    ...(reason && !(status === 'waiting' && questions.length > 0) ? indented(reason) : []),
    ...(branch ? indented(`Its changes are on the branch ${branch}`) : []),
    ...(pull_request ? indented(`Pull request: ${pull_request}`) : []),
  ];
}

export function outputLines({ output, status, dissent = [] }: Outcome): string[] {
  const title = status === 'incomplete' || status === 'failed' ? 'Output (not accepted)' : 'Output';
  return paragraphs(
    withHeading(title, output === null || output === undefined ? [] : [printable(valueText(output).trimEnd())]),
    withHeading(
      'Dissent',
      dissent.flatMap(({ role, output }) => indented(`${role}: ${valueText(output)}`)),
    ),
  );
}

export const failedCheckLines = (checks: Verdict['checks'], withOutput: boolean): string[] =>
  checks.flatMap(({ name, pass, output }) =>
    pass
      ? []
      : [
          `    check ${oneLine(name)} failed`,
          ...(withOutput && output.trim() ? indented(output, '      ').slice(-CHECK_LINES) : []),
        ],
  );

export function evidenceLines({ evidence }: Pick<Outcome, 'evidence'>): string[] {
  if (!evidence) return [];
  return withHeading('Evidence', [
    ...describeEvidence(evidence).flatMap((line) => indented(line)),
    ...evidence.warnings.map((warning) => colours.yellow(`  Warning: ${oneLine(warning)}`)),
  ]);
}

function verdictLines({ round, role, pass, score, findings, checks }: Verdict, isLast: boolean): string[] {
  const word = pass ? colours.green('pass') : colours.red('fail');
  const failed = checks.filter((check) => !check.pass);
  return [
    `  round ${round}, ${oneLine(role)}: ${word}${score === undefined ? '' : ` (score ${score})`}`,
    ...failedCheckLines(checks, isLast),
    // A failed check's finding only repeats its output.
    ...(failed.length > 0 ? [] : findings.flatMap((finding) => indented(findingText(finding), '    '))),
  ];
}

export function reviewLines({ verdicts }: Outcome): string[] {
  const last = verdicts.at(-1)?.round;
  return withHeading(
    'Verdicts',
    verdicts.flatMap((verdict) => verdictLines(verdict, verdict.round === last)),
  );
}

export function waitingLines({ task_id, questions }: Outcome, session: Session): string[] {
  return paragraphs(
    ...questions.map((question) => [
      ...questionLines(question, colours),
      '  Answer with:',
      ...answerCommands(task_id, question, session).map((command) => `    ${command}`),
    ]),
  );
}

const GOAL_COLUMNS = 100;

const COLUMNS: Column<Outcome>[] = [
  { title: 'task', cell: ({ task_id }) => task_id },
  {
    title: 'status',
    cell: ({ status }) => status,
    paint: (text, { status }) => stdout.colours[STATUS_STYLES[status]](text),
  },
  { title: 'loop', cell: ({ loop }) => loop },
  { title: 'created', cell: ({ created_at }) => localTime(created_at).slice(0, -3) },
  numberColumn(
    'tokens',
    ({ usage }) => `${usage.estimated ? '~' : ''}${count(usage.input_tokens + usage.output_tokens)}`,
  ),
  { title: 'goal', truncates: true, cell: ({ goal }) => truncate(goal, GOAL_COLUMNS) },
];

export const taskTable = (outcomes: Outcome[]): string[] => table(COLUMNS, outcomes);
