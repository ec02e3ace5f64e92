/** MCP over HTTP: the SDK's transports, with the loop's proxy, sign-in and headers, and large integers kept whole. */
import {
  type FetchLike,
  isJSONRPCRequest,
  isJSONRPCResponse,
  type RequestId,
  SSEClientTransport,
  StreamableHTTPClientTransport,
  type Transport,
} from '@modelcontextprotocol/client';
import { proxiedFetch } from '../../../common/http.ts';
import { withQuotedIntegers } from '../../../common/integer-streams.ts';
import type { RemoteMcpServer } from '../../../config/loop.ts';
import { STREAM_ENDED } from './errors.ts';
import type { Authorizer } from './oauth/authorizer.ts';
import type { ServerSetup } from './setup.ts';

export function httpTransport(
  { config, loop }: ServerSetup<RemoteMcpServer>,
  authorizer: Authorizer | undefined,
  sse: boolean,
): Transport {
  const fetch: FetchLike = async (url, init) => {
    const response = withQuotedIntegers(await proxiedFetch(loop.env)(url, init));
    authorizer?.noteResponse(response, init);
    return response;
  };
  const options = { requestInit: { headers: config.headers }, fetch, authProvider: authorizer };
  return new (sse ? SSEClientTransport : StreamableHTTPClientTransport)(new URL(config.url), options);
}

/**
 * Fails a request when its stream ends for good with no reply: the SDK would wait for its timeout. Call it after the
 * handshake, when the client has set its handlers.
 */
export function failUnansweredRequests(transport: StreamableHTTPClientTransport): void {
  const unanswered = new Set<RequestId | undefined>();
  const [send, receive] = [transport.send.bind(transport), transport.onmessage];
  transport.onmessage = (message) => {
    if (isJSONRPCResponse(message)) unanswered.delete(message.id);
    receive?.(message);
  };
  transport.send = async (message, options) => {
    if (!isJSONRPCRequest(message)) return send(message, options);
    const { id } = message;
    const onRequestStreamEnd = () => {
      const error = { code: STREAM_ENDED, message: 'The connection closed before the reply' };
      if (unanswered.delete(id)) receive?.({ jsonrpc: '2.0', id, error });
    };
    unanswered.add(id);
    options?.requestSignal?.addEventListener('abort', () => unanswered.delete(id));
    await send(message, { ...options, onRequestStreamEnd }).catch((error) => {
      unanswered.delete(id);
      throw error;
    });
  };
}
