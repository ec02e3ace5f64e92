/** Sends requests to an OpenAI-compatible endpoint: once each, under deadlines of our own. */
import OpenAI, { APIConnectionError, APIError } from 'openai';
import { Stream } from 'openai/core/streaming';
import { Agent } from 'undici';
import type { ChatRequest } from '../../../../protocol/chat.ts';
import { parseExternalJson } from '../../../../protocol/json.ts';
import { messageOf } from '../../../../protocol/text.ts';
import { LONGEST_TIMER_MS } from '../../../common/clock.ts';
import { withQuotedIntegers } from '../../../common/integer-streams.ts';
import {
  type CallError,
  type Completion,
  parseCompletion,
  parseErrorBody,
  type Send,
  type SendOptions,
} from './completion.ts';
import { StreamAssembler } from './stream.ts';

export interface Connection {
  send: Send;
  close(): Promise<void>;
}

class Client extends OpenAI {
  /** The stock error keeps only the body's `error` field, which several endpoints do not have. */
  protected override makeStatusError(status: number, body: object, text: string | undefined, headers: Headers) {
    return new APIError(status, { error: parseErrorBody(body ?? text, status).text }, text, headers);
  }
}

function retryAfterMs(headers: Headers | undefined): number | undefined {
  const after = headers?.get('retry-after') ?? '';
  const waits = [
    Number.parseFloat(headers?.get('retry-after-ms') ?? ''),
    after === '' ? Number.NaN : Number(after) * 1000,
    Date.parse(after) - Date.now(),
  ];
  const wait = waits.find(Number.isFinite);
  return wait === undefined ? undefined : Math.max(0, Math.ceil(wait));
}

function rootCause(error: unknown): unknown {
  if (error instanceof AggregateError) return rootCause(error.errors[0]);
  return error instanceof Error && error.cause ? rootCause(error.cause) : error;
}

function toCallError(error: unknown, { partial, usage }: StreamAssembler): CallError {
  if (error instanceof APIConnectionError) return { cause: 'unreachable', text: messageOf(rootCause(error)) };
  if (!(error instanceof APIError)) {
    return { cause: 'broken', text: `its reply broke off: ${messageOf(rootCause(error))}`, partial, usage };
  }
  const stated = {
    ...parseErrorBody(error.error ?? error.message, error.status),
    retryAfterMs: retryAfterMs(error.headers),
  };
  return error.status === undefined ? { ...stated, partial, usage } : stated;
}

/** `timeoutMs` bounds the whole call. A stream that has begun may be silent for half of it. */
export function connect(baseURL: string, key: string | undefined, timeoutMs: number): Connection {
  // Node's own limits would end a slow model's call after five minutes, whatever the user allows.
  const dispatcher = new Agent({ headersTimeout: 0, bodyTimeout: 0 });
  const limitMs = Math.min(timeoutMs, LONGEST_TIMER_MS);
  const client = new Client({
    baseURL,
    apiKey: key ?? 'none',
    defaultHeaders: key ? {} : { authorization: null },
    maxRetries: 0,
    timeout: LONGEST_TIMER_MS,
    logLevel: 'off',
    fetchOptions: { dispatcher },
  });

  async function send(body: ChatRequest, { signal, onText }: SendOptions): Promise<Completion> {
    const call = new AbortController();
    const stop = (cause: CallError['cause'], text: string) => () => call.abort({ cause, text });
    const cancel = stop('aborted', 'the call was stopped');
    const deadline = setTimeout(stop('timeout', `it gave no complete reply in ${timeoutMs / 1000}s`), limitMs);
    let silence: NodeJS.Timeout | undefined;
    const assembler = new StreamAssembler();
    const stopped = (): CallError => ({ ...call.signal.reason, partial: assembler.partial, usage: assembler.usage });
    signal.addEventListener('abort', cancel);
    if (signal.aborted) cancel();
    try {
      const response = await client.post('/chat/completions', { body, signal: call.signal }).asResponse();
      const type = response.headers.get('content-type') ?? '';
      if (!type.includes('event-stream') && (!body.stream || /json|html/.test(type))) {
        const text = await response.text();
        return parseCompletion(parseExternalJson(text) ?? text);
      }
      for await (const chunk of Stream.fromSSEResponse(withQuotedIntegers(response), new AbortController(), client)) {
        silence ??= setTimeout(stop('timeout', `its stream was silent for ${timeoutMs / 2000}s`), limitMs / 2);
        silence.refresh();
        const text = assembler.add(chunk);
        if (text) onText(text);
      }
      return call.signal.aborted ? stopped() : assembler.end();
    } catch (error) {
      return call.signal.aborted ? stopped() : toCallError(error, assembler);
    } finally {
      clearTimeout(deadline);
      clearTimeout(silence);
      signal.removeEventListener('abort', cancel);
    }
  }

  return { send, close: () => dispatcher.destroy() };
}
