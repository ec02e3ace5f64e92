import { readFileSync } from 'node:fs';
import { expect, it } from 'vitest';
import { PAGE, PATH } from '../../scripts/diagrams.js';

it('has the statecharts in the docs as the machines are now (if not, run scripts/diagrams.js)', () => {
  expect(readFileSync(PATH, 'utf8')).toBe(PAGE);
});
