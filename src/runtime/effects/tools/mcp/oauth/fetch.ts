/** The `fetch` for OAuth's own requests: through the loop's proxy, with a deadline, and without the server's headers. */
import type { FetchLike } from '@modelcontextprotocol/client';
import { proxiedFetch } from '../../../../common/http.ts';
import type { Loop } from '../../../../config/loop.ts';

const TIMEOUT_MS = 20_000;

export function oauthFetch(env: Loop['env']): FetchLike {
  return async (url, init) => {
    const response = await proxiedFetch(env)(url, { ...init, signal: AbortSignal.timeout(TIMEOUT_MS) });
    // The SDK reads an OAuth error only from the global class, which undici's is not.
    return new Response(response.body, response);
  };
}
