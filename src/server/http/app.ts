/** What the service and the web page's server have in common: safe headers, and how errors are told. */
import type { HttpBindings } from '@hono/node-server';
import { type Context, Hono } from 'hono';
import { HTTPException } from 'hono/http-exception';
import type { ContentfulStatusCode } from 'hono/utils/http-status';
import type { Logger } from 'pino';
import { OutageError, RefusedError, UsageError } from '../../protocol/errors.ts';
import { messageOf } from '../../protocol/text.ts';

type Env = { Bindings: HttpBindings };
export type App = Hono<Env>;
export type Exchange = Context<Env>;

const SAFETY_HEADERS = {
  'content-security-policy':
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; " +
    "form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'",
  'cross-origin-opener-policy': 'same-origin',
  'cross-origin-resource-policy': 'same-origin',
  'x-content-type-options': 'nosniff',
  'referrer-policy': 'same-origin',
  'cache-control': 'no-store',
};

function statusOf(error: Error): ContentfulStatusCode {
  if (error instanceof HTTPException) return error.status;
  if (error instanceof UsageError) return 400;
  if (error instanceof OutageError) return 503;
  return error instanceof RefusedError ? 409 : 500;
}

export function newApp(
  log: Logger,
  refuse: (c: Exchange, status: ContentfulStatusCode, reason: string, error: Error) => Response,
): App {
  return new Hono<Env>()
    .use((c, next) => {
      for (const [name, value] of Object.entries(SAFETY_HEADERS)) c.env.outgoing.setHeader(name, value);
      return next();
    })
    .onError((error, c) => {
      const status = statusOf(error);
      if (status === 500 && !c.env.outgoing.destroyed) log.error({ err: error }, 'a request could not be served');
      return refuse(c, status, messageOf(error), error);
    });
}
