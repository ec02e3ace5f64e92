/** Finds a repository's stacks, its instructions for agents, and the ignored files that its build needs. */
import { UsageError } from '../../../protocol/errors.ts';
import { clip } from '../../../protocol/text.ts';
import { groupBy } from '../../common/lists.ts';
import { Repository, rowsOf } from '../../effects/workspace/repository/repository.ts';
import { Project, type RepositoryFiles } from './project.ts';
import type { Recipe, Stack } from './stack.ts';
import { BUILD_INPUTS, MAKE, MAY_BE_PRIVATE, STACKS } from './stacks.ts';

const INSTRUCTIONS_CHARS = 32_000;
/** More than these are the output of a build, and not its input. */
const MAX_INCLUDED = 50;
const TRACKED_ENV_FILE = /(^|\/)\.env[^/]*$/;
const NOT_A_PROJECT = /^(\.|docs?$|examples?$|fixtures?$|vendor$|third.party$)/;

export interface FoundStack extends Recipe, Pick<Stack, 'reporter'> {
  name: string;
  /** Its folder, from the repository's root. */
  path: string;
}

export interface Survey {
  root: string;
  stacks: FoundStack[];
  /** Each `AGENTS.md` from the root down to the working folder. */
  instructions: { path: string; text: string }[];
  include: string[];
  /** The text of the manifests, in which a missing dependency can be looked up. */
  manifests: string;
}

function stacksIn(project: Project): FoundStack[] {
  const fitting = STACKS.filter((stack) => stack.fits(project));
  const firsts = [...groupBy(fitting, ({ language }) => language).values()].map(([first]) => first);
  const apply = ({ name, reporter, recipe }: Stack) => ({ name, reporter, path: project.path, ...recipe(project) });
  const [found, made] = [firsts.map(apply), MAKE.fits(project) ? [apply(MAKE)] : []];
  const tested = found.filter(({ test }) => test);
  return tested.length > 0 ? tested : [...found, ...made];
}

/** Those of the nearest folder that has tests, going up. Failing that, those of the folders just below. */
function findStacks(start: Project): FoundStack[] {
  const hasTests = (stacks: FoundStack[]) => stacks.some(({ test }) => test);
  const above = start.upwards().map(stacksIn);
  const nearest = above.find(hasTests);
  if (nearest) return nearest;
  const below = start
    .names()
    .filter(
      (name) =>
        !NOT_A_PROJECT.test(name) && start.files.tracked.some((path) => path.startsWith(`${start.pathOf(name)}/`)),
    )
    .map((name) => stacksIn(new Project(start.files, start.pathOf(name))))
    .filter(hasTests);
  return below.length > 0 ? below.flat() : (above.find(({ length }) => length > 0) ?? []);
}

function neededFiles({ tracked, ignored }: RepositoryFiles): string[] {
  const inputs = ignored.filter(
    (path) => BUILD_INPUTS.test(path) && !MAY_BE_PRIVATE.test(path.replace(/.*\/(?=.)/, '')),
  );
  const shortest = inputs.sort((a, b) => a.length - b.length).slice(0, MAX_INCLUDED);
  return [
    ...tracked.filter((path) => TRACKED_ENV_FILE.test(path)),
    ...shortest.map((path) => path.replace(/\/$/, '')),
  ].sort();
}

export async function surveyRepository(folder: string): Promise<Survey> {
  const repository = await Repository.open(folder);
  if (typeof repository === 'string')
    throw new UsageError(
      `code works in a git repository, and found none: ${repository}. Go to one, or start one with: git init`,
    );
  const list = async (...flags: string[]) =>
    rowsOf(await repository.bytes(['ls-files', '-z', '--exclude-standard', ...flags]));
  const [tracked, ignored] = await Promise.all([
    list('--cached', '--others'),
    list('--others', '--ignored', '--directory'),
  ]);
  const files = { root: repository.root, tracked, ignored };
  const start = new Project(files, repository.prefix.replace(/\/$/, '') || '.');
  const stacks = findStacks(start);
  const instructions = start
    .upwards()
    .reverse()
    .map((project) => ({
      path: project.pathOf('AGENTS.md'),
      text: clip(project.text('AGENTS.md').trim(), INSTRUCTIONS_CHARS),
    }))
    .filter(({ text }) => text);
  const manifests = stacks
    .map(({ path }) => new Project(files, path))
    .flatMap((project) => ['package.json', 'pyproject.toml', 'requirements.txt'].map((name) => project.text(name)));
  return { root: files.root, stacks, instructions, include: neededFiles(files), manifests: manifests.join('\n') };
}
