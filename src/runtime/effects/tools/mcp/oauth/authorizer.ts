/** Gives an MCP server's transport its OAuth token, and renews it with nobody present. */
import {
  AuthorizationServerMismatchError,
  type AuthProvider,
  auth,
  ClientCredentialsProvider,
  extractWWWAuthenticateParams,
  OAuthError,
  OAuthErrorCode,
  refreshAuthorization,
  UnauthorizedError,
} from '@modelcontextprotocol/client';
import pLimit from 'p-limit';
import { redactor } from '../../../../common/secrets.ts';
import type { RemoteMcpServer } from '../../../../config/loop.ts';
import { describeThrown } from '../../result.ts';
import { RenewalFailed } from '../errors.ts';
import { type ServerSetup, sdkLogger } from '../setup.ts';
import { oauthFetch } from './fetch.ts';
import { SignInFile } from './store.ts';

/** Older ones have long expired. */
const MAX_HIDDEN_TOKENS = 32;
const PASSING_FAULTS: string[] = [
  OAuthErrorCode.ServerError,
  OAuthErrorCode.TemporarilyUnavailable,
  OAuthErrorCode.TooManyRequests,
];

const isRefusal = (error: unknown) =>
  error instanceof AuthorizationServerMismatchError ||
  (error instanceof OAuthError && !PASSING_FAULTS.includes(error.code));

export class Authorizer implements AuthProvider {
  /** The loop's, and every token that has been used here. */
  readonly redactor: ServerSetup['redactor'];
  readonly #setup: ServerSetup<RemoteMcpServer>;
  readonly #file: SignInFile;
  /** Set if the loop signs in as itself. Its tokens are kept only in memory. */
  readonly #machine?: ClientCredentialsProvider;
  readonly #serially = pLimit(1);
  readonly #rejectedHeaders = new WeakMap<Response, string | null>();
  #tokens: string[] = [];
  #tokenRedactor = redactor([]);

  constructor(setup: ServerSetup<RemoteMcpServer>) {
    this.#setup = setup;
    this.#file = new SignInFile(setup.config, setup.loop.env);
    this.redactor = {
      text: (text) => this.#tokenRedactor.text(setup.redactor.text(text)),
      value: (value) => this.#tokenRedactor.value(setup.redactor.value(value)),
    };
    const { grant, client_id = '', client_secret = '', issuer } = setup.config.oauth ?? {};
    if (grant !== 'client_credentials') return;
    this.#machine = new ClientCredentialsProvider({
      clientId: client_id,
      clientSecret: client_secret,
      expectedIssuer: issuer,
      logger: sdkLogger({ ...setup, redactor: this.redactor }),
    });
  }

  /** Read for each request, so that a running worker sees a new sign-in, and another process's refresh. */
  async token(): Promise<string | undefined> {
    const signIn = this.#machine ? undefined : await this.#file.read();
    const tokens = this.#machine?.tokens() ?? signIn?.tokens;
    this.#hide([tokens?.access_token, tokens?.refresh_token, signIn?.client.client_secret]);
    return tokens?.access_token;
  }

  /** The SDK does not say which token a 401 was for. */
  noteResponse(response: Response, request: RequestInit | undefined): void {
    if (response.status === 401)
      this.#rejectedHeaders.set(response, new Headers(request?.headers).get('authorization'));
  }

  async onUnauthorized({ response }: { response: Response }): Promise<void> {
    const unlessRenewed = async (renew: () => Promise<void>) => {
      const token = await this.token();
      if (token === undefined || `Bearer ${token}` === this.#rejectedHeaders.get(response)) await renew();
    };
    const machine = this.#machine;
    if (!machine && !(await this.#file.read())) throw new UnauthorizedError('nobody has signed in');
    try {
      await this.#serially(() =>
        machine
          ? unlessRenewed(() => this.#requestToken(machine, response))
          : this.#file.exclusively(() => unlessRenewed(() => this.#refresh())),
      );
    } catch (error) {
      if (error instanceof UnauthorizedError) throw error;
      if (isRefusal(error)) throw new UnauthorizedError(`no new token was granted: ${describeThrown(error)}`);
      throw new RenewalFailed(`no new token could be had: ${describeThrown(error)}`);
    }
  }

  async #requestToken(machine: ClientCredentialsProvider, response: Response): Promise<void> {
    const { config, loop } = this.#setup;
    const { resourceMetadataUrl, scope } = extractWWWAuthenticateParams(response);
    const fetchFn = oauthFetch(loop.env);
    await auth(machine, { serverUrl: config.url, resourceMetadataUrl, scope: config.oauth?.scope ?? scope, fetchFn });
  }

  /** Not the SDK's `auth`, which takes an outage of the issuer for a sign-in that has ended. */
  async #refresh(): Promise<void> {
    const { config, loop } = this.#setup;
    const signIn = await this.#file.read();
    if (!signIn?.tokens.refresh_token) throw new UnauthorizedError('the sign-in has expired');
    const { authorizationServer, metadata, resource, client } = signIn;
    const tokens = await refreshAuthorization(authorizationServer, {
      metadata,
      resource,
      clientInformation: { ...client, client_secret: config.oauth?.client_secret ?? client.client_secret },
      refreshToken: signIn.tokens.refresh_token,
      fetchFn: oauthFetch(loop.env),
    });
    await this.#file.write({ ...signIn, tokens });
  }

  #hide(values: (string | undefined)[]): void {
    const current = values.filter((value) => value !== undefined);
    if (current.every((value) => this.#tokens.includes(value))) return;
    this.#tokens = [...new Set([...current, ...this.#tokens])].slice(0, MAX_HIDDEN_TOKENS);
    this.#tokenRedactor = redactor(this.#tokens);
  }
}

export const hasOwnAuthorization = ({ headers }: RemoteMcpServer) =>
  Object.keys(headers).some((name) => name.toLowerCase() === 'authorization');

/** Undefined for a program, and for a server whose headers already authorise its requests. */
export function authorizerFor(setup: ServerSetup): Authorizer | undefined {
  const { config } = setup;
  return 'url' in config && !hasOwnAuthorization(config) ? new Authorizer({ ...setup, config }) : undefined;
}
