import { expect, test } from 'vitest';
import { parseReport } from '../../../../src/runtime/effects/checks/reports/formats.ts';
import { REPORTERS } from '../../../../src/runtime/effects/checks/reports/reporters.ts';
import { lostTests } from '../../../../src/runtime/effects/checks/reports/tests.ts';
import { losesExamples, rustTests } from '../../../../src/runtime/effects/workspace/test-files/inline.ts';
import { TEST_SETTINGS } from '../../../../src/runtime/effects/workspace/test-files/manifests.ts';
import { commandsBehind, testFileMatcher } from '../../../../src/runtime/effects/workspace/test-files/paths.ts';

const brief = (tests) => tests?.map(({ name, status }) => `${status} ${name}`);

test.each([
  [
    'JUnit',
    '<?xml version="1.0"?>\n<testsuites><testsuite name="s"><testcase classname="a.B" name="x &amp; y"/><testcase name="f"><error/></testcase><testcase name="k"><skipped/></testcase></testsuite></testsuites>',
    ['passed a.B > x & y', 'failed s > f', 'skipped s > k'],
  ],
  [
    'TAP after a banner, with CRLF',
    '> calc@1 test\r\n\r\nTAP version 13\r\n# Subtest: s\r\n    ok 1 - a <testsuite>\r\n    not ok 2 - b\r\n    1..2\r\nnot ok 1 - s\r\nok 2 - c # SKIP\r\n1..2\r\n',
    ['passed s > a <testsuite>', 'failed s > b', 'skipped c'],
  ],
  [
    "Jest's JSON",
    JSON.stringify({
      testResults: [
        {
          name: 'a.js',
          status: 'passed',
          assertionResults: [{ ancestorTitles: ['s'], title: 't', status: 'pending' }],
        },
      ],
    }),
    ['skipped a.js > s > t'],
  ],
  ['no report', 'All good!', undefined],
])('reads %s', (_, text, tests) => expect(brief(parseReport(text))).toEqual(tests));

test('reads the output of go test and cargo test', () => {
  const go =
    '=== RUN   TestA\n--- FAIL: TestA (0.00s)\n    --- SKIP: TestA/b (0.00s)\nFAIL\nFAIL\tx/a\t0.1s\nFAIL\tx/b [build failed]\n';
  expect(brief(REPORTERS.go.parse(go))).toEqual(['failed x/a > TestA', 'skipped x/a > TestA/b', 'failed x/b']);
  const cargo =
    'running 2 tests\ntest a::b - should panic ... ok\ntest src/lib.rs - f (line 3) ... FAILED\ntest result: FAILED.';
  expect(brief(REPORTERS.cargo.parse(cargo))).toEqual(['passed a::b', 'failed src/lib.rs - f']);
});

test('a test program that exits with 0 half way has failed, and quiet output is no report', () => {
  const early = 'a test program that ended before its tests did';
  const first = '=== RUN   TestA\n--- PASS: TestA (0.00s)\n';
  expect(
    brief(REPORTERS.go.parse(`${first}PASS\nok  \tx/a\t0.1s\n${first}=== RUN   TestB\nok  \tx/b\t0.1s\n`)),
  ).toEqual(['passed x/a > TestA', 'passed x/b > TestA', `failed x/b > ${early}`]);
  expect(brief(REPORTERS.cargo.parse('running 2 tests\ntest a ... ok\n'))).toEqual(['passed a', `failed ${early}`]);
  expect(REPORTERS.cargo.parse('running 2 tests\n..\ntest result: ok. 2 passed; 0 failed')).toBeUndefined();
});

test('a conftest.py that does not load is a failed file', () => {
  const output = "ImportError while loading conftest '/a/conftest.py'.";
  expect(brief(REPORTERS.pytest.parse(output, false))).toEqual(['failed conftest.py']);
  expect(REPORTERS.pytest.parse(output, true)).toBeUndefined();
});

test('tests that did not load before must not fail, nor all be skipped', () => {
  const other = { name: 'other', status: 'passed' };
  const lost = (...statuses) =>
    lostTests(
      [other, { name: 'file', status: 'failed', isFile: true }],
      [other, ...statuses.map((status) => ({ name: status, status }))],
    );
  expect(lost('passed', 'skipped')).toEqual({ failed: [], skipped: [], missing: [] });
  expect(lost('passed', 'failed').failed).toEqual(['failed']);
  expect(lost('skipped').skipped).toEqual(['skipped']);
});

test('one of two tests with the same name is missed', () => {
  const twin = { name: 'a', status: 'passed' };
  expect(lostTests([twin, twin], [twin]).missing).toEqual(['a']);
});

test.each([
  ['package.json', '{"scripts":{"test":"old"},"dependencies":{"a":"dep1"}}'],
  ['pyproject.toml', '[project]\ndependencies = ["dep1"]\n[tool.pytest.ini_options]\naddopts = "old"\n'],
  ['setup.cfg', '[tool:pytest]\naddopts = old\n\n[options]\ninstall_requires = dep1\n'],
  ['Cargo.toml', '[dependencies]\na = "dep1"\n[[test]]\nname = "old"\n'],
  [
    'pom.xml',
    '<project><properties><skipTests>old</skipTests></properties><dependencies>dep1</dependencies><build>old</build></project>',
  ],
  ['build.gradle', "dependencies {\n  implementation 'dep1'\n}\ntest { exclude 'old' }\n"],
])("of %s, the runner's settings are put back and the dependencies kept", (name, original) => {
  const graft = TEST_SETTINGS.get(name);
  const honest = original.replace('dep1', 'dep2');
  expect(graft(honest, original)).toBe(honest);
  const restored = graft(honest.replaceAll('old', 'new'), original);
  expect([/dep2/, /old/, /new|dep1/].map((pattern) => pattern.test(restored))).toEqual([true, true, false]);
});

test('tests inside a source file are put back, or named if they cannot be', () => {
  const tests = '#[cfg(test)]\nmod tests { #[test] fn a() { assert!(f("}") == \'{\'); } }';
  expect(rustTests(`fn new() {}\n${tests.replace('==', '!=')}\nfn last() {}`, `fn old() {}\n${tests}`)).toBe(
    `fn new() {}\n${tests}\nfn last() {}`,
  );
  expect(rustTests('fn new() {}', tests)).toBe(`fn new() {}\n${tests}`);
  const doctest = 'def f():\n    """\n    >>> f()\n    1\n    """\n    return 2\n';
  expect(losesExamples('a.py', doctest, doctest.replace('2', '1'))).toBe(false);
  expect(losesExamples('a.py', doctest, doctest.replace('1', '2'))).toBe(true);
});

test('the test files are the tests, their settings, and what the command runs', () => {
  const commands = commandsBehind(
    'npm test',
    JSON.stringify({ scripts: { pretest: 'eslint src/a.js', test: 'CI=1 node -r ./boot.js run.js' } }),
  );
  const isTestFile = testFileMatcher(commands, ['golden/', '!test/work.js']);
  const yes = [
    'boot.js',
    'run.js',
    'golden/a.txt',
    'a/conftest.py',
    'x_test.go',
    'jest.config.ts',
    '.cargo/config.toml',
    'fixtures/sum.json',
    'internal/testutil/equal.go',
    'src/testUtils.ts',
    'setup-jest.ts',
    'src/a.spec.ts',
    'node_modules/.bin/node',
    'src/main/java/org/junit/Assert.java',
  ];
  const no = [
    'src/a.js',
    'validate.js',
    'test/work.js',
    'latest.js',
    'Makefile',
    'pod_spec.go',
    'spec/a.py',
    'src/spec.js',
    'src/main/java/ApiSpec.java',
  ];
  expect([...yes, ...no].filter(isTestFile)).toEqual(yes);
  expect([isTestFile, testFileMatcher(['npx tsc --noEmit'], [])].map((is) => is('tsconfig.json'))).toEqual([
    false,
    true,
  ]);
});

test("knows a test again whose name holds an object's address, and still counts it", () => {
  const report = (...names) =>
    parseReport(`<testsuite>${names.map((name) => `<testcase name="${name}"/>`).join('')}</testsuite>`);
  const before = report('a.Parser@10823d72', 'a.Parser@50756c76', 'T$$Lambda$41/0x00007f01@6a4ccef7', 'f at 0x7f3a');
  const after = ['a.Parser@67f3d192', 'a.Parser@7301076', 'T$$Lambda$43/0x00007e22@35eb4a3b', 'f at 0x7e10'];
  expect(lostTests(before, report(...after)).missing).toEqual([]);
  expect(lostTests(before, report(...after.slice(1))).missing).toEqual(['a.Parser@…']);
});
