/** Asks the person at the terminal an open question. */
import { userInfo } from 'node:os';
import { createInterface } from 'node:readline';
import type { Question } from '../../protocol/outcome.ts';
import type { AnswerOptions } from '../../runtime/index.ts';
import { questionLines } from '../present/question.ts';
import { stderr } from '../terminal/streams.ts';

export type Reply = AnswerOptions | 'step' | 'continue';

interface Form {
  prompt: string;
  /** Undefined asks again. */
  read(line: string): Reply | undefined;
}

function yesOrNo(line: string): Reply | undefined {
  if (/^y(es)?$/i.test(line)) return { approve: true };
  return /^no?$/i.test(line) ? { reject: true } : undefined;
}
const text = (line: string) => (line ? { text: line } : undefined);

const DECISION: Form = { prompt: 'Approve? [y/n] ', read: yesOrNo };
const RULING: Form = { prompt: 'Approve? [y/n, or type a text] ', read: (line) => yesOrNo(line) ?? text(line) };

const FORMS: Record<Question['kind'], Form> = {
  approval: DECISION,
  gate: DECISION,
  mismatch: DECISION,
  unknown_outcome: RULING,
  recovery: RULING,
  ask: { prompt: 'Your answer: ', read: text },
  breakpoint: {
    prompt: 'Step or continue? [s/c] ',
    read: (line) => (['step', 'continue'] as const).find((word) => line && word.startsWith(line.toLowerCase())),
  },
};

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

/** `moot` resolves if the question is settled some other way. `left` means that the person pressed Ctrl-D. */
export async function ask(question: Question, moot: Promise<'moot'>): Promise<Reply | 'moot' | 'left'> {
  const { prompt, read } = FORMS[question.kind];
  stderr.line(['', ...questionLines(question, stderr.colours)].join('\n'));
  for (;;) {
    stderr.append(question, '', stderr.colours.bold(prompt));
    const typed = await Promise.race([readLine().then((line) => ({ line })), moot]);
    if (typed === 'moot') return typed;
    if (typed.line === undefined) return 'left';
    stderr.entered();
    const reply = read(typed.line);
    if (reply) return reply;
  }
}
