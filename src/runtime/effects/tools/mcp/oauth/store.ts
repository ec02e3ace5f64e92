/** Keeps a person's sign-in to an MCP server in a file that only they can read, outside any project. */
import { randomUUID } from 'node:crypto';
import { mkdir, readFile, rename, writeFile } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import envPaths from 'env-paths';
import { z } from 'zod';
import { parseJson } from '../../../../../protocol/json.ts';
import { sha256 } from '../../../../common/hash.ts';
import { hasCode } from '../../../../common/system-errors.ts';
import type { Loop, RemoteMcpServer } from '../../../../config/loop.ts';

/** The lock of a process that has died is taken over after `stale` milliseconds. */
const LOCK = { realpath: false, stale: 10_000, retries: { retries: 200, minTimeout: 20, maxTimeout: 250 } };

/** All that a refresh needs. It names the issuer, so the MCP server cannot have a refresh token sent elsewhere. */
export const SignIn = z.object({
  authorizationServer: z.string(),
  metadata: z
    .object({
      issuer: z.string(),
      authorization_endpoint: z.string(),
      token_endpoint: z.string(),
      response_types_supported: z.array(z.string()),
      token_endpoint_auth_methods_supported: z.array(z.string()).optional(),
    })
    .optional(),
  resource: z.string().optional(),
  client: z.object({
    client_id: z.string(),
    client_secret: z.string().optional(),
    token_endpoint_auth_method: z.string().optional(),
  }),
  tokens: z.object({ access_token: z.string(), refresh_token: z.string().optional() }),
});
export type SignIn = z.infer<typeof SignIn>;

export class SignInFile {
  readonly path: string;

  /** By address and client, and not by name: another loop file may give the same name to another server. */
  constructor({ url, oauth }: RemoteMcpServer, env: Loop['env']) {
    const folder = env.LOOP_LOGINS || join(envPaths('loopwright', { suffix: '' }).config, 'logins');
    const { href, hostname } = new URL(url);
    const hash = sha256(`${href} ${oauth?.client_id ?? ''}`);
    this.path = resolve(folder, `${hostname.replace(/[^\w.-]/g, '_')}-${hash.slice(0, 24)}.json`);
  }

  /** Undefined if nobody has signed in, or the file is damaged. */
  async read(): Promise<SignIn | undefined> {
    const text = await readFile(this.path, 'utf8').catch((error) =>
      hasCode(error, 'ENOENT', 'ENOTDIR') ? '' : Promise.reject(error),
    );
    return SignIn.safeParse(parseJson(text)).data;
  }

  /** Call it inside `exclusively`. A reader sees the old file or the new one. */
  async write(signIn: SignIn): Promise<void> {
    const draft = `${this.path}.${randomUUID()}`;
    await writeFile(draft, JSON.stringify(SignIn.parse(signIn)), { mode: 0o600, flag: 'wx', flush: true });
    await rename(draft, this.path);
  }

  /** One process at a time: a refresh token may be good for one use, and a second use may revoke the sign-in. */
  async exclusively<T>(work: () => Promise<T>): Promise<T> {
    await mkdir(dirname(this.path), { recursive: true, mode: 0o700 });
    const { lock } = await import('proper-lockfile');
    // By default a lost lock throws from a timer, which would end the process.
    const release = await lock(this.path, { ...LOCK, onCompromised() {} });
    try {
      return await work();
    } finally {
      await release().catch(() => {});
    }
  }
}
