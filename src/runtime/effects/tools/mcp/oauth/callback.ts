/** Listens on loopback for the browser's return from an authorization server. */
import { randomUUID } from 'node:crypto';
import { EventEmitter, once } from 'node:events';
import { createServer } from 'node:http';

export interface Callback {
  url: string;
  /** A request without it is not this sign-in's, and is turned away. */
  state: string;
  /** The query of the first request that has the state. */
  wait(signal: AbortSignal): Promise<URLSearchParams>;
  close(): void;
}

export async function listenForCallback(port = 0): Promise<Callback> {
  const state = randomUUID();
  const events = new EventEmitter();
  let query: URLSearchParams | undefined;
  const server = createServer((request, response) => {
    const params = new URLSearchParams(request.url?.split('?').slice(1).join('?'));
    const isOurs = params.get('state') === state;
    response.writeHead(isOurs ? 200 : 400, { 'content-type': 'text/plain; charset=utf-8', connection: 'close' });
    if (!isOurs) return void response.end('This is not the sign-in that Loopwright is waiting for.');
    response.end('You can close this page. Loopwright says in the terminal whether you are signed in.', () => {
      query ??= params;
      events.emit('returned');
    });
  });
  await once(server.listen(port, '127.0.0.1'), 'listening');
  const address = server.address();
  return {
    url: `http://127.0.0.1:${typeof address === 'object' ? address?.port : port}/callback`,
    state,
    async wait(signal) {
      while (!query) await once(events, 'returned', { signal });
      return query;
    },
    close: () => server.close().closeAllConnections(),
  };
}
