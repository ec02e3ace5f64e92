/** Turns a task's messages into the rows of its timeline. */
import { activityText } from '../protocol/activity.ts';
import { Judgement, Review } from '../protocol/answers.ts';
import type { Body, Envelope, MessageType, Payload } from '../protocol/envelope.ts';
import { isObject } from '../protocol/json.ts';
import type { Action } from '../protocol/steps.ts';
import { USER } from '../protocol/subjects.ts';
import { asText, clipMiddle } from '../protocol/text.ts';
import { gistOf, type MessageLocation, roundCounter } from '../runtime/index.ts';
import type { Row } from './api.ts';

const LINE_CHARS = 160;
/** Items often differ only at one end, so their rows show so much of each. */
const ITEM_END_CHARS = 14;
const KEYWORD_CHARS = 2000;

/** The flags of a result that was supplied without running the tool. */
const SUBSTITUTED = ['pinned', 'mocked', 'reused'] as const;

type RowStyle = Partial<Pick<Row, 'title' | 'text' | 'tone' | 'lane' | 'move' | 'status' | 'child'>>;

function oneLine(text: string): string {
  const line = text.slice(0, LINE_CHARS).toWellFormed().replace(/\s+/g, ' ').trim();
  return text.length > LINE_CHARS ? `${line}…` : line;
}

const toneOf = (isGood: boolean) => (isGood ? 'pass' : 'failure');
const words = (name: string) => name.replaceAll('_', ' ');

/** A record's fields without the punctuation of JSON. */
function fieldsAsText(value: unknown): string {
  if (Array.isArray(value)) return value.slice(0, LINE_CHARS).map(fieldsAsText).join('; ');
  if (!isObject(value)) return asText(value);
  return Object.entries(value)
    .map(([key, field]) => `${key}: ${asText(field)}`)
    .join(' · ');
}

function actionStyle(action: Action): RowStyle {
  switch (action.action) {
    case 'call_tool': {
      const tools = [...new Set(action.calls.map(({ tool }) => tool))].join(', ');
      const title = action.calls.length > 1 ? `${tools} ×${action.calls.length}` : tools;
      return { title, text: action.thought || fieldsAsText(action.calls.map(({ args }) => args)) };
    }
    case 'final_answer':
      return { title: 'answers', text: action.thought || fieldsAsText(action.answer) };
    case 'need_reflection':
      return { title: 'asks for help', text: action.reason, tone: 'reflection' };
    case 'handoff':
      return { title: 'hands off', text: `to ${action.next_agent_id}` };
    case 'invalid':
      return { title: 'invalid reply', text: action.problem, tone: 'failure' };
  }
}

function resultStyle({ output, error, handoff }: Payload<'result'>): RowStyle {
  if (error != null) return { title: 'failed', text: fieldsAsText(error), tone: 'failure' };
  const review = Review.safeParse(output).data;
  if (review) {
    const text = review.findings?.map(({ problem }) => problem).join(' ') ?? '';
    return review.pass ? { title: 'passed', text, tone: 'pass' } : { title: 'rejected', text, tone: 'failure' };
  }
  const judgement = Judgement.safeParse(output).data;
  if (judgement)
    return { title: judgement.consensus ? 'consensus' : 'no consensus', text: fieldsAsText(judgement.answer) };
  return { text: fieldsAsText(handoff ?? output) };
}

/** By type, what differs from the default: the message's type and gist, in its sender's lane. */
const ROW_STYLES: { [T in MessageType]: ((payload: Payload<T>, version: number) => RowStyle) | null } = {
  submit: () => ({ lane: USER }),
  start: () => ({ lane: USER }),
  fork: ({ task_id, at }) => ({ lane: USER, text: `from ${task_id} at ${at}` }),
  assignment: ({ role, context: { item } }, version) => ({
    lane: role.name,
    ...(item !== undefined && { text: fieldsAsText(item) }),
    ...(version > 1 && { title: `try ${version}`, tone: 'retry' }),
  }),
  action: actionStyle,
  observation(payload) {
    const substituted = SUBSTITUTED.find((mark) => payload[mark]);
    const title = substituted ? `${payload.tool} (${substituted})` : payload.tool;
    const text = payload.error_message ?? fieldsAsText(payload.data ?? '');
    return { title, text, ...(payload.status === 'error' && { tone: 'failure' }) };
  },
  check: ({ name, pass, output }) => ({ title: `check ${name}`, text: pass ? 'passed' : output, tone: toneOf(pass) }),
  activity: (activity) => ({ title: activity.kind, text: activityText(activity) }),
  model_call: ({ error }) => ({ title: 'model call', ...(error && { tone: 'failure' }) }),
  result: resultStyle,
  transition: ({ from, to, event, reason: text = '', refused }) =>
    refused ? { title: 'illegal move', text, tone: 'failure' } : { title: `→ ${to}`, text, move: { from, to, event } },
  attempt: ({ attempt, status, reason: text = '' }) => ({ title: `attempt ${attempt} ${status}`, text, status }),
  trouble: ({ trigger, evidence }) => ({ title: words(trigger), text: evidence, tone: 'failure' }),
  reflection({ trigger, strategy, decided_by, root_cause, evidence }) {
    const text = `${words(trigger)}, by ${decided_by}: ${root_cause ?? evidence}`;
    return { title: words(strategy), text, tone: 'reflection' };
  },
  claim: () => ({ title: 'taken over', text: 'A worker carries on from the journal.', tone: 'retry' }),
  question: ({ kind }) => ({ title: words(kind), tone: 'question' }),
  decision: ({ decision, args, text = args === undefined ? '' : JSON.stringify(args), by }) => ({
    lane: USER,
    title: decision,
    text: by ? `${text} by ${by}` : text,
  }),
  merge: ({ changed_files, conflicts }) => ({
    text: changed_files.join(', '),
    ...(conflicts.length > 0 && { tone: 'failure' }),
  }),
  outcome: ({ status, reason, output }) => ({
    title: status,
    text: reason ?? fieldsAsText(output),
    tone: toneOf(status === 'succeeded'),
  }),
  limits: () => ({ title: 'limit raised' }),
  retry: ({ by }) => ({ text: by ? `by ${by}` : '', tone: 'retry' }),
  signal: ({ name, input, by }) => ({
    title: `signal ${name}`,
    text: `${fieldsAsText(input)}${by ? ` by ${by}` : ''}`,
  }),
  child: ({ task_id, status, reason }) => ({
    title: `child ${status}`,
    text: reason ?? task_id,
    child: task_id,
    status,
  }),
  failure: () => ({ tone: 'failure' }),
  expired: () => ({ tone: 'failure' }),
  refusal: () => ({ tone: 'failure' }),
  amend: null,
  answer: null,
  cancel: null,
  check_in: null,
  entry: null,
  evidence: null,
  feedback: null,
  interrupted: null,
  late: null,
  note: null,
  outage: null,
  sleep: null,
  directive: null,
  pruned: null,
  remembered: null,
  reopen: null,
  resume: null,
  branch: null,
  revision: null,
  revoke: null,
  summary: null,
  timer: null,
  wait: null,
};

const styleOf = <T extends MessageType>(body: Body<T>, version: number): RowStyle =>
  ROW_STYLES[body.type]?.(body.payload, version) ?? {};

/** The returned function keeps state, so call it with each of a task's messages in order. */
export function rowMaker(): (message: Envelope, location: MessageLocation) => Row {
  const roundOf = roundCounter();
  /** By assignment: its files so far, and whether its last model call failed. */
  const files = new Map<string | undefined, string>();
  const failed = new Set<string | undefined>();
  /** By assignment: the attempt and the item that all its messages belong to. */
  const parts = new Map<string, Pick<Row, 'attempt' | 'item'>>();

  function history({ type, payload, assignment_id }: Envelope): Pick<Row, 'trees' | 'tone'> {
    if (type === 'failure') failed.add(assignment_id);
    if (type !== 'assignment' && type !== 'action' && type !== 'observation' && type !== 'activity') return {};
    const [from, to] = [files.get(assignment_id), 'tree' in payload ? payload.tree : undefined];
    if (to) files.set(assignment_id, to);
    return {
      ...(from && to && from !== to && { trees: { from, to } }),
      ...(type === 'action' && failed.delete(assignment_id) && { tone: 'retry' }),
    };
  }

  function partOf({ type, payload, id, assignment_id = '' }: Envelope): Pick<Row, 'attempt' | 'item' | 'keywords'> {
    if (type === 'transition' || type === 'attempt' || type === 'entry') return { attempt: payload.attempt };
    if (type !== 'assignment') return parts.get(assignment_id) ?? {};
    const { item } = payload.context;
    const text = item === undefined ? undefined : fieldsAsText(item);
    const part = { attempt: payload.attempt, item: text && oneLine(clipMiddle(text, ITEM_END_CHARS, '…')) };
    parts.set(id, part);
    return { ...part, keywords: text && clipMiddle(text, KEYWORD_CHARS / 2, ' ') };
  }

  return (message, location) => {
    const { id, type, payload, timestamp, depends_on } = message;
    const { title = type, text = gistOf(message).slice(type.length), ...look } = styleOf(message, message.version);
    const isTimed =
      type === 'action' || type === 'observation' || type === 'check' || type === 'failure' || type === 'model_call';
    const usage = type === 'action' || type === 'model_call' ? payload.usage : undefined;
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
      ...partOf(message),
      ...history(message),
      ...look,
    };
  };
}
