/** All the turns of a conversation as messages. Each is rendered and measured once, however many steps follow it. */
import type { RequestSetup } from '../../protocol/chat.ts';
import type { Message } from '../../protocol/message.ts';
import type { Conversation, Turn } from './conversation.ts';
import { namesOf } from './names.ts';
import { userTokens } from './tokens.ts';
import { messagesOf, type RenderOptions, TURN_PROMPTS } from './turn.ts';
import { wireOf } from './wire.ts';

export interface Transcript {
  /** Instructions that came before any step. They go at the end of the first user message. */
  opening: string;
  /** No two user messages are in a row, which some chat templates refuse. */
  messages: Message[];
  tokens: number;
}

/** Estimates the tokens of an assistant message, which depend on how its API writes it. */
export type MeasureReply = (message: Message) => number;

interface CachedTranscript extends Transcript {
  /** All that the rendering depends on, beside the turns and the texts. */
  key: string;
  texts: RenderOptions['texts'];
  turns: Turn[];
  ids: Set<string>;
}

/** Some Chat Completions endpoints take no longer id than this. */
const MAX_ID_CHARS = { chat: 40, other: 64 };
const EMPTY_TRANSCRIPT: Transcript = { opening: '', messages: [], tokens: 0 };

/** By a conversation's first turn. */
const cache = new WeakMap<Turn, CachedTranscript>();

function claimId(ids: Set<string>, given: string | undefined, maxChars: number): string {
  let id = given && given.length <= maxChars && /^[\w-]+$/.test(given) ? given : undefined;
  // Nine letters and digits is the one form that every endpoint takes.
  for (let n = ids.size; id === undefined || ids.has(id); n++) id = `call${n.toString(36).padStart(5, '0')}`;
  ids.add(id);
  return id;
}

function append(transcript: Transcript, message: Message, measureReply: MeasureReply): void {
  const last = transcript.messages.at(-1);
  if (message.role === 'user' && last === undefined) {
    for (const part of message.parts) if (part.type === 'text') transcript.opening += `\n\n${part.text}`;
    return;
  }
  transcript.tokens += message.role === 'user' ? userTokens(message.parts) : measureReply(message);
  if (message.role === 'user' && last?.role === 'user') {
    transcript.messages.splice(-1, 1, { role: 'user', parts: [...last.parts, ...message.parts] });
  } else transcript.messages.push(message);
}

/** The index of the first turn whose reasoning the provider has not refused. */
function firstWithReasoning(turns: readonly Turn[], setup: RequestSetup): number {
  const { api, drops_reasoning } = wireOf(setup);
  if (!api) return 0;
  if (drops_reasoning) return turns.length;
  return turns.findLastIndex(
    (turn) => 'action' in turn && turn.action.reply?.resets_reasoning && turn.action.model === setup.model,
  );
}

/** The result is good until the next call. */
export function transcriptOf(conversation: Conversation, setup: RequestSetup, measureReply: MeasureReply): Transcript {
  const { turns, clip, prompts } = conversation;
  const [first] = turns;
  if (first === undefined) return EMPTY_TRANSCRIPT;
  const { fields: _, ...wire } = wireOf(setup);
  const reasoningFrom = firstWithReasoning(turns, setup);
  const key = JSON.stringify([setup.model, setup.mode, wire, namesOf(setup.tools).key, clip, reasoningFrom]);
  const texts = TURN_PROMPTS.from(prompts);
  const known = cache.get(first);
  const transcript: CachedTranscript =
    known?.key === key && known.texts === texts && known.turns.every((turn, index) => turn === turns[index])
      ? known
      : { key, texts, turns: [], ids: new Set(), opening: '', messages: [], tokens: 0 };
  cache.set(first, transcript);
  const claim = (given?: string) => claimId(transcript.ids, given, MAX_ID_CHARS[wire.api ? 'other' : 'chat']);
  for (const turn of turns.slice(transcript.turns.length)) {
    const keepsReasoning = transcript.turns.length >= reasoningFrom;
    for (const message of messagesOf(turn, { prompts, texts, setup, clip, keepsReasoning, claimId: claim }))
      append(transcript, message, measureReply);
    transcript.turns.push(turn);
  }
  return transcript;
}
