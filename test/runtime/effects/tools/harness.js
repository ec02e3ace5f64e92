/** A toolRegistry over a loop built by hand, and loopback servers. Both end with the test. */
import { once } from 'node:events';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { onTestFinished } from 'vitest';
import { openToolRegistry } from '../../../../src/runtime/effects/tools/registry.ts';

export const tool = (name, run, rest = {}) => ({ name, description: name, run, ...rest });

export async function open({ tools = [], listed = [], kind = 'executor', mcp = {}, site = {}, ...rest } = {}) {
  const names = [...tools.map(({ name }) => name), ...listed];
  const role = { tools: names, checks: [], sandbox: { network: false, env: [], read: [], write: [] } };
  const loop = {
    definition: { roles: [{ name: 'worker', kind }] },
    folder: tmpdir(),
    env: {},
    secrets: [],
    roles: new Map([['worker', role]]),
    tools: new Map(tools.map((each) => [each.name, each])),
    mcp: new Map(Object.entries(mcp)),
    approvals: { require: [], allow: [] },
    fetch: { allow: [] },
    ...rest,
  };
  const logged = [];
  const record = (fields) => logged.push(fields);
  const toolRegistry = openToolRegistry(loop, { log: { debug: record, warn: record } });
  onTestFinished(() => toolRegistry.close());
  const toolSet = await toolRegistry.toolSet(names, role);
  const base = { loop, role, taskId: 't1', idempotencyKey: 'k1', input: null, ...site };

  async function call(name, args = {}, { timeoutMs = 60_000, ...where } = {}) {
    return toolSet.run(
      await toolSet.validate(name, args),
      { ...base, signal: new AbortController().signal, ...where },
      timeoutMs,
    );
  }
  return { toolRegistry, role, toolSet, call, logged };
}

export async function serve(handler) {
  const requests = [];
  const server = createServer((request, response) => {
    requests.push(request);
    handler(request, response);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const close = () => {
    server.closeAllConnections();
    return new Promise((resolve) => server.close(resolve));
  };
  onTestFinished(close);
  const { port } = server.address();
  return { port, host: `127.0.0.1:${port}`, url: `http://127.0.0.1:${port}`, requests, close };
}
