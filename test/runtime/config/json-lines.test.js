import { expect, it } from 'vitest';
import { z } from 'zod';
import { BOUNDS } from '../../../src/protocol/bounds.ts';
import { parseBatch, parseJsonLines } from '../../../src/runtime/config/json-lines.ts';

const TASKS = [{ goal: '第一 "}{"', input: { list: [{ n: 1 }] }, id: '1' }, { goal: 'two\u2028lines' }];
const LINES = TASKS.map((task) => JSON.stringify(task));
const batch = (content) => parseBatch(Buffer.from(content), 'tasks.jsonl');

it.each([
  ['no last newline', LINES.join('\n')],
  ['CRLF and blank lines', `\r\n${LINES.join('\r\n \r\n')}\r\n`],
  ['byte order marks from joined files', LINES.map((line) => `\uFEFF${line}\n`).join('')],
  ['UTF-16', Buffer.from(`\uFEFF${LINES.join('\r\n')}`, 'utf16le')],
  ['comments and commas', `# tasks\n${LINES.join(',\n// next\n')}`],
  ['one array', JSON.stringify(TASKS)],
  ['an indented array', JSON.stringify(TASKS, null, 2)],
  ['indented objects', TASKS.map((task) => JSON.stringify(task, null, 2)).join('\n')],
  [
    'a numbered id and empty cells',
    `${JSON.stringify({ ...TASKS[0], id: 1 })}\n${JSON.stringify({ ...TASKS[1], id: '', input: null })}`,
  ],
])('a batch with %s gives the same tasks', (_, content) => {
  expect(batch(content)).toEqual(TASKS);
});

it.each([
  ['{"goal": "cut', /not valid JSON. It is cut off/],
  ["{'goal': 'x'}", /double quotes/],
  ['{"goal": "x",}', /comma before a closing bracket/],
  ['{"goal": "x", "input": NaN}', /no NaN/],
  ['plain text', /one JSON object a line/],
  ['"text"', /this line must be a map/],
  ['{"gaol": "x"}', /unknown key "gaol". Did you mean "goal"/],
  ['{"input": 1}', /"goal" is missing/],
  ['{"goal": " "}', /the goal is empty/],
  ['{"goal": "x", "id": 1.5}', /the id must be text/],
  ['{"goal": "other", "id": "1"}', /duplicate: line 1/],
])('a batch is refused whole for the line %s', (line, cause) => {
  const parse = () => batch(`${LINES[0]}\n\n${line}\n${LINES[1]}`);
  expect(parse).toThrow(cause);
  expect(parse).toThrow(/^tasks\.jsonl:3: [^\n]*$/);
});

it('refuses a batch that is empty, not UTF-8, or past a limit', () => {
  expect(() => batch('\n')).toThrow('tasks.jsonl: it is empty');
  expect(() => batch(Buffer.from('{"goal":"a"}\n{"goal":"é"}', 'latin1'))).toThrow('tasks.jsonl:2: this is not UTF-8');
  expect(() => batch(JSON.stringify([{ goal: '\n'.repeat(BOUNDS.goalBytes * 5).concat('x') }]))).toThrow(
    'over the limit',
  );
  expect(() => batch(`{"goal":"x","input":${'['.repeat(5000)}${']'.repeat(5000)}}`)).toThrow('nested deeper');
});

it('drops no item of an array in silence', () => {
  expect(() => batch('[{"goal": "a"}, "b"]')).toThrow('tasks.jsonl:1:');
});

it('names every bad line for any schema, in an array too', () => {
  const parse = (text) => () => parseJsonLines(Buffer.from(text), 'cases.jsonl', z.object({ n: z.number() }));
  expect(parse('{"n": 1}')()).toEqual([{ n: 1 }]);
  expect(parse('[\n{"n": "x"},\n{"n": 1},\n{}\n]')).toThrow(
    'cases.jsonl:2: "n" must be a number, not "x".\ncases.jsonl:4: "n" is missing.',
  );
});
