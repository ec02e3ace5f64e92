/** Reads a loop's MCP servers. */
import { existsSync } from 'node:fs';
import type { FileMcpServer } from '../../protocol/loop-file-mcp.ts';
import { quote } from '../common/spelling.ts';
import { type Draft, resolveUserPath } from './draft.ts';
import type { Loop, McpServer } from './loop.ts';

const ONE_KIND = 'needs either "command" (with "args", "env" and "cwd") or "url" (with "headers" and "oauth").';

const isEmpty = (value: object | undefined) => Object.keys(value ?? {}).length === 0;

/** The server, or what is wrong with it. */
function readServer(written: FileMcpServer, folder: string): McpServer | string {
  const { command, args, env, cwd, url, headers = {}, oauth, type } = written;
  if (command && !url && !oauth && isEmpty(headers)) {
    if (type && type !== 'stdio') return `has type ${type}, which needs "url" in place of "command".`;
    const isLine = typeof command === 'string' && /\s/.test(command) && !existsSync(resolveUserPath(folder, command));
    if (isLine && isEmpty(args))
      return 'has a command line. "command" must be a list of the program and its arguments, such as [node, server.js], or the program alone, with "args".';
    return { command: [command, args ?? []].flat(), env: env ?? {}, ...(cwd && { cwd: resolveUserPath(folder, cwd) }) };
  }
  if (!url || command || cwd || !isEmpty(args) || !isEmpty(env)) return ONE_KIND;
  if (type === 'stdio') return 'has type stdio, which needs "command" in place of "url".';
  if (oauth && Object.keys(headers).some((name) => /^authorization$/i.test(name)))
    return 'has both "oauth" and an authorization header. Keep one.';
  if (oauth?.grant === 'client_credentials' && !oauth.client_secret) return 'needs oauth.client_secret for its grant.';
  if (oauth?.client_secret && !oauth.client_id) return 'needs oauth.client_id beside oauth.client_secret.';
  return { url, headers, ...(oauth && { oauth }), ...(type === 'sse' && { sse: true }) };
}

export function readMcpServers({ written, problems, folder }: Draft): Loop['mcp'] {
  const servers = new Map<string, McpServer>();
  const enabled = Object.entries(written.mcp).filter(([, { disabled }]) => !disabled);
  for (const [name, given] of enabled) {
    const refuse = (cause: string) => problems.error(['mcp', name], `MCP server ${quote(name)} ${cause}`);
    const [shorter] = enabled.find(([other]) => name.startsWith(`${other}.`)) ?? [];
    if (name.includes('*')) refuse('needs a name without *, since roles list its tools as <name>.<tool>.');
    if (shorter) refuse(`needs another name, since "${shorter}.*" would stand for its tools too.`);
    const server = readServer(given, folder);
    if (typeof server !== 'string') servers.set(name, server);
    else if (!problems.isSkipped(['mcp', name])) refuse(server);
  }
  return servers;
}
