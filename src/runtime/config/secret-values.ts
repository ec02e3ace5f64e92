/** Decides which of the values in a loop's environment and settings are secrets. */
import { spawnSync } from 'node:child_process';
import { existsSync, readFileSync, statSync } from 'node:fs';
import { delimiter, isAbsolute } from 'node:path';
import { MIN_SECRET_CHARS } from '../common/secrets.ts';
import type { Loop } from './loop.ts';
import { isOrdinaryPhrase, isOrdinaryWord, isPlaceholderKey } from './ordinary-words.ts';

/** A value that may be a secret. */
export interface PossibleSecret {
  value: string;
  /** The text to hide for it. Undefined if it is harmless. */
  secret: string | undefined;
  /** A credential is a secret even if the project's tracked files hold it. */
  isCredential: boolean;
}

type Variable = [name: string, value: string | undefined];

const SECRET_NAME =
  /(key|token|secret|passw(or)?d|credentials?|cookie|authorization|(^|[_-])(pass|pwd|pat|auth|dsn))($|[_-])/i;
/** Names such as `SORT_KEY` and `AUTH_MODE` often hold a setting. These hardly ever do. */
const PASSWORD_NAME = /((api|access|private|secret)[_-]?key|token|secret|passw(or)?d|pass|pwd|authorization)$/i;
const LOOKS_RANDOM = /(?=[a-z]*\d)(?=\d*[a-z])[a-z\d]{24}/i;
const GREP_TIMEOUT_MS = 10_000;

/** `PATH`, `HOME` or a key's file name: hiding such a value would garble every path that is logged. */
const isLocalPath = (value: string) => isAbsolute(value) && existsSync(value.split(delimiter, 1).join());

const asCredential = (value: string): PossibleSecret => ({ value, secret: value, isCredential: true });

const asModelKey = (value = ''): PossibleSecret => ({
  value,
  secret: isPlaceholderKey(value.trim()) ? undefined : value,
  isCredential: true,
});

function asSetting(name: string, value: string): PossibleSecret {
  const isOrdinary =
    isPlaceholderKey(value) || (PASSWORD_NAME.test(name) ? isOrdinaryWord(value) : isOrdinaryPhrase(value));
  return { value, secret: isOrdinary ? undefined : value, isCredential: false };
}

/** A password that is an ordinary word, as in `postgres://app:postgres@db`, is hidden only beside its user. */
function urlCredentialsIn(text: string, isOwnLogin: boolean): PossibleSecret[] {
  return [...text.matchAll(/(?:\/\/|^)(?:([^/\s:@,]*):([^/\s@]+)|(?<=\/\/)([^/\s:@]+))@/g)].map(
    ([, user, password, token = '']) => {
      const value = password ?? token;
      if (!isOrdinaryWord(value)) return asCredential(value);
      const inPlace = password === undefined ? `//${token}@` : `${user}:${password}`;
      return { value, secret: value.length < MIN_SECRET_CHARS ? undefined : inPlace, isCredential: isOwnLogin };
    },
  );
}

/** The parts of a named value that look secret. `isOwnLogin`: the runtime itself signs in with it. */
export function possibleSecretsIn([name, given]: Variable, isOwnLogin = false): PossibleSecret[] {
  if (!given || isLocalPath(given)) return [];
  const value = given.replace(/^(Bearer|Basic|Token) /i, '');
  const looksSecret = SECRET_NAME.test(name) || LOOKS_RANDOM.test(value);
  return [
    ...(looksSecret ? [isOwnLogin ? asCredential(value) : asSetting(name, value)] : []),
    ...urlCredentialsIn(given, isOwnLogin),
  ];
}

/** For a variable that is put into an MCP server's `env` or `headers`, or the webhook's URL, whatever its name. */
export function forwardedSecretsIn([name, value]: Variable): PossibleSecret[] {
  if (!value || isLocalPath(value)) return [];
  return [
    ...possibleSecretsIn([name, value], true),
    isOrdinaryWord(value) ? asSetting(name, value) : asCredential(value),
  ];
}

/** READMEs put keys in a server's arguments: `--api-key=X`, `--api-key X`, or a URL with a password. */
function possibleSecretsInArgument(argument: string, index: number, argv: string[]): PossibleSecret[] {
  const [, name = '', value = ''] =
    /^([\w-]+)=(.*)$/.exec(argument) ?? /^(-[\w-]+) ([^-].*)$/.exec(`${argv[index - 1]} ${argument}`) ?? [];
  const isKey = PASSWORD_NAME.test(name) && !isLocalPath(value);
  return [
    ...(isKey ? [asSetting(name, value)] : []),
    ...(argument.includes('://') ? urlCredentialsIn(argument, false) : []),
  ];
}

/** The tokens, seeds and key lines of a credentials file. */
function readKeyFileLines(file: string | undefined): string[] {
  try {
    return (file && statSync(file).isFile() && readFileSync(file, 'utf8').match(/^[\w+/][\w.+/=-]{39,}/gm)) || [];
  } catch {
    // The bus reports a file that it cannot read.
    return [];
  }
}

/** The possible secrets of `.env`, the process and the NATS connection, whatever the loop file says. */
export function possibleSecretsInEnvironment(env: Loop['env'], dotenv: Record<string, string>): PossibleSecret[] {
  const keyLines = [env.NATS_CREDS, env.NATS_KEY].flatMap(readKeyFileLines);
  return [
    ...Object.entries(dotenv).flatMap((variable) => possibleSecretsIn(variable)),
    asModelKey(env.OPENAI_API_KEY),
    ...[env.BRAVE_API_KEY ?? '', env.NATS_TOKEN ?? '', ...keyLines].map(asCredential),
    ...urlCredentialsIn(env.NATS_URL ?? '', true),
  ];
}

/** The possible secrets that the loop's endpoints, servers and sandboxes are given. */
export function possibleSecretsInLoop(
  loop: Pick<Loop, 'env' | 'models' | 'mcp' | 'search' | 'roles'>,
): PossibleSecret[] {
  const { env, models, mcp, search, roles } = loop;
  return [
    ...[...models.values()].map(({ apiKeyEnv }) => asModelKey(env[apiKeyEnv])),
    asCredential(env[search?.apiKeyEnv ?? ''] ?? ''),
    ...[...models.values(), search].flatMap((endpoint) => urlCredentialsIn(endpoint?.baseUrl ?? '', true)),
    ...[...mcp.values()].flatMap((server) =>
      Object.entries('url' in server ? server.headers : server.env).flatMap((variable) =>
        possibleSecretsIn(variable, true),
      ),
    ),
    ...[...mcp.values()].flatMap((server) =>
      'url' in server
        ? [asCredential(server.oauth?.client_secret ?? '')]
        : server.command.flatMap(possibleSecretsInArgument),
    ),
    ...[...roles.values()].flatMap(({ sandbox }) =>
      sandbox.env.flatMap((name) => possibleSecretsIn([name, env[name]])),
    ),
  ];
}

/** The values that occur in files that git tracks under the folder, `.env` aside. None outside a repository. */
function findInTrackedFiles(folder: string, values: string[]): string[] {
  const lines = values.filter((value) => value.length >= MIN_SECRET_CHARS && !/[\n\0]/.test(value));
  if (lines.length === 0) return [];
  // The values go in on standard input, since anyone can list a process's arguments.
  const args = ['grep', '--cached', '-hIF', '-o', '-f', '-', '--', '.', ':(exclude,glob)**/.env'];
  const options = { cwd: folder, input: lines.join('\n'), env: { PATH: process.env.PATH }, timeout: GREP_TIMEOUT_MS };
  const found = String(spawnSync('git', args, options).stdout ?? '');
  return lines.filter((value) => found.includes(value));
}

/** `folders` are the project's: a value that stands in their tracked files is public already. */
export function confirmSecrets(possibleSecrets: PossibleSecret[], folders: string[] = []): string[] {
  const secretsOf = (some: PossibleSecret[]) => [...new Set(some.flatMap(({ secret }) => secret || []))];
  const credentials = secretsOf(possibleSecrets.filter(({ isCredential }) => isCredential));
  const others = secretsOf(possibleSecrets).filter((secret) => !credentials.includes(secret));
  const tracked = [...new Set(folders)].flatMap((folder) => findInTrackedFiles(folder, others));
  return [...credentials, ...others.filter((secret) => !tracked.includes(secret))];
}
