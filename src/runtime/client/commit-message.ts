/** How a task is described in its commit and its pull request. */

import { stripVTControlCharacters } from 'node:util';
import { describeEvidence } from '../../protocol/evidence-text.ts';
import type { Outcome } from '../../protocol/outcome.ts';
import { encodeToken } from '../../protocol/subjects.ts';
import { asText, clip } from '../../protocol/text.ts';

const TITLE_CHARS = 72;
const PART_CHARS = 8000;

const plain = (text: string) =>
  clip(stripVTControlCharacters(text).replace(/[^\P{Cc}\n\t]/gu, ''), PART_CHARS)
    .trim()
    .toWellFormed();

/** Indented text is shown as it is: in a pull request it mentions nobody, and links to nothing. */
const quoted = (text: string) => plain(text).replace(/^(?=.)/gm, '    ');

function evidenceOf({ evidence }: Outcome): string[] {
  if (!evidence) return [];
  const warnings = evidence.warnings.length > 0 ? [`Warnings:\n\n${quoted(evidence.warnings.join('\n'))}`] : [];
  return [`Evidence:\n\n${quoted(describeEvidence(evidence).join('\n'))}`, ...warnings];
}

function verdictOf({ status, reason, verdicts, evidence }: Outcome): string {
  if (status !== 'succeeded') return `The task did not succeed. It ended ${status}:\n\n${quoted(reason ?? '')}`;
  if (evidence) return 'Every check passed.';
  const last = verdicts.filter(({ round }) => round === verdicts.at(-1)?.round);
  const passed = last.flatMap(({ checks }) => checks.flatMap(({ name, pass }) => (pass ? name : [])));
  return passed.length > 0 ? `These checks passed:\n\n${quoted(passed.join('\n'))}` : 'No check was run.';
}

export function describeChange(outcome: Outcome): { title: string; body: string } {
  const goal = plain(outcome.goal);
  const line = [...(goal.split('\n', 1)[0] ?? '')];
  const title = line.length > TITLE_CHARS ? `${line.slice(0, TITLE_CHARS - 1).join('')}…` : line.join('');
  const answer = outcome.output === null ? '' : quoted(asText(outcome.output));
  const parts = [
    title !== goal && goal,
    verdictOf(outcome),
    ...evidenceOf(outcome),
    answer && `The worker's own account:\n\n${answer}`,
  ];
  return { title: title || `Task ${encodeToken(outcome.task_id)}`, body: parts.filter(Boolean).join('\n\n') };
}

/** By this line a task's commit is found again, also after a crash or a rebase. */
export const trailerOf = ({ task_id, tree }: Outcome): string => `Loopwright-Task: ${encodeToken(task_id)} ${tree}`;

export function commitMessageOf(outcome: Outcome): string {
  const { title, body } = describeChange(outcome);
  return `${title}\n\n${body}\n\n${trailerOf(outcome)}\n`;
}
