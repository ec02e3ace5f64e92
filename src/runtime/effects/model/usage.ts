/** Works out the tokens and cost of one model call. Missing counts are estimated, so that budgets hold. */
import { tokensIn } from '../../../actors/prompts/tokens.ts';
import { isObject } from '../../../protocol/json.ts';
import type { Usage } from '../../../protocol/usage.ts';
import type { ModelConfig } from '../../config/loop.ts';
import type { Completion } from './endpoint/completion.ts';

const tokenCount = (value: unknown) => (typeof value === 'number' && value > 0 ? value : 0);

/** Zero stands for "not reported". */
export function reportedTokens({ usage }: Completion): { input: number; output: number } {
  const { prompt_tokens, completion_tokens, total_tokens } = isObject(usage) ? usage : {};
  const input = tokenCount(prompt_tokens);
  // Some endpoints leave thinking out of the completion count, and show it only in the total.
  return { input, output: Math.max(tokenCount(completion_tokens), input && tokenCount(total_tokens) - input) };
}

export function usageOf(completion: Completion, estimate: number, price: ModelConfig['price']): Partial<Usage> {
  if ('cause' in completion && completion.partial === undefined) return { model_calls: 1 };
  const { input, output } = reportedTokens(completion);
  const input_tokens = input || estimate;
  const output_tokens =
    output || tokensIn('cause' in completion ? (completion.partial ?? '') : JSON.stringify(completion.message));
  return {
    model_calls: 1,
    input_tokens,
    output_tokens,
    cost: price ? (input_tokens * price.input + output_tokens * price.output) / 1e6 : null,
    ...(!(input && output) && { estimated: true }),
  };
}
