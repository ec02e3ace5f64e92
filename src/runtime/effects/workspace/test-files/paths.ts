/** Which files are tests or configure their run, for each stack. */
import { posix } from 'node:path';
import { isObject, parseJson } from '../../../../protocol/json.ts';
import { pathMatcher } from '../path-rules.ts';

const TEST_PATHS = [
  /(^|\/)(tests?|e2e|fixtures|__tests__|__mocks__|__snapshots__|__fixtures__)\//i,
  /(^|\/)(test[_-]?(data|cases|fixtures|helpers?|support|utils?)|(unit|integration|e2e)[_-]?tests?)[/.]/i,
  /(^|[/._-])tests?\.[^/]+$/i,
  /(^|\/)(test[_-][^/]*|conftest\.py)$/,
  /\wTests?\.\w+$/,
];

/** In Go, Python and Rust, a spec is a description, such as `pod_spec.go`. */
const SPEC_PATHS = [/(^|\/)specs?\//i, /(^|[._-])specs?\.[^/]+$/i, /\wSpec\.\w+$/];
const HAS_NO_SPECS = /\.(go|py|rs)$/;

/** Whole files that a test runner, or what starts it, reads by itself. Manifests count only in part. */
const RUNNER_FILES = [
  /(^|\/)(\.npmrc|\.yarnrc.*|\.pnpmfile\.cjs|bunfig\.toml|\.(mocha|babel|nyc|c8|tap|eslint)(rc.*|ignore)|biome\.jsonc?|setupTests\.\w+)$/,
  /(^|\/)(vite|vitest|jest|babel|playwright|ava|karma|eslint)[.-](config|conf|setup|workspace)\.[^/]+$/,
  /(^|[/.])(setup[.-]?(jest|vitest)|(test|jest|vitest|global)[.-]?setup)\.[cm]?[jt]sx?$/i,
  /\.(snap|snapshot|golden)$/,
  /(^|\/)((tox|\.?pytest|mypy)\.(ini|toml)|noxfile\.py|(site|user)customize\.py|[^/]+\.pth|\.?ruff\.toml|\.(flake8|pylintrc|coveragerc))$/,
  // `python -m pytest` finds these before the real ones.
  /^(_?pytest|unittest)(\.py$|\/)/,
  // A package's scripts find these before the real programs, and a Java test these before the real assertions.
  /(^|\/)node_modules\/\.bin\//,
  /\/org\/(junit|assertj|hamcrest|testng)\//,
  /(^|\/)(\.cargo\/config(\.toml)?|\.config\/nextest\.toml|\.?clippy\.toml|\.golangci\.[^/]+|\.rspec)$/,
  /(^|\/)(\.mvn\/.*|mvnw|gradlew|gradle\.properties)$/,
];

/** The files that decide what a program does when a command names it, by their last name. */
const TASK_RUNNERS: [programs: RegExp, files: RegExp][] = [
  [/^g?make$/, /^(GNUmakefile|[Mm]akefile|.*\.mk)$/],
  [/^just$/, /^\.?justfile$/i],
  [/^(bundle|rake)$/, /^Rakefile$/],
  [/^(vue-)?tsc$/, /^tsconfig.*\.json$/],
  [/^prettier$/, /^(\.prettier(rc.*|ignore)|prettier\.config\..*)$/],
];

const INTERPRETER = /^((ba|da|z)?sh|node|tsx|bun|python[\d.]*|ruby|perl|php|source|\.)$/;
const PRELOAD = /^(-r|--(require|import|loader|config|setupFiles|test-reporter))$/;

export const isTestPath = (path: string): boolean =>
  [...TEST_PATHS, ...(HAS_NO_SPECS.test(path) ? [] : SPEC_PATHS)].some((pattern) => pattern.test(path));

export function shellWords(command: string): string[] {
  const words = [...command.matchAll(/"([^"]*)"|'([^']*)'|[^\s"';&|()<>=]+/g)];
  return words.map(([word, double, single]) => posix.normalize(double ?? single ?? word));
}

/** The command, with every script of the `package.json` that it leads to. */
export function commandsBehind(command: string, packageJson: string): string[] {
  const manifest = parseJson(packageJson);
  const scripts = new Map(Object.entries(isObject(manifest) && isObject(manifest.scripts) ? manifest.scripts : {}));
  const commands = new Set([command]);
  for (const line of commands) {
    const names = /\b(npm|pnpm|yarn|bun)\b/.test(line) ? shellWords(line) : [];
    for (const name of names.flatMap((word) => [`pre${word}`, word, `post${word}`]))
      if (scripts.has(name)) commands.add(String(scripts.get(name)));
  }
  return [...commands];
}

/** The files that a command runs. Those that it only reads, as a linter does, are the work. */
export function programsIn(command: string): string[] {
  return command.split(/[;&|()\n]+/).flatMap((simple) => {
    const [program = '', ...args] = shellWords(simple.replace(/^\s*((\w+=\S*|exec|env|npx)\s+)*/, ''));
    const preloaded = args.filter((_, index) => PRELOAD.test(args[index - 1] ?? ''));
    const runsScript =
      INTERPRETER.test(posix.basename(program)) && !args.some((arg) => /^(-[cmnl]|--check)$/.test(arg));
    const script = runsScript && args.find((arg) => !arg.startsWith('-') && !preloaded.includes(arg));
    return [program, ...preloaded, ...(script ? [script] : [])];
  });
}

/** `globs` add to the list. One that starts with `!` makes an exception. */
export function testFileMatcher(commands: string[], globs: string[]): (path: string) => boolean {
  const programs = new Set(commands.flatMap(programsIn));
  const runners = TASK_RUNNERS.filter(([name]) => [...programs].some((program) => name.test(posix.basename(program))));
  const isListed = pathMatcher(globs);
  const isExcepted = pathMatcher(globs.flatMap((glob) => (glob.startsWith('!') ? glob.slice(1) : [])));
  return (path) =>
    !isExcepted(path) &&
    (isListed(path) ||
      programs.has(path) ||
      (isTestPath(path) && !/(^|\/)src\/main\//.test(path)) ||
      RUNNER_FILES.some((pattern) => pattern.test(path)) ||
      runners.some(([, files]) => files.test(posix.basename(path))));
}
