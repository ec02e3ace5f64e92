/** Anthropic's SDK as the transport of the Messages API. */
import { APIConnectionError, APIError, BaseAnthropic } from '@anthropic-ai/sdk';
import { Stream } from '@anthropic-ai/sdk/core/streaming';
import { parseHeaderLines } from '../endpoint/headers.ts';
import type { OpenSdk } from '../endpoint/http.ts';

export const openSdk: OpenSdk = ({ key, headers, ...options }) => {
  // The SDK would add these whichever provider it is pointed at.
  const inherited = parseHeaderLines(process.env.ANTHROPIC_CUSTOM_HEADERS).map(([name]) => [name.toLowerCase(), null]);
  // It sends the key as a bearer token, and many compatible servers read only `x-api-key`.
  const auth = key ? { authorization: `Bearer ${key}`, 'x-api-key': key } : { authorization: null };
  const client = new BaseAnthropic({
    ...options,
    // Given a key, it looks for no other credentials.
    apiKey: key ?? 'none',
    authToken: null,
    defaultHeaders: { ...Object.fromEntries(inherited), ...auth, ...headers },
    openTelemetry: false,
    streamIdleTimeout: null,
  });
  return {
    post: (path, body, signal) => client.post(path, { body, signal }).asResponse(),
    events: (response) => Stream.fromSSEResponse(response, new AbortController(), client),
    isUnreachable: (error) => error instanceof APIConnectionError,
    refusalOf: (error) => (error instanceof APIError ? error : undefined),
  };
};
