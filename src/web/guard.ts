/** Who may use the page: on loopback anyone but other sites, and with a token, whoever has it or its cookie. */
import { HTTPException } from 'hono/http-exception';
import type { Exchange } from '../server/http/app.ts';
import { digest, hasBearerToken, isSameSecret, refuseOtherSites, requireLoopbackName } from '../server/http/guard.ts';

/** Browsers share cookies between ports, so the name keeps two servers on one machine apart. */
const cookieOf = ({ env }: Exchange, token: string) =>
  `loopwright-${env.incoming.socket.localPort}=${digest(`cookie ${token}`).toString('hex')}`;

export const signIn = (c: Exchange, token: string): void =>
  c.header('set-cookie', `${cookieOf(c, token)}; Path=/; HttpOnly; SameSite=Lax`);

function hasToken(c: Exchange, token: string): boolean {
  // An address reads a pasted `+`, which base64 has, as a space.
  const pasted = (text: string) => text.replaceAll('+', ' ');
  return (
    isSameSecret(pasted(c.req.query('token') ?? ''), pasted(token)) ||
    hasBearerToken(c, token) ||
    (c.req.header('cookie') ?? '').split(/;\s*/).some((pair) => isSameSecret(pair, cookieOf(c, token)))
  );
}

export function checkAccess(c: Exchange, token: string | undefined): void {
  if (token === undefined) requireLoopbackName(c, 'start it with --token');
  refuseOtherSites(c, { allowLinks: !c.req.path.startsWith('/api/') });
  if (token !== undefined && !hasToken(c, token))
    throw new HTTPException(401, { message: 'This page needs its token. Add ?token=TOKEN to the address.' });
}
