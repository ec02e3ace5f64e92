/** Tells a test that the work broke from one that passes and fails by chance. */
import type { Baseline } from './baseline.ts';
import { failedIn, fixedTests, flakyTests } from './reports/tests.ts';
import type { CheckRun } from './run.ts';

/** A test that fails every other time is missed in 1 case of 128. A slow suite gets fewer runs, but always a second. */
const MAX_RUNS = 8;
const TIME_FOR_RERUNS_MS = 120_000;

export const flakyIn = ({ runs }: Baseline): Set<string> => flakyTests(runs.map(({ tests = [] }) => tests));

/** The same failures as on the untouched files, and nothing mended, only mean that the work is not done. */
function looksFlaky({ tests: before = [] }: CheckRun, { tests: after = [] }: CheckRun): boolean {
  const known = new Set(before.map(({ name }) => name));
  const [failedBefore, failing] = [new Set(failedIn(before)), failedIn(after)];
  if (failing.length === 0 || !failing.every((name) => known.has(name))) return false;
  return failing.some((name) => !failedBefore.has(name)) || fixedTests(before, after, true).length > 0;
}

/**
 * Runs the work. While its only failures are of tests that are flaky on the untouched files, runs it again.
 * Only a run that passes whole is ever a pass.
 */
export async function runPastFlakes(baseline: Baseline, run: () => Promise<CheckRun>): Promise<CheckRun> {
  let latest = await run();
  const [first] = baseline.runs;
  const until = Date.now() + TIME_FOR_RERUNS_MS;
  const isExplained = () => {
    const [flaky, failing] = [flakyIn(baseline), failedIn(latest.tests)];
    return failing.length > 0 && failing.every((name) => flaky.has(name));
  };
  const maySample = ({ length }: CheckRun[]) => length < 2 || (length < MAX_RUNS && Date.now() < until);
  const runs = [latest];
  while (first && !latest.pass) {
    while (!isExplained() && looksFlaky(first, latest) && maySample(baseline.runs)) await baseline.runAgain();
    if (!isExplained() || !maySample(runs)) break;
    latest = await run();
    runs.push(latest);
  }
  return latest;
}
