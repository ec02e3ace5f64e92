/** All that a model is shown at a step, before an API's adapter writes it out. It depends on its arguments alone. */

import type { RequestSetup } from '../../protocol/chat.ts';
import { extend } from '../../protocol/extend.ts';
import type { Message, UserPart } from '../../protocol/message.ts';
import type { Conversation } from './conversation.ts';
import { type Preamble, preambleOf } from './preamble.ts';
import { summarySection } from './summary.ts';
import { MESSAGE_TOKENS, tokensIn, userTokens } from './tokens.ts';
import { type MeasureReply, transcriptOf } from './transcript.ts';

/** A request's estimated tokens, by part. */
export interface Size {
  system: number;
  tools: number;
  brief: number;
  /** The summary and the turns: all that compaction can shrink. */
  history: number;
  total: number;
}

export interface ModelInput extends Omit<Preamble, 'toolTokens'> {
  /** The start of the first message, which stays the same for the whole assignment. */
  brief: string;
  /** The first is the user's. Successive inputs share the others: read them, and change none. */
  messages: Message[];
  size: Size;
}

export function inputOf(conversation: Conversation, setup: RequestSetup, measureReply: MeasureReply): ModelInput {
  const { toolTokens, ...preamble } = preambleOf(conversation, setup);
  const transcript = transcriptOf(conversation, setup, measureReply);
  const brief = conversation.brief.toWellFormed();
  const rest = summarySection(conversation) + transcript.opening;
  const images = (conversation.images ?? []).map((image): UserPart => ({ type: 'image', image }));
  const first: Message[] = [{ role: 'user', parts: [{ type: 'text', text: brief + rest }, ...images] }];
  const parts = {
    system: tokensIn(preamble.system) + MESSAGE_TOKENS,
    tools: toolTokens,
    brief: tokensIn(brief) + MESSAGE_TOKENS + userTokens(images),
    history: tokensIn(rest) + transcript.tokens,
  };
  const size = extend(parts, { total: parts.system + parts.tools + parts.brief + parts.history });
  return { brief, messages: first.concat(transcript.messages), size, ...preamble };
}
