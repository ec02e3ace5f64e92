/** Works out how many tokens a request may have, and explains a request that cannot be made to fit. */
import type { Size } from '../../../actors/prompts/input.ts';
import type { ModelConfig } from '../../config/loop.ts';
import { maxOutputTokens } from './wire.ts';

/** The tokens that are kept free for the reply. */
const replyReserveTokens = (config: ModelConfig, context: number) =>
  maxOutputTokens(config) ?? Math.min(4096, Math.floor(context / 8));

/** The largest estimate that may be sent. With no `context_tokens`, only the endpoint's refusal sets one. */
export function maxRequestTokens(config: ModelConfig, window = Number.POSITIVE_INFINITY): number {
  const { contextTokens } = config;
  return Math.min(window - 1, contextTokens ? contextTokens - replyReserveTokens(config, contextTokens) : window);
}

/** The history is halved, or cut by more if the endpoint named its limit. That can repeat, so the estimate may be off. */
export function windowAfterOverflow({ total, history }: Size, config: ModelConfig, named: number | undefined): number {
  const fixed = total - history;
  const halved = fixed + history / 2;
  if (named === undefined) return Math.floor(halved);
  const room = named - replyReserveTokens(config, named);
  return Math.floor(room <= 0 ? fixed : Math.min(halved, Math.max(room * 0.8, fixed + history / 16)));
}

export function explainOversizedRequest(alias: string, config: ModelConfig, size: Size, room: number): string {
  const { contextTokens } = config;
  const parts: [string, number][] = [
    ['the system prompt', size.system],
    ["the tools' descriptions", size.tools],
    ['the goal with its input, context and images', size.brief],
    ['the latest step', size.history],
    ['the output cap (params.max_tokens)', maxOutputTokens(config) ?? 0],
  ];
  const named = parts
    .filter(([, tokens]) => tokens > 0)
    .sort(([, a], [, b]) => b - a)
    .map(([part, tokens]) => `${part} ${tokens}`);
  const key = `models.${alias}.context_tokens`;
  const [limit, remedy] =
    room === maxRequestTokens(config)
      ? [`${key} (${contextTokens}) with room for a reply`, `raise ${key}`]
      : [`the context window of model "${alias}"`, 'use a model with a larger window'];
  return `The request does not fit ${limit}, even without older steps. Estimated tokens: ${named.join(', ')}. Shorten the largest part, or ${remedy}.`;
}
