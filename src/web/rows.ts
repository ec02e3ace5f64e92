/** Turns a task's messages into the rows of its timeline. */
import { Judgement, Review } from '../protocol/answers.ts';
import type { Envelope } from '../protocol/envelope.ts';
import { isObject } from '../protocol/json.ts';
import type { Action } from '../protocol/steps.ts';
import { USER } from '../protocol/subjects.ts';
import { asText } from '../protocol/text.ts';
import { gistOf, type MessageLocation, roundCounter } from '../runtime/index.ts';
import type { Row } from './api.ts';

const LINE_CHARS = 160;

/** Results that no run of the tool gave here. */
const STAND_INS = ['pinned', 'mocked', 'reused'] as const;

type Look = Partial<Pick<Row, 'title' | 'text' | 'tone' | 'lane' | 'move'>>;

export function oneLine(text: string): string {
  const line = text.slice(0, LINE_CHARS).toWellFormed().replace(/\s+/g, ' ').trim();
  return text.length > LINE_CHARS ? `${line}…` : line;
}

const words = (name: string) => name.replaceAll('_', ' ');

/** A record's fields without the punctuation of JSON. */
function plain(value: unknown): string {
  if (Array.isArray(value)) return value.slice(0, LINE_CHARS).map(plain).join('; ');
  if (!isObject(value)) return asText(value);
  return Object.entries(value)
    .map(([key, field]) => `${key}: ${asText(field)}`)
    .join(' · ');
}

function lookOfAction(action: Action): Look {
  switch (action.action) {
    case 'call_tool': {
      const tools = [...new Set(action.calls.map(({ tool }) => tool))].join(', ');
      const title = action.calls.length > 1 ? `${tools} ×${action.calls.length}` : tools;
      return { title, text: action.thought || plain(action.calls.map(({ args }) => args)) };
    }
    case 'final_answer':
      return { title: 'answers', text: action.thought || plain(action.answer) };
    case 'need_reflection':
      return { title: 'asks for help', text: action.reason, tone: 'reflection' };
    case 'handoff':
      return { title: 'hands off', text: `to ${action.next_agent_id}` };
    case 'invalid':
      return { title: 'invalid reply', text: action.problem, tone: 'failure' };
  }
}

function lookOfResult({ payload: { output, error, handoff } }: Envelope<'result'>): Look {
  if (error != null) return { title: 'failed', text: plain(error), tone: 'failure' };
  const review = Review.safeParse(output).data;
  if (review) {
    const text = review.findings?.map(({ problem }) => problem).join(' ') ?? '';
    return review.pass ? { title: 'passed', text, tone: 'pass' } : { title: 'rejected', text, tone: 'failure' };
  }
  const judgement = Judgement.safeParse(output).data;
  if (judgement) return { title: judgement.consensus ? 'consensus' : 'no consensus', text: plain(judgement.answer) };
  return { text: plain(handoff ?? output) };
}

/** What is not given here is the message's type and gist, in its sender's lane. */
function lookOf(message: Envelope): Look {
  const { type, payload, version } = message;
  switch (type) {
    case 'submit':
    case 'start':
      return { lane: USER };
    case 'fork':
      return { lane: USER, text: `from ${payload.task_id} at ${payload.at}` };
    case 'assignment':
      return { lane: payload.role.name, ...(version > 1 && { title: `attempt ${version}`, tone: 'retry' }) };
    case 'action':
      return lookOfAction(payload);
    case 'observation': {
      const text = payload.error_message ?? plain(payload.data);
      const standIn = STAND_INS.find((mark) => payload[mark]);
      return {
        title: standIn ? `${payload.tool} (${standIn})` : payload.tool,
        text,
        ...(payload.status === 'error' && { tone: 'failure' }),
      };
    }
    case 'check':
      return payload.pass
        ? { title: `check ${payload.name}`, text: 'passed', tone: 'pass' }
        : { title: `check ${payload.name}`, text: payload.output, tone: 'failure' };
    case 'result':
      return lookOfResult(message);
    case 'transition': {
      const { from, to, event, reason = '', refused } = payload;
      if (refused) return { title: 'illegal move', text: reason, tone: 'failure' };
      return { title: `→ ${to}`, text: reason, move: { from, to, event } };
    }
    case 'trouble':
      return { title: words(payload.trigger), text: payload.evidence, tone: 'failure' };
    case 'reflection': {
      const text = `${words(payload.trigger)}, by ${payload.decided_by}: ${payload.root_cause ?? payload.evidence}`;
      return { title: words(payload.strategy), text, tone: 'reflection' };
    }
    case 'claim':
      return { title: 'taken over', text: 'A worker carries on from the journal.', tone: 'retry' };
    case 'question':
      return { title: words(payload.kind), tone: 'question' };
    case 'decision':
      return {
        lane: USER,
        title: payload.decision,
        text: `${payload.text ?? ''} ${payload.by ? `by ${payload.by}` : ''}`,
      };
    case 'merge':
      return { text: payload.changed_files.join(', '), ...(payload.conflicts.length > 0 && { tone: 'failure' }) };
    case 'outcome': {
      const tone = payload.status === 'succeeded' ? 'pass' : 'failure';
      return { title: payload.status, text: payload.reason ?? plain(payload.output), tone };
    }
    case 'failure':
    case 'expired':
    case 'refusal':
      return { tone: 'failure' };
    default:
      return {};
  }
}

/** Give the function each of a task's messages in order. */
export function rowMaker(): (message: Envelope, location: MessageLocation) => Row {
  const roundOf = roundCounter();
  /** By assignment: its files so far, and whether its last model call failed. */
  const files = new Map<string | undefined, string>();
  const failed = new Set<string | undefined>();

  function history({ type, payload, assignment_id }: Envelope): Pick<Row, 'trees' | 'tone'> {
    if (type === 'failure') failed.add(assignment_id);
    if (type !== 'assignment' && type !== 'action' && type !== 'observation') return {};
    const [from, to] = [files.get(assignment_id), payload.tree];
    if (to) files.set(assignment_id, to);
    return {
      ...(from && to && from !== to && { trees: { from, to } }),
      ...(type === 'action' && failed.delete(assignment_id) && { tone: 'retry' }),
    };
  }

  return (message, location) => {
    const { id, type, payload, timestamp, depends_on } = message;
    const { title = type, text = gistOf(message).slice(type.length), ...look } = lookOf(message);
    const isTimed = type === 'action' || type === 'observation' || type === 'check' || type === 'failure';
    const usage = type === 'action' ? payload.usage : undefined;
    return {
      id,
      type,
      lane: message.from,
      timestamp,
      round: roundOf(message),
      depends_on,
      title: oneLine(title),
      text: oneLine(text),
      ...location,
      assignment: message.assignment_id,
      step: message.step,
      duration_ms: isTimed ? payload.duration_ms : undefined,
      tokens: usage && (usage.input_tokens ?? 0) + (usage.output_tokens ?? 0),
      ...history(message),
      ...look,
    };
  };
}
