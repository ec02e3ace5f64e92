/** An open question, and the ways to answer each kind. */
import type { Question } from '../../protocol/outcome.ts';
import type { Session } from '../session.ts';
import { localTime } from '../terminal/figures.ts';
import type { Colours } from '../terminal/streams.ts';
import { indented, oneLine } from '../terminal/text.ts';

/** By kind of question: what answers it. A breakpoint has commands of its own. */
export const ANSWERS: Record<Exclude<Question['kind'], 'breakpoint'>, { yesOrNo?: true; text?: true }> = {
  approval: { yesOrNo: true },
  gate: { yesOrNo: true },
  mismatch: { yesOrNo: true },
  signal: { yesOrNo: true },
  ask: { text: true },
  unknown_outcome: { yesOrNo: true, text: true },
  recovery: { yesOrNo: true, text: true },
};

/** The arguments are never cut: what an approver sees is what runs. */
export function questionLines({ id, kind, text, tool, args, expires_at }: Question, colours: Colours): string[] {
  return [
    colours.yellow(`Question ${oneLine(id)} (${kind.replace('_', ' ')})`),
    ...indented(text),
    ...(tool === undefined ? [] : indented(`${tool} ${JSON.stringify(args, null, 2) ?? ''}`, '    ')),
    ...(expires_at
      ? [`  ${kind === 'signal' ? 'It gives up' : 'Without an answer, it is denied'} at ${localTime(expires_at)}.`]
      : []),
  ];
}

export function answerCommands(task: string, { id, kind, signal }: Question, session: Session): string[] {
  if (signal !== undefined) return [session.suggest('signal', task, signal)];
  if (kind === 'breakpoint') return ['step', 'continue'].map((command) => session.suggest(command, task));
  const { yesOrNo, text } = ANSWERS[kind];
  const choices = [...(yesOrNo ? [['--approve'], ['--reject']] : []), ...(text ? [['--text', 'TEXT']] : [])];
  return choices.map((flags) => session.suggest('answer', task, '--question', id, ...flags));
}
