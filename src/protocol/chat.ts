/** The parts of Chat Completions that are journaled or shown to users' model functions. */
import { z } from 'zod';
import { JsonSchema } from './json-schema.ts';

/** A model's reply as it came. Providers need their own fields back (reasoning, signatures), so all are kept. */
export const AssistantMessage = z.looseObject({
  content: z.string().nullish(),
  tool_calls: z
    .array(
      z.looseObject({
        id: z.string().nullish(),
        function: z.looseObject({ name: z.string(), arguments: z.unknown().optional() }),
      }),
    )
    .nullish(),
});
export type AssistantMessage = z.infer<typeof AssistantMessage>;

export const ToolSpec = z.object({ name: z.string(), description: z.string(), parameters: JsonSchema });
export type ToolSpec = z.infer<typeof ToolSpec>;

/** The `content` of a user message that has images is a list of `text` and `image_url` parts. */
export type ChatMessage =
  | { role: 'system' | 'user'; content: string }
  | { role: 'tool'; tool_call_id: string; content: string }
  | ({ role: 'assistant' } & AssistantMessage);

export interface ChatRequest {
  model: string;
  messages: ChatMessage[];
  tools?: { type: 'function'; function: ToolSpec }[];
  [field: string]: unknown;
}

/** With the conversation, all that is needed to rebuild a request. It is journaled when it changes, and holds no key. */
export const RequestSetup = z.object({
  /** The alias in `models`. */
  model: z.string(),
  mode: z.enum(['tools', 'json']),
  /** The role's own tools, under their real names. */
  tools: z.array(ToolSpec),
  /** What the endpoint's dialect and settings add to the request. */
  wire: z.record(z.string(), z.unknown()),
  /** The model's `context_tokens`, or 0 if the loop sets none. */
  context_tokens: z.number().optional(),
});
export type RequestSetup = z.infer<typeof RequestSetup>;
