import { describe, expect, it } from 'vitest';
import { failedTestsIn, whyCannotStart } from '../../../../src/runtime/client/code/diagnose.ts';
import { surveyRepository } from '../../../../src/runtime/client/code/survey.ts';
import { repositoryOf } from '../../../support/git.js';

const manifest = (fields) => JSON.stringify({ scripts: { test: 'node --test' }, ...fields });
const TESTS = { 'tests/test_a.py': '' };
const VENV = { '.gitignore': 'venv\n', 'venv/pyvenv.cfg': '', 'venv/bin/pytest': '' };

describe('the stacks', () => {
  it.each([
    [
      'npm, with a byte order mark',
      { 'package.json': `\uFEFF${manifest()}` },
      [{ name: 'npm', test: 'npm test', setup: undefined }],
    ],
    [
      'npm, not installed',
      { 'package.json': manifest({ devDependencies: { x: '1' }, scripts: { test: 'x', lint: 'x' } }) },
      [{ lint: 'npm run lint', setup: expect.stringMatching(/^npm install/) }],
    ],
    [
      'a lint that rewrites',
      { 'package.json': manifest({ scripts: { test: 'x', lint: 'x --fix' } }) },
      [{ lint: undefined }],
    ],
    ['yarn', { 'package.json': manifest({ packageManager: 'yarn@1.22.22' }) }, [{ test: 'yarn test' }]],
    [
      'a pnpm monorepo whose packages are built',
      {
        'package.json': '{}',
        'pnpm-lock.yaml': '',
        'pnpm-workspace.yaml': '',
        'packages/a/package.json': manifest({ main: './dist/index.js', scripts: { build: 'x', test: 'x' } }),
        'fixtures/package.json': '{',
      },
      [{ test: 'pnpm --recursive --if-present run build && pnpm --recursive --if-present run test' }],
    ],
    [
      'pip, in venv/',
      { 'setup.py': '', ...TESTS, ...VENV },
      [{ test: 'venv/bin/python -m pytest', share: ['venv'], setup: undefined }],
    ],
    [
      'pip, not installed',
      {
        'pyproject.toml': '[project]\r\n[project.optional-dependencies]\r\ntests = ["x"]',
        'requirements-dev.txt': '',
        ...TESTS,
      },
      [
        {
          test: '.venv/bin/python -m pytest',
          setup: expect.stringContaining("-e '.[tests]' -r requirements-dev.txt pytest"),
        },
      ],
    ],
    ['uv', { 'pyproject.toml': '', 'uv.lock': '', ...TESTS, ...VENV }, [{ name: 'uv' }]],
    ['poetry', { 'pyproject.toml': '', 'poetry.lock': '', ...TESTS, ...VENV }, [{ name: 'poetry' }]],
    [
      'Go, before Make',
      { 'go.mod': 'module a', Makefile: 'test:\n' },
      [{ test: 'go test ./...', lint: 'go vet ./...' }],
    ],
    [
      'a Cargo workspace',
      { 'Cargo.toml': '[workspace]' },
      [{ test: expect.stringContaining('cargo test --workspace') }],
    ],
    ['Maven', { 'pom.xml': '' }, [{ name: 'Maven', test: expect.stringMatching(/^mvn .*test$/) }]],
    ['Gradle', { 'build.gradle.kts': '', gradlew: '' }, [{ test: expect.stringMatching(/^\.\/gradlew .*test$/) }]],
    [
      'Make, where npm has no tests',
      {
        Makefile: 'test := 1\nall check: x\nlint:\n',
        'package.json': '{"scripts": {"test": "echo no test specified"}}',
      },
      [
        { name: 'npm', test: undefined },
        { test: 'make check', lint: 'make lint' },
      ],
    ],
    [
      'a project in each folder',
      { 'api/go.mod': '', 'my web/package.json': manifest(), 'examples/go.mod': '' },
      [{ test: '(cd ./api && go test ./...)' }, { test: "(cd './my web' && npm test)" }],
    ],
  ])('%s', async (_, files, stacks) => {
    expect((await surveyRepository(repositoryOf(files))).stacks).toMatchObject(stacks);
  });

  it('starts from the working folder, reads each AGENTS.md above it, and includes no secret', async () => {
    const repo = repositoryOf({
      '.gitignore': '_version.py\nlocal_settings.py\n.env.local\nCargo.lock\nbuild/\n',
      ...Object.fromEntries(
        ['a/_version.py', 'a/local_settings.py', '.env.local', '.env.test', 'Cargo.lock', 'build/x.py'].map((path) => [
          path,
          '',
        ]),
      ),
      'AGENTS.md': 'Root',
      'a/AGENTS.md': 'Inner',
      'b/AGENTS.md': 'Other',
      'a/go.mod': '',
      'a/inner/x.go': '',
    });
    expect(await surveyRepository(`${repo}/a/inner`)).toMatchObject({
      root: repo,
      stacks: [{ path: 'a' }],
      instructions: [{ text: 'Root' }, { text: 'Inner' }],
      include: ['.env.test', 'Cargo.lock', 'a/_version.py'],
    });
  });
});

it.each([
  ['not ok 2 - adds\nok 3 - takes', ['adds']],
  ['✖ adds (1.2ms)\n✖ failing tests:\n✖ adds (1.2ms)', ['adds']],
  ['  ● sum › adds', ['sum › adds']],
  [' FAIL  a.test.js > adds', ['a.test.js > adds']],
  ['FAILED tests/test_a.py::test_adds - assert 1 == 2', ['tests/test_a.py::test_adds']],
  ['FAIL: test_adds (a.Sum)', ['test_adds (a.Sum)']],
  ['--- FAIL: TestAdds (0.00s)', ['TestAdds']],
  ['test sum::adds ... FAILED', ['sum::adds']],
  ['[ERROR]   SumTest.adds:12 expected', ['SumTest.adds']],
  ['SumTest > adds() FAILED', ['SumTest > adds()']],
])('names the failed tests in %j', (output, names) => expect(failedTestsIn(output)).toEqual(names));

it.each([
  ['sh: 1: no-such-runner: not found', 'The program no-such-runner is missing'],
  ['/usr/bin/python3: No module named pytest', 'pip install pytest'],
  ["ModuleNotFoundError: No module named 'left_pad'", 'pip install left_pad'],
  ["Error: Cannot find module 'left-pad'", 'npm install'],
  ["ModuleNotFoundError: No module named 'own'", undefined],
  ["Error: Cannot find module './sum.js'", undefined],
  ['sh: 1: nothing: not found\nnot ok 1 - runs a missing program', undefined],
])('tells whether %j could start', (output, advice) => {
  expect(whyCannotStart(output, '"name": "own",\n"dependencies": {"left-pad": "1"}')).toEqual(
    advice && expect.stringContaining(advice),
  );
});
