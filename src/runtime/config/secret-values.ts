/** Decides which of the values in a loop's environment and settings are secrets. */
import { spawnSync } from 'node:child_process';
import { existsSync, readFileSync, statSync } from 'node:fs';
import { delimiter, isAbsolute } from 'node:path';
import { SHORTEST_SECRET } from '../common/secrets.ts';
import type { Loop } from './loop.ts';
import { isPlaceholderKey, isWord, isWords } from './ordinary-words.ts';

/** A value that may be a secret. */
export interface Suspect {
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
const RANDOM_RUN = /(?=[a-z]*\d)(?=\d*[a-z])[a-z\d]{24}/i;
const GREP_TIMEOUT_MS = 10_000;

/** `PATH`, `HOME` or a key's file name: hiding such a value would garble every path that is logged. */
const isLocalPath = (value: string) => isAbsolute(value) && existsSync(value.split(delimiter, 1).join());

const credential = (value: string): Suspect => ({ value, secret: value, isCredential: true });

const modelKey = (value = ''): Suspect => ({
  value,
  secret: isPlaceholderKey(value.trim()) ? undefined : value,
  isCredential: true,
});

function setting(name: string, value: string): Suspect {
  const isOrdinary = isPlaceholderKey(value) || (PASSWORD_NAME.test(name) ? isWord(value) : isWords(value));
  return { value, secret: isOrdinary ? undefined : value, isCredential: false };
}

/** A password that is an ordinary word, as in `postgres://app:postgres@db`, is hidden only beside its user. */
function credentialsIn(text: string, isOurs: boolean): Suspect[] {
  return [...text.matchAll(/(?:\/\/|^)(?:([^/\s:@,]*):([^/\s@]+)|(?<=\/\/)([^/\s:@]+))@/g)].map(
    ([, user, password, token = '']) => {
      const value = password ?? token;
      if (!isWord(value)) return credential(value);
      const inPlace = password === undefined ? `//${token}@` : `${user}:${password}`;
      return { value, secret: value.length < SHORTEST_SECRET ? undefined : inPlace, isCredential: isOurs };
    },
  );
}

/** The parts of a named value that look secret. `isOurs`: the runtime itself signs in with it. */
export function suspectsIn([name, given]: Variable, isOurs = false): Suspect[] {
  if (!given || isLocalPath(given)) return [];
  const value = given.replace(/^(Bearer|Basic|Token) /i, '');
  const looksSecret = SECRET_NAME.test(name) || RANDOM_RUN.test(value);
  return [...(looksSecret ? [isOurs ? credential(value) : setting(name, value)] : []), ...credentialsIn(given, isOurs)];
}

/** For a variable that is put into an MCP server's `env` or `headers`, or the webhook's URL, whatever its name. */
export function suspectsPassedOn([name, value]: Variable): Suspect[] {
  if (!value || isLocalPath(value)) return [];
  return [...suspectsIn([name, value], true), isWord(value) ? setting(name, value) : credential(value)];
}

/** The tokens, seeds and key lines of a credentials file. */
function linesOfKey(file: string | undefined): string[] {
  try {
    return (file && statSync(file).isFile() && readFileSync(file, 'utf8').match(/^[\w+/][\w.+/=-]{39,}/gm)) || [];
  } catch {
    // The bus reports a file that it cannot read.
    return [];
  }
}

/** Those of `.env`, of the process and of the NATS connection, whatever the loop file says. */
export function ambientSuspects(env: Loop['env'], dotenv: Record<string, string>): Suspect[] {
  const keyLines = [env.NATS_CREDS, env.NATS_KEY].flatMap(linesOfKey);
  return [
    ...Object.entries(dotenv).flatMap((variable) => suspectsIn(variable)),
    modelKey(env.OPENAI_API_KEY),
    ...[env.BRAVE_API_KEY ?? '', env.NATS_TOKEN ?? '', ...keyLines].map(credential),
    ...credentialsIn(env.NATS_URL ?? '', true),
  ];
}

/** Those that the loop's endpoints, servers and sandboxes are given. */
export function declaredSuspects(loop: Pick<Loop, 'env' | 'models' | 'mcp' | 'search' | 'roles'>): Suspect[] {
  const { env, models, mcp, search, roles } = loop;
  return [
    ...[...models.values()].map(({ apiKeyEnv }) => modelKey(env[apiKeyEnv])),
    credential(env[search?.apiKeyEnv ?? ''] ?? ''),
    ...[...models.values(), search].flatMap((endpoint) => credentialsIn(endpoint?.baseUrl ?? '', true)),
    ...[...mcp.values()].flatMap((server) =>
      Object.entries('url' in server ? server.headers : server.env).flatMap((variable) => suspectsIn(variable, true)),
    ),
    ...[...roles.values()].flatMap(({ sandbox }) => sandbox.env.flatMap((name) => suspectsIn([name, env[name]]))),
  ];
}

/** Those of the values that git tracks under the folder, outside `.env` itself. None if it is not in a repository. */
function trackedIn(folder: string, values: string[]): string[] {
  const lines = values.filter((value) => value.length >= SHORTEST_SECRET && !/[\n\0]/.test(value));
  if (lines.length === 0) return [];
  // The values go in on standard input, since anyone can list a process's arguments.
  const args = ['grep', '--cached', '-hIF', '-o', '-f', '-', '--', '.', ':(exclude,glob)**/.env'];
  const options = { cwd: folder, input: lines.join('\n'), env: { PATH: process.env.PATH }, timeout: GREP_TIMEOUT_MS };
  const found = String(spawnSync('git', args, options).stdout ?? '');
  return lines.filter((value) => found.includes(value));
}

/** `folders` are the project's: a value that stands in their tracked files is public already. */
export function secretsAmong(suspects: Suspect[], folders: string[] = []): string[] {
  const secretsOf = (some: Suspect[]) => [...new Set(some.flatMap(({ secret }) => secret || []))];
  const credentials = secretsOf(suspects.filter(({ isCredential }) => isCredential));
  const others = secretsOf(suspects).filter((secret) => !credentials.includes(secret));
  const tracked = [...new Set(folders)].flatMap((folder) => trackedIn(folder, others));
  return [...credentials, ...others.filter((secret) => !tracked.includes(secret))];
}
