/** Runs a check once on a tree, in a clean copy, and reads which of its tests passed. */
import { mkdirSync, mkdtempSync, readFileSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { describeCounts } from '../../../protocol/evidence-text.ts';
import { clip, clipMiddle } from '../../../protocol/text.ts';
import { sha256 } from '../../common/hash.ts';
import type { Check, WorkspaceConfig } from '../../config/loop.ts';
import { type CheckOptions, runCheck } from '../workspace/checks.ts';
import { listFolder, removePath } from '../workspace/disk.ts';
import { lstatIfExists, realPath } from '../workspace/paths.ts';
import { MAX_LOG_BYTES } from '../workspace/sandbox/process.ts';
import type { Checkout, Tree } from '../workspace/workspace.ts';
import { parseReport } from './reports/formats.ts';
import { REPORTERS } from './reports/reporters.ts';
import { countTests, NESTED, type TestResult } from './reports/tests.ts';

const MAX_REPORT_BYTES = 64 * 1024 * 1024;
const NAME_CHARS = 500;

export interface CheckRun {
  pass: boolean;
  output: string;
  /** Undefined if it wrote no report. */
  tests?: TestResult[];
}

/** A check, with all that running it takes. */
export interface CheckSetup {
  check: Check;
  workspace: WorkspaceConfig;
  checkout(tree: Tree): Promise<Checkout>;
  options: CheckOptions;
  /** The check's command, and the package scripts that it leads to. */
  commands: string[];
}

/** The code under test chooses what is there, so no link is followed, and no pipe is opened. */
function readReports(root: string): string[] {
  const texts: string[] = [];
  let room = MAX_REPORT_BYTES;
  const visit = (path: string) => {
    const stats = lstatIfExists(root, path);
    if (stats?.isDirectory()) listFolder(root, path).forEach(visit);
    if (!stats?.isFile() || stats.size > room) return;
    room -= stats.size;
    texts.push(new TextDecoder().decode(readFileSync(join(root, path))));
  };
  visit('reports');
  return texts;
}

/** node:test counts a file as one passing test if it ends before any of its own have run. */
function endedEarly({ name, status, isFile }: TestResult, folders: string[]): boolean {
  const folder = isFile && status === 'passed' && folders.find((each) => lstatIfExists(each, name)?.isFile());
  const text = folder ? readFileSync(join(folder, name), 'utf8') : '';
  return /['"]node:test['"]/.test(text) && /\b(test|it|describe|suite)(\.\w+)?\(/.test(text);
}

/** Of a hidden check, nothing is kept but whether it passed, and tests by names that say nothing. */
function conceal({ pass, tests }: CheckRun): CheckRun {
  const digest = (part: string) => sha256(part, 16);
  return {
    pass,
    output: `This check is hidden, so its output is not shown.${tests ? ` Its tests: ${describeCounts(countTests(tests))}.` : ''}`,
    tests: tests?.map((test) => ({ ...test, name: test.name.split(NESTED).map(digest).join(NESTED) })),
  };
}

async function runIn(checkout: Checkout, folder: string, { check, options, workspace, commands }: CheckSetup) {
  const reportsByItself = commands.some((command) => /\bLOOP_REPORT\b/.test(command));
  const reporters = reportsByItself ? [] : (check.reporters ?? []).map((name) => REPORTERS[name]);
  const reports = join(folder, 'reports');
  mkdirSync(reports);
  for (const [name, text] of reporters.flatMap(({ files = {} }) => Object.entries(files))) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), text, { mode: 0o755 });
  }
  const policy = check.hidden ? { ...options.policy, network: false, proxy: undefined } : options.policy;
  const run = [...reporters.map(({ prelude }) => prelude(commands.join('\n'))), check.run].join('\n');
  const { pass, output } = await runCheck(
    checkout,
    { ...check, run },
    {
      ...options,
      policy,
      outbox: folder,
      ...(check.hidden && { purpose: 'hidden', overlay: check.hidden }),
      variables: { ...options.variables, LOOP_REPORT: join(reports, 'report'), LOOP_REPORTS: reports },
      stdoutBytes: reporters.some(({ parse }) => parse) ? MAX_REPORT_BYTES : undefined,
    },
  );

  const found = [...readReports(folder).map(parseReport), ...reporters.map(({ parse }) => parse?.(output, pass))];
  const roots = [checkout.folder, realPath(workspace.path)];
  const relative = (name: string) => roots.reduce((rest, root) => rest.replaceAll(`${root}/`, ''), name);
  const tests = found
    .flatMap((each) => each ?? [])
    .map((test) => ({ ...test, name: clip(relative(test.name), NAME_CHARS) }))
    .map(
      (test): TestResult =>
        endedEarly(test, [check.hidden ?? [], checkout.folder].flat())
          ? { ...test, status: 'skipped', endedEarly: true }
          : test,
    );
  const quiet = reporters.reduce((text, { noise }) => (noise ? text.replace(noise, '') : text), output);
  return {
    pass,
    output: quiet.length > 2 * MAX_LOG_BYTES ? clipMiddle(quiet, MAX_LOG_BYTES, '\n… [cut] …\n') : quiet,
    tests: found.some(Boolean) ? tests : undefined,
  };
}

/** The output and the names are not yet free of secrets. */
export async function runOn(tree: Tree, setup: CheckSetup): Promise<CheckRun> {
  const checkout = await setup.checkout(tree);
  const folder = realPath(mkdtempSync(join(tmpdir(), 'loopwright-check-')));
  try {
    const run = await runIn(checkout, folder, setup);
    return setup.check.hidden ? conceal(run) : run;
  } finally {
    await Promise.all([checkout.release(), removePath(folder, '')]);
  }
}
