/** Checks values against the JSON Schemas that users write for answers and tool arguments. */
import { Ajv, type ErrorObject, type ValidateFunction } from 'ajv';
import { Ajv2020 } from 'ajv/dist/2020.js';
import formats from 'ajv-formats';
import { LRUCache } from 'lru-cache';
import { z } from 'zod';

export const JsonSchema = z.record(z.string(), z.unknown());
export type JsonSchema = z.infer<typeof JsonSchema>;

const bySource = new LRUCache<string, ValidateFunction>({ max: 500 });

/** Patterns are Unicode-aware, unless they use what only the older syntax allows, such as `\-`. */
const regExp = Object.assign(
  (pattern: string, flags: string): RegExp => {
    try {
      return new RegExp(pattern, flags);
    } catch {
      return new RegExp(pattern);
    }
  },
  { code: 'new RegExp' },
);

function compile(schema: JsonSchema): ValidateFunction {
  const source = JSON.stringify(schema);
  const known = bySource.get(source);
  if (known) return known;
  const { $schema, ...body } = schema;
  const Dialect = /draft-0\d/.test(String($schema)) || Array.isArray(body.items) ? Ajv : Ajv2020;
  const ajv = new Dialect({
    strict: false,
    allErrors: true,
    logger: false,
    validateSchema: false,
    meta: false,
    code: { regExp },
  });
  const validate = formats.default(ajv).compile(body);
  bySource.set(source, validate);
  return validate;
}

function describe({ instancePath, message, params }: ErrorObject): string {
  const detail = params.additionalProperty ?? params.allowedValues;
  return `${instancePath || 'the value'} ${message}${detail === undefined ? '' : `: ${JSON.stringify(detail)}`}`;
}

/** What is wrong with the value, or undefined if it fits. Throws if the schema cannot be compiled. */
export function schemaProblem(schema: JsonSchema, value: unknown): string | undefined {
  const validate = compile(schema);
  return validate(value) ? undefined : validate.errors?.slice(0, 10).map(describe).join('; ');
}
