import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { loadLoop } from '../../../src/runtime/config/load.ts';
import { tempFolder } from '../../support/runtime.js';

const ref = (name) => `\${${name}}`;
const URL = 'http://127.0.0.1/mcp';
const FILES = { command: 'npx', args: ['-y', 'files'], env: { PORT: 8080 } };

function load(text, tools = []) {
  const file = join(tempFolder(), 'loop.yaml');
  writeFileSync(file, `name: l\nroles: [{ name: worker, model: large, tools: ${JSON.stringify(tools)} }]\n${text}`);
  return loadLoop(file, { env: { KEY: 'marker-key-1234' } });
}
/** As it is pasted: indented JSON, less its outer braces. */
const pasted = (block) =>
  JSON.stringify(block, null, 2)
    .slice(2, -2)
    .replace(/^ {2}/gm, '')
    .replace(/^([}\]]),/gm, '$1');
const servers = (mcpServers) => pasted({ mcpServers });

it.each([
  ['mcpServers', { mcpServers: { files: FILES } }],
  ['mcpServers under mcp', { mcp: { mcpServers: { files: FILES } } }],
  ["VS Code's servers", { servers: { files: { type: 'stdio', ...FILES } }, inputs: [] }],
  ["VS Code's settings", { mcp: { servers: { files: FILES } } }],
  ["Cline's keys", { mcpServers: { files: { ...FILES, disabled: false, autoApprove: [], transportType: 'stdio' } } }],
])('reads %s as it reads mcp', async (_, block) => {
  const own = await load('mcp: { files: { command: [npx, -y, files], env: { PORT: "8080" } } }', ['files.*']);
  const { mcp, definition, warnings } = await load(pasted(block), ['files.*']);
  expect([mcp, definition, warnings.length]).toEqual([own.mcp, own.definition, own.warnings.length]);
});

it('takes names as people write them, and a server that is named servers', async () => {
  const names = ['awslabs.docs-mcp-server', 'Brave Search', 'io.github.me/files', '地图'];
  const block = servers(Object.fromEntries(names.map((name) => [name, FILES])));
  const tools = names.map((name) => `${name}.*`);
  const loop = await load(`mcp: { servers: { command: x, env: {} } }\n${block}`, tools);
  expect([...loop.mcp.keys()]).toEqual(['servers', ...names]);
});

it('reads addresses, folders and variables, hides keys, and passes over a disabled server', async () => {
  const loop = await load(
    servers({
      a: { type: 'streamableHttp', serverUrl: URL, headers: { key: ref('env:KEY') }, alwaysAllow: ['x'] },
      b: { type: 'sse', url: URL, oauth: { clientId: 'app', callbackPort: 8123 } },
      c: { command: 'serve', args: [ref('workspaceFolder'), '--api-key', 'typed-key-5678'], cwd: 'sub' },
      d: { command: 'serve', env: { A: ref('UNSET') }, disabled: true },
    }),
  );
  expect(Object.fromEntries(loop.mcp)).toEqual({
    a: { url: URL, headers: { key: 'marker-key-1234' } },
    b: { url: URL, headers: {}, sse: true, oauth: { client_id: 'app', port: 8123 } },
    c: { command: ['serve', loop.folder, '--api-key', 'typed-key-5678'], env: {}, cwd: join(loop.folder, 'sub') },
  });
  expect(loop.secrets).toEqual(expect.arrayContaining(['marker-key-1234', 'typed-key-5678']));
  expect(loop.warnings).toContainEqual(expect.stringMatching(/"alwaysAllow" has no effect.*approvals.allow/));
});

it.each([
  [/:6: .*unknown key "arsg".*"args"/, servers({ a: { command: 'x', arsg: [] } })],
  [/:5: nobody can be asked for \$\{input:url\}/, servers({ a: { url: ref('input:url') } })],
  [/:4: .*type sse, which needs "url"/, servers({ a: { command: 'x', type: 'sse' } })],
  [/:3: .*lose its outer/, JSON.stringify({ mcpServers: { a: FILES } }, null, 2)],
  [/"a" is given twice/, `mcp: { a: { command: x } }\n${servers({ a: FILES })}`],
  [/"a.b" needs another name/, servers({ a: FILES, 'a.b': FILES })],
  [/needs oauth.client_secret/, servers({ a: { url: URL, oauth: { grant: 'client_credentials' } } })],
  [/"a.\*": its MCP server is disabled/, servers({ a: { ...FILES, disabled: true } })],
])('says %s', async (message, text) => {
  await expect(load(text, ['a.*'])).rejects.toThrow(message);
});
