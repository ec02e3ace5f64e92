/** Makes the loop for a git repository: finds its checks, tries them on the untouched files, and saves the loop file. */

import { existsSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, relative, resolve } from 'node:path';
import { parseDocument, stringify } from 'yaml';
import { z } from 'zod';
import { BOUNDS } from '../../../protocol/bounds.ts';
import { isExpected, RefusedError, UsageError } from '../../../protocol/errors.ts';
import { AgentName } from '../../../protocol/loop-file-roles.ts';
import { checked } from '../../common/arguments.ts';
import { writeWhole } from '../../common/files.ts';
import { redactor } from '../../common/secrets.ts';
import { newTaskId } from '../../common/task-ids.ts';
import { loadLoop } from '../../config/load.ts';
import type { Loop } from '../../config/loop.ts';
import { readText } from '../../config/text-file.ts';
import type { Core } from '../../core/core.ts';
import { runBaseline, type Work } from '../../effects/checks/validator-check.ts';
import { realPath } from '../../effects/workspace/paths.ts';
import { requireModels, requireSandbox } from '../../host/served-roles.ts';
import { takeOverFrom } from '../../journal/earlier-task.ts';
import { readOutcome } from '../../journal/read.ts';
import { type BranchOptions, checkBranch } from '../branch.ts';
import { failedTestsIn, whyCannotStart } from './diagnose.ts';
import { type Budget, budgetKeys, type CodeCheck, checksOf, codeLoopFile, pricedModels } from './loop-file.ts';
import { savedFileOf } from './saved-file.ts';
import { type Survey, surveyRepository } from './survey.ts';

export interface CodeOptions extends Budget {
  /** A folder of the repository. By default the working folder. */
  folder?: string;
  /** Commands that must pass, in place of those that are found. */
  checks?: string[];
  /** A coding agent to do the work: claude, codex, opencode or qwen. */
  agent?: string;
  /** Tries side by side, under the one budget. The first to pass wins. */
  attempts?: number;
  /** The task that the loop is for. If it exists, its saved loop is given, with any new limits. */
  id?: string;
  fromTask?: string;
  /** It is checked now, and given back when the task is carried on. */
  branch?: BranchOptions;
  /** A new file for the loop, in place of one in the data folder. No model is then needed yet. */
  file?: string;
  signal?: AbortSignal;
}

export interface CodeLoop {
  loop: Loop;
  id: string;
  branch: BranchOptions;
}

const SHOWN_TESTS = 20;
const SHOWN_LINES = 15;
const LEFT_OUT = /^Note: the task's copy lacks .*/m;
/** A key that loading a loop file passes over. */
const BRANCH_KEY = 'x-branch';

const Given = z.object({
  checks: z.array(z.string().regex(/\S/, 'a check is empty')).default([]),
  agent: z.enum(AgentName.options, `the agent must be one of ${AgentName.options.join(', ')}`).optional(),
  attempts: z.int().positive().max(BOUNDS.attempts, `a task can have at most ${BOUNDS.attempts} attempts`).optional(),
  maxCost: z.number().positive().optional(),
  maxTokens: z.int().positive().optional(),
});
const SavedBranch = z.object({ name: z.string().optional(), pr: z.boolean().optional() }).catch({});

const indented = (lines: string[]) => lines.map((line) => `\n  ${line}`).join('');
const lastLines = (output: string) => indented(output.trimEnd().split('\n').slice(-SHOWN_LINES));

function save(file: string, text: string): Promise<Loop> {
  writeWhole(file, text);
  return loadLoop(file);
}

async function reopen(
  file: string,
  id: string,
  { checks = [], agent, attempts, branch: given, ...budget }: CodeOptions,
): Promise<CodeLoop> {
  if (!existsSync(file))
    throw new UsageError(`Task "${id}" exists, and code did not start it with this data folder. Use another id.`);
  const { roles } = await loadLoop(file);
  if (agent !== undefined && agent !== roles.get('coder')?.agent)
    throw new UsageError(`Task "${id}" keeps the coder that it began with. Use another id.`);
  const own = roles.get('validator')?.checks.map(({ run }) => run) ?? [];
  if (checks.some((run) => !own.includes(run)))
    throw new UsageError(`Task "${id}" keeps the checks that it began with. Use another id.`);
  const document = parseDocument(readText(file));
  if (attempts !== undefined && attempts !== (document.getIn(['loop', 'attempts']) ?? 1))
    throw new UsageError(`Task "${id}" keeps the number of attempts that it began with. Use another id.`);
  const saved = SavedBranch.parse(document.toJS()[BRANCH_KEY]);
  const branch = { name: given?.name ?? saved.name, pr: given?.pr || saved.pr };
  const price = ['models', 'large', 'price'];
  if (!document.hasIn(price) && budget.maxCost !== undefined)
    document.setIn(price, pricedModels(budget)?.models.large.price);
  for (const [key, value] of Object.entries(budgetKeys(budget))) document.setIn(['limits', key], value);
  document.set(BRANCH_KEY, branch);
  return { loop: await save(file, String(document)), id, branch };
}

function describeSurvey({ root, stacks, instructions, include }: Survey, checks: CodeCheck[]): string {
  const found = stacks.map(({ name, path }) => (path === '.' ? name : `${name} in ${path}`)).join(', ');
  return `Found ${found || 'no known stack'}, in ${root}.${indented([
    ...stacks.flatMap(({ setup }) => (setup ? `setup: ${setup}` : [])),
    ...checks.map(({ run, isLint }) => `${isLint ? 'lint' : 'test'}: ${run}`),
    ...instructions.map(({ path }) => `instructions: ${path}`),
    ...(include.length > 0 ? [`also readable: ${include.join(', ')}`] : []),
  ])}`;
}

function describeFailingTests(run: string, output: string): string {
  const names = failedTestsIn(output);
  const more = names.length > SHOWN_TESTS ? [`and ${names.length - SHOWN_TESTS} more`] : [];
  const shown = names.length > 0 ? indented([...names.slice(0, SHOWN_TESTS), ...more]) : lastLines(output);
  const note = LEFT_OUT.exec(output)?.[0];
  const mend = note ? `\n${names.length > 0 ? `${note}\n` : ''}"loopwright init code" writes the loop file.` : '';
  return `${run} already fails:${shown}${mend}\nThe task is done only when it passes. To ask for less, give --check "COMMAND".`;
}

function describeFailedSetup(message: string, { secrets }: Loop, { manifests }: Survey): string {
  const advice = whyCannotStart(message, manifests) ?? 'To change it, run "loopwright init code" and edit loop.yaml.';
  return `${redactor(secrets).text(message)}\n${advice}`;
}

/** A reporter that breaks the command is dropped. The evidence then says that there is no report. */
async function tryCheck(work: Work, check: CodeCheck) {
  const { run, isLint, reporters } = check;
  const result = await runBaseline(work, { name: run, run, reporters });
  if (!reporters || result.pass || result.tests) return { check, result };
  const plain = await runBaseline(work, { name: run, run });
  return plain.pass ? { check: { run, isLint }, result: plain } : { check, result };
}

/** Runs the checks as the validator will, which then need not run them on the untouched files again, and gives those to keep. Rejects if a test cannot start. */
async function tryChecks(
  core: Core,
  loop: Loop,
  survey: Survey,
  checks: CodeCheck[],
  options: CodeOptions,
): Promise<CodeCheck[]> {
  const { fromTask, signal = new AbortController().signal } = options;
  const [{ workspace, env }, role] = [loop, loop.roles.get('validator')];
  if (!workspace || !role) throw new Error('The loop has no workspace or no validator');
  await requireSandbox(core, loop);
  const workspaces = await core.workspaces();
  const earlier = fromTask === undefined ? undefined : await takeOverFrom(core.bus, fromTask, true);
  const {
    tree = await workspaces.snapshot(workspace),
    original_tree: base = tree,
    repository: head,
  } = earlier?.workspace ?? {};
  const [origin, defaultTimeoutMs] = [{ base, head }, loop.definition.limits.tool_timeout];
  if (workspace.setup) core.notify('Installing the dependencies, unless an earlier task has.');
  const checkout = await workspaces.checkout(tree, workspace, origin);
  await checkout
    .prepare({ purpose: 'check', env, signal })
    .catch((error) => {
      throw error instanceof RefusedError ? new UsageError(describeFailedSetup(error.message, loop, survey)) : error;
    })
    .finally(checkout.release);
  const work = {
    workspaces,
    loop,
    origin,
    tree,
    signal,
    defaultTimeoutMs,
    base: tree,
    role: 'validator',
    policy: role.sandbox,
  };
  const kept: CodeCheck[] = [];
  for (const wanted of checks) {
    const { run, isLint } = wanted;
    core.notify(`Trying ${run} on the files as they are.`);
    const { check, result } = await tryCheck(work, wanted);
    const output = redactor(loop.secrets).text(result.output);
    const problem = !result.pass && !isLint && whyCannotStart(output, survey.manifests);
    if (problem) throw new UsageError(`${run} cannot start in the sandbox:${lastLines(output)}\n${problem}`);
    if (result.pass || !isLint) kept.push(check);
    if (result.pass) continue;
    core.notify(
      isLint
        ? `Warning: ${run} already fails, so it is left out.${lastLines(output)}`
        : describeFailingTests(run, output),
    );
  }
  return kept;
}

/** A loop file is worth having even where its checks cannot start yet: it is where that is mended. */
function keepAll(core: Core, checks: CodeCheck[], error: unknown): CodeCheck[] {
  if (!isExpected(error)) throw error;
  core.notify(`Warning: ${error.message}`);
  return checks;
}

export async function makeCodeLoop(core: Core, options: CodeOptions = {}): Promise<CodeLoop> {
  const { id = newTaskId(core.clock), folder = '.', fromTask, branch = {}, file: wanted } = options;
  const { checks: given, ...settings } = checked(Given, options);
  const file = savedFileOf(core, id);
  if (wanted === undefined && (await readOutcome(core.bus, id))) return reopen(file, id, options);
  if (wanted !== undefined && existsSync(wanted))
    throw new UsageError(`There is a ${wanted} already. Nothing was written.`);

  const survey = await surveyRepository(resolve(folder));
  const found = checksOf(survey, given);
  core.notify(describeSurvey(survey, found));
  const textOf = (checks: CodeCheck[], path: string, more?: object) =>
    stringify({ ...codeLoopFile(survey, checks, settings, path), ...more }, { lineWidth: 120 });
  const draft = await save(file, textOf(found, survey.root));
  if (wanted === undefined) {
    await requireSandbox(core, draft);
    requireModels(draft);
    await checkBranch(core, draft, { id, fromTask }, branch);
    const checks = await tryChecks(core, draft, survey, found, options);
    return { loop: await save(file, textOf(checks, survey.root, { [BRANCH_KEY]: branch })), id, branch };
  }
  const checks = await tryChecks(core, draft, survey, found, options).catch((error) => keepAll(core, found, error));
  rmSync(file);
  writeFileSync(wanted, textOf(checks, relative(realPath(dirname(resolve(wanted))), survey.root) || '.'), {
    flag: 'wx',
  });
  return { loop: await loadLoop(wanted), id, branch };
}
