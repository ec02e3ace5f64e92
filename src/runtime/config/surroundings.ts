/** Reads what a loop's roles can reach: its workspace, memory, MCP servers, search service and approvals. */
import { existsSync } from 'node:fs';
import { isAbsolute, relative, sep } from 'node:path';
import { BOUNDS } from '../../protocol/bounds.ts';
import { byteLength } from '../../protocol/text.ts';
import { quote } from '../common/spelling.ts';
import { type Draft, pathFrom } from './draft.ts';
import type { Loop, McpServer } from './loop.ts';
import type { Role } from './roles.ts';
import { isKnownTool, traitsOf } from './tool-lists.ts';

const SHARED = ['**/node_modules', '.venv'];

export function readWorkspace(draft: Draft, roles: Role[]): Loop['workspace'] {
  const { workspace } = draft.written;
  const isNeeded = roles.some(
    ({ local }) => local.command || local.checks.length > 0 || local.tools.some((tool) => traitsOf(tool, draft)?.files),
  );
  if (workspace === undefined && !isNeeded) return undefined;
  const {
    path: given = '.',
    protect = [],
    share = SHARED,
  } = typeof workspace === 'string' ? { path: workspace } : (workspace ?? {});
  const path = pathFrom(draft.folder, given);
  const own = draft.file === undefined ? '..' : relative(path, draft.file);
  const isInside = own.split(sep)[0] !== '..' && !isAbsolute(own);
  const ownGlob = own.replaceAll(sep, '/').replace(/[*?[\]{}()!]/g, '\\$&');
  return { path, protect: [...new Set([...protect, ...(isInside ? [ownGlob] : [])])], share: [...share] };
}

export function readMemory({ written, folder, problems }: Draft, name: string, roles: Role[]): Loop['memory'] {
  const isNeeded = roles.some(({ spec }) => spec.kind === 'memory' || spec.tools.includes('recall'));
  if (!written.memory && !isNeeded) return undefined;
  const { model, scope = name } = written.memory ?? {};
  if (byteLength(scope) > BOUNDS.idBytes) {
    problems.error(
      ['memory', 'scope'],
      `memory.scope is over the limit of ${BOUNDS.idBytes} bytes. Set a shorter one.`,
    );
  }
  const isFolder = model !== undefined && (/^[.~]/.test(model) || existsSync(pathFrom(folder, model)));
  return { model: isFolder ? pathFrom(folder, model) : model, scope };
}

export function readServers({ written, problems }: Draft): Loop['mcp'] {
  const servers = new Map<string, McpServer>();
  for (const [name, { command, env, url, headers }] of Object.entries(written.mcp)) {
    const refuse = (cause: string) => problems.error(['mcp', name], `MCP server ${quote(name)} ${cause}`);
    if (/[.*]/.test(name)) refuse('needs a name without . or *, since roles list its tools as <name>.<tool>.');
    if (command && !url && !headers) servers.set(name, { command, env: env ?? {} });
    else if (url && !command && !env) servers.set(name, { url, headers: headers ?? {} });
    else if (!problems.isUnread(['mcp', name]))
      refuse('needs either "command" (with "env") or "url" (with "headers").');
  }
  return servers;
}

export function readSearch({ written: { search }, problems }: Draft): Loop['search'] {
  if (search?.provider === 'searxng' && !search.base_url && !problems.isUnread(['search'])) {
    problems.error(['search'], 'search needs "base_url", the address of your SearXNG.');
  }
  return search && { provider: search.provider, baseUrl: search.base_url, apiKeyEnv: search.api_key_env };
}

export function readApprovals(draft: Draft): Loop['approvals'] {
  const { require, allow, notify } = draft.written.approvals;
  for (const [key, tools] of Object.entries({ require, allow })) {
    for (const [index, tool] of tools.entries())
      isKnownTool(tool, ['approvals', key, index], `approvals.${key}`, draft);
  }
  return { require, allow, notify };
}
