/** A message to or from a model, in a form that belongs to no API. Each API's adapter converts it at the call. */
import { z } from 'zod';
import type { Image } from './image.ts';

export const ApiName = z.enum(['chat', 'responses', 'anthropic']);
export type ApiName = z.infer<typeof ApiName>;

const Fields = z.record(z.string(), z.unknown());

/** `extra` holds the provider's own fields on a part. They go back only to the model that wrote them. */
const TextPart = z.object({ type: z.literal('text'), text: z.string(), extra: Fields.optional() });

const ToolCallPart = z.object({
  type: z.literal('tool_call'),
  id: z.string(),
  name: z.string(),
  /** JSON text. In a reply it is as the model wrote it, so it may be broken. */
  arguments: z.string(),
  extra: Fields.optional(),
});
export type ToolCallPart = z.infer<typeof ToolCallPart>;

/** Something that only its provider can read, such as signed or encrypted reasoning. It is kept whole. */
const ProviderPart = z.object({ type: z.literal('provider'), item: Fields });

export const AssistantPart = z.discriminatedUnion('type', [TextPart, ToolCallPart, ProviderPart]);
export type AssistantPart = z.infer<typeof AssistantPart>;

export interface ToolResultPart {
  type: 'tool_result';
  /** The id of its call. */
  id: string;
  text: string;
  images: readonly Image[];
  failed: boolean;
}

export type UserPart = z.infer<typeof TextPart> | { type: 'image'; image: Image } | ToolResultPart;

export type Message =
  /** Tool results come before any other part. */
  { role: 'user'; parts: UserPart[] } | { role: 'assistant'; parts: AssistantPart[]; prefix?: string };

/** A model's reply as it is journaled, for an API whose replies `action.raw` cannot hold in full. */
export const RecordedReply = z.object({
  /** Any text, so that a journal with a later release's API can still be read. */
  api: z.string(),
  /** The endpoint's name for the model. */
  model: z.string(),
  parts: z.array(AssistantPart),
  /** For an API that binds reasoning to what came before it: the hash of that, as it was sent. */
  prefix: z.string().optional(),
  /** The provider refused the reasoning of the steps before this one, so that is never sent again. */
  resets_reasoning: z.literal(true).optional(),
});
export type RecordedReply = z.infer<typeof RecordedReply>;

/** The body of a request, in the shape of its API. */
export interface ModelRequest {
  model: string;
  [field: string]: unknown;
}
