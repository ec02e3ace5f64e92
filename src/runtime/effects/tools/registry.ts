/** Looks up a role's tools by name, among the user's own, the built-in ones and those of MCP servers. */

import { LRUCache } from 'lru-cache';
import type { Logger } from 'pino';
import { RefusedError } from '../../../protocol/errors.ts';
import { productOf } from '../../../protocol/role-kinds.ts';
import { includesTool } from '../../../protocol/tool-names.ts';
import { redactor } from '../../common/secrets.ts';
import { suggest } from '../../common/spelling.ts';
import type { LocalRole, Loop, McpServer } from '../../config/loop.ts';
import { BUILT_IN_CODE } from './built-ins.ts';
import { ResultCache } from './cache.ts';
import type { Server } from './mcp/server.ts';
import { adaptBuiltInTool, adaptUserTool, type RegisteredTool } from './registered-tool.ts';
import { describeThrown, sanitizeMessage } from './result.ts';
import { createToolSet, type ToolSet } from './tool-set.ts';

/** `mismatch`: a pinned tool is not the local role's. `transient`: an MCP server cannot be reached. `error`: it denies access. */
type ToolsUnavailable = { kind: 'mismatch' | 'transient' | 'error'; reason: string };

export interface ToolRegistry {
  toolSet(pinned: string[], role: LocalRole): Promise<ToolSet | ToolsUnavailable>;
  /** Ends MCP sessions and their processes. */
  close(): Promise<void>;
}

/** Roles defined on the fly hold any subset of a role's tools. */
const MAX_CACHED_SETS_PER_ROLE = 100;

const mismatch = (reason: string): ToolsUnavailable => ({ kind: 'mismatch', reason });

function isValidator(loop: Loop, role: LocalRole): boolean {
  return loop.definition.roles.some(({ name, kind }) => productOf(kind) === 'verdict' && loop.roles.get(name) === role);
}

/** The tools of one server that a listed name stands for. */
function selectMcpTools(
  offered: RegisteredTool[],
  name: string,
  onlyRead: boolean,
): RegisteredTool[] | ToolsUnavailable {
  if (name.endsWith('.*')) return offered.filter(({ effect }) => !onlyRead || effect === 'read');
  const entry = offered.find((tool) => tool.name === name);
  if (!entry) {
    const names = offered.map((tool) => tool.name);
    return mismatch(`The MCP server has no tool "${name}". ${suggest(name, names)}`);
  }
  if (onlyRead && entry.effect !== 'read') {
    return mismatch(
      `A validator holds nothing that writes, and "${name}" is not marked read-only. Take it off the role's tools.`,
    );
  }
  return [entry];
}

export function openToolRegistry(loop: Loop, { log }: { log: Pick<Logger, 'debug' | 'warn'> }): ToolRegistry {
  const shared = { approvals: loop.approvals, cache: new ResultCache(), redactor: redactor(loop.secrets) };
  const toolSets = new WeakMap<LocalRole, LRUCache<string, ReturnType<ToolRegistry['toolSet']>>>();
  const userTools = new Map<string, RegisteredTool>();

  const servers = new Map<string, Promise<Server>>();
  let closed = false;

  async function listMcpTools(name: string, config: McpServer): Promise<RegisteredTool[]> {
    if (closed) throw new Error('This process is shutting down.');
    const setup = { name, config, loop, redactor: shared.redactor, log };
    const server = servers.get(name) ?? import('./mcp/server.ts').then(({ Server }) => new Server(setup));
    servers.set(name, server);
    return (await server).entries();
  }

  async function find(name: string, role: LocalRole): Promise<RegisteredTool[] | ToolsUnavailable> {
    if (!includesTool(role.tools, name))
      return mismatch(`The task needs the tool "${name}", which this loop file does not give its role.`);
    const own = loop.tools.get(name);
    if (own) {
      const entry = userTools.get(name) ?? adaptUserTool(own);
      userTools.set(name, entry);
      return [entry];
    }
    const builtIn = BUILT_IN_CODE.get(name);
    if (builtIn) return [adaptBuiltInTool(name, builtIn, role)];
    const server = [...loop.mcp].find(([prefix]) => name.startsWith(`${prefix}.`));
    if (!server) return mismatch(`The task needs the tool "${name}", which this loop file does not have.`);
    return listMcpTools(...server).then(
      (offered) => selectMcpTools(offered, name, isValidator(loop, role)),
      (error): ToolsUnavailable => ({
        kind: error instanceof RefusedError ? 'error' : 'transient',
        reason: describeThrown(error),
      }),
    );
  }

  async function buildToolSet(pinned: string[], role: LocalRole): Promise<ToolSet | ToolsUnavailable> {
    const found = await Promise.all(
      pinned.map((name) =>
        find(name, role).catch((error) => mismatch(`The tool "${name}" cannot be used: ${describeThrown(error)}`)),
      ),
    );
    const entries = new Map<string, RegisteredTool>();
    for (const some of found) {
      if (!Array.isArray(some)) return { kind: some.kind, reason: sanitizeMessage(some.reason, shared.redactor) };
      for (const entry of some) entries.set(entry.name, entry);
    }
    return createToolSet([...entries.values()], shared);
  }

  return {
    toolSet(pinned, role) {
      const ofRole = toolSets.get(role) ?? new LRUCache({ max: MAX_CACHED_SETS_PER_ROLE });
      const key = JSON.stringify(pinned);
      const known = ofRole.get(key);
      if (known) return known;
      const toolSet = buildToolSet(pinned, role).then((result) => {
        if ('reason' in result) {
          ofRole.delete(key);
          log.warn(result, 'tools unavailable');
        }
        return result;
      });
      toolSets.set(role, ofRole.set(key, toolSet));
      return toolSet;
    },
    async close() {
      closed = true;
      await Promise.allSettled([...servers.values()].map(async (server) => (await server).close()));
    },
  };
}
