/** Decides whether work passes a check, and gathers the evidence. Under a guard, an exit code of 0 is not enough. */
import { posix } from 'node:path';
import type { CheckEvidence, Guard, GuardedChange } from '../../../protocol/evidence.ts';
import { changedExamples, testParts, transplant } from '../workspace/test-files/changes.ts';
import { mentionsOfTestRun } from '../workspace/test-files/mentions.ts';
import { isTestPath, testFileMatcher } from '../workspace/test-files/paths.ts';
import { withoutInstallChanges } from '../workspace/test-files/scripts.ts';
import type { Tree, Workspaces } from '../workspace/workspace.ts';
import { Baseline } from './baseline.ts';
import { flakyIn, runPastFlakes } from './flaky.ts';
import { guardedChange } from './guarded-change.ts';
import { countTests, failedIn, fixedTests, lostTests, newTests } from './reports/tests.ts';
import { type CheckRun, type CheckSetup, runOn } from './run.ts';
import { describeLost, listOf, REFUSALS, WARNINGS } from './wording.ts';

const KEPT_NAMES = 100;

export interface Trial extends CheckSetup {
  workspaces: Workspaces;
  /** The untouched files, and the work. */
  base: Tree;
  tree: Tree;
  guard: Guard | undefined;
  /** Where baselines are kept. Without it, each is run afresh. */
  cache: string | undefined;
  /** An earlier check has shown that something was mended. */
  isFixShown: boolean;
}

export interface Ruling {
  pass: boolean;
  output: string;
  /** Why the work fails although the check passed on it. */
  refusal?: string;
  /** With a person's approval of this, it passes. */
  change?: GuardedChange;
  evidence: Pick<CheckEvidence, 'before' | 'after' | 'fixed' | 'fixed_count' | 'shows_fix' | 'warnings'>;
}

type Objection = Partial<Pick<Ruling, 'output' | 'refusal' | 'change'>> & { warning?: string };

const countsOf = (run?: CheckRun) => (run?.tests ? countTests(run.tests) : null);
const partsOf = ({ commands, guard }: Trial) => testParts(testFileMatcher(commands, guard?.files ?? []));

/** Why the run does not stand for the tests that ran at the start. Empty if it does. */
function shortfallOf({ check }: Trial, before: CheckRun, run: CheckRun): string {
  if (!run.tests) return before.tests ? REFUSALS.noReport : '';
  return describeLost(lostTests(before.tests ?? [], run.tests), !!check.hidden);
}

/** Tests inside a Rust module get other names when it moves, and putting them back does not undo that. */
function mayHaveMovedTests(
  files: string[],
  { tests: before = [] }: CheckRun,
  { tests: after = [] }: CheckRun,
): boolean {
  const [was, is] = [countTests(before), countTests(after)];
  const isSource = (path: string) => path.endsWith('.rs') && !isTestPath(path);
  return files.some(isSource) && is.failed === 0 && is.passed >= was.passed + was.failed;
}

/** Tests that could not load on the untouched files may have been skipped from the start, or by the work. */
function doubtfulSkips({ check }: Trial, before: CheckRun, { tests = [] }: CheckRun): string | undefined {
  const names = newTests(before.tests ?? [], tests).flatMap(({ name, status }) => (status === 'skipped' ? name : []));
  return before.tests && !before.pass && names.length > 0
    ? WARNINGS.newSkips(listOf(names, !!check.hidden))
    : undefined;
}

/** Whether a test of the first run is named after the file, as a doctest is. */
const namesFile =
  ({ tests }: CheckRun) =>
  (path: string) => {
    const { dir, name, base } = posix.parse(path);
    const module = name === '__init__' ? posix.basename(dir) : name;
    return !!tests?.some(
      (test) => test.name.includes(base) || test.name.split(' ', 1)[0]?.split('.').at(-1) === module,
    );
  };

/** Holds work that has passed its check to the tests as they were at the start. */
async function holdToOriginalTests(
  trial: Trial,
  guard: Guard,
  baseline: Baseline,
  before: CheckRun,
  work: CheckRun,
): Promise<Objection> {
  const { workspaces, base, tree } = trial;
  const restored = await transplant(workspaces.trees, tree, base, partsOf(trial));
  const examples = await changedExamples(workspaces.trees, base, tree, namesFile(before));
  const original = restored.tree === tree ? work : await runPastFlakes(baseline, () => runOn(restored.tree, trial));
  const [shortfall, own] = [shortfallOf(trial, before, original), shortfallOf(trial, before, work)];
  if (original.pass && examples.length === 0) {
    if (!shortfall) return { warning: own ? WARNINGS.dropped(own) : doubtfulSkips(trial, before, original) };
    // Both runs lose tests, so it is the code that hides them.
    if (own && !mayHaveMovedTests(restored.files, before, work))
      return { refusal: original.tests ? REFUSALS.lostTests(shortfall) : shortfall };
  }

  const files = [...new Set([...restored.files, ...examples])];
  const why =
    original.pass && !shortfall
      ? 'It changes an example that runs as a test.'
      : `With those put back, the check fails. ${shortfall}`.trim();
  if (guard.on_change === 'allow')
    return before.tests && !work.tests ? { refusal: REFUSALS.noReport } : { warning: WARNINGS.allowed(files, why) };
  const objection = { output: original.output, refusal: REFUSALS.testChanges(files, why, guard) };
  if (guard.on_change === 'fail') return objection;
  return {
    ...objection,
    warning: WARNINGS.allowed(files, why),
    change: await guardedChange(workspaces, base, tree, files),
  };
}

/** What fails on the original code and passes now. The work's own tests are tried there only if the old ones show nothing. */
async function findFixes(trial: Trial, baseline: Baseline, before: CheckRun, work: CheckRun) {
  const flaky = flakyIn(baseline);
  const compare = ({ pass, tests }: CheckRun) => {
    const fixed = fixedTests(tests ?? [], work.tests ?? [], pass || tests !== undefined).filter(
      (name) => !flaky.has(name),
    );
    return { fixed, shows_fix: fixed.length > 0 || (!pass && work.pass && failedIn(tests).length === 0) };
  };
  const old = compare(before);
  if (old.shows_fix || trial.isFixShown || !work.pass) return old;
  const { tree } = await transplant(trial.workspaces.trees, trial.base, trial.tree, partsOf(trial));
  return tree === trial.base || tree === trial.tree ? old : compare(await runOn(tree, trial));
}

async function judgeGuarded(trial: Trial, guard: Guard): Promise<Ruling> {
  const { base, tree, check } = trial;
  const baseline = new Baseline(base, trial, trial.cache);
  const before = await baseline.first();
  const work = await runPastFlakes(baseline, () => runOn(tree, trial));
  const unchanged = tree === base && { refusal: REFUSALS.unchanged };
  const objection: Objection =
    unchanged || (work.pass ? await holdToOriginalTests(trial, guard, baseline, before, work) : {});
  const { warning, ...refused } = objection;
  const { fixed, shows_fix } = await findFixes(trial, baseline, before, work);
  const flaky = [...flakyIn(baseline)];
  const flakes = flaky.length > 0 ? WARNINGS.flaky(listOf(flaky, !!check.hidden)) : undefined;
  return {
    pass: work.pass && refused.refusal === undefined,
    output: work.pass || !flakes ? work.output : `${work.output}\n${flakes}`,
    ...refused,
    evidence: {
      before: countsOf(before),
      after: countsOf(work),
      fixed: check.hidden ? [] : fixed.slice(0, KEPT_NAMES),
      fixed_count: fixed.length,
      shows_fix,
      warnings: [warning, flakes, !before.tests && work.tests && WARNINGS.noBaseline(check.name)].flatMap(
        (text) => text || [],
      ),
    },
  };
}

export const NO_EVIDENCE = { before: null, after: null, fixed: [], fixed_count: 0, shows_fix: false, warnings: [] };

async function judgeUnguarded(trial: Trial): Promise<Ruling> {
  const run = await runOn(trial.tree, trial);
  const { files } = await transplant(trial.workspaces.trees, trial.tree, trial.base, partsOf(trial));
  const warnings = files.length > 0 ? [WARNINGS.unguarded(files)] : [];
  return { pass: run.pass, output: run.output, evidence: { ...NO_EVIDENCE, after: countsOf(run), warnings } };
}

/** Changed install scripts must have been allowed by now. Nothing in the ruling is free of secrets yet. */
export async function judge(trial: Trial): Promise<Ruling> {
  const { workspaces, base, tree, guard, check, workspace } = trial;
  const ruling = await (guard ? judgeGuarded(trial, guard) : judgeUnguarded(trial));
  const { files } = await withoutInstallChanges(workspaces.trees, base, tree, workspace);
  const tampering = guard ? await mentionsOfTestRun(workspaces.trees, base, tree, partsOf(trial)) : [];
  const warnings = [
    ...tampering.map(({ path, text }) => WARNINGS.knowsOfTests(path, text)),
    ...ruling.evidence.warnings,
    ...(files.length > 0 ? [WARNINGS.installChanges(files)] : []),
    ...(check.hidden && !workspaces.isSandboxed ? [WARNINGS.unconfined] : []),
  ];
  return { ...ruling, evidence: { ...ruling.evidence, warnings } };
}
