/** Says in plain words where a value does not fit its zod schema. */
import { z } from 'zod';
import { isObject } from '../../protocol/json.ts';
import { nearest, quote, suggest } from '../common/spelling.ts';
import type { KeyPath } from './problems.ts';

export interface SchemaError {
  path: KeyPath;
  /** Follows the value's name: "must be a number". For an unknown key, it follows the name of what holds it. */
  complaint: string;
  /** The types that would have fitted, if it is the type that is wrong. */
  expected?: string[];
  unknownKey?: string;
  /** The key or word that was probably meant. */
  suggestion?: string;
  /** The complaint is a custom message from the schema, so the value must not be converted. */
  hasCustomMessage?: boolean;
}

const TYPE_NAMES: Record<string, string> = {
  string: 'text',
  number: 'a number',
  int: 'a whole number',
  boolean: 'true or false',
  array: 'a list',
  object: 'a map of keys and values',
  record: 'a map of keys and values',
};

const NO_CUSTOM_MESSAGE = '\0';

export function valueAt(root: unknown, path: KeyPath): unknown {
  return path.reduce((value, key) => (typeof value === 'object' && value ? Reflect.get(value, key) : undefined), root);
}

function describeValue(value: unknown): string {
  if (typeof value === 'string') return quote(value);
  if (typeof value === 'function') return 'a function';
  if (Array.isArray(value)) return 'a list';
  return isObject(value) ? 'a map' : String(value);
}

function describeWrongType(expected: string[], value: unknown): string {
  if (value === undefined) return 'is missing';
  const wanted = expected.map((type) => TYPE_NAMES[type] ?? `a ${type}`).join(' or ');
  if (value === null) return `is empty. It must be ${wanted}`;
  const advice = expected.join() === 'string' && isObject(value) ? '. Text that has ": " in it needs quotes' : '';
  return `must be ${wanted}, not ${describeValue(value)}${advice}`;
}

const expectedTypeIfWrong = ([issue]: z.core.$ZodIssue[]) =>
  issue?.code === 'invalid_type' && issue.path.length === 0 ? issue.expected : undefined;

/** The parsed value, or all that is wrong with it. */
export function parseWithErrors<T>(schema: z.ZodType<T>, root: unknown): { value: T } | { faults: SchemaError[] } {
  const knownKeys = new Map<string[], string[]>();
  const parsed = schema.safeParse(root, {
    error(issue) {
      if (issue.code === 'unrecognized_keys' && issue.inst instanceof z.ZodObject) {
        knownKeys.set(issue.keys, Object.keys(issue.inst.shape));
      }
      return NO_CUSTOM_MESSAGE;
    },
  });
  if (parsed.success) return { value: parsed.data };

  function errorsFromIssue(issue: z.core.$ZodIssue, base: KeyPath): SchemaError[] {
    const path = [...base, ...issue.path];
    const value = valueAt(root, path);
    if (issue.message !== NO_CUSTOM_MESSAGE && value !== undefined)
      return [{ path, complaint: issue.message, hasCustomMessage: true }];
    switch (issue.code) {
      case 'unrecognized_keys':
        return issue.keys.map((key) => {
          const known = knownKeys.get(issue.keys) ?? [];
          const complaint = `has unknown key ${quote(key)}. ${suggest(key, known)}`;
          return { path: [...path, key], complaint, unknownKey: key, suggestion: nearest(key, known) };
        });
      case 'invalid_union': {
        const sameType = issue.errors.find((branch) => !expectedTypeIfWrong(branch));
        if (sameType) return sameType.flatMap((inner) => errorsFromIssue(inner, path));
        const expected = issue.errors.flatMap((branch) => expectedTypeIfWrong(branch) ?? []);
        return [{ path, complaint: describeWrongType(expected, value), expected }];
      }
      case 'invalid_type':
        return [{ path, complaint: describeWrongType([issue.expected], value), expected: [issue.expected] }];
      case 'invalid_value': {
        const choices = issue.values.map(String);
        const word = typeof value === 'string' ? value : '';
        const complaint = `${value === undefined ? 'is missing' : `cannot be ${describeValue(value)}`}. ${suggest(word, choices)}`;
        return [{ path, complaint, suggestion: nearest(word, choices) }];
      }
      case 'too_small': {
        const least = `must be ${issue.inclusive ? 'at least' : 'more than'} ${issue.minimum}, not ${describeValue(value)}`;
        return [{ path, complaint: typeof value === 'number' ? least : 'is empty' }];
      }
      case 'invalid_key':
        return [{ path: path.slice(0, -1), complaint: 'has a name that is empty, or not one line of plain text' }];
      case 'too_big':
        return [{ path, complaint: `must be at most ${issue.maximum}` }];
      default:
        return [{ path, complaint: value === undefined ? 'is missing' : 'is not valid' }];
    }
  }
  const all = parsed.error.issues.flatMap((issue) => errorsFromIssue(issue, []));
  // A misspelt key explains why the right one is missing.
  const misspelt = new Set(
    all.flatMap((fault) => (fault.unknownKey ? `${fault.path.slice(0, -1)}|${fault.suggestion}` : [])),
  );
  const isExplained = ({ path }: SchemaError) =>
    valueAt(root, path) === undefined && misspelt.has(`${path.slice(0, -1)}|${String(path.at(-1))}`);
  return { faults: all.filter((fault) => !isExplained(fault)) };
}

/** A whole sentence. `nameOf` says what the value at a path is called. */
export function formatSchemaError(fault: SchemaError, nameOf: (path: KeyPath) => string): string {
  const subject = nameOf(fault.unknownKey === undefined ? fault.path : fault.path.slice(0, -1));
  return `${subject} ${fault.complaint}${/[.?]$/.test(fault.complaint) ? '' : '.'}`;
}

export const dotPath = (path: KeyPath) => z.core.toDotPath(path);
