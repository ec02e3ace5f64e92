/** Substitutes environment variables for `${VAR}` in a loop file. */
import { isObject } from '../../protocol/json.ts';
import { quote } from '../common/spelling.ts';
import type { Loop } from './loop.ts';
import type { KeyPath, Problems } from './problems.ts';
import { forwardedSecretsIn, type PossibleSecret, possibleSecretsIn } from './secret-values.ts';

/** `${NAME}` or `${NAME:-default}`. A doubled `$` keeps it as it is. */
const VARIABLE_REFERENCE = /\$(\$?)\{([A-Za-z_]\w*)(?::-([^}]*))?\}/g;
const SECTIONS_WITH_VARIABLES = ['models', 'mcp', 'search', 'approvals'];

/** A copy of the value at `path`, with each string in it changed. */
export function mapStrings(value: unknown, path: KeyPath, change: (text: string, path: KeyPath) => string): unknown {
  if (typeof value === 'string') return change(value, path);
  if (Array.isArray(value)) return value.map((item, index) => mapStrings(item, [...path, index], change));
  if (!isObject(value)) return value;
  return Object.fromEntries(
    Object.entries(value).map(([key, child]) => [key, mapStrings(child, [...path, key], change)]),
  );
}

/** Changes `root`, and gives the values that went into it and may be secrets. */
export function substituteVariables(
  root: Record<string, unknown>,
  env: Loop['env'],
  problems: Problems,
  lenient: boolean,
): PossibleSecret[] {
  const possibleSecrets: PossibleSecret[] = [];

  function substitute(value: string, path: KeyPath): string {
    const carriesKeys = path[0] === 'mcp' ? path[2] === 'env' || path[2] === 'headers' : path[1] === 'notify';
    return value.replace(VARIABLE_REFERENCE, (whole, escaped: string, name: string, byDefault: string | undefined) => {
      if (escaped) return whole.slice(1);
      const found = env[name];
      if (found) {
        possibleSecrets.push(...(carriesKeys ? forwardedSecretsIn([name, found]) : possibleSecretsIn([name, found])));
        return found;
      }
      if (byDefault !== undefined || (found === '' && carriesKeys)) return byDefault ?? '';
      const message = `the variable ${quote(name)} is not set. Set it, or put it in .env beside the loop file.`;
      problems[lenient ? 'warn' : 'error'](path, message);
      problems.markSkipped(path);
      return whole;
    });
  }

  for (const section of SECTIONS_WITH_VARIABLES)
    if (section in root) root[section] = mapStrings(root[section], [section], substitute);
  return possibleSecrets;
}
