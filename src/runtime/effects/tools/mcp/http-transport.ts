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

/** Fails a request when its stream ends for good with no reply. The SDK would wait for the request's timeout. */
class StreamableTransport extends StreamableHTTPClientTransport {
  readonly #unanswered = new Set<RequestId | undefined>();
  #watcher: Transport['onmessage'];

  override async send(...[message, options]: Parameters<StreamableHTTPClientTransport['send']>): Promise<void> {
    if (!isJSONRPCRequest(message)) return super.send(message, options);
    const { id } = message;
    const onRequestStreamEnd = () => {
      const error = { code: STREAM_ENDED, message: 'The connection closed before the reply' };
      if (this.#unanswered.has(id)) this.onmessage?.({ jsonrpc: '2.0', id, error });
    };
    this.#watchReplies();
    this.#unanswered.add(id);
    options?.requestSignal?.addEventListener('abort', () => this.#unanswered.delete(id));
    await super.send(message, { ...options, onRequestStreamEnd }).catch((error) => {
      this.#unanswered.delete(id);
      throw error;
    });
  }

  /** The client sets one handler for its probe, and then another. */
  #watchReplies(): void {
    const receive = this.onmessage;
    if (receive === this.#watcher) return;
    this.#watcher = (message) => {
      if (isJSONRPCResponse(message)) this.#unanswered.delete(message.id);
      receive?.(message);
    };
    this.onmessage = this.#watcher;
  }
}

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
  return new (sse ? SSEClientTransport : StreamableTransport)(new URL(config.url), options);
}
