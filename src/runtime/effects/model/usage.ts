/** Works out the tokens and cost of one model call. Missing counts are estimated, so that budgets hold. */
import { tokensIn } from '../../../actors/prompts/tokens.ts';
import type { Usage } from '../../../protocol/usage.ts';
import type { ModelConfig } from '../../config/loop.ts';
import type { Completion, Tokens } from './endpoint/completion.ts';

export function costOf({ input, output, cached, written }: Tokens, price: NonNullable<ModelConfig['price']>): number {
  const { cached_input = price.input, cache_write = price.input } = price;
  const inputCost = (input - cached - written) * price.input + cached * cached_input + written * cache_write;
  return (inputCost + output * price.output) / 1e6;
}

export function usageOf(completion: Completion, estimate: number, price: ModelConfig['price']): Partial<Usage> {
  if ('cause' in completion && completion.partial === undefined) return { model_calls: 1 };
  const reported = completion.usage;
  const input = reported?.input || estimate;
  const output =
    reported?.output ||
    tokensIn('cause' in completion ? (completion.partial ?? '') : JSON.stringify(completion.message));
  const cached = Math.min(reported?.cached ?? 0, input);
  const written = Math.min(reported?.written ?? 0, input - cached);
  return {
    model_calls: 1,
    input_tokens: input,
    output_tokens: output,
    ...(cached > 0 && { cached_tokens: cached }),
    cost: price ? costOf({ input, output, cached, written }, price) : null,
    ...(!(reported?.input && reported.output) && { estimated: true }),
  };
}

/** A call that failed before it was read has used none. */
export function tokensUsed(completion: Completion, estimate: number): number {
  const { input_tokens = 0, output_tokens = 0 } = usageOf(completion, estimate, undefined);
  return input_tokens + output_tokens;
}
