/** A check's `reporters`, by name. Go and Cargo write no report, so their output is read. */
import type { ReporterName } from '../../../../protocol/loop-file-roles.ts';
import { node } from './node.ts';
import { pytest } from './pytest.ts';
import type { Reporter } from './reporter.ts';
import { NESTED, type TestResult } from './tests.ts';

const ENDED_EARLY = 'a test program that ended before its tests did';

const GO_STATUSES: Record<string, TestResult['status']> = { PASS: 'passed', FAIL: 'failed', SKIP: 'skipped' };
const GO_LINE = /--- (PASS|FAIL|SKIP): (\S+) \([\d.]+s\)$|^(ok {2}|FAIL)\t(\S+)/gm;

/** A package's tests come before the line that names it. */
function parseGo(output: string): TestResult[] | undefined {
  const packages: TestResult[][] = [];
  let [pending, start]: [TestResult[], number] = [[], 0];
  for (const { 1: word = '', 2: name = '', 3: ending, 4: path = '', index } of output.matchAll(GO_LINE)) {
    const status = GO_STATUSES[word];
    if (status) {
      pending.push({ name, status });
      continue;
    }
    const [own, hasFailed] = [output.slice(start, index), ending === 'FAIL'];
    if (!hasFailed && own.includes('=== RUN ') && !/PASS$/m.test(own))
      pending.push({ name: ENDED_EARLY, status: 'failed', isFile: true });
    const empty: TestResult = { name: path, status: hasFailed ? 'failed' : 'skipped', isFile: true };
    packages.push(pending.length > 0 ? pending.map((test) => ({ ...test, name: path + NESTED + test.name })) : [empty]);
    [pending, start] = [[], index];
  }
  return packages.length > 0 ? packages.flat() : undefined;
}

const CARGO_STATUSES: Record<string, TestResult['status']> = { ok: 'passed', FAILED: 'failed', ignored: 'skipped' };

/** A doctest's name holds its line, which any edit above it moves. */
function parseCargo(output: string): TestResult[] | undefined {
  const started = output.match(/^running \d+ tests?$/gm) ?? [];
  const ended = output.match(/^test result: /gm) ?? [];
  const tests = [...output.matchAll(/^test (.+?) \.\.\. (ok|FAILED|ignored)\b/gm)].map(
    ([, name = '', word = '']): TestResult => ({
      name: name.replace(/ ?\(line \d+\)| - should panic$/g, ''),
      status: CARGO_STATUSES[word] ?? 'failed',
    }),
  );
  // With --quiet, a test is only a dot.
  const isQuiet = tests.length === 0 && /^test result: .*\b[1-9]\d* (passed|failed)/m.test(output);
  if (started.length === 0 || isQuiet) return undefined;
  return ended.length < started.length ? [...tests, { name: ENDED_EARLY, status: 'failed', isFile: true }] : tests;
}

/** Reports that are already there, from a build cache or from the worker, are deleted first. */
function collects(pattern: string): Reporter {
  const find = `find "$LOOP_ROOT" -type f -path "${pattern}/TEST-*.xml"`;
  return {
    prelude: () =>
      `LOOP_ROOT=$PWD; ${find} -delete 2>/dev/null; trap '${find} -exec cat {} + >"$LOOP_REPORTS/java" 2>/dev/null' EXIT`,
  };
}

export const REPORTERS: Record<ReporterName, Reporter> = {
  node,
  pytest,
  go: { prelude: () => 'export GOFLAGS="$GOFLAGS -v"', parse: parseGo, noise: /^ *(=== \w+ |--- PASS: ).*\n/gm },
  cargo: { prelude: () => ':', parse: parseCargo, noise: /^test .+ \.\.\. ok\n/gm },
  maven: collects('*/target/*-reports'),
  gradle: collects('*/build/test-results/*'),
};
