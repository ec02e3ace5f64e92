/** The tests of one run, and how two runs differ. Tests that share a name are counted together. */
import type { TestCounts } from '../../../../protocol/evidence.ts';

export interface TestResult {
  name: string;
  status: keyof TestCounts;
  /** It stands for a whole file or package, as when that fails to load. Once it loads, the entry is gone. */
  isFile?: boolean;
  /** A file that exited before any of its tests ran. It counts as skipped, since some have no tests for this platform. */
  endedEarly?: boolean;
}

/** Between a suite's name and its test's. */
export const NESTED = ' > ';

export function countTests(tests: readonly TestResult[]): TestCounts {
  const counts = { passed: 0, failed: 0, skipped: 0 };
  for (const { status } of tests) counts[status] += 1;
  return counts;
}

function countsByName(tests: readonly TestResult[]): Map<string, TestCounts> {
  const byName = new Map<string, TestCounts>();
  for (const { name, status } of tests) {
    const counts = byName.get(name) ?? countTests([]);
    counts[status] += 1;
    byName.set(name, counts);
  }
  return byName;
}

export const failedIn = (tests: readonly TestResult[] = []): string[] => [
  ...new Set(tests.flatMap(({ name, status }) => (status === 'failed' ? name : []))),
];

/** The names of the suites that hold a passing test. */
function passingSuites(tests: readonly TestResult[]): Set<string> {
  const suitesOf = (parts: string[]) => parts.slice(1).map((_, index) => parts.slice(0, index + 1).join(NESTED));
  return new Set(tests.flatMap(({ name, status }) => (status === 'passed' ? suitesOf(name.split(NESTED)) : [])));
}

const didNotLoad = (tests: readonly TestResult[]) =>
  tests.length === 0 || tests.some(({ isFile, status }) => isFile && status === 'failed');

export function newTests(before: readonly TestResult[], after: readonly TestResult[]): TestResult[] {
  const known = new Set(before.map(({ name }) => name));
  return after.filter(({ name }) => !known.has(name));
}

/** Tests that could not load before may be meant to be skipped, but not all of them, and none is meant to fail. */
function lostOfNew(before: readonly TestResult[], after: readonly TestResult[]) {
  const tests = newTests(before, after);
  const allAreSkipped = didNotLoad(before) && tests.every(({ status }) => status === 'skipped');
  const skipped = tests.filter(({ endedEarly }) => endedEarly || allAreSkipped);
  return { failed: failedIn(tests), skipped: skipped.map(({ name }) => name) };
}

/** The tests that should pass now and do not, by what became of them. */
export function lostTests(before: readonly TestResult[], after: readonly TestResult[]) {
  const lost: Record<'failed' | 'skipped' | 'missing', string[]> = { ...lostOfNew(before, after), missing: [] };
  const [now, suites] = [countsByName(after), passingSuites(after)];
  const anyPasses = after.some(({ status }) => status === 'passed');
  const files = new Set(before.flatMap(({ name, isFile }) => (isFile ? name : [])));
  for (const [name, was] of countsByName(before)) {
    const is = now.get(name);
    if ((is?.passed ?? 0) >= was.passed + was.failed) continue;
    // What failed before it could name its own tests is now known by them.
    if (!is && was.passed === 0 && (suites.has(name) || (files.has(name) && anyPasses))) continue;
    lost[(['failed', 'skipped'] as const).find((status) => is?.[status]) ?? 'missing'].push(name);
  }
  return lost;
}

/** The tests that pass now, and that failed before, or could not run because the run before failed. */
export function fixedTests(before: readonly TestResult[], after: readonly TestResult[], couldRun: boolean): string[] {
  const was = countsByName(before);
  const isIncomplete = !couldRun || (before.length > 0 && didNotLoad(before));
  return [...countsByName(after)].flatMap(([name, is]) => {
    const earlier = was.get(name);
    return (earlier ? earlier.failed > is.failed && is.passed > earlier.passed : isIncomplete && is.passed > 0)
      ? name
      : [];
  });
}

/** The tests that fail in some of the runs, and pass in others. */
export function flakyTests(runs: readonly (readonly TestResult[])[]): Set<string> {
  const counts = runs.map(countsByName);
  const passesInOne = (name: string) => counts.some((run) => run.get(name)?.passed && !run.get(name)?.failed);
  return new Set(runs.flatMap(failedIn).filter(passesInOne));
}
