/**
 * Reports SQL that is built from strings. It reads text, not a syntax tree, and knows SQL by its upper-case
 * keywords, so it misses a fragment that has none.
 */
import { readdirSync, readFileSync } from 'node:fs';

const COMMENT_OR_STRING = /\/\/.*|\/\*[\s\S]*?\*\/|'(?:\\.|[^'\\\n])*'|"(?:\\.|[^"\\\n])*"|`(?:\\.|[^`\\])*`/g;
const SQL = /\b(?:SELECT|INSERT|UPDATE|DELETE|FROM|WHERE|VALUES|LIKE|ORDER BY|LIMIT)\b/;
const SAFE = [
  /^[A-Z][A-Z_]+\b/, // a constant, or a look-up in one
  /['"]\?,? ?['"]/, // a list of placeholders
  /\.join\(['"] (?:AND|OR) ['"]\)$/, // a list of conditions
];

/** An expression is safe if it has a safe form, or names a variable that was declared with one. */
function isSafe(expression, before) {
  const declarations = [...before.matchAll(/const (\w+) =\s+([^;]+)/g)];
  const value = declarations.findLast(([, name]) => name === expression)?.[2] ?? '';
  return SAFE.some((form) => form.test(expression) || form.test(value));
}

/** What is put into the string, and what is added to its end. */
function expressionsOf(literal, after) {
  const inside = literal.startsWith('`') ? [...literal.matchAll(/\$\{([^}]*)\}/g)] : [];
  const added = after.match(/^\s*\+\s*([\w$.]+(?:\[.*?\]|\(.*?\))?(?:\.\w+\(.*?\))*)/);
  return [...inside, ...(added ? [added] : [])].map((match) => match[1].trim());
}

function problemsIn(path) {
  const source = readFileSync(path, 'utf8');
  const unsafeByLine = new Map();
  for (const { 0: text, index } of source.matchAll(COMMENT_OR_STRING)) {
    if (text.startsWith('/') || !SQL.test(text)) continue;
    const before = source.slice(0, index);
    const line = before.split('\n').length;
    const unsafe = expressionsOf(text, source.slice(index + text.length)).filter((part) => !isSafe(part, before));
    if (unsafe.length > 0) unsafeByLine.set(line, [...(unsafeByLine.get(line) ?? []), ...unsafe]);
  }
  return [...unsafeByLine].map(([line, unsafe]) => `${path}:${line}: SQL is built from ${unsafe.join(', ')}`);
}

const files = readdirSync('src', { recursive: true }).filter((name) => name.endsWith('.js'));
const problems = files.sort().flatMap((name) => problemsIn(`src/${name}`));
for (const problem of problems) console.log(problem);
if (problems.length === 0) {
  console.log(`No string-built SQL found in ${files.length} files.`);
} else {
  console.log('Bind values with ?. Look column names up in an UPPER_CASE constant.');
  process.exitCode = 1;
}
