/** How a Node project is installed and tested, with any of its package managers. */
import { posix } from 'node:path';
import { z } from 'zod';
import { UsageError } from '../../../protocol/errors.ts';
import { parseJson } from '../../../protocol/json.ts';
import type { Project } from './project.ts';
import type { Recipe, Stack } from './stack.ts';

const Table = z.record(z.string(), z.unknown()).catch({});
const Manifest = z.looseObject({ scripts: Table, dependencies: Table, devDependencies: Table });

/** What `npm init` writes. */
const NO_TESTS = /no test specified/;
/** A check must leave the files as they are. */
const REWRITES = /--(fix|write)\b/;

export interface PackageManager {
  name: string;
  /** Without one, it fits any project. */
  lockFile?: string;
  install(root: Project): string;
  /** Runs a script in each of a monorepo's packages that has it. */
  everywhere(script: string, root: Project): string;
}

function manifestOf(project: Project): z.infer<typeof Manifest> {
  const { data } = Manifest.safeParse(parseJson(project.text('package.json') || '{}'));
  if (!data) throw new UsageError(`${project.pathOf('package.json')}: this is not valid JSON.`);
  return data;
}

const isMonorepo = (project: Project) => project.has('pnpm-workspace.yaml') || 'workspaces' in manifestOf(project);

/** Fixtures may hold a broken `package.json` on purpose. */
const packagesIn = (root: Project) =>
  root
    .foldersWith('package.json')
    .filter((folder) => Manifest.safeParse(parseJson(folder.text('package.json'))).success);

const textsIn = (value: unknown): string[] =>
  typeof value === 'string' ? [value] : Object.values(Object(value)).flatMap(textsIn);

/** Whether others import it from files that git does not track. The user's own build would be of the unmended code. */
function needsBuild(project: Project): boolean {
  const { main, exports, scripts } = manifestOf(project);
  const entries = textsIn([main, exports]).filter((entry) => !/\*|\.json$/.test(entry));
  const isTracked = (entry: string) =>
    project.files.tracked.some((path) => path.startsWith(project.pathOf(posix.normalize(entry))));
  return 'build' in scripts && !entries.every(isTracked);
}

function recipeOf({ name, install, everywhere }: PackageManager, project: Project): Recipe {
  const root = project.upwards().find(isMonorepo) ?? project;
  const packages = isMonorepo(root) ? packagesIn(root) : [project];
  function run(script: string, where: Project): string | undefined {
    const own = manifestOf(where).scripts[script];
    if (typeof own === 'string' && !NO_TESTS.test(own))
      return where.command(script === 'test' ? `${name} test` : `${name} run ${script}`);
    const isShared =
      isMonorepo(where) && packages.some((each) => each.path !== where.path && script in manifestOf(each).scripts);
    return isShared ? where.command(everywhere(script, where)) : undefined;
  }
  const { scripts } = manifestOf(project);
  const buildsItself = /\bbuild\b/.test(`${scripts.pretest} ${scripts.test}`);
  const build = !buildsItself && packages.some(needsBuild) && run('build', root);
  const test = run('test', project);
  const hasDependencies = [root, ...packages]
    .map(manifestOf)
    .some(({ dependencies, devDependencies }) => Object.keys({ ...dependencies, ...devDependencies }).length > 0);
  const isInstalled = root.upwards().some((folder) => folder.has('node_modules'));
  return {
    test: test && build ? `${build} && ${test}` : test,
    lint: REWRITES.test(String(scripts.lint)) ? undefined : run('lint', project),
    setup: (hasDependencies || isMonorepo(root)) && !isInstalled ? root.command(install(root)) : undefined,
  };
}

export const nodeStack = (manager: PackageManager): Stack => ({
  name: manager.name,
  language: 'Node',
  reporter: 'node',
  fits: (project) =>
    project.has('package.json') &&
    project
      .upwards()
      .some(
        (folder) =>
          !manager.lockFile ||
          folder.has(manager.lockFile, `${manager.name}-workspace.yaml`) ||
          String(manifestOf(folder).packageManager).startsWith(`${manager.name}@`),
      ),
  recipe: (project) => recipeOf(manager, project),
});
