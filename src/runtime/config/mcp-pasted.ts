/** Rewrites MCP servers that were pasted from another client's settings as the `mcp` section, before it is parsed. */
import { isObject } from '../../protocol/json.ts';
import { quote } from '../common/spelling.ts';
import type { Draft } from './draft.ts';
import { mapStrings } from './environment.ts';
import type { KeyPath } from './problems.ts';

type Context = Pick<Draft, 'problems' | 'folder' | 'env'>;
type Fields = Record<string, unknown>;

/** What Claude and Cursor, and VS Code, call the map of servers. */
const WRAPPERS = ['mcpServers', 'servers'];

const KEY_SPELLINGS: Record<string, string> = {
  serverUrl: 'url',
  httpUrl: 'url',
  transport: 'type',
  transportType: 'type',
  environment: 'env',
};
const OAUTH_SPELLINGS: Record<string, string> = {
  clientId: 'client_id',
  clientSecret: 'client_secret',
  callbackPort: 'port',
};
const TYPE_SPELLINGS = new Map([
  ['streamablehttp', 'http'],
  ['streamable_http', 'http'],
  ['remote', 'http'],
  ['local', 'stdio'],
]);

/** Other clients' keys, with what does their job here. Those with no advice only describe the server. */
const FOREIGN_KEYS = [
  { keys: ['autoApprove', 'alwaysAllow', 'trust'], advice: 'List tools under approvals.allow.' },
  { keys: ['tools', 'includeTools', 'excludeTools', 'disabledTools'], advice: "A role's tools say which it holds." },
  { keys: ['timeout'], advice: 'Set limits.tool_timeout.' },
  { keys: ['envFile'], advice: `Put the variables in .env beside the loop file, and name them in "env" as \${NAME}.` },
  { keys: ['name', 'description', 'version', 'gallery'] },
];

/** A server may itself be named `servers`. Its `command` or `url` is then no map, as all of a wrapper's values are. */
const isMapOfServers = (value: unknown): value is Fields =>
  isObject(value) && Object.keys(value).length > 0 && Object.values(value).every(isObject);

function respell(fields: Fields, spellings: Record<string, string>): void {
  for (const [theirs, ours] of Object.entries(spellings)) {
    if (!(theirs in fields) || ours in fields) continue;
    fields[ours] = fields[theirs];
    delete fields[theirs];
  }
}

/** VS Code's and Cursor's variables. */
function rewriteVariables(value: string, path: KeyPath, context: Context): string {
  const [asked] = /(?<!\$)\$\{input:[^}]*\}/.exec(value) ?? [];
  if (asked) {
    context.problems.error(path, `nobody can be asked for ${asked}. Write \${NAME}, and put NAME in .env.`);
    context.problems.markSkipped(path);
  }
  return value
    .replace(/(?<!\$)\$\{env:(\w+)\}/g, (_, name) => `\${${name}}`)
    .replace(/(?<!\$)\$\{workspaceFolder\}/g, () => context.env.workspaceFolder || context.folder);
}

function rewriteServer(name: string, server: unknown, context: Context): unknown {
  if (!isObject(server)) return server;
  // Its variables need not be set.
  if (server.disabled === true || server.enabled === false) return { disabled: true };
  if (server.enabled === true) delete server.enabled;
  respell(server, KEY_SPELLINGS);
  if (isObject(server.oauth)) respell(server.oauth, OAUTH_SPELLINGS);
  if (typeof server.type === 'string')
    server.type = TYPE_SPELLINGS.get(server.type.toLowerCase()) ?? server.type.toLowerCase();
  for (const { keys, advice } of FOREIGN_KEYS) {
    for (const key of keys.filter((each) => each in server)) {
      if (advice && String(server[key]) !== '')
        context.problems.warn(['mcp', name, key], `MCP server ${quote(name)}: ${quote(key)} has no effect. ${advice}`);
      delete server[key];
    }
  }
  return mapStrings(server, ['mcp', name], (text, path) => rewriteVariables(text, path, context));
}

/** Takes each wrapper out of its holder, with the `inputs` that VS Code keeps beside it. */
function takeWrapped(holder: Fields, at: KeyPath): [KeyPath, Fields][] {
  return WRAPPERS.flatMap((key) => {
    const servers = holder[key];
    if (!isObject(servers) || !(isMapOfServers(servers) || (key === 'mcpServers' && at.length === 0))) return [];
    delete holder[key];
    if (Array.isArray(holder.inputs)) delete holder.inputs;
    return [[[...at, key], servers]];
  });
}

/** Changes `root`. */
export function gatherMcpServers(root: Fields, context: Context): void {
  const { problems } = context;
  const own = root.mcp || {};
  if (!isObject(own)) return;
  const wrapped = [...takeWrapped(root, []), ...takeWrapped(own, ['mcp'])];
  const servers = new Map(Object.entries(own));
  for (const [at, block] of wrapped) {
    for (const [name, server] of Object.entries(block)) {
      if (servers.has(name)) problems.error([...at, name], `MCP server ${quote(name)} is given twice. Keep one.`);
      servers.set(name, server);
      problems.markMoved(['mcp', name], [...at, name]);
    }
  }
  root.mcp = Object.fromEntries([...servers].map(([name, server]) => [name, rewriteServer(name, server, context)]));
}
