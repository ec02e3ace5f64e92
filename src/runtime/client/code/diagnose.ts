/** Reads a failed check's output: whether it could start at all, and which tests failed. */

import { isOnPath } from './project.ts';
import { INSTALL_LINES } from './stacks.ts';

const SETUP = 'or run "loopwright init code" and set workspace.setup in loop.yaml';

function missingProgram(program: string): string {
  if (isOnPath(program))
    return `The sandbox cannot see ${program}. Run "loopwright init code", and add its folder in loop.yaml: sandbox: { read: [FOLDER] }`;
  const line = INSTALL_LINES.get(program);
  return line
    ? `The program ${program} is missing. Install it: ${line}`
    : `The program ${program} is missing. Install it or the project's dependencies, or name another command: --check "COMMAND"`;
}

/** A package that no manifest names may be the very thing that the task is to write. */
const isDependency = (name: string, manifests: string) =>
  new RegExp(`(^|["'])${name.replace(/[^\w@/]|_/g, '.')}(?![\\w/-])`, 'im').test(
    manifests.replace(/"?name"?\s*[:=].*/g, ''),
  );

/** Each gives what is missing and the line that mends it, or nothing if the failure may be the code's own. */
const START_FAILURES: [RegExp, (name: string, manifests: string) => string | false][] = [
  [
    /^(?:\S*sh|make|env)[^:\n]*: (?:(?:line )?\d+: )?(?:exec: )?'?([^\s:']+)'?: (?:(?:command )?not found|No such file or directory)$/m,
    missingProgram,
  ],
  [
    /^\S*sh: (?:(?:line )?\d+: )?(\S+): Permission denied$/m,
    (name) => `${name} cannot be run. Allow it: chmod +x ${name}`,
  ],
  [/: No module named '?(pytest)'?$/m, () => 'pytest is missing. Install it: python -m pip install pytest'],
  [
    /ModuleNotFoundError: No module named '(\w+)'/,
    (name, manifests) =>
      isDependency(name, manifests) && `The package ${name} is missing. Install it: python -m pip install ${name}`,
  ],
  [
    /Cannot find (?:module|package) '((?:@[\w.-]+\/)?\w[\w.-]*)/,
    (name, manifests) =>
      isDependency(name, manifests) && `The package ${name} is missing. Install the dependencies: npm install`,
  ],
  [
    /(module lookup disabled|^go: .*dial tcp|Could(?: not|n't) resolve host.*crates|attempting to make an HTTP request, but|in offline mode and the artifact|No cached version .* offline mode)/m,
    () => `Dependencies are missing, and checks have no network. Run the command once yourself, ${SETUP}.`,
  ],
];

/** How each common test runner names a test that failed. */
const FAILED_TESTS = [
  /^\s*not ok \d+ (?:- )?(.+)/gm,
  /^\s*✖ (?!failing tests)(.+?)(?: \([\d.]+m?s\))?$/gm,
  /^\s*● (.+ › .+)/gm,
  /^\s*FAIL {1,2}(\S+ > .+)/gm,
  /^ {2,}\d+\) (.*[^:\n])$/gm,
  /^(?:FAILED|ERROR) (\S+\.py\S*)/gm,
  /^(?:FAIL|ERROR): (\w+ \(.+\))/gm,
  /^\s*--- FAIL: (\S+)/gm,
  /^test (.+) \.\.\. FAILED$/gm,
  /^\[ERROR\] {3}([\w$]+[.>][\w$>.]+)/gm,
  /^(\S+ > .+) FAILED$/gm,
];

export function failedTestsIn(output: string): string[] {
  const names = FAILED_TESTS.map((pattern) => [...output.matchAll(pattern)].map(([, name = '']) => name.trim()));
  return [...new Set(names.find(({ length }) => length > 0))];
}

/** Undefined if the check did start. */
export function whyCannotStart(output: string, manifests: string): string | undefined {
  const hasRunTests = failedTestsIn(output).length > 0;
  for (const [pattern, explain] of START_FAILURES) {
    const [, name] = pattern.exec(output) ?? [];
    const problem = name !== undefined && !(hasRunTests && explain === missingProgram) && explain(name, manifests);
    if (problem) return problem;
  }
  return undefined;
}
