/** What work costs, and how much of it an assignment may do. */
import { z } from 'zod';

const Count = z.number().nonnegative();

export const Usage = z.object({
  model_calls: Count,
  tool_calls: Count,
  input_tokens: Count,
  output_tokens: Count,
  /** The part of `input_tokens` that the provider read from its cache. */
  cached_tokens: Count.optional(),
  /** Null when no call had a price. */
  cost: Count.nullable(),
  /** Set when an endpoint did not report some of the tokens. */
  estimated: z.literal(true).optional(),
});
export type Usage = z.infer<typeof Usage>;

export const NO_USAGE: Usage = { model_calls: 0, tool_calls: 0, input_tokens: 0, output_tokens: 0, cost: null };

export function addUsage(a: Usage, b: Partial<Usage>): Usage {
  const cost = b.cost ?? null;
  const cached_tokens = (a.cached_tokens ?? 0) + (b.cached_tokens ?? 0);
  return {
    model_calls: a.model_calls + (b.model_calls ?? 0),
    tool_calls: a.tool_calls + (b.tool_calls ?? 0),
    input_tokens: a.input_tokens + (b.input_tokens ?? 0),
    output_tokens: a.output_tokens + (b.output_tokens ?? 0),
    ...(cached_tokens > 0 && { cached_tokens }),
    cost: cost === null ? a.cost : (a.cost ?? 0) + cost,
    ...((a.estimated || b.estimated) && { estimated: true }),
  };
}

export function subtractUsage(total: Usage, past: Usage): Usage {
  const rest = (key: Exclude<keyof Usage, 'estimated'>) =>
    Math.max(0, Number(((total[key] ?? 0) - (past[key] ?? 0)).toFixed(12)));
  return {
    ...total,
    model_calls: rest('model_calls'),
    tool_calls: rest('tool_calls'),
    input_tokens: rest('input_tokens'),
    output_tokens: rest('output_tokens'),
    ...(total.cached_tokens !== undefined && { cached_tokens: rest('cached_tokens') }),
    cost: total.cost === null ? null : rest('cost'),
  };
}

/** A slice of the task's budget. What is absent is unlimited. */
export const Budget = z.object({
  steps: z.number(),
  tokens: z.number().optional(),
  cost: z.number().optional(),
  /** The task's deadline, in epoch milliseconds. */
  until: z.number().optional(),
  /** What `limits.max_steps` and `limits.role_timeout` allow the assignment as a whole. */
  max_steps: z.number(),
  role_timeout: z.number(),
});
export type Budget = z.infer<typeof Budget>;
