/** What an endpoint or a function gives back for one request, before anything is made of it. */
import { z } from 'zod';
import type { AssistantMessage } from '../../../../protocol/chat.ts';
import { isObject } from '../../../../protocol/json.ts';
import type { AssistantPart, ModelRequest } from '../../../../protocol/message.ts';
import { asText } from '../../../../protocol/text.ts';

/** Zero stands for "not reported". */
export interface Tokens {
  /** The whole input, with the two parts below. */
  input: number;
  /** Read from the provider's cache. */
  cached: number;
  /** Written to it. */
  written: number;
  output: number;
}

export const TokenCount = z.number().nonnegative().catch(0);

export interface Reply {
  /** The text and the calls, as a Chat Completions message. */
  message: AssistantMessage;
  /** The whole reply, where `message` is not. */
  parts?: AssistantPart[];
  /** The readable reasoning in those parts. */
  thinking?: string;
  finish?: string;
  usage?: Tokens;
}

/** An attempt that gave no reply. */
export interface CallError {
  /** `status` means that the endpoint returned an error. The other causes mean that it returned nothing usable. */
  cause: 'status' | 'unreachable' | 'broken' | 'timeout' | 'aborted' | 'threw' | 'gave_up';
  /** The endpoint's own words, with its codes. */
  text: string;
  status?: number;
  retryAfterMs?: number;
  /** The output received so far. Set whenever the model may have used tokens. */
  partial?: string;
  usage?: Tokens;
}

export type Completion = Reply | CallError;

export interface StreamListener {
  onText(text: string): void;
  /** A piece of the arguments of the call that `index` stands for. */
  onCall(index: number, name: string, piece: string): void;
}

/** Puts one streamed reply together. */
export interface StreamReader {
  /** Takes one event. Throws if it is not one of this API. */
  add(event: unknown): void;
  progress(): Pick<CallError, 'partial' | 'usage'>;
  /** Undefined if the stream ended half-way. */
  end(): Completion | undefined;
}

export interface ReplyReader {
  parse(body: unknown): Completion;
  stream(listener: StreamListener): StreamReader;
}

export interface SendOptions {
  signal: AbortSignal;
  listener: StreamListener;
}

/** Sends one request. Never rejects, and ends promptly once the signal aborts. */
export type Send = (request: ModelRequest, options: SendOptions) => Promise<Completion>;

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
