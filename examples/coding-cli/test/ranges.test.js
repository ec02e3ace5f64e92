import assert from 'node:assert/strict';
import { test } from 'node:test';
import { parseRanges } from '../src/ranges.js';

test('pages and ranges', () => assert.deepEqual(parseRanges('1-3, 7', 10), [1, 2, 3, 7]));
test('ascending, without repeats', () => assert.deepEqual(parseRanges('10,2-4,3', 10), [2, 3, 4, 10]));
test('an open range', () => assert.deepEqual(parseRanges('8-', 10), [8, 9, 10]));

for (const text of ['0', '11', '5-3', '1,,2', '1.5', 'x', '']) {
  test(`"${text}" is refused`, () => assert.throws(() => parseRanges(text, 10), RangeError));
}
