/** The stacks that `code` knows: how each is recognised, installed, tested and linted. */
import { posix } from 'node:path';
import { nodeStack } from './node.ts';
import { type Project, shellWord } from './project.ts';
import { pipInstall, pythonStack } from './python.ts';
import type { Recipe, Stack } from './stack.ts';

type Commands = Pick<Recipe, 'test' | 'lint' | 'setup'>;

/** A stack that one of `manifests` marks, and whose commands all run in that folder. */
const stack = (
  name: string,
  language: string,
  reporter: Stack['reporter'],
  manifests: string[],
  commands: (project: Project) => Commands,
): Stack => ({
  name,
  language,
  reporter,
  fits: (project) => project.has(...manifests),
  recipe: (project) =>
    Object.fromEntries(Object.entries(commands(project)).map(([key, line]) => [key, line && project.command(line)])),
});

const MAKEFILES = ['GNUmakefile', 'makefile', 'Makefile'];

function makeTarget(project: Project, ...targets: string[]): string | undefined {
  const text = MAKEFILES.map((name) => project.text(name)).join('\n');
  const found = targets.find((target) => new RegExp(`^([\\w.-]+ +)*${target}( +[\\w.-]+)* *:(?!=)`, 'm').test(text));
  return found && `make ${found}`;
}

/** Deletes the folder beside each manifest, so that no check finds classes or reports of the unmended code. */
function removal(project: Project, name: string, ...manifests: string[]): string {
  const modules = [project, ...manifests.flatMap((manifest) => project.foldersWith(manifest))];
  const folders = new Set(modules.map((each) => shellWord(`./${posix.relative(project.path, each.pathOf(name))}`)));
  return `rm -rf ${[...folders].join(' ')}`;
}

const isModernYarn = (root: Project) => root.has('.yarnrc.yml');

export const STACKS: Stack[] = [
  nodeStack({
    name: 'pnpm',
    lockFile: 'pnpm-lock.yaml',
    install: () => 'pnpm install --no-frozen-lockfile',
    everywhere: (script) => `pnpm --recursive --if-present run ${script}`,
  }),
  nodeStack({
    name: 'yarn',
    lockFile: 'yarn.lock',
    install: (root) => (isModernYarn(root) ? 'yarn install --no-immutable' : 'yarn install'),
    everywhere: (script, root) =>
      isModernYarn(root)
        ? `yarn workspaces foreach --all --topological run ${script}`
        : `npm run ${script} --workspaces --if-present`,
  }),
  nodeStack({
    name: 'npm',
    install: () => 'npm install --no-audit --no-fund',
    everywhere: (script) => `npm run ${script} --workspaces --if-present`,
  }),

  pythonStack('uv', 'uv.lock', () => 'uv sync --all-extras && uv pip install pytest'),
  pythonStack(
    'poetry',
    'poetry.lock',
    () => 'python3 -m venv .venv && . .venv/bin/activate && poetry install && pip install pytest',
  ),
  pythonStack('pip', undefined, pipInstall),

  stack('Go', 'Go', 'go', ['go.mod'], (project) => ({
    test: 'go test ./...',
    lint: 'go vet ./...',
    setup: /^require\b/m.test(project.text('go.mod')) && !project.has('vendor') ? 'go mod download' : undefined,
  })),
  stack('Cargo', 'Rust', 'cargo', ['Cargo.toml'], (project) => ({
    test: `cargo test${/^\[workspace\]/m.test(project.text('Cargo.toml')) ? ' --workspace' : ''} --no-fail-fast`,
    setup: 'cargo fetch',
  })),
  // Maven and Gradle fetch their test runners only when they run tests.
  stack('Maven', 'Java', 'maven', ['pom.xml'], (project) => {
    const maven = `${project.has('mvnw') ? './mvnw' : 'mvn'} --batch-mode --no-transfer-progress`;
    return {
      test: `${maven} --offline test`,
      setup: `${maven} test -Dmaven.test.failure.ignore && ${removal(project, 'target', 'pom.xml')}`,
    };
  }),
  stack(
    'Gradle',
    'Java',
    'gradle',
    ['build.gradle', 'build.gradle.kts', 'settings.gradle', 'settings.gradle.kts'],
    (project) => {
      const gradle = `${project.has('gradlew') ? './gradlew' : 'gradle'} --no-daemon --console=plain`;
      return {
        test: `${gradle} --offline test`,
        setup: `${gradle} testClasses && { ${gradle} test || true; } && ${removal(project, 'build', 'build.gradle', 'build.gradle.kts')} .gradle`,
      };
    },
  ),
];

/** For a project in which no other stack has tests. */
export const MAKE = stack('Make', 'Make', undefined, MAKEFILES, (project) => ({
  test: makeTarget(project, 'test', 'check', 'tests'),
  lint: makeTarget(project, 'lint'),
}));

/** The ignored files that a build reads: lock files, and code that was generated or compiled in place. */
export const BUILD_INPUTS =
  /(^|\/)(Cargo\.lock|go\.sum|go\.work(\.sum)?|\.pnp\.[\w.]+|[^/]+\.egg-info\/|[^/]+\.(pyi?|so|pyd|go|rs|java|h))$/;
/** Such a file is often ignored because it holds a secret. */
export const MAY_BE_PRIVATE = /secret|credential|passw|token|key|local|private|settings|config/i;

/** A line that installs each program. */
export const INSTALL_LINES: ReadonlyMap<string, string> = new Map([
  ['pnpm', 'npm install --global pnpm'],
  ['yarn', 'npm install --global yarn'],
  ['cargo', 'rustup default stable'],
  ['mvn', 'apt install maven'],
  ['gradle', 'apt install gradle'],
  ['go', 'apt install golang'],
  ['make', 'apt install make'],
  ['python3', 'apt install python3 python3-venv'],
]);
