/** Answers the queries that roles make about their own task's record. */
import { describeState } from '../../actors/supervisor/context.ts';
import type { Envelope, MessageType } from '../../protocol/envelope.ts';
import { isObject } from '../../protocol/json.ts';
import { clip } from '../../protocol/text.ts';
import type { Bus } from '../bus/bus.ts';
import type { CallContext } from '../effects/tools/tool.ts';
import { readSupervisor, readTask, stateIn } from '../journal/read.ts';
import { gistOf } from './gist.ts';

const DIGEST = { first: 10, last: 70 };
const PAYLOAD_CHARS = 2000;
const BOOKKEEPING: MessageType[] = [
  'submit',
  'start',
  'timer',
  'resume',
  'evidence',
  'wait',
  'note',
  'merge',
  'summary',
];

export async function stateOf(bus: Bus, id: string): Promise<unknown> {
  const { task } = stateIn(await readSupervisor(bus, id)).context;
  return (
    task && {
      state: task.flow.stage?.node.name,
      summary: describeState(task),
      decisions: task.flow.decisions,
      usage: task.spending.usage,
    }
  );
}

/** The start and the end of the record, a line a message. */
export async function digestOf(bus: Bus, id: string): Promise<string> {
  const { messages } = await readTask(bus, id);
  const line = (message: Envelope) =>
    `${message.id} ${message.type === 'assignment' ? `to ${message.to}` : message.from}: ${gistOf(message)}`;
  const relevant = messages.filter(({ type }) => !BOOKKEEPING.includes(type));
  const omitted = relevant.length - DIGEST.first - DIGEST.last;
  if (omitted <= 0) return relevant.map(line).join('\n');
  return [
    ...relevant.slice(0, DIGEST.first).map(line),
    `[${omitted} more messages]`,
    ...relevant.slice(-DIGEST.last).map(line),
  ].join('\n');
}

/** A payload as a model may see it, which is without the task's context. */
function shown({ type, payload }: Envelope): string {
  const visible = type === 'action' ? { ...payload, raw: undefined, setup: undefined } : payload;
  return JSON.stringify(visible, (key, value) => (key === 'task_context' ? undefined : value));
}

/** The latest messages that match. */
export async function searchTrace(
  bus: Bus,
  id: string,
  filter: Parameters<CallContext['task']['trace']>[0],
): Promise<unknown> {
  const { messages } = await readTask(bus, id);
  const text = filter.text?.toLowerCase();
  return messages
    .filter(
      ({ assignment_id, type }) =>
        assignment_id === (filter.assignment_id ?? assignment_id) && type === (filter.type ?? type),
    )
    .filter(({ from, to }) => filter.role === undefined || from === filter.role || to === filter.role)
    .filter((message) => text === undefined || shown(message).toLowerCase().includes(text))
    .slice(-filter.limit)
    .map((message) => ({
      id: message.id,
      from: message.from,
      type: message.type,
      step: message.step,
      payload: clip(shown(message), PAYLOAD_CHARS),
    }));
}

/** Each page as it was asked for, and as it was reached after redirects. */
export async function fetchedUrls(bus: Bus, id: string): Promise<string[]> {
  const latest = new Map<string | undefined, Envelope<'action'>>();
  const urls = new Set<string>();
  for (const message of (await readTask(bus, id)).messages) {
    if (message.type === 'action') latest.set(message.assignment_id, message);
    if (message.type !== 'observation' || message.payload.tool !== 'fetch_url' || message.payload.status === 'error')
      continue;
    const action = latest.get(message.assignment_id)?.payload;
    const args = action?.action === 'call_tool' ? action.calls[message.payload.call]?.args : undefined;
    for (const source of [args, message.payload.data])
      if (isObject(source) && typeof source.url === 'string') urls.add(source.url);
  }
  return [...urls];
}

/** The long-term memories that the task's roles were shown. */
export async function recalledIds(bus: Bus, id: string): Promise<string[]> {
  const shown = (await readTask(bus, id)).messages.flatMap(({ type, payload }): unknown[] => {
    if (type === 'evidence') return payload.memories ?? [];
    return type === 'observation' && payload.tool === 'recall' && Array.isArray(payload.data) ? payload.data : [];
  });
  return [
    ...new Set(shown.flatMap((memory) => (isObject(memory) && typeof memory.id === 'string' ? [memory.id] : []))),
  ];
}
