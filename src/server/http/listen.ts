/** Puts an app on an address. */
import { once } from 'node:events';
import { createServer } from 'node:http';
import { isIPv6 } from 'node:net';
import { getRequestListener } from '@hono/node-server';
import { RefusedError } from '../../protocol/errors.ts';
import { messageOf } from '../../protocol/text.ts';
import type { App } from './app.ts';

/** Longer than load balancers keep an idle connection, so that they never send on one that is closing. */
const KEEP_ALIVE_MS = 65_000;
const IDLE_CHECK_MS = 20;

export interface Address {
  host: string;
  /** 0 is any free port. */
  port: number;
  /** Takes any free port while another program has that one. */
  orAnyPort?: boolean;
}

export interface Listener {
  url: string;
  /** Takes no more connections, and cuts the requests that are still open after `graceMs`. */
  close(graceMs?: number): Promise<void>;
}

function hostInUrl(host: string): string {
  if (host === '0.0.0.0' || host === '::') return 'localhost';
  return isIPv6(host) ? `[${host}]` : host;
}

export async function listen(app: App, { host, port, orAnyPort }: Address): Promise<Listener> {
  // By default the adapter would replace the process's `Request` and `Response`.
  const respond = getRequestListener(app.fetch, { overrideGlobalObjects: false, hostname: 'localhost' });
  const server = createServer({ keepAliveTimeout: KEEP_ALIVE_MS }, respond);
  const listenOn = async (some: number) => once(server.listen(some, host), 'listening');
  await listenOn(port)
    .catch((error) => (orAnyPort && error.code === 'EADDRINUSE' ? listenOn(0) : Promise.reject(error)))
    .catch((error) => {
      throw new RefusedError(`The server cannot listen there (${messageOf(error)}). Choose another port or host.`);
    });
  const bound = server.address();

  return {
    url: `http://${hostInUrl(host)}:${typeof bound === 'object' ? bound?.port : port}/`,
    async close(graceMs = 0) {
      const closed = new Promise((resolve) => server.close(resolve));
      const idle = setInterval(() => server.closeIdleConnections(), IDLE_CHECK_MS);
      const cut = setTimeout(() => server.closeAllConnections(), graceMs);
      await closed;
      clearInterval(idle);
      clearTimeout(cut);
    },
  };
}
