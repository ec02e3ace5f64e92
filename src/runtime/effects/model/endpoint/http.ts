/** Sends requests to an endpoint through its vendor's SDK: once each, under deadlines of our own. */
import { parseExternalJson } from '../../../../protocol/json.ts';
import type { ModelRequest } from '../../../../protocol/message.ts';
import { messageOf } from '../../../../protocol/text.ts';
import { LONGEST_TIMER_MS } from '../../../common/clock.ts';
import type { HttpClient } from '../../../common/http.ts';
import { withQuotedIntegers } from '../../../common/integer-streams.ts';
import {
  type CallError,
  type Completion,
  parseErrorBody,
  type ReplyReader,
  type Send,
  type SendOptions,
  type StreamReader,
} from './completion.ts';

export interface Endpoint {
  baseUrl: string;
  key: string | undefined;
  headers: Record<string, string>;
  fetch: HttpClient['fetch'];
  /** Bounds the whole call. A stream that has begun may be silent for half of it. */
  timeoutMs: number;
}

/** Beside `key` and `headers`, these are options that every vendor's SDK takes. */
export interface SdkOptions extends Pick<Endpoint, 'key' | 'headers' | 'fetch'> {
  baseURL: string;
  defaultQuery: Record<string, string>;
  maxRetries: 0;
  timeout: number;
  logLevel: 'off';
}

export interface Sdk {
  post(path: string, body: ModelRequest, signal: AbortSignal): Promise<Response>;
  events(response: Response): AsyncIterable<unknown>;
  isUnreachable(error: unknown): boolean;
  /** Defined if the endpoint stated this error. One that came inside a stream has no status. */
  refusalOf(error: unknown): { status?: number; headers?: Headers; error?: unknown; message: string } | undefined;
}

export type OpenSdk = (options: SdkOptions) => Sdk;

const UNIT_MS: Record<string, number> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000 };

/** Reads a wait such as `1m2.5s`. Gemini gives it in the body, and so does OpenAI for a limit met inside a stream. */
function waitInText(text: string): number {
  const [, wait] = /(?:retryDelay\\*":\s*\\*"|try again in )((?:[\d.]+(?:ms|[smh]))+)\b/i.exec(text) ?? [];
  if (!wait) return Number.NaN;
  const terms = [...wait.matchAll(/([\d.]+)(ms|[smh])/g)];
  return terms.reduce((sum, [, count, unit = '']) => sum + Number(count) * (UNIT_MS[unit] ?? 0), 0);
}

export function retryAfterMs(headers: Headers | undefined, text: string): number | undefined {
  const after = headers?.get('retry-after') ?? '';
  const waits = [
    Number.parseFloat(headers?.get('retry-after-ms') ?? ''),
    after === '' ? Number.NaN : Number(after) * 1000,
    Date.parse(after) - Date.now(),
    waitInText(text),
  ];
  const wait = waits.find(Number.isFinite);
  return wait === undefined ? undefined : Math.max(0, Math.ceil(wait));
}

/** For an error inside a 200, whose headers were written before it. */
function withWait(completion: Completion): Completion {
  if (!('cause' in completion) || completion.cause !== 'status') return completion;
  return { ...completion, retryAfterMs: retryAfterMs(undefined, completion.text) };
}

export function rootCause(error: unknown): unknown {
  if (error instanceof AggregateError) return rootCause(error.errors[0]);
  return error instanceof Error && error.cause ? rootCause(error.cause) : error;
}

function toCallError(error: unknown, sdk: Sdk, reader: StreamReader): CallError {
  if (sdk.isUnreachable(error)) return { cause: 'unreachable', text: messageOf(rootCause(error)) };
  const refusal = sdk.refusalOf(error);
  if (!refusal)
    return { cause: 'broken', text: `its reply broke off: ${messageOf(rootCause(error))}`, ...reader.progress() };
  const stated = parseErrorBody(refusal.error ?? refusal.message, refusal.status);
  return {
    ...stated,
    retryAfterMs: retryAfterMs(refusal.headers, stated.text),
    ...(refusal.status === undefined && reader.progress()),
  };
}

const REDIRECT_STATUSES = [301, 302, 303, 307, 308];
const MAX_REDIRECTS = 20;

/** Follows redirects, and sends no key to another origin. `fetch` would drop only `authorization`, and pass the rest on. */
function fetchWithoutLeaks({ fetch, headers: own }: Endpoint): HttpClient['fetch'] {
  return async (target, init) => {
    let url = new URL(target instanceof Request ? target.url : target);
    const request = { ...init, headers: new Headers(init?.headers), redirect: 'manual' as const };
    let isKeyless = false;
    for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
      const response = await fetch(url, request);
      const location = REDIRECT_STATUSES.includes(response.status) && response.headers.get('location');
      const wantsKey = isKeyless && response.status === 401;
      if (!location && !wantsKey) return response;
      await response.body?.cancel();
      if (!location) {
        const message = `it redirects to ${url.origin}, which is given no key. If you trust it, name it in base_url`;
        return Response.json({ error: { message } }, { status: response.status });
      }
      const next = new URL(location, url);
      isKeyless ||= next.origin !== url.origin;
      if (isKeyless)
        for (const name of ['authorization', 'x-api-key', ...Object.keys(own)]) request.headers.delete(name);
      if (response.status < 307) {
        Object.assign(request, { method: 'GET', body: undefined });
        request.headers.delete('content-type');
      }
      url = next;
    }
    throw new Error(`it redirects more than ${MAX_REDIRECTS} times`);
  };
}

export function httpSender(openSdk: OpenSdk, api: ReplyReader & { path: string }, endpoint: Endpoint): Send {
  const { baseUrl, timeoutMs, key, headers } = endpoint;
  const limitMs = Math.min(timeoutMs, LONGEST_TIMER_MS);
  // The SDKs add the path to the end of the address, which would put it inside a query.
  const sdk = openSdk({
    key,
    headers,
    fetch: fetchWithoutLeaks(endpoint),
    baseURL: baseUrl.replace(/[?#].*/, ''),
    defaultQuery: Object.fromEntries(new URL(baseUrl).searchParams),
    maxRetries: 0,
    timeout: LONGEST_TIMER_MS,
    logLevel: 'off',
  });

  return async (body: ModelRequest, { signal, listener }: SendOptions): Promise<Completion> => {
    const call = new AbortController();
    const stop = (cause: CallError['cause'], text: string) => () => call.abort({ cause, text });
    const cancel = stop('aborted', 'the call was stopped');
    const deadline = setTimeout(stop('timeout', `it gave no complete reply in ${timeoutMs / 1000}s`), limitMs);
    let silence: NodeJS.Timeout | undefined;
    const reader = api.stream(listener);
    const stopped = (): CallError => ({ ...call.signal.reason, ...reader.progress() });
    signal.addEventListener('abort', cancel);
    if (signal.aborted) cancel();
    try {
      const response = await sdk.post(api.path, body, call.signal);
      const type = response.headers.get('content-type') ?? '';
      if (!type.includes('event-stream') && (!body.stream || /json|html/.test(type))) {
        const text = await response.text();
        return withWait(api.parse(parseExternalJson(text) ?? text));
      }
      for await (const event of sdk.events(withQuotedIntegers(response))) {
        silence ??= setTimeout(stop('timeout', `its stream was silent for ${timeoutMs / 2000}s`), limitMs / 2);
        silence.refresh();
        reader.add(event);
      }
      if (call.signal.aborted) return stopped();
      return withWait(reader.end() ?? { cause: 'broken', text: 'its stream ended half-way', ...reader.progress() });
    } catch (error) {
      return call.signal.aborted ? stopped() : toCallError(error, sdk, reader);
    } finally {
      clearTimeout(deadline);
      clearTimeout(silence);
      signal.removeEventListener('abort', cancel);
    }
  };
}
