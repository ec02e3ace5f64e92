/** Serves a loop's roles together with its HTTP API, and drains both in order. */
import { setMaxListeners } from 'node:events';
import { createMcpHandler } from '@modelcontextprotocol/server';
import { HTTPException } from 'hono/http-exception';
import { z } from 'zod';
import { NoSuchTaskError, TakenIdError, UsageError } from '../protocol/errors.ts';
import { checked, checkLoop, durationOf, type Loop, type Runtime, unreleased } from '../runtime/index.ts';
import type { Hosting } from './hosting.ts';
import { type App, type Exchange, newApp } from './http/app.ts';
import { readBody } from './http/body.ts';
import { untilClosed } from './http/events.ts';
import { hasBearerToken, isLoopback, refuseOtherSites, requireLoopbackName } from './http/guard.ts';
import { listen } from './http/listen.ts';
import { mcpServerOf } from './mcp/tool.ts';
import { type Metrics, openMetrics } from './metrics.ts';
import type { HttpOptions, HttpService } from './options.ts';
import { probe } from './probe.ts';
import { addTaskRoutes, MAX_REQUEST_BYTES } from './tasks.ts';

const PING_MS = 2000;
/** For the requests that are in flight once the work has drained. */
const CLOSE_GRACE_MS = 3000;
/** Orchestrators and load balancers send these without a token, and they tell nothing of any task. */
const PROBES = ['/healthz', '/readyz'];

const PORT = 'the port must be a whole number from 0 to 65535';
const Options = z.strictObject({
  port: z.int(PORT).min(0, PORT).max(65_535, PORT),
  host: z.string().min(1, 'the host is empty').default('127.0.0.1'),
  token: z.string().min(1, 'the token is empty').optional(),
  roles: z.array(z.string()).optional(),
  concurrency: z.number().optional(),
});

type Phase = 'starting' | 'ready' | 'draining';

function checkAccess(c: Exchange, token: string | undefined): void {
  if (token === undefined) requireLoopbackName(c, 'set LOOP_HTTP_TOKEN');
  refuseOtherSites(c);
  if (token === undefined || PROBES.includes(c.req.path) || hasBearerToken(c, token)) return;
  c.header('www-authenticate', 'Bearer');
  throw new HTTPException(401, { message: 'Send the token, in the header "Authorization: Bearer TOKEN".' });
}

function addMonitoring(app: App, { runtime }: Hosting, metrics: Metrics, phase: () => Phase): void {
  const ping = probe(() => runtime[unreleased].ping().then(() => true), PING_MS);
  app.get('/healthz', (c) => c.json({ status: 'alive' }));
  app.get('/readyz', async (c) => {
    const status = phase() === 'ready' && !(await ping()) ? 'the bus does not answer' : phase();
    return c.json({ status }, status === 'ready' ? 200 : 503);
  });
  app.get('/metrics', async (c) => c.body(await metrics.scrape(), 200, { 'content-type': metrics.contentType }));
}

function addMcp(app: App, hosting: Hosting): void {
  // Before the revision of 2026, a connection that breaks does not mean that its call is cancelled.
  const { fetch } = createMcpHandler(({ era }) => mcpServerOf(hosting, { canCancel: era === 'modern' }), {
    maxRequestBodySize: MAX_REQUEST_BYTES,
  });
  app.all('/mcp', async (c) => {
    const { url, method } = c.req;
    const body = method === 'POST' ? await readBody(c, MAX_REQUEST_BYTES) : undefined;
    return fetch(new Request(url, { method, headers: c.req.header(), body, signal: untilClosed(c) }));
  });
}

function routes(hosting: Hosting, token: string | undefined, metrics: Metrics, phase: () => Phase): App {
  const app = newApp(hosting.runtime[unreleased].log, (c, status, reason, error) => {
    if (error instanceof NoSuchTaskError) return c.json({ error: reason }, 404);
    return c.json({ error: reason }, error instanceof TakenIdError ? 409 : status);
  });
  app.use((c, next) => {
    checkAccess(c, token);
    return next();
  });
  addMonitoring(app, hosting, metrics, phase);
  addTaskRoutes(app, hosting);
  addMcp(app, hosting);
  for (const { path, method } of app.routes.filter((route) => route.method !== 'ALL'))
    app.all(path, (c) => c.json({ error: `This address takes ${method}.` }, 405, { allow: method }));
  return app.notFound((c) => c.json({ error: 'There is no such route.' }, 404));
}

export async function serveHttp(runtime: Runtime, loop: Loop, options: HttpOptions): Promise<HttpService> {
  checkLoop(loop);
  const {
    host,
    port,
    token = loop.env.LOOP_HTTP_TOKEN?.trim() || undefined,
    ...serving
  } = checked(Options, options ?? {});
  if (!isLoopback(host) && token === undefined) {
    throw new UsageError(
      `On ${host}, other machines could read every task and approve tool calls. Set LOOP_HTTP_TOKEN to a secret.`,
    );
  }
  let phase: Phase = 'starting';
  const closing = new AbortController();
  setMaxListeners(0, closing.signal);
  const metrics = openMetrics(runtime, loop);
  const app = routes({ runtime, loop, closing: closing.signal }, token, metrics, () => phase);
  // The port comes first: a process that cannot have it must not take work.
  const listener = await listen(app, { host, port }).catch((error) => {
    metrics.close();
    throw error;
  });
  async function close(): Promise<void> {
    phase = 'draining';
    closing.abort();
    await listener.close(CLOSE_GRACE_MS);
    metrics.close();
  }
  const service = await runtime.serve(loop, serving).catch(async (error) => {
    await close();
    throw error;
  });
  phase = 'ready';
  const closed = service.closed.finally(close);
  closed.catch(() => {});

  return {
    url: listener.url,
    closed,
    async stop({ drain } = {}) {
      if (drain !== undefined) durationOf('drain', drain);
      phase = 'draining';
      await service.stop({ drain });
      await closed.catch(() => {});
    },
  };
}
