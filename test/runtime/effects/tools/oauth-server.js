/** An MCP server behind OAuth, with its authorization server. It checks PKCE, and a refresh token is good for one use. */
import { createHash, randomUUID } from 'node:crypto';
import { serve } from './harness.js';
import { bodyOf, currentListener } from './mcp-harness.js';

export const MACHINE = { client_id: 'machine', client_secret: 'marker-secret-1234' };

export async function protectedServer() {
  const state = { access: new Set(), refresh: new Set(), codes: new Map(), grants: [], isDown: false };
  const mcp = currentListener();
  const isGranted = {
    authorization_code: (form) =>
      state.codes.get(form.code) === createHash('sha256').update(form.code_verifier).digest('base64url'),
    refresh_token: (form) => state.refresh.delete(form.refresh_token),
    client_credentials: (_, { authorization }) => authorization === `Basic ${btoa(Object.values(MACHINE).join(':'))}`,
  };

  const issuer = await serve(async (request, response) => {
    const json = (status, body) =>
      response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body));
    const { pathname, searchParams: query } = new URL(request.url, issuer.url);
    if (state.isDown) return response.writeHead(503).end();
    if (pathname === '/.well-known/oauth-authorization-server') {
      return json(200, {
        issuer: issuer.url,
        authorization_endpoint: `${issuer.url}/authorize`,
        token_endpoint: `${issuer.url}/token`,
        registration_endpoint: `${issuer.url}/register`,
        response_types_supported: ['code'],
        code_challenge_methods_supported: ['S256'],
      });
    }
    if (pathname === '/register') return json(201, { ...JSON.parse(await bodyOf(request)), client_id: 'registered' });
    if (pathname === '/authorize') {
      const code = randomUUID();
      state.codes.set(code, query.get('code_challenge'));
      return response
        .writeHead(302, { location: `${query.get('redirect_uri')}?code=${code}&state=${query.get('state')}` })
        .end();
    }
    const form = Object.fromEntries(new URLSearchParams(await bodyOf(request)));
    if (form.resource !== url) return json(400, { error: 'invalid_target' });
    if (!isGranted[form.grant_type](form, request.headers)) return json(400, { error: 'invalid_grant' });
    const [access_token, refresh_token] = [`access-${randomUUID()}`, `refresh-${randomUUID()}`];
    state.access.add(access_token);
    state.refresh.add(refresh_token);
    state.grants.push(form.grant_type);
    json(200, { access_token, refresh_token, token_type: 'Bearer' });
  });

  const resource = await serve((request, response) => {
    if (request.url === '/metadata')
      return response.end(JSON.stringify({ resource: url, authorization_servers: [issuer.url] }));
    if (state.access.has(request.headers.authorization?.replace('Bearer ', ''))) return mcp(request, response);
    response.writeHead(401, { 'www-authenticate': `Bearer resource_metadata="${resource.url}/metadata"` }).end();
  });
  const url = `${resource.url}/mcp`;
  return Object.assign(state, { url, issuer });
}
