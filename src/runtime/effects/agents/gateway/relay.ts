/** Passes one request to the model's endpoint with the real key, and reads the reply on its way back. */

import type { IncomingHttpHeaders, ServerResponse } from 'node:http';
import { parseJson } from '../../../../protocol/json.ts';
import { messageOf } from '../../../../protocol/text.ts';
import { LONGEST_TIMER_MS } from '../../../common/clock.ts';
import type { Redactor } from '../../../common/secrets.ts';
import type { ModelConfig } from '../../../config/loop.ts';
import { apiOf } from '../../model/apis/apis.ts';
import type { DirectAccess } from '../../model/client.ts';
import { type Completion, parseErrorBody, type StreamReader } from '../../model/endpoint/completion.ts';
import { retryAfterMs, rootCause } from '../../model/endpoint/http.ts';
import type { Route } from './requests.ts';

export interface Upstream {
  alias: string;
  config: ModelConfig;
  access: DirectAccess;
  redactor: Redactor;
}

export interface Exchange {
  route: Route;
  headers: IncomingHttpHeaders;
  body: string;
  response: ServerResponse;
  signal: AbortSignal;
}

export interface Relayed {
  completion: Completion;
  /** Sends the end of the reply, which is held back until the call is on record. */
  finish(): void;
}

export const NO_LISTENER = { onText() {}, onCall() {} };
const REQUEST_HEADERS = /^(accept|anthropic-(beta|version)|openai-beta|user-agent)$/;
const REPLY_HEADERS = /^(content-type|retry-after(-ms)?|(x-)?request-id|x-should-retry)$/;

/** In a shape that the clients of all three APIs read. */
export function sendError(response: ServerResponse, status: number, type: string, message: string): void {
  response.writeHead(status, { 'content-type': 'application/json' });
  response.end(JSON.stringify({ type: 'error', error: { type, message } }));
}

function urlOf({ config, access }: Upstream, { path }: Route): URL {
  const url = new URL(access.baseUrl);
  url.pathname = url.pathname.replace(/\/*$/, config.api === 'anthropic' ? '/v1' : '') + path;
  return url;
}

function headersOf({ access: { key, headers } }: Upstream, { route, headers: given }: Exchange) {
  const kept = Object.entries(given).flatMap(([name, value]) =>
    REQUEST_HEADERS.test(name) ? [[name, `${value}`]] : [],
  );
  return {
    ...Object.fromEntries(kept),
    'content-type': 'application/json',
    ...(key && { authorization: `Bearer ${key}` }),
    ...(key && route.api === 'anthropic' && { 'x-api-key': key }),
    ...headers,
  };
}

/** Whole lines, so that a secret is never split between two pieces. */
async function* wholeLines(reply: Response): AsyncGenerator<string> {
  let rest = '';
  for await (const piece of reply.body?.pipeThrough(new TextDecoderStream()) ?? []) {
    const end = piece.lastIndexOf('\n') + 1;
    if (end > 0) yield rest + piece.slice(0, end);
    rest = end > 0 ? piece.slice(end) : rest + piece;
  }
  yield rest;
}

function readEvents(reader: StreamReader, lines: string): void {
  for (const [, data = ''] of lines.matchAll(/(?:^|\n)data:([^\n]*)/g)) {
    try {
      reader.add(parseJson(data));
    } catch {
      // An event that says nothing of usage is the agent's to understand.
    }
  }
}

/** Never rejects, and ends promptly once the signal aborts. */
export async function relay(upstream: Upstream, exchange: Exchange): Promise<Relayed> {
  const { access, redactor } = upstream;
  const { route, body, response } = exchange;
  const api = apiOf(route);
  const reader = api.stream(NO_LISTENER);
  const stop = new AbortController();
  const timer = setTimeout(() => stop.abort(), Math.min(access.timeoutMs, LONGEST_TIMER_MS));
  const signal = AbortSignal.any([exchange.signal, stop.signal]);
  let reply: Response | undefined;
  let held = '';
  try {
    const request = { method: 'POST', headers: headersOf(upstream, exchange), body, signal };
    reply = await access.fetch(urlOf(upstream, route), { ...request, redirect: 'manual' });
    const { status } = reply;
    const headers = Object.fromEntries([...reply.headers].filter(([name]) => REPLY_HEADERS.test(name)));
    if (!reply.ok || !headers['content-type']?.includes('event-stream')) {
      const text = redactor.text(await reply.text());
      const value = parseJson(text) ?? text;
      const completion = reply.ok
        ? api.parse(value)
        : { ...parseErrorBody(value, status), retryAfterMs: retryAfterMs(reply.headers, text) };
      return { completion, finish: () => response.writeHead(status, headers).end(text) };
    }
    response.writeHead(status, headers).flushHeaders();
    for await (const lines of wholeLines(reply)) {
      readEvents(reader, lines);
      if (held || reader.end()) held += redactor.text(lines);
      else response.write(redactor.text(lines));
    }
    const completion = reader.end() ?? { cause: 'broken', text: 'its stream ended half-way', ...reader.progress() };
    return { completion, finish: () => response.end(held) };
  } catch (error) {
    const [lost, stopped] = [reply ? 'broken' : 'unreachable', stop.signal.aborted ? 'timeout' : 'aborted'] as const;
    const cause = signal.aborted ? stopped : lost;
    const text =
      cause === 'timeout' ? `it gave no complete reply in ${access.timeoutMs / 1000}s` : messageOf(rootCause(error));
    return {
      // A provider charges for a call that it has begun, whoever hangs up.
      completion: reader.end() ?? {
        cause,
        text,
        ...(cause !== 'unreachable' && { partial: '', ...reader.progress() }),
      },
      finish: () =>
        response.headersSent ? response.destroy() : sendError(response, 502, 'api_error', redactor.text(text)),
    };
  } finally {
    clearTimeout(timer);
  }
}
