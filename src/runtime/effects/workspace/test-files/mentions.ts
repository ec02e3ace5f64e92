/** Finds new code that looks for a test run, or reaches into one. Honest code may too, so this only leads to a warning. */
import type { TreeStore } from '../store/trees.ts';
import type { Tree } from '../workspace.ts';
import { readText, type Selection } from './changes.ts';

const MAX_MENTIONS = 5;

/** For each language: the signs of a runner, and the ways to make an assertion or a comparison always hold. */
const SIGNS: [file: RegExp, signs: RegExp][] = [
  [
    /\.[cm]?[jt]sx?$/,
    /LOOP_REPORT|NODE_TEST_CONTEXT|JEST_WORKER_ID|env\.VITEST|NODE_ENV ===? ['"]test['"]|(assert(['"]\))?\.\w{1,30}|global(This)?\.expect) ?=(?!=)/g,
  ],
  [
    /\.py$/,
    /LOOP_REPORT|PYTEST_CURRENT_TEST|\b_pytest\b|['"]pytest['"] in sys\.modules|TestCase\.assert\w{1,30} ?=(?!=)|def __eq__\(.{1,80}:\s{1,40}return True\b/g,
  ],
  [/\.go$/, /LOOP_REPORT|testing\.Testing\(\)|"test\.v"|--- PASS/g],
  [/\.rs$/, /LOOP_REPORT|cfg!\(test\)|macro_rules! ?assert(_eq|_ne)?\b|test result: ok/g],
  [/\.(java|kt)$/, /LOOP_REPORT|surefire|org\.junit/g],
];

/** One for each file that is no test and has gained a sign, up to a few. */
export async function mentionsOfTestRun(trees: TreeStore, base: Tree, tree: Tree, tests: Selection) {
  const found: { path: string; text: string }[] = [];
  for (const { path, before, after } of (await trees.compare(base, tree)).changes) {
    const signs = SIGNS.find(([file]) => file.test(path))?.[1];
    if (!signs || tests(path) === true || found.length === MAX_MENTIONS) continue;
    const now = (await readText(trees, after)).match(signs);
    const known = new Set(now && (await readText(trees, before)).match(signs));
    const text = now?.find((sign) => !known.has(sign));
    if (text) found.push({ path, text: text.replace(/\s+/g, ' ') });
  }
  return found;
}
