/** Tells a task's story on standard error: who was asked what, each thought and call, and each verdict. */
import stringWidth from 'string-width';
import { Review } from '../../protocol/answers.ts';
import type { Definition } from '../../protocol/definition.ts';
import type { Envelope, MessageType } from '../../protocol/envelope.ts';
import type { Call } from '../../protocol/steps.ts';
import { SUPERVISOR } from '../../protocol/subjects.ts';
import { callText, gistOf, observationGist, type Tone } from '../present/message.ts';
import { findingText } from '../present/outcome.ts';
import { stderr } from '../terminal/streams.ts';
import { fit, pad } from '../terminal/table.ts';
import { oneLine } from '../terminal/text.ts';
import { tokenView } from './tokens.ts';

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
  'interrupted',
  'revision',
  'summary',
  'entry',
];

export function narrator({ roles }: Definition) {
  const { colours } = stderr;
  const width = Math.max(SUPERVISOR.length, ...roles.map(({ name }) => stringWidth(name)));
  const kindOf = (role: string) => roles.find(({ name }) => name === role)?.kind;
  const label = (role: string) => colours.cyan(pad(oneLine(role), width));
  const tokens = tokenView(({ role }) => label(role));
  const calls = new Map<string | undefined, Call[]>();

  function say(role: string, text: string, tone: Tone = 'reset'): void {
    if (text.trim())
      stderr.line(`${label(role)} ${colours[tone](fit(text, Math.max(stderr.columns() - width - 1, 20)))}`);
  }

  function tellResult(message: Envelope<'result'>): void {
    const { from, payload } = message;
    const review = kindOf(from) === 'validator' ? Review.safeParse(payload.output).data : undefined;
    if (review) {
      say(from, review.pass ? '✓ pass' : '✗ fail', review.pass ? 'green' : 'red');
      for (const finding of review.findings ?? []) say(from, `- ${findingText(finding)}`, review.pass ? 'dim' : 'red');
    } else if (kindOf(from) !== 'orchestrator') {
      const [text, tone] = gistOf(message);
      say(from, `← ${text}`, tone);
    }
  }

  function tell(message: Envelope): void {
    const wasStreamed = tokens.settle(message);
    const { from, to, assignment_id } = message;
    if (message.type === 'assignment') {
      if (kindOf(to) !== 'orchestrator') say(to, `→ ${message.payload.goal}`, 'bold');
    } else if (message.type === 'action') {
      const { payload } = message;
      if (!wasStreamed && payload.thought.trim()) say(from, `│ ${payload.thought}`, 'dim');
      if (payload.action === 'call_tool') calls.set(assignment_id, payload.calls);
      if (payload.action === 'invalid' || payload.action === 'need_reflection') say(from, ...gistOf(message));
    } else if (message.type === 'observation') {
      const call = calls.get(assignment_id)?.[message.payload.call];
      say(from, ...observationGist(message.payload, call && callText(call.tool, call.args)));
    } else if (message.type === 'result') {
      calls.delete(assignment_id);
      tellResult(message);
    } else if (AS_IN_TAIL.includes(message.type) || (message.type === 'transition' && message.payload.refused)) {
      say(from, ...gistOf(message));
    }
  }

  return { tell, hear: tokens.hear };
}
