/** Asks the person at the terminal an open question. */
import { userInfo } from 'node:os';
import { createInterface } from 'node:readline';
import type { Question } from '../../protocol/outcome.ts';
import type { AnswerOptions } from '../../runtime/index.ts';
import { ANSWERS, questionLines } from '../present/question.ts';
import { stderr } from '../terminal/streams.ts';

export type Reply = AnswerOptions | 'step' | 'continue';

function promptFor({ kind }: Question): string {
  if (kind === 'breakpoint') return 'Step or continue? [s/c] ';
  const { yesOrNo, text } = ANSWERS[kind];
  return yesOrNo ? `Approve? [y/n${text ? ', or type a text' : ''}] ` : 'Your answer: ';
}

/** Undefined if the line does not answer the question. */
function parseReply({ kind }: Question, line: string): Reply | undefined {
  if (!line) return undefined;
  if (kind === 'breakpoint') return (['step', 'continue'] as const).find((word) => word.startsWith(line.toLowerCase()));
  const { yesOrNo, text } = ANSWERS[kind];
  if (yesOrNo && /^y(es)?$/i.test(line)) return { approve: true };
  if (yesOrNo && /^no?$/i.test(line)) return { reject: true };
  return text && { text: line };
}

export const canAsk = (): boolean => process.stdin.isTTY === true && stderr.isTerminal;

/** A container may run under a user id that has no name. */
export function userName(): string | undefined {
  try {
    return userInfo().username;
  } catch {
    return undefined;
  }
}

let lines: AsyncIterator<string> | undefined;
let nextLine: Promise<IteratorResult<string>> | undefined;

/** The terminal does the line editing, so Ctrl-C stays a signal. Undefined is the end of input. */
async function readLine(): Promise<string | undefined> {
  lines ??= createInterface({ input: process.stdin, terminal: false })[Symbol.asyncIterator]();
  nextLine ??= lines.next();
  const { done, value } = await nextLine;
  nextLine = undefined;
  return done ? undefined : value.trim();
}

/** `closed` resolves if the question expires or is answered elsewhere. `eof` means that the person pressed Ctrl-D. */
export async function ask(question: Question, closed: Promise<'closed'>): Promise<Reply | 'closed' | 'eof'> {
  stderr.line(['', ...questionLines(question, stderr.colours)].join('\n'));
  for (;;) {
    stderr.append(question, '', stderr.colours.bold(promptFor(question)));
    const typed = await Promise.race([readLine().then((line) => ({ line })), closed]);
    if (typed === 'closed') return typed;
    if (typed.line === undefined) return 'eof';
    stderr.entered();
    const reply = parseReply(question, typed.line);
    if (reply) return reply;
  }
}
