/** A tool's parameters, written in zod or JSON Schema: what the model is shown, and the check of what it sends. */
import { z } from 'zod';
import { BOUNDS } from '../../protocol/bounds.ts';
import { largeIntegerAdvice, largeIntegerIn, roundingProblem } from '../../protocol/integers.ts';
import { isObject, nestsDeeperThan, parseExternalJson } from '../../protocol/json.ts';
import { type JsonSchema, schemaProblem } from '../../protocol/json-schema.ts';
import { asText, clip } from '../../protocol/text.ts';
import { coerce } from './coerce.ts';

export type ParsedArguments = { value: unknown } | { problem: string };

export interface ArgumentSchema {
  schema: JsonSchema;
  /** `value` is the tool's own copy, with zod's defaults and transforms applied. */
  parse(args: unknown): Promise<ParsedArguments>;
}

/** `z.coerce.number()` takes a large integer's digits, and rounds them. */
function coercionProblem(args: unknown, parsed: unknown): ParsedArguments | undefined {
  const isRounded =
    largeIntegerIn(args) !== undefined && !nestsDeeperThan(parsed, BOUNDS.nesting) && roundingProblem(parsed);
  return isRounded ? { problem: 'a number would lose digits' } : undefined;
}

function fromZod(type: z.core.$ZodType): ArgumentSchema {
  const { $schema: _, ...schema } = z.toJSONSchema(type, { io: 'input', unrepresentable: 'any' });
  return {
    schema,
    async parse(args) {
      const parsed = await z.safeParseAsync(type, structuredClone(args));
      if (parsed.success) return coercionProblem(args, parsed.data) ?? { value: parsed.data };
      const issues = parsed.error.issues.slice(0, 10);
      return {
        problem: issues
          .map(({ path, message }) => [z.core.toDotPath(path), message].filter(Boolean).join(': '))
          .join('; '),
      };
    },
  };
}

function fromJsonSchema(schema: JsonSchema): ArgumentSchema {
  return {
    schema: { type: 'object', ...schema },
    async parse(args) {
      const problem = schemaProblem(schema, args);
      return problem === undefined ? { value: structuredClone(args) } : { problem };
    },
  };
}

export function toArgumentSchema(declared: z.ZodType | JsonSchema = { properties: {} }): ArgumentSchema {
  if (declared instanceof z.core.$ZodType) return fromZod(declared);
  if (typeof declared.safeParse === 'function') throw new Error('its parameters must be zod 4 or JSON Schema');
  return fromJsonSchema(declared);
}

function decodeArguments(given: unknown): unknown {
  if (typeof given !== 'string') return given ?? {};
  return given.trim() === '' ? {} : (parseExternalJson(given) ?? given);
}

/** The arguments as plain JSON, and what they parse to. Those that fit as they came are never altered. */
export async function validateArguments(
  parameters: ArgumentSchema,
  given: unknown,
): Promise<{ args: unknown } & ParsedArguments> {
  const args = decodeArguments(given);
  const tooDeep = { args: null, problem: `they are nested more than ${BOUNDS.nesting} levels deep` };
  if (nestsDeeperThan(args, BOUNDS.nesting)) return tooDeep;
  if (!isObject(args)) return { args, problem: `they must be one JSON object, not: ${clip(asText(args), 200)}` };
  const rounding = roundingProblem(args);
  if (rounding) return { args, problem: rounding };
  const parsed = await parameters.parse(args);
  if ('value' in parsed) return { args, value: parsed.value };
  const coerced = coerce(parameters.schema, args);
  if (nestsDeeperThan(coerced, BOUNDS.nesting)) return tooDeep;
  const again = await parameters.parse(coerced);
  if ('value' in again) return { args: coerced, value: again.value };
  return { args, problem: again.problem + largeIntegerAdvice(coerced, again.problem) };
}
