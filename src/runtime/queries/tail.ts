/** Messages as they are journaled, and model text as it is streamed. */
import { z } from 'zod';
import type { Envelope } from '../../protocol/envelope.ts';
import { parseJson } from '../../protocol/json.ts';
import { hasEnded } from '../../protocol/outcome.ts';
import { hints } from '../../protocol/subjects.ts';
import type { Bus } from '../bus/bus.ts';
import { noSuchTask } from '../common/arguments.ts';
import type { Core } from '../core/core.ts';
import {
  deletedTaskError,
  isSupervisorRecord,
  newMessagesIn,
  outcomeIn,
  readTask,
  withPosition,
} from '../journal/read.ts';

export interface TailOptions {
  role?: string;
  type?: string;
  /** False ends at the last message stored. Otherwise one task's messages end with its outcome. */
  follow?: boolean;
  signal?: AbortSignal;
  onText?(text: StreamedText): void;
}

const StreamedText = z.object({
  task_id: z.string(),
  assignment_id: z.string(),
  role: z.string(),
  step: z.number(),
  text: z.string(),
  /** The answer starts again: what came before it in this assignment does not count. */
  restart: z.literal(true).optional(),
});
export type StreamedText = z.infer<typeof StreamedText>;

/** Resolves, once listening, to the function that stops it. */
export function subscribeToText(
  bus: Bus,
  id: string | undefined,
  onText: (text: StreamedText) => void,
): Promise<() => void> {
  return bus.listen(id === undefined ? hints.anyTokens : hints.tokens(id), (data) => {
    const streamed = StreamedText.safeParse(parseJson(data)).data;
    if (streamed) onText(streamed);
  });
}

async function* messagesOf(
  { bus, notify }: Core,
  id: string | undefined,
  follow: boolean,
  signal: AbortSignal,
): AsyncIterable<Envelope> {
  const shown = new Set<number>();
  if (id !== undefined) {
    const { records, messages } = await readTask(bus, id);
    const outcome = outcomeIn(records.filter(isSupervisorRecord));
    if (!outcome && (!follow || records.length > 0)) throw deletedTaskError(id, records) ?? noSuchTask(id);
    if (!outcome) notify(`There is no task "${id}" yet. Waiting for it.`);
    yield* messages;
    if (outcome && hasEnded(outcome.status)) return;
    for (const { position } of records) shown.add(position);
  }
  if (!follow) return;
  for await (const stored of await bus.follow(id, signal)) {
    if (shown.delete(stored.position) || stored.journal.startsWith('~')) continue;
    const messages = newMessagesIn(withPosition(stored));
    yield* messages;
    if (id !== undefined && messages.some(({ type }) => type === 'outcome')) return;
  }
}

export async function* tail(
  core: Core,
  id: string | undefined,
  options: TailOptions & { closing: AbortSignal },
): AsyncIterable<Envelope> {
  const { role, type, follow = true, signal, closing, onText } = options;
  const done = new AbortController();
  const abort = () => done.abort();
  for (const source of [signal, closing]) source?.addEventListener('abort', abort, { signal: done.signal });
  if (signal?.aborted) return;
  const unsubscribe =
    onText &&
    follow &&
    (await subscribeToText(core.bus, id, (text) => text.role === (role ?? text.role) && onText(text)));
  try {
    for await (const message of messagesOf(core, id, follow, done.signal)) {
      if (done.signal.aborted) return;
      const isRoles = role === undefined || message.from === role || message.to === role;
      if (isRoles && message.type === (type ?? message.type)) yield message;
    }
  } finally {
    done.abort();
    if (unsubscribe) unsubscribe();
  }
}
