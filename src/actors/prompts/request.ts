/** The exact request of a step. It depends on nothing but its arguments, so any step's can be rebuilt from the journal. */
import type { ChatMessage, ChatRequest, RequestSetup } from '../../protocol/chat.ts';
import type { Conversation } from './conversation.ts';
import { preambleOf } from './preamble.ts';
import { openingOf } from './summary.ts';
import { MESSAGE_TOKENS, tokensIn } from './tokens.ts';
import { transcriptOf } from './transcript.ts';
import { wireOf } from './wire.ts';

/** A request's estimated tokens, by part. */
export interface Size {
  system: number;
  tools: number;
  brief: number;
  /** The summary and the turns: all that compaction can shrink. */
  history: number;
  total: number;
}

export function measuredRequest(conversation: Conversation, setup: RequestSetup): { request: ChatRequest; size: Size } {
  const { system, fields, toolTokens } = preambleOf(conversation, setup);
  const transcript = transcriptOf(conversation, setup);
  const brief = conversation.brief.toWellFormed();
  const rest = openingOf(conversation) + transcript.opening;
  const head: ChatMessage[] = [
    { role: 'system', content: system },
    { role: 'user', content: brief + rest },
  ];
  const wire = wireOf(setup);
  const parts = {
    system: tokensIn(system) + MESSAGE_TOKENS,
    tools: toolTokens,
    brief: tokensIn(brief) + MESSAGE_TOKENS,
    history: tokensIn(rest) + transcript.tokens,
  };
  return {
    request: {
      model: wire.model ?? setup.model,
      messages: head.concat(transcript.messages),
      ...fields,
      ...wire.fields,
    },
    size: { ...parts, total: parts.system + parts.tools + parts.brief + parts.history },
  };
}

/** Successive requests share their messages: read them, and change none. */
export function requestOf(conversation: Conversation, setup: RequestSetup): ChatRequest {
  return measuredRequest(conversation, setup).request;
}
