/** Reads files of one JSON value a line: batches of tasks, memories to import and cases to evaluate. */
import { z } from 'zod';
import { Submission } from '../../protocol/control.ts';
import { UsageError } from '../../protocol/errors.ts';
import { isObject, parseExternalJson } from '../../protocol/json.ts';
import { quote } from '../common/spelling.ts';
import { problemsToError, withLocation } from './problems.ts';
import { dotPath, formatSchemaError, parseWithErrors, type SchemaError } from './schema-errors.ts';
import { decodeText } from './text-file.ts';

interface JsonLine {
  line: number;
  /** Undefined if the text is not JSON. */
  value: unknown;
  text: string;
}

/** Tried in order on a line that is not JSON. */
const SYNTAX_HINTS: [RegExp, string][] = [
  [/^\{\s*['“”]|^\{\s*\w+\s*:/, 'Keys and text need plain double quotes.'],
  [/^```/, 'Take the Markdown fence out.'],
  [/[:,[]\s*(-?Infinity|NaN|None|True|False)\s*[,}\]]/, 'JSON has no NaN, Infinity, None, True or False.'],
  [/^"\{""/, 'It was quoted as a spreadsheet cell.'],
  [/\}\s*,?\s*\{\s*"[^\]]*$/, 'Put each object on a line of its own.'],
  [/,\s*[}\]]/, 'Look for a comma before a closing bracket.'],
  [/\\[^"\\/bfnrtu]/, 'A backslash in text is written twice.'],
  [/^\{.*[^}]$|^[[{]$/, 'It is cut off, or goes on over several lines.'],
  [/^/, 'Write one JSON object a line.'],
];

/** The objects of a file that is one array, or is indented, with their first lines. Undefined if it is neither. */
function parseMultilineObjects(text: string): JsonLine[] | undefined {
  const floor = Array.isArray(parseExternalJson(text)) ? 1 : 0;
  const entries: JsonLine[] = [];
  let [depth, line, start, startLine, end] = [0, 1, 0, 1, 0];
  let isQuoted = false;
  for (const { 0: mark, index } of text.matchAll(/\\.|["[\]{}\n]/g)) {
    if (mark === '"') isQuoted = !isQuoted;
    else if (isQuoted) continue;
    else if (mark === '\n') line++;
    else if ((mark === '{' || mark === '[') && depth++ === floor) [start, startLine] = [index, line];
    else if ((mark === '}' || mark === ']') && --depth === floor) {
      if (/[^\s,[]/.test(text.slice(end, start))) return undefined;
      end = index + 1;
      entries.push({ line: startLine, text: '', value: parseExternalJson(text.slice(start, end)) });
    }
  }
  const isWhole = !/[^\s,[\]]/.test(text.slice(end)) && entries.every(({ value }) => isObject(value));
  return depth === 0 && isWhole ? entries : undefined;
}

function splitJsonLines(text: string): JsonLine[] {
  const lines = text
    .split('\n')
    .map((line, index) => ({ line: index + 1, text: line.trim().replace(/,$/, '') }))
    .filter((entry) => !/^($|#|\/\/)/.test(entry.text))
    .map((entry) => ({ ...entry, value: parseExternalJson(entry.text) }));
  return (!lines.every(({ value }) => isObject(value)) && parseMultilineObjects(text)) || lines;
}

/** `whole` is what the value itself is called. */
function describeFault(fault: SchemaError, whole: string): string {
  if (fault.hasCustomMessage && /^(the|an?) /.test(fault.complaint)) return `${fault.complaint}.`;
  return formatSchemaError(fault, (path) => (path.length > 0 ? quote(dotPath(path)) : whole));
}

function parseNumberedLines<T>(bytes: Uint8Array, file: string, schema: z.ZodType<T>): { line: number; value: T }[] {
  const text = decodeText(bytes, file);
  if (text.includes('\0'))
    throw problemsToError([withLocation({ file, line: 1 }, 'this is not UTF-8 text. Save the file as UTF-8.')]);
  const problems: string[] = [];
  const values = splitJsonLines(text).flatMap((entry) => {
    const { line, value } = entry;
    const refuse = (message: string) => problems.push(withLocation({ file, line }, message));
    if (value === undefined) {
      refuse(
        `this line is not valid JSON. ${SYNTAX_HINTS.find(([sign]) => sign.test(entry.text.slice(0, 2000)))?.[1]}`,
      );
      return [];
    }
    const parsed = parseWithErrors(schema, value);
    if ('value' in parsed) return { line, value: parsed.value };
    for (const fault of parsed.faults) refuse(describeFault(fault, 'this line'));
    return [];
  });
  if (problems.length > 0) throw problemsToError(problems);
  return values;
}

/**
 * All the values or none: one `UsageError` names each bad line. Blank lines and comments are passed over, and a file
 * that is one JSON array, or holds indented objects, gives the same as its lines would.
 */
export function parseJsonLines<T>(bytes: Uint8Array, fileName: string, schema: z.ZodType<T>): T[] {
  return parseNumberedLines(bytes, fileName, schema).map(({ value }) => value);
}

const ID_KEYS = ['id', 'thread'];

/** Exports write `null` or nothing for an empty cell, and number their rows. */
export function normalizeExportedRow(line: unknown): unknown {
  if (!isObject(line)) return line;
  const filled = Object.entries(line).filter(
    ([key, value]) => value !== null && (value !== '' || !ID_KEYS.includes(key)),
  );
  return Object.fromEntries(
    filled.map(([key, value]) => [key, ID_KEYS.includes(key) && Number.isSafeInteger(value) ? String(value) : value]),
  );
}

const BatchLine = z.preprocess(normalizeExportedRow, z.strictObject(Submission.omit({ breaks: true }).shape));

export function parseBatch(bytes: Uint8Array, fileName: string): Submission[] {
  const tasks = parseNumberedLines(bytes, fileName, BatchLine);
  if (tasks.length === 0)
    throw problemsToError([`${fileName}: it is empty. Write one task a line, such as {"goal": "…"}.`]);
  const firstById = new Map<string, (typeof tasks)[number]>();
  const duplicates = tasks.flatMap((task) => {
    const { id } = task.value;
    if (id === undefined) return [];
    const first = firstById.get(id) ?? task;
    firstById.set(id, first);
    if (first === task || JSON.stringify(first.value) === JSON.stringify(task.value)) return [];
    return withLocation(
      { file: fileName, line: task.line },
      `the id ${quote(id)} is a duplicate: line ${first.line} gives it to another task.`,
    );
  });
  if (duplicates.length > 0) throw problemsToError(duplicates);
  return tasks.map(({ value }) => value);
}

function decodeRequest(bytes: Uint8Array): string {
  try {
    return decodeText(bytes, 'request');
  } catch {
    throw new UsageError('The request is not UTF-8 text.');
  }
}

/** The task in an HTTP request. It is written as in a batch, but its errors speak of no file or line. */
export function parseTaskRequest(bytes: Uint8Array): Submission {
  const advice = 'Send one task in a request, as a JSON object such as {"goal": "…"}.';
  const [first, ...more] = splitJsonLines(decodeRequest(bytes));
  if (!first) throw new UsageError(`The request is empty. ${advice}`);
  if ([first, ...more].some(({ value }) => value === undefined))
    throw new UsageError(`The request is not valid JSON. ${advice}`);
  if (more.length > 0) throw new UsageError(advice);
  const parsed = parseWithErrors(BatchLine, first.value);
  if ('value' in parsed) return parsed.value;
  throw problemsToError(
    parsed.faults.map((fault) => describeFault(fault, 'the request').replace(/^./, (letter) => letter.toUpperCase())),
  );
}
