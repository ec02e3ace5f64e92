import { expect, it } from 'vitest';
import { defineLoop } from '../../src/index.ts';
import { schemaProblem } from '../../src/protocol/json-schema.ts';

it.each([
  [String.raw`^\d{4}\-\d{2}$`, '2026-01', '2026_01'],
  [String.raw`^[\w-.]+\@x\_y$`, 'a-b.c@x_y', 'a b@x_y'],
  [String.raw`^\p{L}+$`, 'Åse', 'p{L}'],
  ['^.$', '😀', 'ab'],
])('takes the pattern %s', (pattern, good, bad) => {
  const schema = { type: 'string', pattern };
  expect(() => defineLoop({ roles: [{ name: 'writer', model: 'large', output: schema }] })).not.toThrow();
  expect(schemaProblem(schema, good)).toBeUndefined();
  expect(schemaProblem(schema, bad)).toContain('must match pattern');
  expect(schemaProblem({ patternProperties: { [pattern]: false } }, { [good]: 1 })).toBeDefined();
});

it('refuses a pattern that no syntax allows', () => {
  const output = { type: 'string', pattern: '(' };
  expect(() => defineLoop({ roles: [{ name: 'writer', model: 'large', output }] })).toThrow(
    'Invalid regular expression',
  );
});
