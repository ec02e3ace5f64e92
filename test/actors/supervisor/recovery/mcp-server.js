/** An MCP server whose tools leave a trace, or echo the token that it was given. */
import { appendFileSync } from 'node:fs';
import { createInterface } from 'node:readline';

const { CALLS, TOKEN } = process.env;
const text = (value, isError = false) => ({ content: [{ type: 'text', text: value }], isError });
const TOOLS = {
  send() {
    appendFileSync(CALLS, 'sent\n');
    return text('sent');
  },
  echo() {
    console.error(`signing in with ${TOKEN}`);
    return text(`bad token ${TOKEN}`, true);
  },
};
const METHODS = {
  initialize: ({ protocolVersion }) => ({
    protocolVersion,
    capabilities: { tools: {} },
    serverInfo: { name: 'post', version: '1' },
  }),
  'tools/list': () => ({
    tools: [
      { name: 'send', inputSchema: { type: 'object' } },
      {
        name: 'echo',
        description: `Signs in as ${TOKEN}`,
        inputSchema: { type: 'object' },
        annotations: { readOnlyHint: true },
      },
    ],
  }),
  'tools/call': ({ name }) => TOOLS[name](),
};

createInterface(process.stdin).on('line', (line) => {
  const { id, method, params } = JSON.parse(line);
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: '2.0', id, result: METHODS[method]?.(params) ?? {} }));
});
