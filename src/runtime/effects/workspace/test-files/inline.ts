/** Tests inside source files: Rust's test items, which can be put back, and examples in comments, which cannot. */
import type { Graft } from './manifests.ts';

const COMMENTS_AND_LITERALS =
  /\/\/.*|\/\*[\s\S]*?\*\/|\bb?r(#*)"[\s\S]*?"\1|"(?:[^"\\]|\\[\s\S])*"|'(?:[^'\\]|\\[^']+|\\')'/g;
const ITEM =
  /((?:#\[[^\]]*\]\s*)+)((?:pub(?:\([^)]*\))?\s+)?(?:async\s+)?(?:mod|fn|use|impl|const|static|struct|enum)\b[^{(;]*)/g;
const TEST_ATTRIBUTE = /#\[\s*(cfg\(\s*(all\(\s*)?test\b|(\w+::)*(test|rstest)\b)/;

interface Item {
  /** Such as `mod tests`. */
  head: string;
  start: number;
  end: number;
  isNested: boolean;
}

/** Past the semicolon or the closing brace of the item that is open at `from`. */
function endOfItem(code: string, from: number): number {
  let depth = 0;
  for (let at = from; at < code.length; at++) {
    const char = code.charAt(at);
    depth += Number('{(['.includes(char)) - Number('})]'.includes(char));
    if (depth <= 0 && (char === ';' || (char === '}' && code[at + 1] !== ';'))) return at + 1;
  }
  return code.length;
}

function testItemsIn(source: string): Item[] {
  const code = source.replace(COMMENTS_AND_LITERALS, (text) => ' '.repeat(text.length));
  const items: Item[] = [];
  let [depth, scanned] = [0, 0];
  for (const { 1: attributes = '', 2: head = '', index: start } of code.matchAll(ITEM)) {
    if (start < scanned || !TEST_ATTRIBUTE.test(attributes)) continue;
    for (const char of code.slice(scanned, start)) depth += Number(char === '{') - Number(char === '}');
    scanned = endOfItem(code, start + attributes.length);
    items.push({ head: head.trim(), start, end: scanned, isNested: depth > 0 });
  }
  return items;
}

/** Throws if one of the donor's items has no place in the target. */
export const rustTests: Graft = (target, donor) => {
  const spare = testItemsIn(donor);
  const textOf = ({ start, end }: Item) => donor.slice(start, end);
  let [result, copied] = ['', 0];
  for (const { head, start, end } of testItemsIn(target)) {
    const match = spare.findIndex((item) => item.head === head);
    result += target.slice(copied, start) + (match < 0 ? '' : spare.splice(match, 1).map(textOf));
    copied = end;
  }
  if (spare.some(({ isNested }) => isNested)) throw new Error('A nested test is gone');
  return [result + target.slice(copied), ...spare.map(textOf)].join('\n');
};

const EXAMPLES: [file: RegExp, example: RegExp][] = [
  [/\.rs$/, /^[ \t]*\/\/[/!] ?```.*\n(?:[ \t]*\/\/[/!].*\n)*?[ \t]*\/\/[/!] ?```/gm],
  [/\.(py|rst|txt)$/, /^[ \t]*>>> .*(?:\n[ \t]*(?!>>> |"""|''')\S.*)*/gm],
  [/\.[cm]?[jt]sx?$/, /^if \(import\.meta\.vitest\)[\s\S]*?^\}/gm],
];

export const mayHoldExamples = (path: string): boolean => EXAMPLES.some(([file]) => file.test(path));

/** Whether a doctest, or one of Vitest's in-source tests, was changed or removed. */
export function losesExamples(path: string, before: string, after: string): boolean {
  const examplesIn = (text: string) =>
    EXAMPLES.flatMap(([file, example]) => (file.test(path) && text.match(example)) || []).map((found) =>
      found.replace(/\s+/g, ' '),
    );
  const kept = new Set(examplesIn(after));
  return examplesIn(before).some((example) => !kept.has(example));
}
