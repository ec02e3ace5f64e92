/** MCP servers on loopback: one on the current SDK, and one of 2025 that answers as the test says. */
import { createMcpHandler } from '@modelcontextprotocol/server';
import { currentServer } from './current-server.js';
import { serve } from './harness.js';

export const bodyOf = async (request) => String(Buffer.concat(await request.toArray()));

/** A request listener that refuses every older revision. */
export function currentListener() {
  const handler = createMcpHandler(currentServer, { legacy: 'reject' });
  return async (request, response) => {
    const { method, headers, url } = request;
    const body = method === 'POST' ? await bodyOf(request) : undefined;
    const answer = await handler.fetch(new Request(`http://${headers.host}${url}`, { method, headers, body }));
    response.writeHead(answer.status, Object.fromEntries(answer.headers)).end(await answer.text());
  };
}

/** Each method gets the parameters and the response. If it gives no result, it has dealt with the response itself. */
export async function scriptedServer(methods) {
  const all = {
    initialize: ({ protocolVersion }) => ({
      protocolVersion,
      capabilities: { tools: {} },
      serverInfo: { name: 's', version: '1' },
    }),
    'tools/list': () => ({ tools: [{ name: 'act', inputSchema: { type: 'object' } }] }),
    ...methods,
  };
  const server = await serve(async (request, response) => {
    if (request.method !== 'POST') return response.writeHead(405).end();
    const { id, method, params } = JSON.parse(await bodyOf(request));
    if (id === undefined) return response.writeHead(202).end();
    const reply = all[method] ? { result: all[method](params, response) } : { error: { code: -32601, message: 'no' } };
    if (!reply.result && !reply.error) return;
    response.writeHead(200, { 'content-type': 'application/json' });
    response.end(JSON.stringify({ jsonrpc: '2.0', id, ...reply }));
  });
  return { ...server, loop: { mcp: { s: { url: server.url, headers: {} } }, listed: ['s.*'] } };
}
