/** What `RequestSetup.wire` holds: all of a request that depends on the endpoint. */
import { z } from 'zod';
import type { RequestSetup } from '../../protocol/chat.ts';
import { memo } from './memo.ts';

export const Wire = z.object({
  /** The endpoint's name for the model. */
  model: z.string().optional(),
  /** Sent as they are. */
  fields: z.record(z.string(), z.unknown()).optional(),
  /** The `response_format` of `json` mode. */
  format: z.enum(['json_schema', 'json_object']).optional(),
  /** Calls that another model made need a stand-in for the signature that this one checks. */
  signs_calls: z.boolean().optional(),
  /** Every message with calls needs `reasoning_content`, if only an empty one. */
  needs_reasoning: z.boolean().optional(),
});
export type Wire = z.infer<typeof Wire>;

export const wireOf = memo((setup: RequestSetup) => Wire.parse(setup.wire));
