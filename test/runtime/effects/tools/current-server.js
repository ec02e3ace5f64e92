/** An MCP server on the current SDK. Run it for stdio: with the argument `reject` it speaks only the current revision. */
import { fileURLToPath } from 'node:url';
import { McpServer } from '@modelcontextprotocol/server';
import { serveStdio } from '@modelcontextprotocol/server/stdio';
import { z } from 'zod';

export function currentServer({ era, requestInfo }) {
  const server = new McpServer({ name: 'current', version: '1' });
  const text = (value) => ({ content: [{ type: 'text', text: value }] });
  const inputSchema = z.object({ region: z.string().meta({ 'x-mcp-header': 'Region' }) });
  server.registerTool('era', { inputSchema }, ({ region }) => text(`${era} in ${region}`));
  server.registerTool('whoami', { annotations: { readOnlyHint: true } }, () =>
    text(`you sent ${requestInfo?.headers.get('authorization')}`),
  );
  return server;
}

if (process.argv[1] === fileURLToPath(import.meta.url)) serveStdio(currentServer, { legacy: process.argv[2] });
