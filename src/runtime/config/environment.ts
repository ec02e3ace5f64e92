/** Puts a loop's variables in for `${VAR}`. */
import { isObject } from '../../protocol/json.ts';
import { quote } from '../common/spelling.ts';
import type { Loop } from './loop.ts';
import type { Path, Problems } from './problems.ts';
import { type Suspect, suspectsIn, suspectsPassedOn } from './secret-values.ts';

type Env = Loop['env'];

/** `${NAME}` or `${NAME:-default}`. A doubled `$` keeps it as it is. */
const VARIABLE = /\$(\$?)\{([A-Za-z_]\w*)(?::-([^}]*))?\}/g;
const SECTIONS = ['models', 'mcp', 'search', 'approvals'];

/** Changes `root`, and gives the values that went into it and may be secrets. */
export function fillVariables(
  root: Record<string, unknown>,
  env: Env,
  problems: Problems,
  lenient: boolean,
): Suspect[] {
  const suspects: Suspect[] = [];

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
        suspects.push(...(carriesKeys ? suspectsPassedOn([name, found]) : suspectsIn([name, found])));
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
  return suspects;
}
