/** The list that a `for_each` runs over. */
import { BOUNDS } from '../../protocol/bounds.ts';
import { type ForEach, locateList } from '../../protocol/definition.ts';
import { isObject } from '../../protocol/json.ts';
import type { Task } from './task.ts';

export const INPUT = 'input';

const locateItems = ({ definition }: Task, { source }: ForEach) =>
  locateList(
    source,
    definition.roles.map(({ name }) => name),
  );

/** A field of a list is that field of each of its items, joined. */
function fieldOf(value: unknown, name: string): unknown {
  if (Array.isArray(value)) return value.flatMap((item) => fieldOf(item, name) ?? []);
  return isObject(value) && Object.hasOwn(value, name) ? value[name] : undefined;
}

/** The items, or why there are none to be had. */
export function itemsOf(task: Task, forEach: ForEach): unknown[] | string {
  const { source } = forEach;
  const { owner, fields } = locateItems(task, forEach);
  const root = owner === INPUT ? task.start.input : task.work.answers.find(({ role }) => role === owner)?.output;
  const items = fields.reduce(fieldOf, root);
  if (!Array.isArray(items))
    return `for_each needs a list in ${source}, which ${items === undefined ? 'is missing' : 'is not one'}.`;
  if (items.length > BOUNDS.forEachItems)
    return `${source} has ${items.length} items, over the limit of ${BOUNDS.forEachItems}.`;
  return items;
}

/** Null if nothing else is left. */
function withoutPath(parent: unknown, [name = '', ...rest]: string[]): unknown {
  if (!isObject(parent)) return null;
  const { [name]: child, ...others } = parent;
  const kept = rest.length === 0 ? null : withoutPath(child, rest);
  if (kept !== null) return { ...others, [name]: kept };
  return Object.keys(others).length > 0 ? others : null;
}

/**
 * The input or a role's answer, as the present stage's jobs see it. A job over one item is not shown the whole list: a
 * model would take it all for its work, and the journal would grow with the square of its length.
 */
export function withoutList(task: Task, of: string, value: unknown): unknown {
  const forEach = task.flow.stage?.node.for_each;
  const list = forEach && locateItems(task, forEach);
  return list?.owner === of ? withoutPath(value, list.fields) : value;
}
