/** Prints a task's progress on standard error: each assignment, thought, tool call and verdict. */

import stringWidth from 'string-width';
import { Review } from '../../protocol/answers.ts';
import type { Definition } from '../../protocol/definition.ts';
import type { Envelope, MessageType } from '../../protocol/envelope.ts';
import { productOf } from '../../protocol/role-kinds.ts';
import type { Call } from '../../protocol/steps.ts';
import { SUPERVISOR } from '../../protocol/subjects.ts';
import { callText, describeMessage, describeObservation, type Style } from '../present/message.ts';
import { findingText } from '../present/outcome.ts';
import { stderr } from '../terminal/streams.ts';
import { pad, truncate } from '../terminal/table.ts';
import { oneLine } from '../terminal/text.ts';
import { streamedTextPrinter } from './streamed-text.ts';

/** Progress lines that read as they do in `tail`. */
const AS_IN_TAIL: MessageType[] = [
  'check',
  'failure',
  'expired',
  'reflection',
  'refusal',
  'feedback',
  'decision',
  'limits',
  'retry',
  'outage',
  'signal',
  'sleep',
  'child',
  'interrupted',
  'revision',
  'summary',
  'activity',
  'entry',
];

export function progressPrinter({ roles }: Definition) {
  const { colours } = stderr;
  const width = Math.max(SUPERVISOR.length, ...roles.map(({ name }) => stringWidth(name)));
  const productBy = (role: string) => productOf(roles.find(({ name }) => name === role)?.kind);
  const label = (role: string) => colours.cyan(pad(oneLine(role), width));
  const tokens = streamedTextPrinter(({ role }) => label(role));
  const calls = new Map<string | undefined, Call[]>();

  function printLine(role: string, text: string, tone: Style = 'reset'): void {
    if (text.trim())
      stderr.line(`${label(role)} ${colours[tone](truncate(text, Math.max(stderr.columns() - width - 1, 20)))}`);
  }

  function printResult(message: Envelope<'result'>): void {
    const { from, payload } = message;
    const review = productBy(from) === 'verdict' ? Review.safeParse(payload.output).data : undefined;
    if (review) {
      printLine(from, review.pass ? '✓ pass' : '✗ fail', review.pass ? 'green' : 'red');
      for (const finding of review.findings ?? [])
        printLine(from, `- ${findingText(finding)}`, review.pass ? 'dim' : 'red');
    } else if (productBy(from) !== 'move') {
      const [text, tone] = describeMessage(message);
      printLine(from, `← ${text}`, tone);
    }
  }

  function onMessage(message: Envelope): void {
    const wasStreamed = tokens.noteMessage(message);
    const { from, to, assignment_id } = message;
    if (message.type === 'assignment') {
      if (productBy(to) !== 'move') printLine(to, `→ ${message.payload.goal}`, 'bold');
    } else if (message.type === 'action') {
      const { payload } = message;
      if (!wasStreamed && payload.thought.trim()) printLine(from, `│ ${payload.thought}`, 'dim');
      if (payload.action === 'call_tool') calls.set(assignment_id, payload.calls);
      if (payload.action === 'invalid' || payload.action === 'need_reflection')
        printLine(from, ...describeMessage(message));
    } else if (message.type === 'observation') {
      const call = calls.get(assignment_id)?.[message.payload.call];
      printLine(from, ...describeObservation(message.payload, call && callText(call.tool, call.args)));
    } else if (message.type === 'result') {
      calls.delete(assignment_id);
      printResult(message);
    } else if (AS_IN_TAIL.includes(message.type) || (message.type === 'transition' && message.payload.refused)) {
      printLine(from, ...describeMessage(message));
    }
  }

  return { onMessage, onText: tokens.onText };
}
