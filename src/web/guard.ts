/** Who may use the page. Any site that the user visits can send requests to loopback, so those are checked too. */
import { createHash, timingSafeEqual } from 'node:crypto';
import type { IncomingMessage } from 'node:http';
import ipaddr from 'ipaddr.js';

export interface Denial {
  status: 401 | 403;
  reason: string;
}

export const SAFETY_HEADERS = {
  'content-security-policy':
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; " +
    "form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'",
  'cross-origin-opener-policy': 'same-origin',
  'cross-origin-resource-policy': 'same-origin',
  'x-content-type-options': 'nosniff',
  'referrer-policy': 'same-origin',
  'cache-control': 'no-store',
};

export function isLoopback(host: string): boolean {
  const bare = host.replace(/^\[(.*)\]$/, '$1').toLowerCase();
  return bare === 'localhost' || (ipaddr.isValid(bare) && ipaddr.process(bare).range() === 'loopback');
}

const digest = (text: string) => createHash('sha256').update(text).digest();
const isSame = (a: string, b: string) => timingSafeEqual(digest(a), digest(b));

/** Browsers share cookies between ports, so the name keeps two servers on one machine apart. */
const cookieOf = (request: IncomingMessage, token: string) =>
  `loopwright-${request.socket.localPort}=${digest(`cookie ${token}`).toString('hex')}`;

export const signIn = (request: IncomingMessage, token: string): string =>
  `${cookieOf(request, token)}; Path=/; HttpOnly; SameSite=Lax`;

function hasToken(request: IncomingMessage, url: URL, token: string): boolean {
  const { cookie = '', authorization = '' } = request.headers;
  // An address reads a pasted `+`, which base64 has, as a space.
  const pasted = (text: string) => text.replaceAll('+', ' ');
  return (
    isSame(pasted(url.searchParams.get('token') ?? ''), pasted(token)) ||
    isSame(authorization, `Bearer ${token}`) ||
    cookie.split(/;\s*/).some((pair) => isSame(pair, cookieOf(request, token)))
  );
}

/** `url` has the request's Host. Without a token that must be loopback, which defeats DNS rebinding. */
export function checkAccess(request: IncomingMessage, url: URL, token: string | undefined): Denial | undefined {
  const { origin, 'sec-fetch-site': site = 'none' } = request.headers;
  if (token === undefined && !isLoopback(url.hostname))
    return { status: 403, reason: 'This page answers only as localhost. For another name, start it with --token.' };
  const isForeign = origin !== undefined && !(URL.canParse(origin) && new URL(origin).host === url.host);
  if (isForeign || (url.pathname.startsWith('/api/') && site !== 'same-origin' && site !== 'none'))
    return { status: 403, reason: 'Requests from other sites are refused.' };
  if (token !== undefined && !hasToken(request, url, token))
    return { status: 401, reason: 'This page needs its token. Add ?token=TOKEN to the address.' };
  return undefined;
}
