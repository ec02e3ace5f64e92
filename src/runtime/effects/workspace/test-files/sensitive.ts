/** The changed files that a reviewing model is told to look at. A hint costs little, so this list is wider than the guard's. */
import { posix } from 'node:path';
import { isTestPath, shellWords } from './paths.ts';

/** The files that decide what a program does when a command names it, by their last name. */
const PROGRAM_CONFIGS: [programs: RegExp, files: RegExp][] = [
  [
    /^(npm|npx|pnpm|yarn|bun|node|deno|vitest|jest|mocha|eslint|biome|tsc|prettier)$/,
    /^(package\.json|\.npmrc|\.yarnrc.*|deno\.jsonc?|biome\.jsonc?|[jt]sconfig.*\.json|\.(eslint|prettier|mocha|babel|nyc|c8)(rc.*|ignore)|(vite|vitest|jest|eslint|prettier|babel|playwright|ava)\.(config|setup|workspace)\..*)$/,
  ],
  [
    /^(python[\d.]*|pytest|tox|nox|ruff|mypy|flake8|pylint|uv|poetry)$/,
    /^(pyproject\.toml|setup\.(cfg|py)|(tox|pytest|mypy)\.ini|noxfile\.py|sitecustomize\.py|\.?ruff\.toml|\.(flake8|pylintrc|coveragerc))$/,
  ],
  [/^g?make$/, /^(GNUmakefile|[Mm]akefile|.*\.mk)$/],
  [/^just$/, /^\.?justfile$/i],
  [/^cargo$/, /^(Cargo\.toml|build\.rs|\.?clippy\.toml)$/],
  [/^(go|golangci-lint)$/, /^(go\.(mod|work)|\.golangci\..*)$/],
  [/^(mvnw?|gradlew?)$/, /^(pom\.xml|(build|settings)\.gradle(\.kts)?)$/],
  [/^(bundle|rake|rspec|rubocop)$/, /^(Gemfile|Rakefile|\.rspec|\.rubocop\.yml)$/],
];

/** A script such as `npm run lint` hides which file it runs, so one that is named for a check counts. */
const CHECK_SCRIPT = /^((scripts?|tools|bin|\.?ci)\/(.*[/._-])?)?(lint|check|verify|validate)s?([._-][^/]*)?$/i;

/** The changed files that are tests, or that define the commands which check the work. */
export function sensitiveFiles(changed: string[], commands: string[]): string[] {
  const words = commands.flatMap(shellWords);
  const named = new Set(words);
  const definitions = PROGRAM_CONFIGS.filter(([programs]) => words.some((word) => programs.test(posix.basename(word))));
  return changed.filter(
    (path) =>
      isTestPath(path) ||
      named.has(path) ||
      (definitions.length > 0 && CHECK_SCRIPT.test(path)) ||
      definitions.some(([, files]) => files.test(posix.basename(path))),
  );
}
