/** Runs `workspace.setup` in a copy of its own, and cuts that copy down to what the command made. */
import { mkdirSync } from 'node:fs';
import { basename, join } from 'node:path';
import { stripVTControlCharacters } from 'node:util';
import { z } from 'zod';
import { formatDuration } from '../../../../protocol/duration.ts';
import type { SetupConfig } from '../../../config/loop.ts';
import type { WorkingCopy } from '../copy/copy.ts';
import { listFolder, removePath } from '../disk.ts';
import type { IgnoreRules } from '../ignores.ts';
import { lstatIfExists, parentsOf } from '../paths.ts';
import type { Extras } from '../sandbox/confinement.ts';
import { MAX_LOG_BYTES } from '../sandbox/process.ts';
import { execInCopy, type SandboxOptions } from '../sandbox.ts';
import { isDependencyFolder } from '../shared.ts';
import { shellArguments } from '../shell.ts';
import type { Preparation } from '../workspace.ts';
import { withGit } from './git-folder.ts';
import type { History } from './git-history.ts';
import { cargoTargets } from './manifests.ts';
import { cachesToFill, cachesToRead } from './package-caches.ts';
import { placeIncluded } from './place-files.ts';
import { offlineSettings, registrySettings } from './registry-settings.ts';
import { toolVariables } from './tool-variables.ts';

const SETUP_TIMEOUT_MS = 30 * 60_000;
const SHOWN_OUTPUT_CHARS = 4000;
/** These find out quickly whether the user's caches hold all they need, which saves downloading it again. */
const WORKS_OFFLINE = /\b(mvnw?|cargo fetch)\b/;
/** Builds write here again, so each copy gets these as files of its own. */
const BUILD_OUTPUT =
  /^(dist.*|build|target|out|lib|bin|obj|esm?|cjs|types|coverage|\.(next|nuxt|turbo|gradle|cache|nyc_output)|.*\.egg-info)$/;
/** What tools keep about an earlier run would only mislead the next. */
const DISCARDED = /^(__pycache__|\.(pytest|mypy|ruff)_cache|.*\.tsbuildinfo)$/;

interface SetupRun extends Preparation {
  copy: WorkingCopy;
  setup: SetupConfig;
  history: History;
  options: SandboxOptions;
}

/** Paths from the layer's `files`: the folders that a copy is shown read-only, and what it gets a copy of. */
export const Outputs = z.object({ mounted: z.array(z.string()), copied: z.array(z.string()) });
export type Outputs = z.infer<typeof Outputs>;

/** Sorts what is in the folder beside the task's own files. */
async function findOutputs(copy: WorkingCopy): Promise<Outputs> {
  const { folder, source, index } = copy;
  const { rules } = source;
  const outputs: Outputs = { mounted: [], copied: [] };
  const targets = cargoTargets(copy);
  function visit(parent: string, above: IgnoreRules): void {
    const ignores = above.inside(folder, parent);
    for (const path of listFolder(folder, parent)) {
      if (index.files.has(path) || rules.isInternal(path) || DISCARDED.test(basename(path)) || targets.includes(path))
        continue;
      const isFolder = lstatIfExists(folder, path)?.isDirectory() ?? false;
      const isDependency = rules.matchesShare(path) || isDependencyFolder(folder, path);
      const isOutput =
        !index.folders.has(path) && (isDependency || rules.excludes(path) || ignores.has(path, isFolder));
      const isMounted = isFolder && (isDependency || !BUILD_OUTPUT.test(basename(path)));
      if (isOutput) outputs[isMounted ? 'mounted' : 'copied'].push(path);
      else if (isFolder) visit(path, ignores);
    }
  }
  visit('', await source.ignores());
  return outputs;
}

/** An editable install may name the files that setup saw. With those gone, it can never test them by mistake. */
async function keepOnly(root: string, paths: string[]): Promise<void> {
  const [kept, above] = [new Set(paths), new Set(paths.flatMap(parentsOf))];
  for (const folder of ['', ...above])
    for (const path of listFolder(root, folder)) if (!kept.has(path) && !above.has(path)) await removePath(root, path);
}

/** Undefined if it succeeds. */
async function attempt(
  { copy, setup, history, options, env, signal: cancel }: SetupRun,
  { mounts, variables }: Extras,
) {
  await placeIncluded(copy);
  const git = await withGit(copy, history, options, join(copy.home, 'temporary/git'));
  const deadline = AbortSignal.timeout(SETUP_TIMEOUT_MS);
  const signal = AbortSignal.any([cancel, deadline]);
  const command = { argv: shellArguments(setup.run), policy: setup.policy, env, stdoutBytes: MAX_LOG_BYTES, signal };
  const extras = { mounts: [...mounts, ...git.mounts], variables };
  copy.dirty = true;
  const { code, stdout, stderr, killedBecause } = await execInCopy(copy, command, options, extras).finally(git.detach);
  cancel.throwIfAborted();
  if (code === 0) return undefined;
  const ended = killedBecause ? `was killed, since ${killedBecause}` : `exited with code ${code}`;
  const how = deadline.aborted ? `timed out after ${formatDuration(SETUP_TIMEOUT_MS)}` : ended;
  const output = stripVTControlCharacters(stdout + stderr)
    .trim()
    .slice(-SHOWN_OUTPUT_CHARS);
  return { text: `\`${setup.run}\` ${how}${output ? `:\n${output}` : '.'}`, isFinal: code === null };
}

/**
 * Gives what setup made, or says how it failed. It has two tries. An installer rewrites what it finds, so one is without
 * the user's dependencies. The other has them read-only: they may hold what no registry offers.
 */
export async function runSetup(request: SetupRun): Promise<Outputs | string> {
  const { copy, setup, options } = request;
  const { extras, source, home } = copy;
  const temporary = join(home, 'temporary');
  const installed = (await source.uncopied()).shared.filter((path) => isDependencyFolder(source.rules.root, path));
  const own = cachesToRead(copy, undefined, true);
  async function run(withOwn: boolean) {
    await copy.rollback();
    await Promise.all([extras.unlink(), removePath(home, 'packages'), removePath(temporary, '')]);
    extras.withheld = withOwn ? [] : installed;
    await extras.link();
    const settings = registrySettings(copy, temporary, options);
    const caches = () =>
      withOwn ? [...own, ...offlineSettings(copy, join(temporary, 'offline'), true)] : cachesToFill(copy, home);
    const packages = options.sandbox ? caches() : [];
    const tools = toolVariables(copy, packages, options, withOwn);
    const mounts = [...settings.mounts, ...packages, ...tools.mounts];
    return attempt(request, { mounts, variables: { ...settings.variables, ...tools.variables } });
  }
  const hasOwn = options.sandbox && installed.length + own.length > 0;
  const order = WORKS_OFFLINE.test(setup.run) ? [true, false] : [false, true];
  let failure: string | undefined;
  for (const withOwn of hasOwn ? order : [false]) {
    const failed = await run(withOwn);
    failure = failed && (withOwn ? (failure ?? failed.text) : failed.text);
    if (!failed || failed.isFinal) break;
  }
  if (failure) return failure;

  await removePath(temporary, '');
  await extras.clear();
  const outputs = await findOutputs(copy);
  await keepOnly(copy.folder, [...outputs.mounted, ...outputs.copied]);
  for (const path of outputs.mounted.filter((each) => basename(each) === 'node_modules'))
    if (!lstatIfExists(copy.folder, `${path}/.cache`)) mkdirSync(join(copy.folder, path, '.cache'));
  return outputs;
}
