/** Converts a model's arguments to the types that the schema expects: JSON encoded twice, numbers sent as text. */
import { isObject, parseExternalJson, resolveReference } from '../../protocol/json.ts';
import type { JsonSchema } from '../../protocol/json-schema.ts';

function jsonTypeOf(value: unknown): string {
  if (value === null) return 'null';
  return Array.isArray(value) ? 'array' : typeof value;
}

/** The plain schemas that a value here may have to fit, through references and unions. */
function flattenSchema(schema: unknown, root: JsonSchema, seen = new Set<unknown>()): JsonSchema[] {
  if (seen.has(schema)) return [];
  if (!isObject(schema)) return schema === false ? [] : [{}];
  seen.add(schema);
  const inner: unknown[] = [schema.anyOf, schema.oneOf, schema.allOf].filter(Array.isArray).flat();
  if (typeof schema.$ref === 'string') inner.push(resolveReference(schema.$ref, root));
  const own = inner.length === 0 || allowedTypes(schema) ? [schema] : [];
  return [...own, ...inner.flatMap((branch) => flattenSchema(branch, root, seen))];
}

/** Undefined if the schema does not say. */
function allowedTypes(schema: JsonSchema): unknown[] | undefined {
  if (schema.type !== undefined) return [schema.type].flat().map((type) => (type === 'integer' ? 'number' : type));
  if (Array.isArray(schema.enum)) return schema.enum.map(jsonTypeOf);
  if ('const' in schema) return [jsonTypeOf(schema.const)];
  return isObject(schema.properties) ? ['object'] : undefined;
}

function allowsTypeOf(options: JsonSchema[], value: unknown): boolean {
  return options.some((option) => allowedTypes(option)?.includes(jsonTypeOf(value)) ?? true);
}

function decodeIfAllowed(text: string, options: JsonSchema[]): unknown {
  const decoded = parseExternalJson(/^(True|False)$/.test(text) ? text.toLowerCase() : text);
  const losesDigits = typeof decoded === 'number' && Math.abs(decoded) > Number.MAX_SAFE_INTEGER;
  return decoded !== undefined && !losesDigits && allowsTypeOf(options, decoded) ? decoded : text;
}

function itemSchema({ prefixItems, items }: JsonSchema, index: number): unknown {
  const tuple = [prefixItems, items].find(Array.isArray);
  return tuple?.[index] ?? items;
}

function fieldSchemas(options: JsonSchema[], key: string): unknown[] {
  const named = options.flatMap(({ properties }) =>
    isObject(properties) && Object.hasOwn(properties, key) ? [properties[key]] : [],
  );
  return named.length > 0 ? named : options.map(({ additionalProperties }) => additionalProperties || {});
}

/** A copy of the value that may fit better. Text stays text wherever the schema allows text. */
export function coerce(root: JsonSchema, args: unknown): unknown {
  const expand = (schemas: unknown[]) => schemas.flatMap((schema) => flattenSchema(schema, root));

  function visit(given: unknown, all: JsonSchema[]): unknown {
    const value = typeof given === 'string' && !allowsTypeOf(all, given) ? decodeIfAllowed(given, all) : given;
    const options = all.filter((option) => allowsTypeOf([option], value));
    if (Array.isArray(value)) {
      return value.map((item, index) => visit(item, expand(options.map((option) => itemSchema(option, index)))));
    }
    if (!isObject(value)) return value;
    const fields = Object.entries(value).flatMap(([key, child]) => {
      const wanted = expand(fieldSchemas(options, key));
      // Models trained on strict schemas write null for "not given".
      return child === null && wanted.length > 0 && !allowsTypeOf(wanted, null) ? [] : [[key, visit(child, wanted)]];
    });
    return Object.fromEntries(fields);
  }

  return visit(args, expand([root]));
}
