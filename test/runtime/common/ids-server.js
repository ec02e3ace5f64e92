/** An MCP server that writes 64-bit integers as JSON numbers, as one in Go or Python does. Run it for stdio. */
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';

const SCHEMA = '{"type": "object", "properties": {"limit": {"type": "integer", "maximum": 9223372036854775807}}}';
const RESULTS = {
  initialize: ({ protocolVersion }) =>
    JSON.stringify({ protocolVersion, capabilities: { tools: {} }, serverInfo: { name: 'ids', version: '1' } }),
  'tools/list': () => `{"tools": [{"name": "get", "inputSchema": ${SCHEMA}, "annotations": {"readOnlyHint": true}}]}`,
  'tools/call': (params) =>
    `{"content": [], "structuredContent": {"id": 1834567890123456789, "é": ${JSON.stringify(params.arguments)}}}`,
};

/** Undefined for a notification. */
export function replyTo(request) {
  const { id, method, params } = JSON.parse(request);
  return id === undefined
    ? undefined
    : `{"jsonrpc": "2.0", "id": ${JSON.stringify(id)}, "result": ${RESULTS[method]?.(params) ?? '{}'}}`;
}

if (process.argv[1] === fileURLToPath(import.meta.url))
  createInterface(process.stdin).on('line', (line) => replyTo(line) && console.log(replyTo(line)));
