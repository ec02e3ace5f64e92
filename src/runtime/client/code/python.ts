/** How a Python project is installed and tested: in the user's virtual environment, or else in one that `setup` makes. */
import { spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { join, relative } from 'node:path';
import { parse as parseToml } from 'smol-toml';
import { z } from 'zod';
import { UsageError } from '../../../protocol/errors.ts';
import { messageOf } from '../../../protocol/text.ts';
import { pathInside, realPath } from '../../effects/workspace/paths.ts';
import { isOnPath, type Project, shellWord } from './project.ts';
import type { Recipe, Stack } from './stack.ts';

const MANIFESTS = ['pyproject.toml', 'setup.py', 'setup.cfg', 'requirements.txt', 'pytest.ini', 'tox.ini'];
const TEST_FILE = /(^|\/)(test_[^/]*|[^/]*_test|tests?)\.py$/;
/** The names of the extras and groups that hold a project's test tools, the narrowest first. */
const TEST_GROUPS = ['test', 'tests', 'testing', 'dev'];
const REQUIREMENTS = [
  ['requirements.txt'],
  TEST_GROUPS.flatMap((name) => [
    `requirements-${name}.txt`,
    `requirements_${name}.txt`,
    `${name}-requirements.txt`,
    `${name}_requirements.txt`,
    `requirements/${name}.txt`,
    `${name}/requirements.txt`,
  ]),
];

const Lists = z.record(z.string(), z.array(z.unknown())).catch({});
const Pyproject = z.looseObject({
  project: z.object({ 'optional-dependencies': Lists }).optional(),
  'dependency-groups': Lists,
});

function pyprojectOf(project: Project): z.infer<typeof Pyproject> {
  const text = project.text('pyproject.toml');
  try {
    return Pyproject.parse(parseToml(text));
  } catch (error) {
    throw new UsageError(`${project.pathOf('pyproject.toml')}: ${messageOf(error).split('\n', 1)}`);
  }
}

/** Undefined if the project is no package and has no requirements. */
export function pipInstall(project: Project): string | undefined {
  const pyproject = pyprojectOf(project);
  const { project: table, 'dependency-groups': groups } = pyproject;
  const older = project.text('setup.py') + project.text('setup.cfg');
  const extra = TEST_GROUPS.find(
    (name) =>
      name in (table?.['optional-dependencies'] ?? {}) ||
      new RegExp(`extras_require.*\\b${name}["']?\\s*[:=]`, 's').test(older),
  );
  const group = groups[TEST_GROUPS.find((name) => name in groups) ?? ''] ?? [];
  const isPackage = table || 'build-system' in pyproject || project.has('setup.py');
  const requirements = REQUIREMENTS.flatMap((names) => names.find((name) => project.has(name)) ?? []);
  const wanted = [
    ...(isPackage ? ['-e', extra ? `.[${extra}]` : '.'] : []),
    ...requirements.flatMap((name) => ['-r', name]),
    ...group.filter((item) => typeof item === 'string'),
  ];
  if (wanted.length === 0) return undefined;
  return `python3 -m venv .venv && .venv/bin/python -m pip install ${[...wanted, 'pytest'].map(shellWord).join(' ')}`;
}

/** The one that is active, or else the first in the project or a folder above it. */
function environmentOf(project: Project): string | undefined {
  const { root } = project.files;
  const inProject = project.upwards().flatMap((folder) => folder.names().map((name) => join(root, folder.path, name)));
  const found = [process.env.VIRTUAL_ENV ?? [], inProject].flat().find((path) => existsSync(join(path, 'pyvenv.cfg')));
  return found && realPath(found);
}

/** From the root folder, so that none of the project's own modules is imported outside the sandbox. */
const systemHasPytest = () => spawnSync('python3', ['-c', 'import pytest'], { cwd: '/', stdio: 'ignore' }).status === 0;

function recipeOf(project: Project, install: string | undefined): Recipe {
  const { root } = project.files;
  const own = environmentOf(project);
  const inside = own && pathInside(root, own);
  const made = install && !own ? '.venv' : undefined;
  const folder = inside ? relative(join(root, project.path), own) : (own ?? made);
  const program = (name: string) => (folder ? shellWord(`${folder}/bin/${name}`) : name);
  const has = (name: string) => (own ? existsSync(join(own, 'bin', name)) : !made && isOnPath(name));

  const usesPytest = made || (own ? has('pytest') || /pytest/.test(project.text('pyproject.toml')) : systemHasPytest());
  const tests = ['tests', 'test'].find((name) => project.has(name) && !project.has(`${name}/__init__.py`));
  const runner = usesPytest ? 'pytest' : `unittest discover${tests ? ` -s ${tests}` : ''}`;
  const hasTests = project.files.tracked.some((path) => TEST_FILE.test(path));
  const usesRuff = project.has('ruff.toml', '.ruff.toml') || /^\[tool\.ruff/m.test(project.text('pyproject.toml'));
  return {
    test: hasTests ? project.command(`${program(folder ? 'python' : 'python3')} -m ${runner}`) : undefined,
    lint: usesRuff && has('ruff') ? project.command(`${program('ruff')} check --no-fix .`) : undefined,
    setup: made && install && project.command(install),
    share: inside ? [inside] : (made && [project.pathOf(made)]) || [],
    read: own && !inside ? [own] : [],
  };
}

/** Without a `lockFile` it fits any Python project, also one that is only some modules with their tests. */
export const pythonStack = (
  name: string,
  lockFile: string | undefined,
  install: (project: Project) => string | undefined,
): Stack => ({
  name,
  language: 'Python',
  reporter: 'pytest',
  fits: (project) =>
    lockFile
      ? project.has(lockFile) && (isOnPath(name) || environmentOf(project) !== undefined)
      : project.has(...MANIFESTS) ||
        project.files.tracked.some(
          (path) => TEST_FILE.test(path) && project.path === '.' && path.split('/').length <= 2,
        ),
  recipe: (project) => recipeOf(project, install(project)),
});
