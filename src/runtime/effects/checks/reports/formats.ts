/** Reads a test report: JUnit XML, TAP, or the JSON of Jest and Vitest. */
import { DomUtils, parseDocument } from 'htmlparser2';
import { Parser } from 'tap-parser';
import { z } from 'zod';
import { parseJson } from '../../../../protocol/json.ts';
import { NESTED, type TestResult } from './tests.ts';

type XmlNode = ReturnType<typeof parseDocument>['children'][number];

/** A test that is named after its arguments may show where an object is in memory, which differs from run to run. */
const OBJECT_ADDRESS = /(?<=[\w;]@)[\da-f]{5,8}\b|(?<=\$\$Lambda)[$/][\da-fx/]+|(?<= at 0x)[\da-f]+/g;

/** node:test and Vitest name a file that did not load as if it were a test. */
const SCRIPT_PATH = /^(\/.*|\S+)\.[cm]?[jt]sx?$/;

function statusOf(isSkipped: unknown, hasFailed: unknown): TestResult['status'] {
  if (isSkipped) return 'skipped';
  return hasFailed ? 'failed' : 'passed';
}

function junitTests(nodes: XmlNode[], suites: string[]): TestResult[] {
  return nodes.filter(DomUtils.isTag).flatMap(({ name: tag, attribs: { name = '', classname }, children }) => {
    if (tag === 'testsuites') return junitTests(children, suites);
    if (tag === 'testsuite') return junitTests(children, [...suites, name]);
    if (tag !== 'testcase') return [];
    const child = (...tags: string[]) => children.filter(DomUtils.isTag).find((each) => tags.includes(each.name));
    const [skip, failure] = [child('skipped'), child('failure', 'error')];
    // node:test gives every test the class "test". Other runners give one that says more than the suite does.
    const place = classname === undefined || classname === 'test' ? suites : [classname];
    return {
      name: [...new Set([...place, name])].filter(Boolean).join(NESTED).replace(OBJECT_ADDRESS, '…'),
      status: statusOf(skip, failure),
      isFile: SCRIPT_PATH.test(name) || /^collection /.test((skip ?? failure)?.attribs.message ?? ''),
    };
  });
}

/** A subtest's points come before the point that names it. */
function tapTests(events: ReturnType<typeof Parser.parse>): TestResult[] {
  let inner: TestResult[] = [];
  return events.flatMap(([type, value]): TestResult[] => {
    if (type === 'child') inner = tapTests(value);
    if (type !== 'assert') return [];
    const [name, subtests] = [String(value.name ?? '').trim() || `test ${value.id}`, inner];
    inner = [];
    const status = statusOf(value.skip || value.todo, !value.ok);
    if (subtests.length === 0) return [{ name, status, isFile: SCRIPT_PATH.test(name) }];
    return subtests.map((test) => ({ ...test, name: name + NESTED + test.name }));
  });
}

const JestReport = z.object({
  testResults: z.array(
    z.object({
      name: z.string(),
      status: z.string(),
      assertionResults: z.array(
        z.object({ ancestorTitles: z.array(z.string()), title: z.string(), status: z.string() }),
      ),
    }),
  ),
});

function jestTests({ testResults }: z.infer<typeof JestReport>): TestResult[] {
  return testResults.flatMap(({ name: file, status, assertionResults }): TestResult[] => {
    if (status === 'failed' && assertionResults.length === 0) return [{ name: file, status, isFile: true }];
    return assertionResults.map(({ ancestorTitles, title, status }) => ({
      name: [file, ...ancestorTitles, title].filter(Boolean).join(NESTED),
      status: status === 'passed' || status === 'failed' ? status : 'skipped',
    }));
  });
}

/** Undefined if the text is no report. A package manager's banner may come before one. */
export function parseReport(text: string): TestResult[] | undefined {
  const json = JestReport.safeParse(parseJson(text)).data;
  if (json) return jestTests(json);
  const [xml, tap] = [/<testsuites?[\s/>]/, /^(TAP version \d+|1\.\.\d+|(not )?ok\b)/m].map(
    (start) => text.search(start) >>> 0,
  );
  if (xml === tap) return undefined;
  if (Number(xml) < Number(tap)) return junitTests(parseDocument(text, { xmlMode: true }).children, []);
  return tapTests(Parser.parse(text.replaceAll('\r\n', '\n')));
}
