/** Undoes what endpoints do to arguments (values encoded twice, numbers as text), only where the schema asks for it. */
import { isObject, parseExternalJson, referent } from '../../protocol/json.ts';
import type { JsonSchema } from '../../protocol/json-schema.ts';

function typeOf(value: unknown): string {
  if (value === null) return 'null';
  return Array.isArray(value) ? 'array' : typeof value;
}

/** The plain schemas that a value here may have to fit, through references and unions. */
function branches(schema: unknown, root: JsonSchema, seen = new Set<unknown>()): JsonSchema[] {
  if (seen.has(schema)) return [];
  if (!isObject(schema)) return schema === false ? [] : [{}];
  seen.add(schema);
  const inner: unknown[] = [schema.anyOf, schema.oneOf, schema.allOf].filter(Array.isArray).flat();
  if (typeof schema.$ref === 'string') inner.push(referent(schema.$ref, root));
  const own = inner.length === 0 || typesOf(schema) ? [schema] : [];
  return [...own, ...inner.flatMap((branch) => branches(branch, root, seen))];
}

/** Undefined if the schema does not say. */
function typesOf(schema: JsonSchema): unknown[] | undefined {
  if (schema.type !== undefined) return [schema.type].flat().map((type) => (type === 'integer' ? 'number' : type));
  if (Array.isArray(schema.enum)) return schema.enum.map(typeOf);
  if ('const' in schema) return [typeOf(schema.const)];
  return isObject(schema.properties) ? ['object'] : undefined;
}

function admits(options: JsonSchema[], value: unknown): boolean {
  return options.some((option) => typesOf(option)?.includes(typeOf(value)) ?? true);
}

function decode(text: string, options: JsonSchema[]): unknown {
  const decoded = parseExternalJson(/^(True|False)$/.test(text) ? text.toLowerCase() : text);
  const losesDigits = typeof decoded === 'number' && Math.abs(decoded) > Number.MAX_SAFE_INTEGER;
  return decoded !== undefined && !losesDigits && admits(options, decoded) ? decoded : text;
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
  const expand = (schemas: unknown[]) => schemas.flatMap((schema) => branches(schema, root));

  function visit(given: unknown, all: JsonSchema[]): unknown {
    const value = typeof given === 'string' && !admits(all, given) ? decode(given, all) : given;
    const options = all.filter((option) => admits([option], value));
    if (Array.isArray(value)) {
      return value.map((item, index) => visit(item, expand(options.map((option) => itemSchema(option, index)))));
    }
    if (!isObject(value)) return value;
    const fields = Object.entries(value).flatMap(([key, child]) => {
      const wanted = expand(fieldSchemas(options, key));
      // Models trained on strict schemas write null for "not given".
      return child === null && wanted.length > 0 && !admits(wanted, null) ? [] : [[key, visit(child, wanted)]];
    });
    return Object.fromEntries(fields);
  }

  return visit(args, expand([root]));
}
