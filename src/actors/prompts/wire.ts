/**
 * What `RequestSetup.wire` holds: all of a request that depends on the endpoint. A past step's request must stay as it
 * was, so each change in how requests are written hangs on a field here, which older records lack.
 */
import { z } from 'zod';
import type { RequestSetup } from '../../protocol/chat.ts';
import { ApiName } from '../../protocol/message.ts';
import { memo } from './memo.ts';

export const Wire = z.object({
  /** Absent for `chat`. */
  api: ApiName.optional().catch(undefined),
  /** The preset, or else the vendor whose API it is. Absent for `chat` without a preset. */
  provider: z.string().optional(),
  /** The endpoint's name for the model. */
  model: z.string().optional(),
  /** Sent as they are. */
  fields: z.record(z.string(), z.unknown()).optional(),
  /** Optional fields that the endpoint refused. */
  omits: z.array(z.string()).optional(),
  /** The response format of `json` mode. */
  format: z.enum(['json_schema', 'json_object']).optional(),
  /** Calls that another model made need a stand-in for the signature that this one checks. */
  signs_calls: z.boolean().optional(),
  /** Every message with calls needs `reasoning_content`, if only an empty one. */
  needs_reasoning: z.boolean().optional(),
  /** So does every other assistant message. */
  needs_reasoning_on_text: z.boolean().optional(),
  /** The provider refused the reasoning of earlier steps, so none is sent. */
  drops_reasoning: z.boolean().optional(),
  /** The root of each tool's schema is made a plain object. Set only when some tool's is not one. */
  object_roots: z.boolean().optional(),
  /** The model cannot take images, so it is told of those in tool results and not shown them. */
  no_images: z.boolean().optional(),
  /** Requests carry a `prompt_cache_key`. */
  cache_key: z.boolean().optional(),
  /** Requests carry this cache marker. */
  cache_control: z.record(z.string(), z.unknown()).optional(),
});
export type Wire = z.infer<typeof Wire>;

export const wireOf = memo((setup: RequestSetup) => Wire.parse(setup.wire));
