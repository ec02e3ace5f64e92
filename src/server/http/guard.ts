/** Who may be answered. Any site that the user visits can send requests to loopback, so those are checked too. */
import { createHash, timingSafeEqual } from 'node:crypto';
import type { Context } from 'hono';
import { HTTPException } from 'hono/http-exception';
import ipaddr from 'ipaddr.js';

export function isLoopback(host: string): boolean {
  const bare = host.replace(/^\[(.*)\]$/, '$1').toLowerCase();
  return bare === 'localhost' || (ipaddr.isValid(bare) && ipaddr.process(bare).range() === 'loopback');
}

export const digest = (text: string): Buffer => createHash('sha256').update(text).digest();
export const isSameSecret = (a: string, b: string): boolean => timingSafeEqual(digest(a), digest(b));

export function hasBearerToken({ req }: Context, token: string): boolean {
  return isSameSecret(/^bearer +(.*)$/i.exec(req.header('authorization') ?? '')?.[1] ?? '', token);
}

/** For a server without a token, this defeats DNS rebinding. */
export function requireLoopbackName({ req }: Context, advice: string): void {
  if (!isLoopback(new URL(req.url).hostname))
    throw new HTTPException(403, { message: `This server answers only as localhost. For another name, ${advice}.` });
}

/** `allowLinks` lets in a visitor who follows a link from another site. */
export function refuseOtherSites({ req }: Context, { allowLinks = false } = {}): void {
  const [origin, site = 'none'] = [req.header('origin'), req.header('sec-fetch-site')];
  const isForeign = origin !== undefined && !(URL.canParse(origin) && new URL(origin).host === new URL(req.url).host);
  if (isForeign || (!allowLinks && site !== 'same-origin' && site !== 'none'))
    throw new HTTPException(403, { message: 'Requests from other sites are refused.' });
}
