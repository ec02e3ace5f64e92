/** An MCP server's tools as registry entries. It connects when first needed, and again after a session is lost. */
import {
  type CallToolResult,
  type ContentBlock,
  ErrorCode,
  McpError,
  type Tool,
} from '@modelcontextprotocol/sdk/types.js';
import { isLargeInteger, SCHEMA_BOUND } from '../../../../protocol/integers.ts';
import { JsonSchema } from '../../../../protocol/json-schema.ts';
import { failed, succeeded, type ToolResult } from '../../../../protocol/steps.ts';
import { LONGEST_TIMER_MS } from '../../../common/clock.ts';
import { type ArgumentSchema, toArgumentSchema } from '../../../config/parameters.ts';
import type { RegisteredTool } from '../registered-tool.ts';
import { describeThrown } from '../result.ts';
import { timeLimitFor, UNKNOWN_EFFECT_WARNING } from '../time-limit.ts';
import { isMcpError, isSessionExpired, McpSession, type ServerSetup } from './session.ts';

function contentToText(block: ContentBlock): string {
  if (block.type === 'text') return block.text;
  if (block.type === 'resource_link') return `[${block.name}: ${block.uri}]`;
  if (block.type !== 'resource') return `[${block.mimeType} content, not shown]`;
  return 'text' in block.resource ? block.resource.text : `[binary content of ${block.resource.uri}, not shown]`;
}

function fromMcpResult({ content, structuredContent, isError }: CallToolResult): ToolResult {
  const text = content.map(contentToText).join('\n');
  return isError
    ? failed(text || 'The tool reported an error.', structuredContent)
    : succeeded(structuredContent ?? text);
}

/** Large integers arrive as strings, but a bound such as the largest int64 must be a number for a schema to be valid. */
function withNumericBounds(schema: JsonSchema): JsonSchema {
  const restore = (key: string, value: unknown) =>
    SCHEMA_BOUND.test(key) && typeof value === 'string' && isLargeInteger(value) ? Number(value) : value;
  return JsonSchema.parse(JSON.parse(JSON.stringify(schema), restore));
}

/** The user cannot fix a schema that fails to compile here, so then only the server checks the arguments. */
function skipUncompilableSchema({ schema, parse }: ArgumentSchema): ArgumentSchema {
  return { schema, parse: (args) => parse(args).catch(() => ({ value: args })) };
}

export class Server {
  readonly #setup: ServerSetup;
  readonly #sessions = new Set<McpSession>();
  #current?: McpSession;
  #entries?: Promise<RegisteredTool[]>;
  #closed = false;

  constructor(setup: ServerSetup) {
    this.#setup = setup;
  }

  /** Listed once, so that a server cannot change what a role holds, or what needs approval, in the middle of a task. */
  entries(): Promise<RegisteredTool[]> {
    this.#entries ??= this.#list().catch((error) => {
      this.#entries = undefined;
      throw error;
    });
    return this.#entries;
  }

  async close(): Promise<void> {
    this.#closed = true;
    await Promise.all([...this.#sessions].map((session) => session.close()));
  }

  async #session(): Promise<McpSession> {
    const last = this.#current;
    const usable = await last?.usable();
    if (this.#closed) throw this.#unreachable('this process is shutting down');
    if (!this.#current || (this.#current === last && !usable)) {
      const fresh: McpSession = new McpSession(this.#setup, () => this.#sessions.delete(fresh));
      this.#sessions.add(fresh);
      this.#current = fresh;
    }
    const session = this.#current;
    await session.ready.catch((error) => Promise.reject(this.#unreachable(describeThrown(error))));
    return session;
  }

  #unreachable(reason: string): Error {
    return new Error(`The MCP server "${this.#setup.name}" cannot be reached: ${reason}`);
  }

  async #list(): Promise<RegisteredTool[]> {
    const session = await this.#session();
    const tools = await session.tools().catch(async (error) => {
      await session.close();
      throw this.#unreachable(session.explain(error));
    });
    // Those that run only as MCP tasks refuse a plain call.
    return tools.filter((tool) => tool.execution?.taskSupport !== 'required').map((tool) => this.#adaptTool(tool));
  }

  #adaptTool(tool: Tool): RegisteredTool {
    const name = `${this.#setup.name}.${tool.name}`;
    const reads = tool.annotations?.readOnlyHint === true;
    const { description = '', inputSchema } = this.#setup.redactor.value(tool);
    return {
      name,
      description,
      parameters: skipUncompilableSchema(toArgumentSchema(withNumericBounds(inputSchema))),
      effect: reads ? 'read' : 'external',
      approvalByDefault: !reads,
      timeoutMs: (byDefault) => byDefault,
      run: async (args, context, limit) => {
        // Starting a server can be cancelled, but does not count against the call's time.
        const connecting = timeLimitFor({ name, effect: 'read' }, LONGEST_TIMER_MS, context.signal);
        const connected = await connecting(() => this.#session().then(() => succeeded(null)));
        return connected.status === 'error' ? connected : limit((signal) => this.#call(tool, args, signal));
      },
    };
  }

  async #call(tool: Tool, args: unknown, signal: AbortSignal, mayRepeat = true): Promise<ToolResult> {
    const session = await this.#session();
    try {
      return fromMcpResult(await session.call(tool.name, args, signal));
    } catch (error) {
      if (mayRepeat && isSessionExpired(error)) {
        session.retire();
        return this.#call(tool, args, signal, false);
      }
      if (error instanceof McpError && !isMcpError(error, ErrorCode.ConnectionClosed))
        return failed(describeThrown(error));
      const warning = tool.annotations?.readOnlyHint ? '' : ` ${UNKNOWN_EFFECT_WARNING}`;
      return failed(`The MCP server "${this.#setup.name}" gave no result.${warning} ${session.explain(error)}`);
    }
  }
}
