/** Answers with a stream of server-sent events. */
import { streamSSE } from 'hono/streaming';
import type { Exchange } from './app.ts';

/** Proxies close a connection that is silent for long. */
const KEEP_ALIVE_MS = 15_000;

/** Resolves once the client has room for more. */
export type SendEvent = (data: unknown, id?: string) => Promise<void>;

/** Aborts when the reply has ended, the client has left, or `closing` aborts. */
export function untilClosed({ env: { outgoing } }: Exchange, closing?: AbortSignal): AbortSignal {
  const closed = new AbortController();
  const abort = () => closed.abort();
  if (outgoing.destroyed || closing?.aborted) abort();
  outgoing.once('close', abort);
  closing?.addEventListener('abort', abort, { signal: closed.signal });
  return closed.signal;
}

/** The stream ends when `produce` resolves. It must not reject. */
export function streamEvents(c: Exchange, produce: (send: SendEvent) => Promise<void>): Response {
  if (c.req.method === 'HEAD') return c.body(null, 200, { 'content-type': 'text/event-stream' });
  // nginx would hold the events back.
  c.header('x-accel-buffering', 'no');
  return streamSSE(c, async (stream) => {
    const keepAlive = setInterval(() => void stream.write(':\n\n'), KEEP_ALIVE_MS);
    try {
      await produce((data, id) => stream.writeSSE({ data: JSON.stringify(data), id }));
    } finally {
      clearInterval(keepAlive);
    }
  });
}
