/** Serves a loop's roles, and offers it as an MCP tool on standard input and output. */

import { setMaxListeners } from 'node:events';
import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import { serveStdio } from '@modelcontextprotocol/server/stdio';
import { type Loop, type Runtime, type ServeOptions, type Service, unreleased } from '../../runtime/index.ts';
import { mcpServerOf } from './tool.ts';

/** How long the calls that are open get to say where their tasks stand. */
const LAST_REPLIES_MS = 3000;

/** It also stops when standard input ends, and hands its work back at once: the client will not wait for long. */
export async function serveMcp(runtime: Runtime, loop: Loop, options?: ServeOptions): Promise<Service> {
  const service = await runtime.serve(loop, options);
  const closing = new AbortController();
  setMaxListeners(0, closing.signal);
  const clientLeft = () => {
    closing.abort();
    void service.stop({ drain: '0s' });
  };
  process.stdin.once('end', clientLeft).once('close', clientLeft);
  const calls = new Set<Promise<unknown>>();
  const hosting = { runtime, loop, closing: closing.signal };
  const connection = serveStdio(() => mcpServerOf(hosting, { canCancel: true, calls }), {
    onerror: (error) => runtime[unreleased].log.warn({ problem: error.message }, 'an MCP message could not be used'),
  });
  const closed = service.closed.finally(async () => {
    closing.abort();
    process.stdin.off('end', clientLeft).off('close', clientLeft);
    await Promise.race([Promise.allSettled(calls), sleep(LAST_REPLIES_MS, undefined, { ref: false })]);
    await nextTurn();
    await connection.close();
  });
  closed.catch(() => {});
  return { stop: (given) => service.stop(given).then(() => closed), closed };
}
