/** The page's HTTP server: its address and its routes. */
import { readFile } from 'node:fs/promises';
import type { Logger } from 'pino';
import { z } from 'zod';
import { BOUNDS } from '../protocol/bounds.ts';
import { UsageError } from '../protocol/errors.ts';
import { messageOf } from '../protocol/text.ts';
import { checked, type Runtime, unreleased } from '../runtime/index.ts';
import { type App, type Exchange, newApp } from '../server/http/app.ts';
import { readJson } from '../server/http/body.ts';
import { streamEvents, untilClosed } from '../server/http/events.ts';
import { isLoopback } from '../server/http/guard.ts';
import { listen } from '../server/http/listen.ts';
import { act } from './actions.ts';
import type { FeedEvent } from './api.ts';
import { feed } from './feed.ts';
import { checkAccess, signIn } from './guard.ts';
import { QUERIES, Task } from './queries.ts';
import { type Backend, type LoopSource, TaskRunner } from './runner.ts';

const DEFAULT_PORT = 4747;
const ASSET_FOLDER = new URL('../../dist/web/assets/', import.meta.url);
const PAGES = ['/', '/inbox', '/workers', '/tasks/:id'];
const ASSETS = { 'main.js': 'text/javascript', 'main.css': 'text/css', 'icon.svg': 'image/svg+xml' };

export interface PageOptions {
  runtime: Runtime;
  log: Logger;
  /** Without it, the page forks and runs nothing. */
  source?: LoopSource;
  by?: string;
  /** Added to the commands that the page suggests. */
  busFlags?: string[];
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

const queryOf = ({ req }: Exchange) => Object.fromEntries(new URL(req.url).searchParams);

const sendBytes = (c: Exchange, type: string, bytes: Uint8Array) =>
  c.body(new Uint8Array(bytes), 200, { 'content-type': type.startsWith('image/') ? type : `${type}; charset=utf-8` });

const sendAsset = async (c: Exchange, name: string, type: string) =>
  sendBytes(c, type, await readFile(new URL(name, ASSET_FOLDER)));

function sendFeed(c: Exchange, backend: Backend): Response {
  const [{ task }, left] = [checked(Task, queryOf(c)), untilClosed(c)];
  return streamEvents(c, (send: (event: FeedEvent) => Promise<void>) =>
    feed(backend, task, send, left).catch((error) => send({ kind: 'gone', reason: messageOf(error) })),
  );
}

/** Its type is one of four images' or plain text, so that a browser runs nothing in it. */
async function sendAttachment(c: Exchange, { runtime }: Backend): Promise<Response> {
  const { task, hash } = checked(Task.extend({ hash: z.string() }), queryOf(c));
  const { media_type, data } = await runtime.attachment(task, hash);
  return sendBytes(c, media_type, data);
}

function routes(backend: Backend, log: Logger, token: string | undefined): App {
  const app = newApp(log, (c, status, reason) => c.text(reason, status));
  app.use((c, next) => {
    checkAccess(c, token);
    return next();
  });
  app.post('/api/act', async (c) => c.json(await act(await readJson(c, BOUNDS.inputBytes), backend)));
  app.get('/api/feed', (c) => sendFeed(c, backend));
  app.get('/api/attachment', (c) => sendAttachment(c, backend));
  for (const [name, read] of Object.entries<(query: unknown, backend: Backend) => Promise<object | null>>(QUERIES))
    app.get(`/api/${name}`, async (c) => c.json(await read(queryOf(c), backend)));
  for (const [name, type] of Object.entries(ASSETS)) app.get(`/assets/${name}`, (c) => sendAsset(c, name, type));
  app.on('GET', PAGES, (c) => {
    if (token !== undefined && 'token' in queryOf(c)) signIn(c, token);
    return sendAsset(c, 'index.html', 'text/html');
  });
  app.get('*', (c) => c.text('There is no such page.', 404));
  return app.all('*', (c) => c.text('This address is only read.', 405));
}

export async function servePage(options: PageOptions): Promise<Page> {
  const { runtime, log, source, by, busFlags = [], host = '127.0.0.1', port, token } = options;
  if (!isLoopback(host) && token === undefined) {
    throw new UsageError(
      `On ${host}, other machines could read every task and approve tool calls. Give --token, or set LOOP_UI_TOKEN.`,
    );
  }
  const list = await runtime[unreleased].liveList();
  const backend = { runtime, list, by, busFlags, runner: new TaskRunner(runtime, log, source) };
  const address = { host, port: port ?? DEFAULT_PORT, orAnyPort: port === undefined };
  const { url, close } = await listen(routes(backend, log, token), address);
  return {
    url,
    close() {
      backend.runner.close();
      return close();
    },
  };
}
