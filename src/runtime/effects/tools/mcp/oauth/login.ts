/** Signs a person in to an MCP server with the SDK's OAuth flow, and stores the tokens for workers to use. */
import {
  auth,
  extractWWWAuthenticateParams,
  type OAuthClientProvider,
  type OAuthDiscoveryState,
  type StoredOAuthClientInformation,
  type StoredOAuthTokens,
} from '@modelcontextprotocol/client';
import { RefusedError, UsageError } from '../../../../../protocol/errors.ts';
import { redactor } from '../../../../common/secrets.ts';
import { quote, suggest } from '../../../../common/spelling.ts';
import { checkLoop, type Loop, type RemoteMcpServer } from '../../../../config/loop.ts';
import { describeThrown } from '../../result.ts';
import { hasOwnAuthorization } from './authorizer.ts';
import { type Callback, listenForCallback } from './callback.ts';
import { oauthFetch } from './fetch.ts';
import { SignIn, SignInFile } from './store.ts';

const WAIT_MINUTES = 10;

export interface LoginOptions {
  /** Gets the address at which the person signs in, in a browser on this machine. Default: prints it to standard error. */
  open?(url: string): unknown;
  /** Ends the wait for the person, which otherwise lasts ten minutes. */
  signal?: AbortSignal;
}

/** What the SDK learns on the way. Nothing is stored until the sign-in is complete. */
interface Progress {
  client?: StoredOAuthClientInformation;
  discovery?: OAuthDiscoveryState;
  resource?: string;
  verifier?: string;
  page?: URL;
  tokens?: StoredOAuthTokens;
}

function serverToSignIn(loop: Loop, name: string): RemoteMcpServer {
  const config = loop.mcp.get(name);
  if (!config)
    throw new UsageError(`The loop has no MCP server ${quote(name)}. ${suggest(name, [...loop.mcp.keys()])}`);
  const refusal = (why: string) => new UsageError(`The MCP server ${quote(name)} needs no sign-in: ${why}.`);
  if (!('url' in config)) throw refusal('it is a program, and gets its keys from "env"');
  if (hasOwnAuthorization(config)) throw refusal('it has an authorization header. Remove that to use OAuth');
  if (config.oauth?.grant === 'client_credentials') throw refusal('workers use its client credentials');
  return config;
}

function providerFor({ oauth }: RemoteMcpServer, callback: Callback, progress: Progress): OAuthClientProvider {
  const keep =
    <Key extends keyof Progress>(key: Key) =>
    (value: Progress[Key]) => {
      progress[key] = value;
    };
  const registered = oauth?.client_id && {
    client_id: oauth.client_id,
    client_secret: oauth.client_secret,
    issuer: oauth.issuer,
  };
  return {
    redirectUrl: callback.url,
    clientMetadata: { client_name: 'Loopwright', redirect_uris: [callback.url], token_endpoint_auth_method: 'none' },
    sdkLogger: { warn() {}, debug() {} },
    state: () => callback.state,
    clientInformation: () => registered || progress.client,
    saveClientInformation: registered ? undefined : keep('client'),
    discoveryState: () => progress.discovery,
    saveDiscoveryState: keep('discovery'),
    saveResourceUrl: keep('resource'),
    codeVerifier: () => progress.verifier ?? '',
    saveCodeVerifier: keep('verifier'),
    redirectToAuthorization: keep('page'),
    tokens: () => undefined,
    saveTokens: keep('tokens'),
  };
}

/** The server's 401 may say where its metadata is, and which scope it wants. */
async function readChallenge({ url, headers, sse }: RemoteMcpServer, env: Loop['env']) {
  const response = await oauthFetch(env)(url, {
    redirect: 'manual',
    headers: { ...headers, accept: 'application/json, text/event-stream', 'content-type': 'application/json' },
    ...(!sse && { method: 'POST', body: JSON.stringify({ jsonrpc: '2.0', id: 1, method: 'tools/list' }) }),
  });
  await response.body?.cancel();
  return extractWWWAuthenticateParams(response);
}

async function signIn(config: RemoteMcpServer, env: Loop['env'], callback: Callback, options: LoginOptions) {
  const { open = (url) => process.stderr.write(`Sign in at ${url}\n`) } = options;
  const progress: Progress = {};
  const provider = providerFor(config, callback, progress);
  const { resourceMetadataUrl, scope } = await readChallenge(config, env);
  const request = { serverUrl: config.url, resourceMetadataUrl, scope: config.oauth?.scope ?? scope };
  await auth(provider, { ...request, fetchFn: oauthFetch(env) });
  if (!progress.page || !/^https?:$/.test(progress.page.protocol))
    throw new Error('it names no web page to sign in at');
  await open(progress.page.href);

  const signal = options.signal ?? AbortSignal.timeout(WAIT_MINUTES * 60_000);
  const query = await callback.wait(signal).catch(() => Promise.reject(new Error('nobody signed in in time')));
  const authorizationCode = query.get('code');
  if (!authorizationCode)
    throw new Error([query.get('error'), query.get('error_description')].filter(Boolean).join(': '));
  await auth(provider, { ...request, authorizationCode, iss: query.get('iss') ?? undefined, fetchFn: oauthFetch(env) });
  return SignIn.parse({
    authorizationServer: progress.discovery?.authorizationServerUrl,
    metadata: progress.discovery?.authorizationServerMetadata,
    resource: progress.resource,
    // A secret from the loop file stays there.
    client: progress.client ?? { client_id: config.oauth?.client_id },
    tokens: progress.tokens,
  });
}

export async function login(
  loop: Loop,
  server: string,
  options: LoginOptions = {},
): Promise<{ server: string; file: string }> {
  checkLoop(loop);
  const config = serverToSignIn(loop, server);
  const file = new SignInFile(config, loop.env);
  let callback: Callback | undefined;
  try {
    callback = await listenForCallback(config.oauth?.port);
    const signedIn = await signIn(config, loop.env, callback, options);
    await file.exclusively(() => file.write(signedIn));
    return { server, file: file.path };
  } catch (error) {
    const reason = redactor(loop.secrets).text(describeThrown(error));
    const advice = /regist/i.test(`${error}`)
      ? ' Register an application there, and set oauth.client_id and oauth.port.'
      : '';
    throw new RefusedError(`Signing in to the MCP server ${quote(server)} failed: ${reason}.${advice}`);
  } finally {
    callback?.close();
  }
}
