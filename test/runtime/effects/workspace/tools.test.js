import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { describe, expect, it } from 'vitest';
import { BUILT_IN_TOOLS } from '../../../../src/protocol/tool-names.ts';
import { tempFolder } from '../../../support/runtime.js';
import { open } from '../tools/harness.js';
import { CLOSED, project, read, write } from './harness.js';

const NAMES = [...BUILT_IN_TOOLS].filter(([, { files }]) => files).map(([name]) => name);
const inRepository = (path) => fileURLToPath(new URL(`../../../../${path}`, import.meta.url));

/** Calls tools as an assignment does: each on the tree that the last left. */
async function role(files, { commands = { test: 'npm test', lint: 'npm run lint' }, ...options } = {}) {
  const made = await project(files, options);
  const tools = await open({ listed: NAMES, commands });
  let tree = made.base;
  async function call(name, args, where) {
    const observation = await tools.call(name, args, { tree, files: async () => made.checkout, ...where });
    tree = observation.tree ?? tree;
    return observation;
  }
  const now = async () => read((await made.workspaces.checkout(tree, { ...made.config, share: [] })).folder);
  return { ...made, ...tools, call, now };
}

const error = (message) => ({ status: 'error', error_message: expect.stringMatching(message) });

it('has every file tool, each saying when to use it and when not to', async () => {
  const { toolSet } = await open({ listed: NAMES });
  expect(
    toolSet.specs.filter(({ description }) => /Use it .*Do not /.test(description)).map(({ name }) => name),
  ).toEqual(NAMES);
});

describe('paths', () => {
  it('reach nothing outside the copy, barred, shared or protected, by any spelling or link', async () => {
    const outside = write(tempFolder(), { secret: 'marker', 'node_modules/secret': 'marker' });
    const links = {
      out: { link: outside },
      up: { link: '../..' },
      alias: { link: 'loop.yaml' },
      env: { link: '.env' },
      circle: { link: 'circle' },
    };
    const files = {
      ...links,
      'loop.yaml': 'l',
      '.env': 'marker',
      '.gitignore': '*.log',
      'node_modules/m/a.js': 'm',
      'node_modules/m/key': { link: '../../.env' },
    };
    const { call, path } = await role(files, { protect: ['loop.yaml'] });
    const closed = [
      `${outside}/secret`,
      '../secret',
      'out/secret',
      'up/x',
      'new/../out/secret',
      '.env',
      'env',
      `${path}/.env`,
      '.git/config',
      'node_modules/m/key',
      'circle',
      'a\0b',
    ];
    for (const tool of ['read_file', 'list_files', 'search_code', 'parse_ast', 'write_file', 'edit_file']) {
      for (const each of closed) {
        const seen = await call(tool, { path: each, pattern: 'marker', content: '', old_text: 'marker', new_text: '' });
        expect(seen, `${tool} ${each}`).toMatchObject({ ...error(/outside|kept out|circle|character/), data: null });
      }
    }
    const unwritable = {
      'loop.yaml': /protected/,
      './x/../loop.yaml': /protected/,
      alias: /protected/,
      'node_modules/m/a.js': /read-only/,
      'a.log': /ignored/,
      '.': /root/,
    };
    for (const [each, why] of Object.entries(unwritable)) {
      expect(await call('write_file', { path: each, content: '' })).toMatchObject(error(why));
    }
    expect(await call('delete_file', { path: 'out/secret' })).toMatchObject(error(/outside/));
    expect(await call('delete_file', { path: 'loop.yaml' })).toMatchObject(error(/protected/));
    await call('delete_file', { path: 'out' });
    expect(await call('read_file', { path: 'out/node_modules/secret' })).toMatchObject(error(/There is no/));
    expect([read(outside), read(path)]).toEqual([{ secret: 'marker', 'node_modules/secret': 'marker' }, files]);
  });

  it('may be links within the copy, shared files, or absolute as a command printed them', async () => {
    const { call, now } = await role({
      'src/a': '1',
      lib: { link: 'src' },
      b: { link: 'src/a' },
      'node_modules/m/a.js': 'm',
    });
    const printed = (await call('run_command', { command: 'pwd' })).data.output.trim();
    await call('write_file', { path: 'b', content: '2' });
    await call('write_file', { path: `${printed}/lib/c`, content: '3' });
    await call('delete_file', { path: 'b' });
    expect(await now()).toEqual({ 'src/a': '2', 'src/c': '3', lib: { link: 'src' } });
    expect(await call('read_file', { path: 'node_modules/m/a.js' })).toMatchObject({ data: 'm' });
    expect(await call('list_files', { path: 'node_modules' })).toMatchObject({ data: ['node_modules/m/'] });
  });
});

describe('reading', () => {
  it('gives text, lines or the reason why not', async () => {
    const { call } = await role({ 'src/a.js': '\uFEFFone\ntwo\nthree\n', image: Buffer.of(0) });
    expect(await call('read_file', { path: 'src/a.js' })).toMatchObject({ data: 'one\ntwo\nthree\n' });
    expect(await call('read_file', { path: 'src/a.js', start_line: 2, end_line: 2, line_numbers: true })).toMatchObject(
      { data: '2: two\n' },
    );
    expect(await call('read_file', { path: 'src/a.js', start_line: 4 })).toMatchObject(error(/ends at line 3/));
    expect(await call('read_file', { path: 'a.js' })).toMatchObject(error(/Did you mean "src\/a.js"/));
    expect(await call('read_file', { path: 'src' })).toMatchObject(error(/is a folder/));
    expect(await call('read_file', { path: 'image' })).toMatchObject(error(/binary/));
  });

  it('lists and searches a large project in part, and says so', async () => {
    const { call } = await role({
      top: '',
      'src/a': '',
      ...Object.fromEntries(Array.from({ length: 1001 }, (_, n) => [`many/${n}`, 'x'])),
    });
    expect(await call('list_files', {})).toMatchObject({
      status: 'partial',
      data: ['many/ (1001 files)', 'src/ (1 files)', 'top'],
    });
    expect(await call('list_files', { path: 'src/' })).toMatchObject({ status: 'success', data: ['src/a'] });
    expect(await call('search_code', { pattern: 'x' })).toMatchObject({ status: 'partial', data: { length: 200 } });
  });

  it('searches text files by regular expression', async () => {
    const { call } = await role({
      'a.js': 'x\r\nSELECT 1\r\n',
      'b/c.py': 'select 2',
      bin: '\0SELECT 3',
      link: { link: 'a.js' },
    });
    expect(await call('search_code', { pattern: 'SELECT \\d$' })).toMatchObject({ data: ['a.js:2: SELECT 1'] });
    expect(await call('search_code', { pattern: '(?i)SELECT', glob: '*.py' })).toMatchObject({
      data: ['b/c.py:1: select 2'],
    });
    expect(await call('search_code', { pattern: 'run(' })).toMatchObject(error(/Unterminated group/));
  });

  it('gives up a catastrophic pattern, and serves other calls meanwhile', async () => {
    const [slow, other] = [await role({ a: `${'a'.repeat(60)}!` }), await role({ a: 'a' })];
    const search = slow.call('search_code', { pattern: '^(a+)+$' });
    expect(await Promise.race([search, other.call('search_code', { pattern: 'a' })])).toMatchObject({
      data: ['a:1: a'],
    });
    expect(await search).toMatchObject(error(/takes too long/));
  });
});

describe('parse_ast', () => {
  it.each([
    [
      'a.js',
      'import x from "x";\nexport const f = () => { const inner = 1; };\nclass A {\n  m() { db.run(1, 2); }\n}',
      [undefined, 'f', 'A', 'm'],
    ],
    ['a.ts', 'interface I {}\ntype T = 1;\nfunction f(a: T) {\n  db.run(1, 2);\n}', ['I', 'T', 'f']],
    ['a.tsx', '\nfunction C() {\n  return <a onClick={() =>\n    db.run(1, 2)} />;\n}', ['C']],
    ['a.py', 'class A:\n  def m(self):\n    # db.run(0)\n    db.run(1,\n      2)', ['A', 'm']],
  ])('outlines %s and finds calls in it', async (path, text, names) => {
    const { call } = await role({ [path]: text });
    expect((await call('parse_ast', { path })).data.map(({ name }) => name)).toEqual(names);
    expect(await call('parse_ast', { path, pattern: 'db.$METHOD($$$ARGS)' })).toMatchObject({
      status: 'success',
      data: [{ line: 4, captures: { METHOD: 'run', ARGS: ['1', '2'] } }],
    });
  });

  it('says what is wrong with a pattern, a language or a file', async () => {
    const { call } = await role({ 'a.js': 'f();\nlet = = ;', 'a.md': '' });
    expect(await call('parse_ast', { path: 'a.js', pattern: 'a(); b();' })).toMatchObject(
      error(/one whole expression/),
    );
    expect(await call('parse_ast', { path: 'a.md' })).toMatchObject(error(/can be parsed/));
    expect(await call('parse_ast', { path: 'a.js' })).toMatchObject({
      status: 'partial',
      error_message: expect.stringContaining('line 2'),
    });
  });
});

describe('writing', () => {
  it("keeps a file's line endings, byte order mark, encoding and executable bit", async () => {
    const latin = (text) => Buffer.from(text, 'latin1');
    const windows = '\uFEFFa\r\nb\r\nc\r\n';
    const { call, now } = await role({
      edited: windows,
      written: windows,
      old: latin('café\nx'),
      'run.sh': { executable: 'x' },
    });
    await call('edit_file', { path: 'edited', old_text: 'a\nb', new_text: '$&\né' });
    await call('write_file', { path: 'written', content: 'd\ne\n' });
    await call('edit_file', { path: 'old', old_text: 'x', new_text: 'y' });
    await call('write_file', { path: 'run.sh', content: 'y' });
    expect(await now()).toEqual({
      edited: '\uFEFF$&\r\né\r\nc\r\n',
      written: '\uFEFFd\r\ne\r\n',
      old: latin('café\ny'),
      'run.sh': { executable: 'y' },
    });
  });

  it('changes nothing on a call that is unclear or impossible', async () => {
    const { call, now } = await role({ a: 'x\nx\n', 'dir/b': '' });
    const edit = { path: 'a', old_text: 'x', new_text: 'y' };
    expect(await call('edit_file', edit)).toMatchObject(error(/2 times .*lines 1, 2/));
    expect(await call('edit_file', { ...edit, old_text: 'z' })).toMatchObject(error(/is not in/));
    expect(await call('write_file', { path: 'a/b', content: '' })).toMatchObject(error(/a file is where/));
    expect(await call('write_file', { path: 'dir', content: '' })).toMatchObject(error(/is a folder/));
    expect(await call('delete_file', { path: 'dir' })).toMatchObject(error(/is a folder/));
    await call('edit_file', { ...edit, replace_all: true });
    await call('delete_file', { path: 'dir/b' });
    await call('write_file', { path: 'dir', content: 'now a file' });
    expect(await now()).toEqual({ a: 'y\ny\n', dir: 'now a file' });
  });
});

describe('commands', () => {
  it("run the example's tests and lint on the edited files, and show a failure's code and output", async () => {
    const before = (path) =>
      cpSync(inRepository('examples/sql-refactor'), path, {
        recursive: true,
        filter: (each) => !each.endsWith('node_modules'),
      });
    const { call } = await role({ node_modules: { link: inRepository('node_modules') } }, { before });
    expect(await call('run_test')).toMatchObject({ status: 'success', data: { exit_code: 0 } });
    expect(await call('lint')).toMatchObject({
      ...error(/`npm run lint` exited with code 1/),
      data: { exit_code: 1, output: expect.stringContaining('src/orders.js:2') },
    });
    await call('write_file', { path: join('src', 'orders.js'), content: 'throw new Error("edited")' });
    expect(await call('run_test')).toMatchObject({ status: 'error', data: { exit_code: 1 } });
  });

  it('keep what run_command wrote, even if it failed, but not what a test wrote or a timeout cut short', async () => {
    const { call, now, checkout } = await role({}, { commands: { test: 'touch tested' } });
    await call('run_test');
    await call('run_command', { command: 'touch kept; exit 1' });
    expect(await call('run_command', { command: 'touch half; sleep 600' }, { timeoutMs: 300 })).toMatchObject({
      timed_out: true,
    });
    expect([await now(), read(checkout.folder)]).toEqual([{ kept: '' }, { kept: '' }]);
  });

  it.each([
    [{}, 'idempotent'],
    [{ network: true }, 'external'],
    [{ write: ['/out'] }, 'external'],
  ])('with the policy %j, run_command is %s', async (policy, effect) => {
    const { toolRegistry } = await open();
    const toolSet = await toolRegistry.toolSet(['run_command'], {
      tools: ['run_command'],
      sandbox: { ...CLOSED, ...policy },
    });
    expect(await toolSet.validate('run_command', { command: 'true' })).toMatchObject({ effect });
  });
});

describe('text that is easy to damage', () => {
  // "// 中文 表" in GBK. The last character ends in the byte of a backslash.
  const GBK = Buffer.from('2f2f20d6d0cec420955c0a696e7420613b0a', 'hex');

  it('keeps the bytes of a file that is not UTF-8, and refuses what would change them', async () => {
    const { call, now } = await role({ 'a.c': GBK });
    const path = 'a.c';
    expect(await call('read_file', { path })).toMatchObject({
      status: 'partial',
      error_message: expect.stringContaining('not UTF-8'),
    });
    expect(await call('write_file', { path, content: '// \uFFFD\nint b;\n' })).toMatchObject(error('is not UTF-8'));
    expect(await call('edit_file', { path, old_text: 'int a;', new_text: 'int 数;' })).toMatchObject(
      error('only ASCII'),
    );
    expect(await call('edit_file', { path, old_text: '\\', new_text: '/' })).toMatchObject(error('inside a character'));
    await call('edit_file', { path, old_text: 'int a;', new_text: 'int b;' });
    expect(await now()).toEqual({ 'a.c': Buffer.concat([GBK.subarray(0, -3), Buffer.from('b;\n')]) });
  });

  it('refuses an edit that would change nothing, or whose matches overlap', async () => {
    const { call } = await role({ dos: 'a\r\nb\r\n', same: 'x\nx\nx' });
    const unix = { path: 'dos', old_text: '\r\n', new_text: '\n', replace_all: true };
    expect(await call('edit_file', unix)).toMatchObject(error('keeps the line endings'));
    expect(await call('edit_file', { path: 'same', old_text: 'x\nx', new_text: 'y' })).toMatchObject(
      error('more than once'),
    );
  });

  it('takes both spellings of an accent for one file, also when it is protected', async () => {
    const [stored, kept] = ['café/né.txt', 'clé'].map((path) => path.normalize('NFD'));
    const { call, now } = await role({ [stored]: 'old', [kept]: 'kept' }, { protect: [kept.normalize()] });
    expect(await call('read_file', { path: stored.normalize() })).toMatchObject({ data: 'old' });
    await call('write_file', { path: stored.normalize(), content: 'new' });
    expect(await call('delete_file', { path: kept })).toMatchObject(error('protected'));
    expect(await now()).toEqual({ [stored]: 'new', [kept]: 'kept' });
  });
});

describe('globs', () => {
  const ROUTES = ['app/(auth)/a.ts', 'app/[id]/a.ts', 'app/(shop)/[...slug]/a.js', 'app/auth/a.ts', 'src/lib/a.js'];
  const files = Object.fromEntries(ROUTES.map((path) => [path, 'x']));

  it.each([
    ['app/(auth)/**', [0]],
    ['app/[id]', [1]],
    ['app/(shop)/[...slug]/*.[jt]s', [2]],
    ['app/(auth|none)/*', [3]],
    ['app/@(auth)', [3]],
    ['app/\\(auth\\)', [0]],
  ])('protect %s', async (glob, indexes) => {
    const { call } = await role(files, { protect: [glob] });
    const refused = [];
    for (const [index, path] of ROUTES.entries())
      if ((await call('delete_file', { path })).status === 'error') refused.push(index);
    expect(refused).toEqual(indexes);
  });

  it('search from the root or from the folder that is given', async () => {
    const { call } = await role(files);
    const search = async (path, glob) =>
      (await call('search_code', { pattern: 'x', path, glob })).data.map((line) => line.split(':')[0]);
    for (const glob of ['lib/*.js', './lib/*.js', 'src/lib/*.js'])
      expect(await search('src', glob)).toEqual([ROUTES[4]]);
    expect(await search('app/(shop)', '[...slug]/*')).toEqual([ROUTES[2]]);
    expect(await search('.', 'app/(auth)/**')).toEqual([ROUTES[0]]);
    expect(await search('.', '!app/**')).toEqual([ROUTES[4]]);
  });
});
