/**
 * Reduces a JSON Schema to the keywords that every endpoint takes, since one that it does not know fails the whole
 * request. Dropped limits move into descriptions. The full schema is still enforced here.
 */
import { isObject, resolveReference } from '../../protocol/json.ts';
import type { JsonSchema } from '../../protocol/json-schema.ts';
import { memo } from './memo.ts';

const PORTABLE_KEYWORDS = new Set(['type', 'enum', 'required', 'minimum', 'maximum', 'description']);
const IGNORED_KEYWORDS = new Set(['$schema', '$id', '$comment', '$defs', 'definitions', 'title']);
/** References are written out, and a few that refer to each other can expand to an enormous schema. */
const MAX_REFERENCES = 200;

export const plainSchema = memo((root: JsonSchema): JsonSchema => {
  let references = 0;

  function resolve(reference: string, open: string[]): JsonSchema {
    const isLocal = /^#(\/|$)/.test(reference);
    if (!isLocal || open.includes(reference) || ++references > MAX_REFERENCES) return {};
    return reduce(resolveReference(reference, root), [...open, reference]);
  }

  function reduce(schema: unknown, open: string[]): JsonSchema {
    if (!isObject(schema)) return {};
    const plain: JsonSchema = {};
    const limits: string[] = [];
    const child = (inner: unknown) => reduce(inner, open);
    for (const [key, value] of Object.entries(schema)) {
      // zod gives every integer the bounds of a safe integer, which say nothing and swell a grammar.
      if (IGNORED_KEYWORDS.has(key) || (typeof value === 'number' && Math.abs(value) >= Number.MAX_SAFE_INTEGER))
        continue;
      if (PORTABLE_KEYWORDS.has(key)) plain[key] = value;
      else if (key === 'const') plain.enum = [value];
      else if (key === '$ref' && typeof value === 'string') Object.assign(plain, resolve(value, open), { ...plain });
      else if (key === 'properties' && isObject(value)) {
        plain.properties = Object.fromEntries(Object.entries(value).map(([name, field]) => [name, child(field)]));
      } else if (key === 'items' && isObject(value)) plain.items = child(value);
      else if (key === 'additionalProperties') plain[key] = isObject(value) ? child(value) : value;
      else if ((key === 'anyOf' || key === 'oneOf') && Array.isArray(value)) plain.anyOf = value.map(child);
      else if (key === 'allOf' && Array.isArray(value) && value.length === 1) Object.assign(plain, child(value[0]));
      else limits.push(`${key}: ${JSON.stringify(value)}`);
    }
    if (plain.type === 'array') plain.items ??= {};
    if (limits.length > 0) plain.description = `${plain.description ?? ''} (${limits.join(', ')})`.trim();
    return plain;
  }

  return reduce(root, []);
});

/** Whether endpoints take this reduced schema as a tool's parameters. They refuse a union or an enum at the root. */
export const hasObjectRoot = ({ type = 'object', anyOf, enum: values }: JsonSchema) =>
  type === 'object' && anyOf === undefined && values === undefined;

const requiredOf = ({ required }: JsonSchema): unknown[] => (Array.isArray(required) ? required : []);

/** Merges the alternatives at the root of a reduced schema into one object. Its description keeps what each requires. */
export function withObjectRoot(schema: JsonSchema): JsonSchema {
  if (hasObjectRoot(schema)) return schema;
  const { anyOf, enum: _, ...root } = schema;
  const alternatives = (Array.isArray(anyOf) ? anyOf : [])
    .filter(isObject)
    .filter(({ type }) => type === undefined || type === 'object')
    .map(withObjectRoot);
  const variants = new Map<string, Map<string, unknown>>();
  for (const { properties } of [root, ...alternatives]) {
    for (const [name, field] of Object.entries(isObject(properties) ? properties : {}))
      variants.set(name, (variants.get(name) ?? new Map()).set(JSON.stringify(field), field));
  }
  const merged = [...variants].map(([name, fields]) => {
    const all = [...fields.values()];
    return [name, all.length === 1 ? all[0] : { anyOf: all }];
  });
  const lists = alternatives.map(requiredOf);
  const inAll = (lists[0] ?? []).filter((name) => lists.every((list) => list.includes(name)));
  const choice = JSON.stringify(lists.map((required) => ({ required })));
  return {
    ...root,
    type: 'object',
    properties: Object.fromEntries(merged),
    required: [...new Set([...requiredOf(root), ...inAll])],
    ...(lists.length > 1 && { description: `${root.description ?? ''} (anyOf: ${choice})`.trim() }),
  };
}
