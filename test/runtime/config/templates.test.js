import { spawnSync } from 'node:child_process';
import { cpSync, existsSync, readdirSync, readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { describe, expect, it } from 'vitest';
import { parse } from 'yaml';
import { schema } from '../../../scripts/loop-schema.js';
import { schemaProblem } from '../../../src/protocol/json-schema.ts';
import { loadLoop } from '../../../src/runtime/config/load.ts';
import { tempFolder } from '../../support/runtime.js';
import { warningsOf } from './harness.js';

const TEMPLATES = readdirSync('examples').filter((name) => existsSync(`examples/${name}/loop.yaml`));
const MEANT_WARNINGS = { 'coding-cli': [expect.stringMatching(/cannot see a command's spending/)] };

const node = (cwd, script, options) => spawnSync(process.execPath, [script], { cwd, encoding: 'utf8', ...options });

it.each(TEMPLATES)('%s loads from a copy, with a description and no warning that is not meant', async (name) => {
  const folder = tempFolder({});
  cpSync(`examples/${name}`, folder, { recursive: true });
  const text = readFileSync(join(folder, 'loop.yaml'), 'utf8');
  expect((await loadLoop(join(folder, 'loop.yaml'), { env: {} })).warnings).toEqual(MEANT_WARNINGS[name] ?? []);
  expect(text).toMatch(/^# \S/);
  expect(schemaProblem(schema, parse(text))).toBeUndefined();
});

it.each([
  ['module-refactor', 'test/shipping.test.js', 0],
  ['module-refactor', 'lint.js', 1],
  ['cross-module-refactor', 'test/library.test.js', 0],
  ['cross-module-refactor', 'lint.js', 1],
  ['coding-cli', 'test/ranges.test.js', 1],
])('before any work on %s, %s exits %i', (name, script, status) => {
  expect(node(`examples/${name}`, script).status).toBe(status);
});

it("cross-module-refactor's tool finds the importers of a file", async () => {
  const loop = await loadLoop('examples/cross-module-refactor/loop.yaml', { env: {} });
  const found = await loop.tools.get('find_importers').run({ path: './src/store.js' }, { workspace: loop.folder });
  expect(found).toEqual(['src/books.js', 'src/loans.js'].map((file) => ({ file, line: 2, imports: '{ get, put }' })));
});

it("document's check passes a whole report, and fails one with an invented time", () => {
  const headings = '## Summary\n## Impact\n## Timeline\n## Cause\n## Actions\n';
  const check = (report) =>
    node(tempFolder({ 'notes.md': '14:02', 'report.md': report }), resolve('examples/document/check-report.js'));
  expect(check(`${headings}At 14:02.`).status).toBe(0);
  expect(check(`${headings}At 14:03.`)).toMatchObject({ status: 1, stderr: expect.stringContaining('14:03') });
});

describe("research's check", () => {
  const env = { LOOP_FETCHED_URLS: 'https://a.example/wal/\nhttps://b.example/Log_(data)\n' };
  const check = (input) => node('examples/research', 'check-citations.js', { input, env });

  it('passes links to fetched pages, however they are punctuated', () => {
    expect(
      check('[One](https://b.example/Log_(data)), and https://a.example/wal#top. (https://a.example/wal).').status,
    ).toBe(0);
  });

  it.each([
    ['[One](https://a.example/wal) and [two](https://a.example/wal2)', 'Never fetched: https://a.example/wal2'],
    ['No links.', 'cites no page'],
  ])('fails %j', (report, cause) => {
    expect(check(report)).toMatchObject({ status: 1, stderr: expect.stringContaining(cause) });
  });
});

describe('loop.schema.json', () => {
  it('is current (after a build, `node scripts/loop-schema.js` writes it)', () => {
    expect(JSON.parse(readFileSync('loop.schema.json', 'utf8'))).toEqual(JSON.parse(JSON.stringify(schema)));
  });

  it('describes every key, and the manual names each', () => {
    const keysOf = (part) =>
      typeof part === 'object' && part
        ? [...Object.entries(part.properties ?? {}), ...Object.values(part).flatMap(keysOf)]
        : [];
    const manual = ['loop-file', 'flows', 'tools', 'waiting']
      .map((page) => readFileSync(`docs/${page}.md`, 'utf8'))
      .join();
    const lacking = keysOf(schema).filter(
      ([key, { description }]) => !description || !new RegExp(`[\`{ .]${key}[\`:,}.]`).test(manual),
    );
    expect(lacking.map(([key]) => key)).toEqual([]);
  });
});

it.each(['loop-file', 'flows'])('each whole loop in docs/%s.md loads without a warning', async (page) => {
  const blocks = [...readFileSync(`docs/${page}.md`, 'utf8').matchAll(/```yaml\n(.*?)```/gs)].map(([, block]) => block);
  for (const block of blocks.filter((each) => /^roles:/m.test(each))) expect(await warningsOf(block)).toEqual([]);
});
