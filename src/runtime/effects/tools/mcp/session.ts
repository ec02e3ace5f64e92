/** One connection to an MCP server, from its handshake to its end. */
import { existsSync } from 'node:fs';
import { createRequire } from 'node:module';
import { createInterface } from 'node:readline';
import { Readable } from 'node:stream';
import {
  type CallToolResult,
  Client,
  SdkErrorCode,
  SSEClientTransport,
  SseError,
  StreamableHTTPClientTransport,
  type Transport,
} from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { isObject } from '../../../../protocol/json.ts';
import { clip } from '../../../../protocol/text.ts';
import { LONGEST_TIMER_MS, withTimeout } from '../../../common/clock.ts';
import { describeThrown } from '../result.ts';
import { httpStatusOf, isAccessDenied, isErrorReply, isSdkError, isSessionExpired } from './errors.ts';
import { HANDSHAKE_TIMEOUT_MS, type Handshake, handshakesFor } from './handshakes.ts';
import { httpTransport } from './http-transport.ts';
import { type ListedTool, listTools } from './list.ts';
import type { Authorizer } from './oauth/authorizer.ts';
import { ProcessTransport } from './process-transport.ts';
import { type ServerSetup, sdkLogger } from './setup.ts';

const PING_TIMEOUT_MS = 2000;
const TERMINATE_TIMEOUT_MS = 1000;
const STDERR_TAIL = { lines: 10, chars: 500 };

export class McpSession {
  /** Resolves after the handshake. If that fails, the server is ended first. */
  readonly ready: Promise<Client>;
  readonly #setup: ServerSetup;
  readonly #authorizer: Authorizer | undefined;
  readonly #onEnd: () => void;
  #transport?: Transport;
  #stderrTail: string[] = [];
  #callsInFlight = 0;
  /** A retired session takes no new call, and closes once those in flight have ended. */
  #retired = false;
  #checking?: Promise<void>;
  #closing?: Promise<void>;

  constructor(setup: ServerSetup, authorizer: Authorizer | undefined, onEnd: () => void) {
    this.#setup = setup;
    this.#authorizer = authorizer;
    this.#onEnd = onEnd;
    this.ready = this.#connect().catch(async (error) => {
      await this.close();
      throw error;
    });
  }

  async #connect(): Promise<Client> {
    let failure: unknown;
    for (const handshake of handshakesFor(this.#setup.config)) {
      if (this.#retired || handshake.after?.(failure) === false) continue;
      try {
        return await this.#greet(handshake);
      } catch (error) {
        // At a wrong address the older transport fails too, and its error would mislead.
        failure = handshake.sse && !isAccessDenied(error) ? (failure ?? error) : error;
        await this.#transport?.close();
      }
    }
    throw failure;
  }

  async #greet({ probeMs, sse }: Handshake): Promise<Client> {
    const { name, config, redactor, log } = this.#setup;
    const own = createRequire(import.meta.url)('../../../../../package.json');
    const client = new Client(
      { name: own.name, version: own.version },
      {
        versionNegotiation: probeMs ? { mode: 'auto', probe: { timeoutMs: probeMs } } : { mode: 'legacy' },
        logger: sdkLogger(this.#setup),
      },
    );
    const transport = this.#openTransport(sse === true);
    this.#transport = transport;
    const connecting = client.connect(transport, { timeout: HANDSHAKE_TIMEOUT_MS });
    // The SDK's limit does not cover the wait for the older transport's first event.
    await (sse ? withTimeout(connecting, HANDSHAKE_TIMEOUT_MS) : connecting);
    client.onclose = () => {
      this.#retired = true;
      this.#onEnd();
    };
    client.onerror = (error) => {
      log.debug({ server: name, error: redactor.text(describeThrown(error)) }, 'MCP error');
      // The older transport's one stream is its session, and carries every reply.
      if (transport instanceof SSEClientTransport && error instanceof SseError) void this.close();
      // Over HTTP, a broken stream is the only sign that the server has gone.
      else if ('url' in config && !isAccessDenied(error)) this.#checkAlive(client);
    };
    log.debug({ server: name, revision: client.getNegotiatedProtocolVersion() }, 'MCP server connected');
    return client;
  }

  #openTransport(sse: boolean): Transport {
    const { name, config, loop, redactor, log } = this.#setup;
    if ('url' in config) return httpTransport({ ...this.#setup, config }, this.#authorizer, sse);
    const [command = '', ...args] = config.command;
    const { env, cwd = loop.folder } = config;
    if (cwd && !existsSync(cwd)) throw new Error(`its cwd ${cwd} does not exist`);
    // Windows has no process groups.
    const Stdio = process.platform === 'win32' ? StdioClientTransport : ProcessTransport;
    const transport = new Stdio({ command, args, env, cwd, stderr: 'pipe' });
    const tail: string[] = [];
    this.#stderrTail = tail;
    if (transport.stderr instanceof Readable) {
      createInterface(transport.stderr).on('line', (raw) => {
        const line = clip(redactor.text(raw), STDERR_TAIL.chars);
        log.debug({ server: name, line }, 'MCP server output');
        if (tail.push(line) > STDERR_TAIL.lines) tail.shift();
      });
    }
    return transport;
  }

  /** The error, with what the server last printed. */
  explain(error: unknown): string {
    const status = httpStatusOf(error);
    const reason = `${describeThrown(error)}${status ? ` (HTTP ${status})` : ''}`;
    return this.#stderrTail.length > 0 ? `${reason}. It last printed:\n${this.#stderrTail.join('\n')}` : reason;
  }

  async usable(): Promise<boolean> {
    await this.ready.catch(() => {});
    await this.#checking;
    return !this.#retired && !(this.#transport instanceof ProcessTransport && !this.#transport.open);
  }

  async tools(): Promise<ListedTool[]> {
    return listTools(await this.ready, this.#setup);
  }

  async call({ name, inputSchema }: ListedTool, args: unknown, signal: AbortSignal): Promise<CallToolResult> {
    const client = await this.ready;
    this.#callsInFlight += 1;
    try {
      // From the input schema the SDK learns which arguments also go in headers. It gets no output schema: the call has
      // had its effect by then, and a large integer, which arrives as a string, would fail the check.
      const options = { signal, timeout: LONGEST_TIMER_MS, toolDefinition: { name, inputSchema } };
      return await client.callTool({ name, arguments: isObject(args) ? args : undefined }, options);
    } finally {
      this.#callsInFlight -= 1;
      if (signal.aborted) this.#checkAlive(client);
      if (this.#retired) this.retire();
    }
  }

  /** A server that still answers keeps its state, such as an open browser. One that does not is replaced. */
  #checkAlive(client: Client): void {
    if (this.#retired || this.#checking) return;
    const options = { timeout: PING_TIMEOUT_MS };
    // The current revision has no ping.
    this.#checking = (client.getProtocolEra() === 'modern' ? client.discover(options) : client.ping(options))
      .catch((error) => {
        const busy =
          isSdkError(error, SdkErrorCode.RequestTimeout) || (httpStatusOf(error) && !isSessionExpired(error));
        if (busy) this.retire();
        else if (!isErrorReply(error) && !isAccessDenied(error)) void this.close();
      })
      .then(() => {
        this.#checking = undefined;
      });
  }

  retire(): void {
    this.#retired = true;
    if (this.#callsInFlight === 0) void this.close();
  }

  close(): Promise<void> {
    this.#retired = true;
    this.#closing ??= this.#terminateSession()
      .then(() => this.#transport?.close())
      .then(this.#onEnd);
    return this.#closing;
  }

  async #terminateSession(): Promise<void> {
    if (!(this.#transport instanceof StreamableHTTPClientTransport)) return;
    await withTimeout(this.#transport.terminateSession(), TERMINATE_TIMEOUT_MS).catch(() => {});
  }
}
