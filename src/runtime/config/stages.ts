/** Reads one stage or state's work: its roles, and the list that `for_each` runs over. */

import { locateList, type RoleSpec, type Stage } from '../../protocol/definition.ts';
import { isObject } from '../../protocol/json.ts';
import type { Step } from '../../protocol/loop-file-flow.ts';
import { productOf, traitsOf } from '../../protocol/role-kinds.ts';
import { quote, suggest } from '../common/spelling.ts';
import type { Draft } from './draft.ts';
import type { KeyPath } from './problems.ts';
import { aKind, findRole } from './roles.ts';

export interface Team {
  roles: RoleSpec[];
  draft: Draft;
}

type FanOut = Omit<Step, 'role'>;

const DEFAULT_CONCURRENCY = 4;

export const canBeInStage = (role: RoleSpec) => !traitsOf(role).single;

/** `named` is one role or several in parallel, and is written at `namedAt`. `path` leads to the whole stage. */
export function readStage(
  named: string | string[],
  namedAt: KeyPath,
  fanOut: FanOut,
  path: KeyPath,
  { roles, draft }: Team,
): Stage {
  const { problems } = draft;
  const label = path[1] === 'states' ? `state ${quote(String(path[2]))}` : 'a stage';
  const names = [named].flat();
  for (const [index, name] of names.entries()) {
    const role = findRole(name, roles, [...namedAt, index], label, draft);
    if (role && !canBeInStage(role)) {
      const cause = `${label} names ${quote(name)}, but ${aKind(role.kind)} role is called by the supervisor.`;
      problems.error([...namedAt, index], `${cause} Take it out of the flow.`);
    }
  }

  const { for_each: source, concurrency = DEFAULT_CONCURRENCY, on_error = 'fail' } = fanOut;
  if (source === undefined) {
    for (const key of ['concurrency', 'on_error'] as const) {
      if (fanOut[key] === undefined || problems.isSkipped([...path, 'for_each'])) continue;
      problems.error([...path, key], `${quote(key)} has no meaning without "for_each".`);
    }
    return { roles: names };
  }
  if (names.length !== 1)
    problems.error([...path, 'for_each'], `${label} has "for_each", so it needs exactly one "role".`);
  return { roles: names, for_each: { source, concurrency, on_error: on_error === 'fail' ? 'fail' : 'continue' } };
}

/** Why the role's answer cannot have a list at those fields, as far as its schema tells. */
function whyNotAList({ name, kind, runs, output }: RoleSpec, fields: string[]): string | undefined {
  if (!output) {
    const isText = productOf(kind) === 'work' && (runs === 'model' || runs === 'command' || runs === 'agent');
    return isText ? `role ${quote(name)} answers in text. Give it an "output" schema that has this list.` : undefined;
  }
  let schema: unknown = output;
  for (const field of fields) {
    if (!isObject(schema) || !isObject(schema.properties)) return undefined;
    const known = Object.keys(schema.properties);
    if (!known.includes(field))
      return `the output of ${quote(name)} has no field ${quote(field)}. ${suggest(field, known)}`;
    schema = schema.properties[field];
  }
  const types = isObject(schema) ? [schema.type ?? 'array'].flat() : ['array'];
  return types.includes('array') ? undefined : `in the output of ${quote(name)} it is not of type array.`;
}

/** `earlier`: the roles that can have answered by then. */
export function checkForEach({ for_each }: Stage, earlier: string[], path: KeyPath, { roles, draft }: Team): void {
  if (!for_each) return;
  const at = [...path, 'for_each'];
  const refuse = (cause: string) =>
    draft.problems.error(at, `for_each cannot run over ${quote(for_each.source)}: ${cause}`);
  const names = roles.map(({ name }) => name);
  const { owner: head, fields } = locateList(for_each.source, names);
  const index = names.indexOf(head);
  const role = roles[index];
  if (fields.length === 0 || fields.includes('')) refuse('write input.<field> or <role>.<field>.');
  else if (head === 'input') return;
  else if (!role) refuse(`${quote(head)} is an unknown role. ${suggest(head, ['input', ...names])}`);
  else if (!earlier.includes(head)) refuse(`role ${quote(head)} does not run before it.`);
  else if (!draft.problems.isSkipped(['roles', index, 'output'])) {
    const cause = whyNotAList(role, fields);
    if (cause) refuse(cause);
  }
}
