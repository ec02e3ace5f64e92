import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { parse, stringify } from 'yaml';
import { loadLoop } from '../../../src/index.ts';
import { tempFolder } from '../../support/runtime.js';
import { PAGES, proseOf, ROOT, samplesOf } from './pages.js';

/** As GitHub makes them. */
const anchorsOf = (page) =>
  [...proseOf(page).matchAll(/^#+ (.*)/gm)].map(([, heading]) =>
    heading
      .toLowerCase()
      .replace(/[^\p{L}\p{N} _-]/gu, '')
      .replaceAll(' ', '-'),
  );

function isBroken(page, link) {
  const [path, anchor] = link.split('#');
  const target = path ? join(dirname(page), path) : page;
  return !existsSync(join(ROOT, target)) || (anchor !== undefined && !anchorsOf(target).includes(anchor));
}

describe('the manual', () => {
  it('links only to files and headings that exist', () => {
    const links = PAGES.flatMap((page) =>
      [...proseOf(page).matchAll(/\]\((?!\w+:)([^)\s]+)\)/g)].map(([, link]) => [page, link]),
    );
    expect(links.length).toBeGreaterThan(PAGES.length);
    expect(links.filter(([page, link]) => isBroken(page, link)).map((pair) => pair.join(': '))).toEqual([]);
  });

  // A list is the cases of an `eval`.
  const loopsIn = (page) => samplesOf(page, 'yaml').filter((text) => !Array.isArray(parse(text)));
  const samples = PAGES.flatMap((page) => loopsIn(page).map((text, index) => [page, index + 1, text]));

  it.each(samples)('has a loop file, or a part of one, that loads: %s, sample %i', async (page, _number, text) => {
    const written = parse(text);
    // A part is given what it speaks of: a team, servers, and the page's module.
    const [module = ''] = samplesOf(page, 'js');
    const rest = { roles: [{ name: 'writer', model: 'large' }], mcp: { tracker: { command: ['tracker'] } } };
    const folder = tempFolder({
      'loop.yaml': written.roles ? text : stringify({ ...rest, ...written }),
      ...Object.fromEntries((written.modules ?? []).map((path) => [path, module])),
    });
    const env = Object.fromEntries([...text.matchAll(/\$\{(\w+)\}/g)].map(([, name]) => [name, 'set']));
    const { warnings } = await loadLoop(join(folder, 'loop.yaml'), { env });
    expect(
      warnings.filter(
        (warning) => !/the (workspace|hidden folder) .* does not exist|an agent and no model/.test(warning),
      ),
    ).toEqual([]);
  });
});
