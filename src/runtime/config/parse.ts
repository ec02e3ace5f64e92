/** Parses a loop file against its schema, converting values whose meaning is clear and reporting the rest. */
import { isObject } from '../../protocol/json.ts';
import { IGNORED_KEY, LoopFile, MISPLACED_KEYS } from '../../protocol/loop-file.ts';
import { quote } from '../common/spelling.ts';
import type { KeyPath, Problems } from './problems.ts';
import { dotPath, formatSchemaError, parseWithErrors, type SchemaError, valueAt } from './schema-errors.ts';

/** Each pass mends one level of the file, or one step of a value such as `tools: 7`. */
const MAX_REPAIR_PASSES = 12;

const BOOLEAN_WORDS = new Map([
  ...['true', 'yes', 'on'].map((word) => [word, true] as const),
  ...['false', 'no', 'off'].map((word) => [word, false] as const),
]);

/** The maps whose keys users choose. Parsing would drop `__proto__` from them without a word. */
const USER_KEYED_MAPS: KeyPath[] = [['loop', 'states'], ['models'], ['mcp']];

const isScalar = (value: unknown) => ['string', 'number', 'boolean'].includes(typeof value);

/** By the type that the schema expects: a value of another type that can mean only one thing there. */
const CONVERSIONS: Record<string, (value: unknown, sourceText: string) => unknown> = {
  string: (value, sourceText) => (isScalar(value) ? sourceText : undefined),
  number: (value) =>
    typeof value === 'string' && /^-?\d+(_\d{3})*(\.\d+)?$/.test(value.trim())
      ? Number(value.replaceAll('_', ''))
      : undefined,
  boolean: (value) => BOOLEAN_WORDS.get(String(value).toLowerCase()),
  array: (value) => (isScalar(value) ? [value] : undefined),
};

/** Undefined takes a key away. */
function setValueAt(root: unknown, path: KeyPath, value: unknown): void {
  const holder = valueAt(root, path.slice(0, -1));
  const key = path.at(-1);
  if (typeof holder !== 'object' || holder === null || key === undefined) return;
  if (value === undefined) Reflect.deleteProperty(holder, key);
  else Reflect.set(holder, key, value);
}

/** `role "writer": tools[0]`, `limits.max_steps` or `the loop`. */
function describePath(root: unknown, path: KeyPath): string {
  const role = path[0] === 'roles' && path.length > 1 ? valueAt(root, [...path.slice(0, 2), 'name']) : undefined;
  if (typeof role !== 'string' || !role.trim()) return dotPath(path) || 'the top level';
  return `role ${quote(role)}${path.length > 2 ? `: ${dotPath(path.slice(2))}` : ''}`;
}

/** Advice on an unknown key that is better than the nearest word. */
function unknownKeyAdvice(key: string, value: unknown, { path, suggestion }: SchemaError): string | undefined {
  const home = MISPLACED_KEYS.get(key);
  if (home && home !== path[0]) return `It belongs under "${home}".`;
  if (/[\u00a0\u3000]/.test(key)) return 'It has a no-break or wide space. Use plain spaces.';
  if (/[：，]|:\S/.test(key)) return 'Write a plain colon and a space after a key, and a plain comma between entries.';
  if (suggestion || !/\s/.test(key)) return undefined;
  return `${value === null ? 'Inside { }, text that has a comma' : 'Text that has ": "'} in it needs quotes.`;
}

/** Changes `root`. Undefined if it is too far from a loop for its rules to be checked. */
export function parseLoopFile(
  root: Record<string, unknown>,
  problems: Problems,
  sourceText: (path: KeyPath) => string | undefined,
): LoopFile | undefined {
  for (const key of Object.keys(root)) if (IGNORED_KEY.test(key)) delete root[key];
  if (root.memory === null) root.memory = {};
  for (const path of USER_KEYED_MAPS) {
    if (Object.hasOwn(Object(valueAt(root, path)), '__proto__'))
      problems.error([...path, '__proto__'], `in ${dotPath(path)}, the name "__proto__" is reserved. Choose another.`);
  }

  /** Whether the value could be read another way. */
  function tryConverting({ path, expected = [], unknownKey, hasCustomMessage }: SchemaError): boolean {
    const value = valueAt(root, path);
    if (unknownKey !== undefined) return false;
    if ((value === null || value === '') && typeof path.at(-1) === 'string') {
      setValueAt(root, path, path[0] === 'models' && path.length === 2 ? {} : undefined);
      return true;
    }
    const typed = typeof value === 'string' ? value : (sourceText(path) ?? String(value));
    const suggestion = expected.map((type) => CONVERSIONS[type]?.(value, typed)).find((read) => read !== undefined);
    if (hasCustomMessage || suggestion === undefined) return false;
    setValueAt(root, path, suggestion);
    return true;
  }

  function report(fault: SchemaError): void {
    const { path, unknownKey } = fault;
    if (problems.isSkipped(path)) return;
    const advice = unknownKey && unknownKeyAdvice(unknownKey, valueAt(root, path), fault);
    const complaint = advice ? `has unknown key ${quote(unknownKey)}. ${advice}` : fault.complaint;
    const message = formatSchemaError({ ...fault, complaint }, (at) => describePath(root, at));
    problems.error(path, message);
  }

  /** Puts in what was probably meant, or leaves the value out, so that the rest can still be checked. */
  function replaceOrSkip({ path, unknownKey, suggestion }: SchemaError): void {
    const value = valueAt(root, path);
    // What lacks a key that it needs goes as a whole, and so does a list with a bad item.
    const bad = value === undefined ? path.slice(0, -1) : path;
    const key = bad.slice(0, bad.findLastIndex((step) => typeof step === 'string') + 1);
    if (suggestion === undefined) {
      setValueAt(root, key, undefined);
      problems.markSkipped(key);
    } else if (unknownKey === undefined) {
      setValueAt(root, path, suggestion);
    } else {
      const right = [...path.slice(0, -1), suggestion];
      setValueAt(root, path, undefined);
      setValueAt(root, right, valueAt(root, right) ?? value);
      problems.markSkipped(right);
    }
  }

  for (let pass = 0; pass < MAX_REPAIR_PASSES; pass++) {
    const parsed = parseWithErrors(LoopFile, root);
    if ('value' in parsed) return parsed.value;
    if (parsed.faults.filter(tryConverting).length > 0) continue;
    parsed.faults.forEach(report);
    parsed.faults.forEach(replaceOrSkip);
  }
  return undefined;
}

/** A copy in which no map or list is shared, as those of YAML anchors are. Throws a RangeError past the depth. */
export function deepCopy(value: unknown, depth: number): unknown {
  if (depth < 0) throw new RangeError('too deep');
  if (Array.isArray(value)) return Array.from(value, (item) => deepCopy(item, depth - 1));
  if (!isObject(value)) return value;
  const entries = Object.entries(value).filter(([, child]) => child !== undefined);
  return Object.fromEntries(entries.map(([key, child]) => [key, deepCopy(child, depth - 1)]));
}
