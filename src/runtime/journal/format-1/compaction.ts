/** When the first release compacted working memory. Its steps do not record their model's window, so a replay needs this. */
import type { Conversation } from '../../../actors/prompts/conversation.ts';
import type { Size } from '../../../actors/prompts/input.ts';
import type { RequestSetup } from '../../../protocol/chat.ts';
import { asText } from '../../../protocol/text.ts';

type Rule = (conversation: Conversation, size: Size, room: number) => boolean;

const format1: Rule = ({ turns, clip }, { total, history }, room) => {
  const latest = turns.findLastIndex((turn) => 'action' in turn);
  const isNarrow = clip !== undefined && clip < Math.min(room - total + history, 100_000);
  const results =
    isNarrow && latest > 0 ? turns.slice(latest).flatMap((turn) => ('results' in turn ? turn.results : [])) : [];
  return (
    total > room ||
    results.some(({ data, error_message }) => asText(data).length + (error_message?.length ?? 0) > Number(clip))
  );
};

export const compactionRuleOf = (recorded: RequestSetup, today: Rule): Rule =>
  recorded.context_tokens === undefined ? format1 : today;
