/** Fits what was written to the loop file's schema, reading it as it was meant and reporting all that cannot be. */
import { isObject } from '../../protocol/json.ts';
import { IGNORED_KEY, KEY_HOMES, LoopFile } from '../../protocol/loop-file.ts';
import { quote } from '../common/spelling.ts';
import { dotted, type Fault, fit, sentence, valueAt } from './faults.ts';
import type { Path, Problems } from './problems.ts';

/** Each pass mends one level of the file, or one step of a value such as `tools: 7`. */
const PASSES = 12;

const FLAGS = new Map([
  ...['true', 'yes', 'on'].map((word) => [word, true] as const),
  ...['false', 'no', 'off'].map((word) => [word, false] as const),
]);

/** The maps whose keys users choose. Parsing would drop `__proto__` from them without a word. */
const NAMED: Path[] = [['loop', 'states'], ['models'], ['mcp']];

const isScalar = (value: unknown) => ['string', 'number', 'boolean'].includes(typeof value);

/** By the type that the schema expects: a value of another type that can mean only one thing there. */
const READINGS: Record<string, (value: unknown, spelling: string) => unknown> = {
  string: (value, spelling) => (isScalar(value) ? spelling : undefined),
  number: (value) =>
    typeof value === 'string' && /^-?\d+(_\d{3})*(\.\d+)?$/.test(value.trim())
      ? Number(value.replaceAll('_', ''))
      : undefined,
  boolean: (value) => FLAGS.get(String(value).toLowerCase()),
  array: (value) => (isScalar(value) ? [value] : undefined),
};

/** Undefined takes a key away. */
function put(root: unknown, path: Path, value: unknown): void {
  const holder = valueAt(root, path.slice(0, -1));
  const key = path.at(-1);
  if (typeof holder !== 'object' || holder === null || key === undefined) return;
  if (value === undefined) Reflect.deleteProperty(holder, key);
  else Reflect.set(holder, key, value);
}

/** `role "writer": tools[0]`, `limits.max_steps` or `the loop`. */
function nameIn(root: unknown, path: Path): string {
  const role = path[0] === 'roles' && path.length > 1 ? valueAt(root, [...path.slice(0, 2), 'name']) : undefined;
  if (typeof role !== 'string' || !role.trim()) return dotted(path) || 'the top level';
  return `role ${quote(role)}${path.length > 2 ? `: ${dotted(path.slice(2))}` : ''}`;
}

/** Advice on an unknown key that is better than the nearest word. */
function adviceOn(key: string, value: unknown, { path, meant }: Fault): string | undefined {
  const home = KEY_HOMES.get(key);
  if (home && home !== path[0]) return `It belongs under "${home}".`;
  if (/[\u00a0\u3000]/.test(key)) return 'It has a no-break or wide space. Use plain spaces.';
  if (/[：，]|:\S/.test(key)) return 'Write a plain colon and a space after a key, and a plain comma between entries.';
  if (meant || !/\s/.test(key)) return undefined;
  return `${value === null ? 'Inside { }, text that has a comma' : 'Text that has ": "'} in it needs quotes.`;
}

/** Changes `root`. Undefined if it is too far from a loop for its rules to be checked. */
export function readShape(
  root: Record<string, unknown>,
  problems: Problems,
  spelling: (path: Path) => string | undefined,
): LoopFile | undefined {
  for (const key of Object.keys(root)) if (IGNORED_KEY.test(key)) delete root[key];
  if (root.memory === null) root.memory = {};
  for (const path of NAMED) {
    if (Object.hasOwn(Object(valueAt(root, path)), '__proto__'))
      problems.error([...path, '__proto__'], `in ${dotted(path)}, the name "__proto__" is reserved. Choose another.`);
  }

  /** Whether the value could be read another way. */
  function reread({ path, expected = [], unknownKey, worded }: Fault): boolean {
    const value = valueAt(root, path);
    if (unknownKey !== undefined) return false;
    if ((value === null || value === '') && typeof path.at(-1) === 'string') {
      put(root, path, path[0] === 'models' && path.length === 2 ? {} : undefined);
      return true;
    }
    const typed = typeof value === 'string' ? value : (spelling(path) ?? String(value));
    const meant = expected.map((type) => READINGS[type]?.(value, typed)).find((read) => read !== undefined);
    if (worded || meant === undefined) return false;
    put(root, path, meant);
    return true;
  }

  function report(fault: Fault): void {
    const { path, unknownKey } = fault;
    if (problems.isUnread(path)) return;
    const advice = unknownKey && adviceOn(unknownKey, valueAt(root, path), fault);
    const complaint = advice ? `has unknown key ${quote(unknownKey)}. ${advice}` : fault.complaint;
    problems.error(
      path,
      sentence({ ...fault, complaint }, (at) => nameIn(root, at)),
    );
  }

  /** Puts in what was probably meant, or leaves the value out, so that the rest can still be checked. */
  function setAside({ path, unknownKey, meant }: Fault): void {
    const value = valueAt(root, path);
    // What lacks a key that it needs goes as a whole, and so does a list with a bad item.
    const bad = value === undefined ? path.slice(0, -1) : path;
    const key = bad.slice(0, bad.findLastIndex((step) => typeof step === 'string') + 1);
    if (meant === undefined) {
      put(root, key, undefined);
      problems.markUnread(key);
    } else if (unknownKey === undefined) {
      put(root, path, meant);
    } else {
      const right = [...path.slice(0, -1), meant];
      put(root, path, undefined);
      put(root, right, valueAt(root, right) ?? value);
      problems.markUnread(right);
    }
  }

  for (let pass = 0; pass < PASSES; pass++) {
    const fitted = fit(LoopFile, root);
    if ('value' in fitted) return fitted.value;
    if (fitted.faults.filter(reread).length > 0) continue;
    fitted.faults.forEach(report);
    fitted.faults.forEach(setAside);
  }
  return undefined;
}

/** A copy in which no map or list is shared, as those of YAML anchors are. Throws a RangeError past the depth. */
export function copyTree(value: unknown, depth: number): unknown {
  if (depth < 0) throw new RangeError('too deep');
  if (Array.isArray(value)) return Array.from(value, (item) => copyTree(item, depth - 1));
  if (!isObject(value)) return value;
  const entries = Object.entries(value).filter(([, child]) => child !== undefined);
  return Object.fromEntries(entries.map(([key, child]) => [key, copyTree(child, depth - 1)]));
}
