/** Says in plain words where a value does not fit its zod schema. */
import { z } from 'zod';
import { isObject } from '../../protocol/json.ts';
import { nearest, quote, suggest } from '../common/spelling.ts';
import type { Path } from './problems.ts';

export interface Fault {
  path: Path;
  /** Follows the value's name: "must be a number". For an unknown key, it follows the name of what holds it. */
  complaint: string;
  /** The types that would have fitted, if it is the type that is wrong. */
  expected?: string[];
  unknownKey?: string;
  /** The key or word that was probably meant. */
  meant?: string;
  /** The schema gave its own words, so it has thought of this case. */
  worded?: boolean;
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

const UNWORDED = '\0';

export function valueAt(root: unknown, path: Path): unknown {
  return path.reduce((value, key) => (typeof value === 'object' && value ? Reflect.get(value, key) : undefined), root);
}

function show(value: unknown): string {
  if (typeof value === 'string') return quote(value);
  if (typeof value === 'function') return 'a function';
  if (Array.isArray(value)) return 'a list';
  return isObject(value) ? 'a map' : String(value);
}

function wrongType(expected: string[], value: unknown): string {
  if (value === undefined) return 'is missing';
  const wanted = expected.map((type) => TYPE_NAMES[type] ?? `a ${type}`).join(' or ');
  if (value === null) return `is empty. It must be ${wanted}`;
  const advice = expected.join() === 'string' && isObject(value) ? '. Text that has ": " in it needs quotes' : '';
  return `must be ${wanted}, not ${show(value)}${advice}`;
}

const rejectsType = ([issue]: z.core.$ZodIssue[]) =>
  issue?.code === 'invalid_type' && issue.path.length === 0 ? issue.expected : undefined;

/** The parsed value, or all that is wrong with it. */
export function fit<T>(schema: z.ZodType<T>, root: unknown): { value: T } | { faults: Fault[] } {
  const knownKeys = new Map<string[], string[]>();
  const parsed = schema.safeParse(root, {
    error(issue) {
      if (issue.code === 'unrecognized_keys' && issue.inst instanceof z.ZodObject) {
        knownKeys.set(issue.keys, Object.keys(issue.inst.shape));
      }
      return UNWORDED;
    },
  });
  if (parsed.success) return { value: parsed.data };

  function faultsOf(issue: z.core.$ZodIssue, base: Path): Fault[] {
    const path = [...base, ...issue.path];
    const value = valueAt(root, path);
    if (issue.message !== UNWORDED && value !== undefined) return [{ path, complaint: issue.message, worded: true }];
    switch (issue.code) {
      case 'unrecognized_keys':
        return issue.keys.map((key) => {
          const known = knownKeys.get(issue.keys) ?? [];
          const complaint = `has unknown key ${quote(key)}. ${suggest(key, known)}`;
          return { path: [...path, key], complaint, unknownKey: key, meant: nearest(key, known) };
        });
      case 'invalid_union': {
        const sameType = issue.errors.find((branch) => !rejectsType(branch));
        if (sameType) return sameType.flatMap((inner) => faultsOf(inner, path));
        const expected = issue.errors.flatMap((branch) => rejectsType(branch) ?? []);
        return [{ path, complaint: wrongType(expected, value), expected }];
      }
      case 'invalid_type':
        return [{ path, complaint: wrongType([issue.expected], value), expected: [issue.expected] }];
      case 'invalid_value': {
        const choices = issue.values.map(String);
        const word = typeof value === 'string' ? value : '';
        const complaint = `${value === undefined ? 'is missing' : `cannot be ${show(value)}`}. ${suggest(word, choices)}`;
        return [{ path, complaint, meant: nearest(word, choices) }];
      }
      case 'too_small': {
        const least = `must be ${issue.inclusive ? 'at least' : 'more than'} ${issue.minimum}, not ${show(value)}`;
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
  const all = parsed.error.issues.flatMap((issue) => faultsOf(issue, []));
  // A misspelt key explains why the right one is missing.
  const misspelt = new Set(
    all.flatMap((fault) => (fault.unknownKey ? `${fault.path.slice(0, -1)}|${fault.meant}` : [])),
  );
  const isExplained = ({ path }: Fault) =>
    valueAt(root, path) === undefined && misspelt.has(`${path.slice(0, -1)}|${String(path.at(-1))}`);
  return { faults: all.filter((fault) => !isExplained(fault)) };
}

/** A whole sentence. `nameOf` says what the value at a path is called. */
export function sentence(fault: Fault, nameOf: (path: Path) => string): string {
  const subject = nameOf(fault.unknownKey === undefined ? fault.path : fault.path.slice(0, -1));
  return `${subject} ${fault.complaint}${/[.?]$/.test(fault.complaint) ? '' : '.'}`;
}

export const dotted = (path: Path) => z.core.toDotPath(path);
