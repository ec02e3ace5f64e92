/** What an endpoint or a function gives back for one request, before anything is made of it. */
import { z } from 'zod';
import type { AssistantMessage, ChatRequest } from '../../../../protocol/chat.ts';
import { isObject } from '../../../../protocol/json.ts';
import { asText } from '../../../../protocol/text.ts';

export interface Reply {
  message: AssistantMessage;
  finish?: string;
  usage?: unknown;
}

/** An attempt that gave no reply. */
export interface CallError {
  /** `status` means that the endpoint returned an error. The other causes mean that it returned nothing usable. */
  cause: 'status' | 'unreachable' | 'broken' | 'timeout' | 'aborted' | 'threw';
  /** The endpoint's own words, with its codes. */
  text: string;
  status?: number;
  retryAfterMs?: number;
  /** The output received so far. Set whenever the model may have used tokens. */
  partial?: string;
  usage?: unknown;
}

export type Completion = Reply | CallError;

export interface SendOptions {
  signal: AbortSignal;
  onText(text: string): void;
}

/** Sends one request. Never rejects, and ends promptly once the signal aborts. */
export type Send = (request: ChatRequest, options: SendOptions) => Promise<Completion>;

const ContentParts = z.array(z.looseObject({ text: z.unknown().optional() }));

/** Some endpoints give content as a list of parts. */
export const Content = z.union([
  z.string().nullish(),
  ContentParts.transform((parts) => parts.map(({ text }) => (typeof text === 'string' ? text : '')).join('')),
]);

const Message = z.looseObject({
  content: Content.optional(),
  tool_calls: z
    .array(
      z.looseObject({
        id: z.string().nullish().catch(null),
        function: z.looseObject({ name: z.string().catch(''), arguments: z.unknown().optional() }),
      }),
    )
    .nullish(),
});

const Choice = z.object({
  message: Message.nullish(),
  finish_reason: z.string().nullish(),
  error: z.unknown().optional(),
});
const CompletionBody = z.object({ choices: z.tuple([Choice], z.unknown()), usage: z.unknown().optional() });

/** An error as endpoints write it: bare, under `error`, or in a list. Inside a 200, its own code is the status. */
export function parseErrorBody(body: unknown, status?: number): CallError {
  const outer = Array.isArray(body) ? body[0] : body;
  const error = isObject(outer) && outer.error ? outer.error : outer;
  if (!isObject(error)) return { cause: 'status', status, text: asText(error) };
  const { message, ...rest } = error;
  const details = Object.entries(rest).filter(([, value]) => value !== null && value !== undefined);
  const code = Number(error.code);
  return {
    cause: 'status',
    status: status ?? (code >= 400 && code < 600 ? code : undefined),
    text: `${asText(message)} ${details.length > 0 ? asText(Object.fromEntries(details)) : ''}`.trim(),
  };
}

export function parseCompletion(body: unknown): Completion {
  if (isObject(body) && body.error) return { ...parseErrorBody(body), partial: '' };
  const parsed = CompletionBody.safeParse(body);
  if (!parsed.success) {
    return { cause: 'broken', text: `its reply is not a chat completion: ${asText(body)}`, partial: '' };
  }
  const { choices, usage } = parsed.data;
  const [{ message, finish_reason, error }] = choices;
  if (error) return { ...parseErrorBody(error), partial: message?.content ?? '', usage };
  return { message: message ?? {}, finish: finish_reason ?? undefined, usage };
}
