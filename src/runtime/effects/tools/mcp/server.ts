/** An MCP server's tools as registry entries. It connects when first needed, and again after a session is lost. */
import { type CallToolResult, SdkErrorCode } from '@modelcontextprotocol/client';
import { RefusedError } from '../../../../protocol/errors.ts';
import { isLargeInteger, SCHEMA_BOUND } from '../../../../protocol/integers.ts';
import { JsonSchema } from '../../../../protocol/json-schema.ts';
import { failed, succeeded } from '../../../../protocol/steps.ts';
import { LONGEST_TIMER_MS } from '../../../common/clock.ts';
import { type ArgumentSchema, toArgumentSchema } from '../../../config/parameters.ts';
import type { RegisteredTool } from '../registered-tool.ts';
import { describeThrown } from '../result.ts';
import { timeLimitFor, UNKNOWN_EFFECT_WARNING } from '../time-limit.ts';
import type { CallOutcome } from '../tool.ts';
import { isAccessDenied, isErrorReply, isSdkError, isSessionExpired, wasNotRun } from './errors.ts';
import type { ListedTool } from './list.ts';
import { type Authorizer, authorizerFor } from './oauth/authorizer.ts';
import { explainDenial } from './oauth/denial.ts';
import { fromMcpResult } from './result.ts';
import { McpSession } from './session.ts';
import type { ServerSetup } from './setup.ts';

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
  readonly #authorizer: Authorizer | undefined;
  readonly #sessions = new Set<McpSession>();
  #current?: McpSession;
  #entries?: Promise<RegisteredTool[]>;
  #closed = false;

  constructor(setup: ServerSetup) {
    this.#authorizer = authorizerFor(setup);
    this.#setup = { ...setup, redactor: this.#authorizer?.redactor ?? setup.redactor };
  }

  /**
   * Listed once, so that a server cannot change what a role holds, or what needs approval, in the middle of a task.
   * Rejects with a `RefusedError` if the server denies access, which no waiting will mend.
   */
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
      const fresh: McpSession = new McpSession(this.#setup, this.#authorizer, () => this.#sessions.delete(fresh));
      this.#sessions.add(fresh);
      this.#current = fresh;
    }
    const session = this.#current;
    await session.ready.catch((error) => Promise.reject(this.#connectionError(session, error)));
    return session;
  }

  #unreachable(reason: string): Error {
    return new Error(`The MCP server "${this.#setup.name}" cannot be reached: ${this.#setup.redactor.text(reason)}`);
  }

  #connectionError(session: McpSession, error: unknown): Error {
    return isAccessDenied(error)
      ? new RefusedError(explainDenial(this.#setup, error))
      : this.#unreachable(session.explain(error));
  }

  async #list(): Promise<RegisteredTool[]> {
    const session = await this.#session();
    const tools = await session.tools().catch(async (error) => {
      await session.close();
      throw this.#connectionError(session, error);
    });
    // Those that run only as MCP tasks refuse a plain call.
    return tools.filter((tool) => tool.execution.taskSupport !== 'required').map((tool) => this.#adaptTool(tool));
  }

  #adaptTool(tool: ListedTool): RegisteredTool {
    const name = `${this.#setup.name}.${tool.name}`;
    const reads = tool.annotations.readOnlyHint === true;
    const { description, inputSchema } = this.#setup.redactor.value(tool);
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
        if (connected.status === 'error') return connected;
        return limit(async (signal) => {
          const outcome = await this.#call(tool, args, signal);
          const { value } = this.#setup.redactor;
          return 'failure' in outcome
            ? value(outcome.failure)
            : value(await fromMcpResult(outcome.result, name, context));
        });
      },
    };
  }

  async #call(
    tool: ListedTool,
    args: unknown,
    signal: AbortSignal,
    mayRepeat = true,
  ): Promise<{ result: CallToolResult } | { failure: CallOutcome }> {
    const session = await this.#session();
    try {
      return { result: await session.call(tool, args, signal) };
    } catch (error) {
      if (!mayRepeat || !isSessionExpired(error)) return { failure: this.#failureOf(tool, session, error) };
      session.retire();
      return this.#call(tool, args, signal, false);
    }
  }

  #failureOf(tool: ListedTool, session: McpSession, error: unknown): CallOutcome {
    const { name, log } = this.#setup;
    if (isErrorReply(error)) return failed(describeThrown(error));
    if (isAccessDenied(error)) {
      // The model may work around the error, and only a person can mend it.
      const reason = explainDenial(this.#setup, error);
      log.warn({ server: name, reason }, 'an MCP server denied access');
      return failed(reason);
    }
    const start = `The MCP server "${name}" gave no result.`;
    if (tool.annotations.readOnlyHint || wasNotRun(error)) return failed(`${start} ${session.explain(error)}`);
    const failure = failed(`${start} ${UNKNOWN_EFFECT_WARNING} ${session.explain(error)}`);
    return isSdkError(error, SdkErrorCode.InvalidResult) ? failure : { ...failure, lost: true };
  }
}
