/** A check's `reporter`: how each test runner is made to report, with no change to the project or to its command. */
import type { ReporterName } from '../../../../protocol/loop-file-roles.ts';
import { NESTED, type TestResult } from './tests.ts';

export interface Reporter {
  /** Shell that runs before the check. Every file that it causes in `$LOOP_REPORTS` is read as a report. */
  prelude(commands: string): string;
  /** Written to `$LOOP_REPORTS/..`. */
  files?: Record<string, string>;
  /** For a runner that writes no report: reads its output. */
  parse?(output: string): TestResult[] | undefined;
  /** The lines that it adds to the output, and that would bury a failure. */
  noise?: RegExp;
}

/** Each process writes a file of its own, since a monorepo starts many. */
const NEW_REPORT = "join(process.env.LOOP_REPORTS, process.pid + '-' + Date.now())";

const NODE_TEST_REPORTER = `
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { junit } from 'node:test/reporters';
export default async function* (events) {
  let xml = '';
  for await (const part of junit(events)) xml += part;
  writeFileSync(${NEW_REPORT}, xml);
}`;

const JEST_AND_VITEST_HOOK = `
const { basename, join } = require('node:path');
const runner = basename(process.argv[1] ?? '').replace(/\\.m?js$/, '');
if (process.env.LOOP_REPORTS && (runner === 'jest' || runner === 'vitest')) {
  const file = ${NEW_REPORT};
  const flags = runner === 'jest' ? ['--json', '--outputFile=' + file] : ['--reporter=default', '--reporter=json', '--outputFile.json=' + file];
  process.argv.splice(process.argv.includes('--') ? process.argv.indexOf('--') : process.argv.length, 0, ...flags);
}`;

const node: Reporter = {
  files: { 'reporter.mjs': NODE_TEST_REPORTER, 'hook.cjs': JEST_AND_VITEST_HOOK },
  prelude(commands) {
    // Node wants as many destinations as reporters, once there are two.
    const own = /--test-reporter[= ]/.test(commands);
    const destination = '--test-reporter-destination=stdout';
    const shown = own ? '' : '--test-reporter=spec';
    const where = commands.includes('--test-reporter-destination') ? '' : destination;
    const file = (name: string) => `\\"$LOOP_REPORTS/../${name}\\"`;
    return `export NODE_OPTIONS="$NODE_OPTIONS --require ${file('hook.cjs')} --test-reporter=${file('reporter.mjs')} ${destination} ${shown} ${where}"`;
  },
};

const GO_STATUSES: Record<string, TestResult['status']> = { PASS: 'passed', FAIL: 'failed', SKIP: 'skipped' };
const GO_LINE = /--- (PASS|FAIL|SKIP): (\S+) \([\d.]+s\)$|^(ok {2}|FAIL)\t(\S+)/gm;

/** A package's tests come before the line that names it. */
function parseGo(output: string): TestResult[] | undefined {
  const packages: TestResult[][] = [];
  let pending: TestResult[] = [];
  for (const [, word = '', name = '', ending, path = ''] of output.matchAll(GO_LINE)) {
    const status = GO_STATUSES[word];
    if (status) pending.push({ name, status });
    else {
      const empty: TestResult = { name: path, status: ending === 'FAIL' ? 'failed' : 'skipped', isFile: true };
      packages.push(
        pending.length > 0 ? pending.map((test) => ({ ...test, name: path + NESTED + test.name })) : [empty],
      );
      pending = [];
    }
  }
  return packages.length > 0 ? packages.flat() : undefined;
}

const CARGO_STATUSES: Record<string, TestResult['status']> = { ok: 'passed', FAILED: 'failed', ignored: 'skipped' };

/** A doctest's name holds its line, which any edit above it moves. */
function parseCargo(output: string): TestResult[] | undefined {
  if (!/^running \d+ tests?$/m.test(output)) return undefined;
  return [...output.matchAll(/^test (.+?) \.\.\. (ok|FAILED|ignored)\b/gm)].map(([, name = '', word = '']) => ({
    name: name.replace(/ ?\(line \d+\)| - should panic$/g, ''),
    status: CARGO_STATUSES[word] ?? 'failed',
  }));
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
  pytest: { prelude: () => `export PYTEST_ADDOPTS="$PYTEST_ADDOPTS --junitxml='$LOOP_REPORTS/pytest'"` },
  go: { prelude: () => 'export GOFLAGS="$GOFLAGS -v"', parse: parseGo, noise: /^ *(=== \w+ |--- PASS: ).*\n/gm },
  cargo: { prelude: () => ':', parse: parseCargo, noise: /^test .+ \.\.\. ok\n/gm },
  maven: collects('*/target/*-reports'),
  gradle: collects('*/build/test-results/*'),
};
