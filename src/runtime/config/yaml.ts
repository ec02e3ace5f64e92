/** Parses YAML or JSON, and remembers where and how each value was written. */
import {
  type Document,
  type ErrorCode,
  isAlias,
  isMap,
  isNode,
  isPair,
  isScalar,
  isSeq,
  LineCounter,
  parseDocument,
  visit,
  type YAMLError,
} from 'yaml';
import { isLargeInteger, SCHEMA_BOUND } from '../../protocol/integers.ts';
import { messageOf } from '../../protocol/text.ts';
import { quote, suggest } from '../common/spelling.ts';
import { type FileLocation, type KeyPath, problemsToError, withLocation } from './problems.ts';

export interface ParsedYaml {
  value: unknown;
  warnings: string[];
  /** The line of the value, or of the nearest thing that holds it. */
  locationOf(path: KeyPath): FileLocation;
  /** A number or a boolean as it was typed: `4.10`, not 4.1. */
  sourceText(path: KeyPath): string | undefined;
}

const MAX_ALIAS_USES = 1000;
const TAB_INDENT_HINT = 'this line is indented with a tab, which YAML forbids. Indent with spaces.';

/** The first row that fits a parser's error, by its code or by the line that it is on, explains it. */
const SYNTAX_HINTS: { code?: ErrorCode; line?: RegExp; say(rest: string): string }[] = [
  {
    code: 'DUPLICATE_KEY',
    say: (rest) =>
      `the key ${quote(rest.replace(/\s*:.*/, '').replace(/^["']|["']$/g, ''))} is a duplicate. Keep one of the two.`,
  },
  { code: 'TAB_AS_INDENT', say: () => TAB_INDENT_HINT },
  { line: /^ *\t/, say: () => TAB_INDENT_HINT },
  { code: 'MULTIPLE_DOCS', say: () => 'a second YAML document starts here. A file holds only one.' },
  {
    code: 'MULTILINE_IMPLICIT_KEY',
    line: /^\{/,
    say: () => 'JSON that is pasted into YAML must lose its outer { and }.',
  },
  { code: 'BAD_DQ_ESCAPE', say: () => "a backslash in double quotes starts an escape. Use 'single quotes'." },
  { line: /^(<{7}|={7}|>{7})/, say: () => 'this is the marker of an unresolved merge conflict.' },
  { line: /^\s*(```|\/\/)/, say: () => 'this line is not YAML. Remove it, or start it with # to make it a comment.' },
  { line: /(^ *|[:-])[\u00a0\u3000]/, say: () => 'this line has a no-break or wide space. Use plain spaces.' },
  { line: /[[{][^"']*\$\{/, say: () => `inside { } or [ ], a variable needs quotes: "\${NAME}".` },
  { line: /^[\s-]*\w+：/, say: () => 'this line has a full-width colon (：). Write a plain colon and a space.' },
  { line: /^\s*(- |\w+: )\[ .* \] *[&|]/, say: () => 'text that starts with [ needs quotes.' },
  { code: 'BLOCK_AS_IMPLICIT_KEY', line: /: .*: /, say: () => 'text that has ": " in it needs quotes.' },
  { code: 'BLOCK_AS_IMPLICIT_KEY', say: () => 'the next line is indented further than this one. Line them up.' },
];

/** `before` and `rest` are the parts of the line on each side of the error. */
function explainError(error: YAMLError, before: string, rest: string): string {
  const line = before + rest;
  const cause = SYNTAX_HINTS.find((row) => (row.code ?? error.code) === error.code && (row.line?.test(line) ?? true));
  return cause?.say(rest) ?? `this is not valid YAML: ${error.message}.`;
}

/** The key and value of a mapping's entry or a list's item, through aliases and `<<`. */
function childNode(
  document: Document,
  holder: unknown,
  key: PropertyKey,
): { key: unknown; value: unknown } | undefined {
  const node = isAlias(holder) ? holder.resolve(document) : holder;
  if (isSeq(node)) return typeof key === 'number' ? { key: node.items[key], value: node.items[key] } : undefined;
  if (!isMap(node)) return undefined;
  const named = (name: PropertyKey) => node.items.find((pair) => isScalar(pair.key) && pair.key.source === name);
  const merged = named('<<')?.value;
  const parents = isSeq(merged) ? merged.items : [merged];
  return named(key) ?? parents.map((parent) => childNode(document, parent, key)).find(Boolean);
}

/** What is wrong, by offset. Some of it is valid YAML that would be misread: `! grep x` would lose its `!`. */
function findSyntaxErrors(document: Document, text: string): { at: number; cause: string }[] {
  // After its first error of syntax, the parser's guesses say nothing of the file.
  const firstFatal = document.errors.findIndex(({ code }) => code !== 'DUPLICATE_KEY');
  const mistakes = document.errors.slice(0, firstFatal < 0 ? undefined : firstFatal + 1).map((error) => {
    const at = Math.min(error.pos[0], text.trimEnd().length);
    return {
      at,
      cause: explainError(error, text.slice(0, at).replace(/^.*\n/s, ''), text.slice(at).replace(/\n.*/s, '')),
    };
  });

  const anchors: string[] = [];
  let unclosed: number | undefined;
  visit(document, {
    Node(_, node) {
      const [at = 0, end] = node.range ?? [];
      if (node.anchor) anchors.push(node.anchor);
      if (node.tag?.startsWith('!')) mistakes.push({ at, cause: 'text that starts with ! needs quotes.' });
      const error = document.errors[firstFatal];
      const isQuoted = isScalar(node) && node.type?.startsWith('QUOTE');
      if (isQuoted && error?.code === 'MISSING_CHAR' && /quote/.test(error.message) && end === error.pos[0])
        unclosed = at;
      if (!isAlias(node) || anchors.includes(node.source)) return;
      const advice = anchors.length > 0 ? `${suggest(node.source, anchors)} ` : '';
      const cause = `no anchor ${quote(node.source)} is set above. ${advice}Text that starts with * needs quotes.`;
      mistakes.push({ at, cause });
    },
  });
  return unclosed === undefined ? mistakes : [{ at: unclosed, cause: 'the quote that opens here is never closed.' }];
}

/** Unquoted text such as `Fix issue #12`, whose end YAML takes for a comment. */
function findAccidentalComments(document: Document, text: string): number[] {
  const offsets: number[] = [];
  visit(document, {
    Scalar(_, { type, value, range }) {
      const end = range?.[1] ?? 0;
      const isProse = type === 'PLAIN' && typeof value === 'string' && value.includes(' ');
      if (isProse && /^ #[^\s#]/.test(text.slice(end, end + 3))) offsets.push(end);
    },
  });
  return offsets;
}

/** Makes a string of each integer that a number would round. */
function quoteLargeIntegers(document: Document): void {
  visit(document, {
    Scalar(_, node, path) {
      const digits =
        typeof node.value === 'number' && /^([-+]?\d+|0x[\da-f]+|0o[0-7]+)(?:\.0*)?$/i.exec(node.source ?? '')?.[1];
      const holder = path.at(-1);
      const isBound = isPair(holder) && SCHEMA_BOUND.test(String(holder.key));
      if (digits && !isBound && isLargeInteger(String(BigInt(digits)))) node.value = String(BigInt(digits));
    },
  });
}

export function parseYaml(text: string, file: string): ParsedYaml {
  const lineCounter = new LineCounter();
  const document = parseDocument(text, { lineCounter, merge: true, prettyErrors: false, logLevel: 'error' });
  const placeAt = (offset = 0) => ({ file, line: lineCounter.linePos(offset).line });
  const mistakes = findSyntaxErrors(document, text);
  if (mistakes.length > 0) throw problemsToError(mistakes.map(({ at, cause }) => withLocation(placeAt(at), cause)));
  quoteLargeIntegers(document);

  function nodeAt(path: KeyPath) {
    let found: { key: unknown; value: unknown } = { key: document.contents, value: document.contents };
    for (const key of path) {
      const next = childNode(document, found.value, key);
      if (!next?.key) break;
      found = next;
    }
    return found;
  }

  try {
    return {
      value: document.toJS({ maxAliasCount: MAX_ALIAS_USES }),
      warnings: findAccidentalComments(document, text).map((at) =>
        withLocation(
          placeAt(at),
          'from # on, this line is a comment. If it belongs to the text, put the text in quotes.',
        ),
      ),
      locationOf(path) {
        const { key } = nodeAt(path);
        return placeAt(isNode(key) ? key.range?.[0] : 0);
      },
      sourceText(path) {
        const { value } = nodeAt(path);
        const node = isAlias(value) ? value.resolve(document) : value;
        return isScalar(node) ? node.source : undefined;
      },
    };
  } catch (error) {
    throw problemsToError([withLocation({ file, line: 1 }, `this is not valid YAML: ${messageOf(error)}.`)]);
  }
}
