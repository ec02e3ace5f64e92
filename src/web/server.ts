/** The page's HTTP server: its address, its routes, and how errors are told. */

import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import { isIPv6 } from 'node:net';
import { text } from 'node:stream/consumers';
import type { Logger } from 'pino';
import { z } from 'zod';
import { BOUNDS } from '../protocol/bounds.ts';
import { RefusedError, UsageError } from '../protocol/errors.ts';
import { parseExternalJson } from '../protocol/json.ts';
import { messageOf } from '../protocol/text.ts';
import { checked, type Runtime } from '../runtime/index.ts';
import { act } from './actions.ts';
import type { FeedEvent } from './api.ts';
import { feed } from './feed.ts';
import { checkAccess, isLoopback, SAFETY_HEADERS, signIn } from './guard.ts';
import { QUERIES, Task } from './queries.ts';
import { type Backend, type LoopSource, TaskRunner } from './runner.ts';

const DEFAULT_PORT = 4747;
const ASSET_FOLDER = new URL('../../dist/web/assets/', import.meta.url);
const PAGES = /^\/(inbox|tasks\/[^/]+)?$/;
const ASSETS = new Map([
  ['/assets/main.js', 'text/javascript'],
  ['/assets/main.css', 'text/css'],
  ['/assets/icon.svg', 'image/svg+xml'],
]);
const QUERY_ROUTES = new Map(Object.entries(QUERIES).map(([name, read]) => [`/api/${name}`, read]));

export interface PageOptions {
  runtime: Runtime;
  log: Logger;
  /** Without it, the page forks and runs nothing. */
  source?: LoopSource;
  by?: string;
  host?: string;
  /** 0 is any free port. So is the default, while another program has it. */
  port?: number;
  token?: string;
}

export interface Page {
  /** Without the token. */
  url: string;
  close(): Promise<void>;
}

function reply(response: ServerResponse, status: number, type: string, body: string | Buffer): void {
  response.writeHead(status, { 'content-type': type.startsWith('image/') ? type : `${type}; charset=utf-8` }).end(body);
}

const refuse = (response: ServerResponse, status: number, reason: string) =>
  reply(response, status, 'text/plain', reason);

async function stream(response: ServerResponse, task: string, backend: Backend): Promise<void> {
  const left = new AbortController();
  response.on('close', () => left.abort()).writeHead(200, { 'content-type': 'text/event-stream' });
  const send = (event: FeedEvent) => response.write(`data: ${JSON.stringify(event)}\n\n`);
  await feed(backend, task, send, left.signal).catch((error) => {
    if (!left.signal.aborted) send({ kind: 'gone', reason: messageOf(error) });
  });
  response.end();
}

async function post(request: IncomingMessage, response: ServerResponse, backend: Backend): Promise<void> {
  // A form on another site cannot send this type.
  if (!request.headers['content-type']?.startsWith('application/json')) return refuse(response, 415, 'Send JSON.');
  if (!(Number(request.headers['content-length']) <= BOUNDS.inputBytes))
    return refuse(response, 413, `A request must state its length, and be at most ${BOUNDS.inputBytes} bytes.`);
  reply(response, 200, 'application/json', JSON.stringify(await act(parseExternalJson(await text(request)), backend)));
}

/** Its type is one of four images' or plain text, so that a browser runs nothing in it. */
async function sendAttachment(response: ServerResponse, query: unknown, { runtime }: Backend): Promise<void> {
  const { task, hash } = checked(Task.extend({ hash: z.string() }), query);
  const { media_type, data } = await runtime.attachment(task, hash);
  reply(response, 200, media_type, data);
}

async function respond(request: IncomingMessage, response: ServerResponse, backend: Backend, token?: string) {
  const address = `http://${request.headers.host}${request.url}`;
  if (!request.url?.startsWith('/') || !URL.canParse(address)) return refuse(response, 400, 'That is no address.');
  const url = new URL(address);
  const denial = checkAccess(request, url, token);
  if (denial) return refuse(response, denial.status, denial.reason);

  const { pathname: path, searchParams } = url;
  if (request.method === 'POST' && path === '/api/act') return post(request, response, backend);
  if (request.method !== 'GET' && request.method !== 'HEAD') return refuse(response, 405, 'This address is only read.');
  const query = Object.fromEntries(searchParams);
  const [runQuery, type] = [QUERY_ROUTES.get(path), ASSETS.get(path)];
  if (path === '/api/feed') return stream(response, checked(Task, query).task, backend);
  if (path === '/api/attachment') return sendAttachment(response, query, backend);
  if (runQuery) return reply(response, 200, 'application/json', JSON.stringify(await runQuery(query, backend)));
  if (type) return reply(response, 200, type, await readFile(new URL(`..${path}`, ASSET_FOLDER)));
  if (!PAGES.test(path)) return refuse(response, 404, 'There is no such page.');
  if (token !== undefined && searchParams.has('token')) response.setHeader('set-cookie', signIn(request, token));
  reply(response, 200, 'text/html', await readFile(new URL('index.html', ASSET_FOLDER)));
}

function statusOf(error: unknown): number {
  if (error instanceof UsageError) return 400;
  return error instanceof RefusedError ? 409 : 500;
}

function hostInUrl(host: string): string {
  if (host === '0.0.0.0' || host === '::') return 'localhost';
  return isIPv6(host) ? `[${host}]` : host;
}

export async function servePage(options: PageOptions): Promise<Page> {
  const { runtime, log, source, by, host = '127.0.0.1', port, token } = options;
  if (!isLoopback(host) && token === undefined) {
    throw new UsageError(
      `On ${host}, other machines could read every task and approve tool calls. Give --token, or set LOOP_UI_TOKEN.`,
    );
  }
  const backend = { runtime, by, runner: new TaskRunner(runtime, log, source) };
  const server = createServer((request, response) => {
    for (const [name, value] of Object.entries(SAFETY_HEADERS)) response.setHeader(name, value);
    respond(request, response, backend, token).catch((error) => {
      const status = statusOf(error);
      if (status === 500 && server.listening) log.error({ err: error }, 'the page could not be served');
      refuse(response, status, messageOf(error));
    });
  });

  const listen = (on: number) => once(server.listen(on, host), 'listening');
  await listen(port ?? DEFAULT_PORT)
    .catch((error) => (port === undefined && error.code === 'EADDRINUSE' ? listen(0) : Promise.reject(error)))
    .catch((error) => {
      throw new RefusedError(`The page cannot listen there (${messageOf(error)}). Choose another port or host.`);
    });
  const bound = server.address();

  return {
    url: `http://${hostInUrl(host)}:${typeof bound === 'object' ? bound?.port : port}/`,
    async close() {
      const closed = new Promise((resolve) => server.close(resolve));
      server.closeAllConnections();
      backend.runner.close();
      await closed;
    },
  };
}
