/** An MCP server that misbehaves on request. It outlives its input and ignores SIGTERM, as careless servers do. */
import { appendFileSync, closeSync } from 'node:fs';
import { createInterface } from 'node:readline';

const { PIDS, HANDSHAKE, TOKEN } = process.env;
process.on('SIGTERM', () => {});
setInterval(() => {}, 1000);
appendFileSync(PIDS, `${process.ppid}\n${process.pid}\n`);
console.log('a banner that is not JSON');

const text = (value, isError = false) => ({ result: { content: [{ type: 'text', text: String(value) }], isError } });
const TOOLS = {
  pid: () => text(process.pid),
  refuse: () => text(`bad token ${TOKEN}`, true),
  ignore() {},
  freeze: () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0),
  exit() {
    console.error(`dying with ${TOKEN}`);
    process.exit(1);
  },
  hang_up: () => closeSync(1),
};
const specs = Object.keys(TOOLS).map((name) => ({ name, inputSchema: { type: 'object' } }));
const METHODS = {
  initialize: ({ protocolVersion }) =>
    HANDSHAKE === 'fail'
      ? { error: { code: -32603, message: 'no licence' } }
      : { result: { protocolVersion, capabilities: { tools: {} }, serverInfo: { name: 'faulty', version: '1' } } },
  // As some older programs do, on any request that comes before `initialize`.
  'server/discover': () => (HANDSHAKE === 'strict' ? process.exit(1) : { error: { code: -32601, message: 'unknown' } }),
  ping: () => ({ result: {} }),
  'tools/list': ({ cursor }) => ({
    result: cursor ? { tools: specs.slice(2) } : { tools: specs.slice(0, 2), nextCursor: 'rest' },
  }),
  'tools/call': ({ name }) => TOOLS[name](),
};

createInterface(process.stdin).on('line', (line) => {
  const { id, method, params } = JSON.parse(line);
  const reply = METHODS[method]?.(params);
  if (reply) console.log(JSON.stringify({ jsonrpc: '2.0', id, ...reply }));
});
