/** An open question, and the ways to answer each kind. */
import type { Question } from '../../protocol/outcome.ts';
import type { Session } from '../session.ts';
import { localTime } from '../terminal/figures.ts';
import type { Colours } from '../terminal/streams.ts';
import { indented, oneLine } from '../terminal/text.ts';

const YES_OR_NO = [['--approve'], ['--reject']];
const TEXT = ['--text', 'TEXT'];

/** The flags of `answer`. A breakpoint has commands of its own. */
const ANSWERS: Record<Exclude<Question['kind'], 'breakpoint'>, string[][]> = {
  approval: YES_OR_NO,
  gate: YES_OR_NO,
  mismatch: YES_OR_NO,
  ask: [TEXT],
  unknown_outcome: [...YES_OR_NO, TEXT],
  recovery: [...YES_OR_NO, TEXT],
};

/** The arguments are never cut: what an approver sees is what runs. */
export function questionLines({ id, kind, text, tool, args, expires_at }: Question, colours: Colours): string[] {
  return [
    colours.yellow(`Question ${oneLine(id)} (${kind.replace('_', ' ')})`),
    ...indented(text),
    ...(tool === undefined ? [] : indented(`${tool} ${JSON.stringify(args, null, 2) ?? ''}`, '    ')),
    ...(expires_at ? [`  Without an answer, it is denied at ${localTime(expires_at)}.`] : []),
  ];
}

export function answerCommands(task: string, { id, kind }: Question, session: Session): string[] {
  if (kind === 'breakpoint') return ['step', 'continue'].map((command) => session.suggest(command, task));
  return ANSWERS[kind].map((flags) => session.suggest('answer', task, '--question', id, ...flags));
}
