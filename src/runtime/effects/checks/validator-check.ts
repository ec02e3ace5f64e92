/** Runs one of a validator's checks on a task's work, as a worker and `verify` both do. */
import { existsSync } from 'node:fs';
import { RefusedError } from '../../../protocol/errors.ts';
import type { Guard, GuardedChange } from '../../../protocol/evidence.ts';
import type { JudgedCheck } from '../../../protocol/outcome.ts';
import { asText } from '../../../protocol/text.ts';
import { redactor } from '../../common/secrets.ts';
import type { Check, Loop, SandboxPolicy } from '../../config/loop.ts';
import { commandsOf, withoutInstallChanges } from '../workspace/test-files/scripts.ts';
import type { Origin, Tree, Workspaces } from '../workspace/workspace.ts';
import { Baseline } from './baseline.ts';
import { judge, NO_EVIDENCE, type Ruling, type Trial } from './guard.ts';
import { guardedChange } from './guarded-change.ts';
import type { CheckRun } from './run.ts';
import { REFUSALS } from './wording.ts';

/** The work that a validator judges. */
export interface Work {
  workspaces: Workspaces;
  loop: Loop;
  role: string;
  guard?: Guard;
  policy: SandboxPolicy;
  origin: Origin;
  /** The files that the task started with, and those that it has now. */
  base: Tree;
  tree: Tree;
  input?: unknown;
  output?: unknown;
  fetchedUrls?: string[];
  defaultTimeoutMs: number;
  signal: AbortSignal;
  /** Makes no use of any earlier run. */
  isFresh?: boolean;
}

async function trialOf(work: Work, check: Check, isFixShown = false): Promise<Trial> {
  const { workspaces, loop, origin, base, tree, guard, policy, signal, defaultTimeoutMs } = work;
  const { workspace, env } = loop;
  if (!workspace) throw new Error('The task and this loop file do not both have a workspace.');
  if (check.hidden && !existsSync(check.hidden))
    throw new RefusedError(`The hidden folder of the check "${check.name}" is not on this machine: ${check.hidden}`);
  const variables = {
    LOOP_INPUT: JSON.stringify(work.input ?? null),
    LOOP_CHANGED_FILES: (await workspaces.changedFiles(base, tree)).join('\n'),
    LOOP_FETCHED_URLS: (work.fetchedUrls ?? []).join('\n'),
  };
  return {
    ...{ workspaces, workspace, check, guard, tree, isFixShown },
    base,
    cache: work.isFresh ? undefined : workspaces.baselines,
    commands: await commandsOf(workspaces.trees, base, check.run),
    checkout: (files) => workspaces.checkout(files, workspace, origin),
    options: { policy, env, signal, defaultTimeoutMs, variables, stdin: asText(work.output ?? '') },
  };
}

/** Runs the check on the untouched files now, and keeps that as its baseline. */
export async function runBaseline(work: Work, check: Check): Promise<CheckRun> {
  const trial = await trialOf(work, check);
  return new Baseline(trial.base, trial, trial.cache).runAgain();
}

/** The changed install scripts that `setup` would run, where the guard does not simply allow them. */
export async function installChangesOf(work: Pick<Work, 'workspaces' | 'loop' | 'guard' | 'base' | 'tree'>) {
  const { workspaces, loop, guard, base, tree } = work;
  if (!guard || guard.on_change === 'allow' || !loop.workspace?.setup) return undefined;
  const { files } = await withoutInstallChanges(workspaces.trees, base, tree, loop.workspace);
  return files.length > 0
    ? redactor(loop.secrets).value(await guardedChange(workspaces, base, tree, files))
    : undefined;
}

export interface Standing {
  installChanges: GuardedChange | undefined;
  isApproved(change: GuardedChange): boolean;
  /** The validator's checks so far. */
  earlier: readonly JudgedCheck[];
}

export async function runValidatorCheck(work: Work, check: Check, standing: Standing): Promise<JudgedCheck> {
  const { guard, tree, role } = work;
  const { installChanges, isApproved, earlier } = standing;
  const isBarred = guard && installChanges && !isApproved(installChanges);
  const isFixShown = earlier.some(({ evidence }) => evidence?.shows_fix);
  const ruling: Ruling = isBarred
    ? { pass: false, output: '', refusal: REFUSALS.installChanges(installChanges.files, guard), evidence: NO_EVIDENCE }
    : await judge(await trialOf(work, check, isFixShown));
  const { name, run: command, hidden } = check;
  const { pass, refusal, change } = ruling;
  const { text } = redactor(work.loop.secrets);
  return {
    name,
    pass,
    output: refusal ? `${text(ruling.output).trimEnd()}\n${text(refusal)}`.trimStart() : text(ruling.output),
    ...(refusal && { refusal: text(refusal) }),
    ...(change && { change: { ...change, diff: text(change.diff) } }),
    evidence: {
      ...{ role, name, command: text(command), tree, pass, guarded: guard !== undefined },
      ...(hidden && { hidden: true }),
      ...ruling.evidence,
      fixed: ruling.evidence.fixed.map((test) => text(test)),
      warnings: ruling.evidence.warnings.map((warning) => text(warning)),
      ...(installChanges && !isBarred && { approved: [installChanges.hash] }),
    },
  };
}
