/** All the turns of a conversation as messages. Each is rendered and measured once, however many steps follow it. */
import type { ChatMessage, RequestSetup } from '../../protocol/chat.ts';
import type { Conversation, Turn } from './conversation.ts';
import { namesOf } from './names.ts';
import { MESSAGE_TOKENS, tokensIn } from './tokens.ts';
import { messagesOf, type Style, TURN_PROMPTS } from './turn.ts';
import { wireOf } from './wire.ts';

export interface Transcript {
  /** Instructions that came before any step. They go at the end of the first user message. */
  opening: string;
  messages: ChatMessage[];
  tokens: number;
}

interface Draft extends Transcript {
  /** All that the rendering depends on, beside the turns. */
  key: string;
  texts: Style['texts'];
  turns: Turn[];
  ids: Set<string>;
}

const USABLE_ID = /^[\w-]{1,40}$/;
const NOTHING: Transcript = { opening: '', messages: [], tokens: 0 };

/** By a conversation's first turn. */
const drafts = new WeakMap<Turn, Draft>();

function claimId(ids: Set<string>, given: string | null | undefined): string {
  let id = given && USABLE_ID.test(given) ? given : undefined;
  // Nine letters and digits is the one form that every endpoint takes.
  for (let n = ids.size; id === undefined || ids.has(id); n++) id = `call${n.toString(36).padStart(5, '0')}`;
  ids.add(id);
  return id;
}

function tokensOf(message: ChatMessage): number {
  return tokensIn(message.role === 'assistant' ? JSON.stringify(message) : message.content) + MESSAGE_TOKENS;
}

/** Some chat templates refuse two user messages in a row, so those are joined. */
function append(draft: Draft, message: ChatMessage): void {
  const last = draft.messages.at(-1);
  if (message.role === 'user' && last === undefined) {
    draft.opening += `\n\n${message.content}`;
    return;
  }
  draft.tokens += tokensOf(message);
  if (message.role === 'user' && last?.role === 'user') {
    draft.messages.splice(-1, 1, { role: 'user', content: `${last.content}\n\n${message.content}` });
  } else draft.messages.push(message);
}

/** The result is good until the next call. */
export function transcriptOf({ turns, clip, prompts }: Conversation, setup: RequestSetup): Transcript {
  const [first] = turns;
  if (first === undefined) return NOTHING;
  const { signs_calls, needs_reasoning } = wireOf(setup);
  const key = [setup.mode, clip, signs_calls, needs_reasoning, namesOf(setup.tools).key, setup.model].join();
  const texts = TURN_PROMPTS.from(prompts);
  const known = drafts.get(first);
  const draft: Draft =
    known?.key === key && known.texts === texts && known.turns.every((turn, index) => turn === turns[index])
      ? known
      : { key, texts, turns: [], ids: new Set(), opening: '', messages: [], tokens: 0 };
  drafts.set(first, draft);
  const style: Style = { prompts, texts, setup, clip, claimId: (given) => claimId(draft.ids, given) };
  for (const turn of turns.slice(draft.turns.length)) {
    for (const message of messagesOf(turn, style)) append(draft, message);
    draft.turns.push(turn);
  }
  return draft;
}
