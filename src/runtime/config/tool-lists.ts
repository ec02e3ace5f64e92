/** Checks the lists of tools in a loop file: that each tool exists, and that its role may hold it. */

import type { RoleSpec } from '../../protocol/definition.ts';
import type { FileRole } from '../../protocol/loop-file-roles.ts';
import { productOf } from '../../protocol/role-kinds.ts';
import { BUILT_IN_TOOLS, type BuiltInTraits } from '../../protocol/tool-names.ts';
import { nearest, quote, suggest } from '../common/spelling.ts';
import type { Draft } from './draft.ts';
import type { KeyPath } from './problems.ts';

export const ORCHESTRATOR_TOOLS = ['dispatch', 'query_state'];

/** Undefined for an MCP server's tool, and for a user's, even one with a built-in's name. */
export function builtInTraitsOf(tool: string, { code }: Draft): BuiltInTraits | undefined {
  return code.tools.has(tool) ? undefined : BUILT_IN_TOOLS.get(tool);
}

/** Reports the tool if the loop has none of that name. Only a running server knows its own tools. */
export function checkToolExists(
  tool: string,
  path: KeyPath,
  referrer: string,
  { written, code, problems }: Draft,
): boolean {
  const servers = Object.keys(written.mcp);
  const isServed = servers.some(
    (server) => tool.startsWith(`${server}.`) && /^(\*|[^*]+)$/.test(tool.slice(server.length + 1)),
  );
  if (isServed || code.tools.has(tool) || BUILT_IN_TOOLS.has(tool)) return true;

  const builtIn = [...BUILT_IN_TOOLS].flatMap(([name, { only }]) => (only === 'analyst' ? [] : name));
  const [, served = '*'] = tool.match(/\.([^*]+)$/) ?? [];
  const choices = [...code.tools.keys(), ...builtIn, ...servers.map((server) => `${server}.${served}`)];
  const mayExist = problems.isSkipped(['modules']) || (tool.includes('.') && problems.isSkipped(['mcp']));
  if (mayExist && !nearest(tool, builtIn)) return false;
  const advice = /[,，\s]/.test(tool)
    ? 'Write a list with plain commas: [read_file, write_file].'
    : suggest(tool, choices);
  problems.error(path, `${referrer} lists unknown tool ${quote(tool)}. ${advice}`);
  return false;
}

function whyToolIsForbidden(tool: string, kind: RoleSpec['kind'], draft: Draft): string | undefined {
  const traits = builtInTraitsOf(tool, draft);
  const own = draft.code.tools.get(tool);
  const servers = Object.entries(draft.written.mcp).filter(([server]) => tool.startsWith(`${server}.`));
  if (!own && servers.length > 0 && servers.every(([, { disabled }]) => disabled))
    return 'its MCP server is disabled. Enable the server, or take the tool off.';
  if (productOf(kind) === 'move' && traits?.only !== 'orchestrator') {
    return `an orchestrator holds only ${ORCHESTRATOR_TOOLS.join(' and ')}. Give the tool to an executor.`;
  }
  if (traits?.only && traits.only !== kind) return `only an ${traits.only} holds it.`;
  if (productOf(kind) !== 'verdict') return undefined;
  if (traits?.writes) return 'a validator holds nothing that writes. Take it off, or run it as one of its "checks".';
  if (own && own.effect !== 'read') {
    return `a validator holds nothing that writes. If the tool only reads, give it effect: 'read'.`;
  }
  return undefined;
}

/** `path` leads to the role. */
export function checkRoleTools({ name, tools }: FileRole, kind: RoleSpec['kind'], path: KeyPath, draft: Draft): void {
  for (const [index, tool] of tools.entries()) {
    const at = [...path, 'tools', index];
    const reason = checkToolExists(tool, at, `role ${quote(name)}`, draft) && whyToolIsForbidden(tool, kind, draft);
    if (reason) draft.problems.error(at, `role ${quote(name)} may not hold ${quote(tool)}: ${reason}`);
  }
}
