/**
 * Reduces a JSON Schema to the keywords that every endpoint takes, since one that it does not know fails the whole
 * request. Dropped limits move into descriptions. The full schema is still enforced here.
 */
import { isObject, resolveReference } from '../../protocol/json.ts';
import type { JsonSchema } from '../../protocol/json-schema.ts';
import { memo } from './memo.ts';

const KEPT = new Set(['type', 'enum', 'required', 'minimum', 'maximum', 'description']);
const UNSAID = new Set(['$schema', '$id', '$comment', '$defs', 'definitions', 'title']);
/** References are written out, and a few that refer to each other can spell an enormous schema. */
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
      if (UNSAID.has(key) || (typeof value === 'number' && Math.abs(value) >= Number.MAX_SAFE_INTEGER)) continue;
      if (KEPT.has(key)) plain[key] = value;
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
