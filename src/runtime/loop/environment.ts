/** A loop's variables: putting them in for `${VAR}`, and finding the values that must stay secret. */
import { existsSync, readFileSync, statSync } from 'node:fs';
import { delimiter, isAbsolute } from 'node:path';
import { isObject } from '../../protocol/json.ts';
import { quote } from '../spelling.ts';
import type { Loop } from './loop.ts';
import type { Path, Problems } from './problems.ts';

type Env = Loop['env'];

/** `${NAME}` or `${NAME:-default}`. A doubled `$` keeps it as it is. */
const VARIABLE = /\$(\$?)\{([A-Za-z_]\w*)(?::-([^}]*))?\}/g;
const SECTIONS = ['models', 'mcp', 'search', 'approvals'];

const SECRET_NAME =
  /(key|token|secret|passw(or)?d|credentials?|cookie|authorization|(^|[_-])(pass|pwd|pat|auth|dsn))($|[_-])/i;
const RANDOM_RUN = /(?=[a-z]*\d)(?=\d*[a-z])[a-z\d]{24}/i;

/** `PATH`, `HOME` or a key's file name: hiding such a value would garble every path that is logged. */
const isLocalPath = (value: string) => isAbsolute(value) && existsSync(value.split(delimiter, 1).join());

function credentialsIn(text: string): string[] {
  return [...text.matchAll(/(?:\/\/|^)(?:[^/\s:@,]*:([^/\s@]+)|(?<=\/\/)([^/\s:@]+))@/g)].flatMap(
    ([, password, token]) => password ?? token ?? [],
  );
}

/** The parts of a named value that look secret. */
function secretsIn([name, value]: [string, string | undefined]): string[] {
  if (!value || isLocalPath(value)) return [];
  const isSecret = SECRET_NAME.test(name) || RANDOM_RUN.test(value);
  return [...(isSecret ? [value.replace(/^(Bearer|Basic|Token) /i, '')] : []), ...credentialsIn(value)];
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

/** Changes `root`, and gives the secrets that went into it. */
export function fillVariables(root: Record<string, unknown>, env: Env, problems: Problems, lenient: boolean): string[] {
  const secrets: string[] = [];

  function fill(value: unknown, path: Path): unknown {
    if (Array.isArray(value)) return value.map((item, index) => fill(item, [...path, index]));
    if (isObject(value)) {
      return Object.fromEntries(Object.entries(value).map(([key, child]) => [key, fill(child, [...path, key])]));
    }
    if (typeof value !== 'string') return value;
    const carriesKeys = path[0] === 'mcp' ? path[2] === 'env' || path[2] === 'headers' : path[1] === 'notify';
    return value.replace(VARIABLE, (whole, escaped: string, name: string, byDefault: string | undefined) => {
      if (escaped) return whole.slice(1);
      const found = env[name];
      if (found) {
        secrets.push(...secretsIn([name, found]), ...(carriesKeys && !isLocalPath(found) ? [found] : []));
        return found;
      }
      if (byDefault !== undefined || (found === '' && carriesKeys)) return byDefault ?? '';
      const message = `the variable ${quote(name)} is not set. Set it, or put it in .env beside the loop file.`;
      problems[lenient ? 'warn' : 'error'](path, message);
      problems.markUnread(path);
      return whole;
    });
  }

  for (const section of SECTIONS) if (section in root) root[section] = fill(root[section], [section]);
  return secrets;
}

/** Those of `.env`, of the process and of the NATS connection, which are secret whatever the loop file says. */
export function ambientSecrets(env: Env, dotenv: Record<string, string>): string[] {
  return [
    ...Object.entries(dotenv).flatMap(secretsIn),
    ...[env.OPENAI_API_KEY, env.BRAVE_API_KEY, env.NATS_TOKEN].flatMap((value) => value ?? []),
    ...credentialsIn(env.NATS_URL ?? ''),
    ...[env.NATS_CREDS, env.NATS_KEY].flatMap(linesOfKey),
  ];
}

/** Those that the loop's endpoints, servers and sandboxes are given. */
export function declaredSecrets({ env, models, mcp, search, roles }: Omit<Loop, 'secrets'>): string[] {
  const endpoints = [...models.values(), ...(search ? [search] : [])];
  return [
    ...endpoints.flatMap(({ apiKeyEnv, baseUrl }) => [env[apiKeyEnv ?? ''] ?? '', ...credentialsIn(baseUrl ?? '')]),
    ...[...mcp.values()].flatMap((server) =>
      Object.entries('url' in server ? server.headers : server.env).flatMap(secretsIn),
    ),
    ...[...roles.values()].flatMap(({ sandbox }) => sandbox.env.flatMap((name) => secretsIn([name, env[name]]))),
  ];
}
