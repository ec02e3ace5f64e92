/** One connection to an MCP server, from its handshake to its end. */
import { createRequire } from 'node:module';
import { createInterface } from 'node:readline';
import { Readable } from 'node:stream';
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js';
import { StreamableHTTPClientTransport, StreamableHTTPError } from '@modelcontextprotocol/sdk/client/streamableHttp.js';
import type { Transport } from '@modelcontextprotocol/sdk/shared/transport.js';
import {
  type CallToolResult,
  CallToolResultSchema,
  ErrorCode,
  ListToolsResultSchema,
  McpError,
  type Tool,
} from '@modelcontextprotocol/sdk/types.js';
import type { Logger } from 'pino';
import { clip } from '../../../../protocol/text.ts';
import { LONGEST_TIMER_MS, withTimeout } from '../../../common/clock.ts';
import { proxiedFetch } from '../../../common/http.ts';
import { withQuotedIntegers } from '../../../common/integer-streams.ts';
import type { Redactor } from '../../../common/secrets.ts';
import type { McpServer } from '../../../config/loop.ts';
import { describeThrown } from '../result.ts';
import { ProcessTransport } from './process-transport.ts';

const HANDSHAKE_TIMEOUT_MS = 30_000;
const PING_TIMEOUT_MS = 2000;
const TERMINATE_TIMEOUT_MS = 1000;
const MAX_PAGES = 100;
const STDERR_TAIL = { lines: 10, chars: 500 };

export interface ServerSetup {
  name: string;
  config: McpServer;
  folder: string;
  redactor: Redactor;
  log: Pick<Logger, 'debug'>;
}

export const isMcpError = (error: unknown, code: number) => error instanceof McpError && error.code === code;

/** What a restarted server answers to a session that it has forgotten: 404 by the standard, and often 400. */
export const isSessionExpired = (error: unknown) =>
  error instanceof StreamableHTTPError && (error.code === 404 || error.code === 400);

export class McpSession {
  /** Resolves after the handshake. If that fails, the server is ended first. */
  readonly ready: Promise<void>;
  readonly #client: Client;
  readonly #transport: Transport;
  readonly #stderrTail: string[] = [];
  #callsInFlight = 0;
  /** A retired session takes no new call, and closes once those in flight have ended. */
  #retired = false;
  #checking?: Promise<void>;
  #closing?: Promise<void>;

  constructor(setup: ServerSetup, onEnd: () => void) {
    const { name, version } = createRequire(import.meta.url)('../../../../../package.json');
    this.#transport = this.#transportFor(setup);
    this.#client = new Client({ name, version });
    this.#client.onclose = () => {
      this.#retired = true;
      onEnd();
    };
    this.#client.onerror = (error) => {
      setup.log.debug({ server: setup.name, error: setup.redactor.text(describeThrown(error)) }, 'MCP error');
      // Over HTTP, a broken stream is the only sign that the server has gone.
      if ('url' in setup.config && this.#client.getServerVersion()) this.#checkAlive();
    };
    this.ready = this.#client.connect(this.#transport, { timeout: HANDSHAKE_TIMEOUT_MS }).catch(async (error) => {
      await this.close();
      throw new Error(this.explain(error));
    });
  }

  #transportFor({ name, config, folder, redactor, log }: ServerSetup): Transport {
    if ('url' in config)
      return new StreamableHTTPClientTransport(new URL(config.url), {
        requestInit: { headers: config.headers },
        fetch: (url, init) => proxiedFetch()(url, init).then(withQuotedIntegers),
      });
    const [command = '', ...args] = config.command;
    // Windows has no process groups.
    const Stdio = process.platform === 'win32' ? StdioClientTransport : ProcessTransport;
    const transport = new Stdio({ command, args, env: config.env, cwd: folder, stderr: 'pipe' });
    if (transport.stderr instanceof Readable) {
      createInterface(transport.stderr).on('line', (raw) => {
        const line = clip(redactor.text(raw), STDERR_TAIL.chars);
        log.debug({ server: name, line }, 'MCP server output');
        if (this.#stderrTail.push(line) > STDERR_TAIL.lines) this.#stderrTail.shift();
      });
    }
    return transport;
  }

  /** The error, with what the server last printed. */
  explain(error: unknown): string {
    return this.#stderrTail.length > 0
      ? `${describeThrown(error)}. It last printed:\n${this.#stderrTail.join('\n')}`
      : describeThrown(error);
  }

  async usable(): Promise<boolean> {
    await this.#checking;
    return !this.#retired && !(this.#transport instanceof ProcessTransport && !this.#transport.open);
  }

  async tools(): Promise<Tool[]> {
    const tools: Tool[] = [];
    let cursor: string | undefined;
    for (let page = 0; page < MAX_PAGES; page += 1) {
      const request = { method: 'tools/list', params: { cursor } };
      const listed = await this.#client.request(request, ListToolsResultSchema, { timeout: HANDSHAKE_TIMEOUT_MS });
      tools.push(...listed.tools);
      cursor = listed.nextCursor;
      if (!cursor) return tools;
    }
    throw new Error(`its list of tools has more than ${MAX_PAGES} pages`);
  }

  async call(name: string, args: unknown, signal: AbortSignal): Promise<CallToolResult> {
    this.#callsInFlight += 1;
    try {
      const request = { method: 'tools/call', params: { name, arguments: args } };
      return await this.#client.request(request, CallToolResultSchema, { signal, timeout: LONGEST_TIMER_MS });
    } finally {
      this.#callsInFlight -= 1;
      if (signal.aborted) this.#checkAlive();
      if (this.#retired) this.retire();
    }
  }

  /** A server that still answers keeps its state, such as an open browser. One that does not is replaced. */
  #checkAlive(): void {
    if (this.#retired) return;
    this.#checking ??= this.#client
      .ping({ timeout: PING_TIMEOUT_MS })
      .catch((error) => {
        const busy =
          isMcpError(error, ErrorCode.RequestTimeout) ||
          (error instanceof StreamableHTTPError && !isSessionExpired(error));
        if (busy) this.retire();
        else if (!(error instanceof McpError)) void this.close();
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
    this.#closing ??= this.#terminateSession().then(() => this.#transport.close());
    return this.#closing;
  }

  async #terminateSession(): Promise<void> {
    if (!(this.#transport instanceof StreamableHTTPClientTransport)) return;
    await withTimeout(this.#transport.terminateSession(), TERMINATE_TIMEOUT_MS).catch(() => {});
  }
}
