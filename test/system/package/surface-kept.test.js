/** All that the release promised still holds. Its list was taken from the release itself, and is never edited. */
import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { expect, it } from 'vitest';
import { BUNDLED_MAIN } from '../../support/bundle.js';
import { surfaceOf } from './surface-of.js';

it("keeps the release's exports, commands, flags, keys, subjects, streams, pages and exit codes", async () => {
  const list = new URL('../../golden/release-0.1.0/surface.txt', import.meta.url);
  const promised = readFileSync(list, 'utf8').trimEnd().split('\n');
  const root = fileURLToPath(new URL('../../..', import.meta.url));
  const isWanted = (command) => promised.some((fact) => fact.startsWith(`${command} `));
  const offered = new Set(await surfaceOf(root, { start: [BUNDLED_MAIN], isWanted }));
  // An argument that was needed may have become optional.
  const relaxed = (fact) =>
    fact.replace(/(?<= argument \d )<(\S+)>$/, '[$1]').replace(/(?<= needs )\d+(?= arguments$)/, (count) => count - 1);
  expect(promised.filter((fact) => !offered.has(fact) && !offered.has(relaxed(fact)))).toEqual([]);
});
