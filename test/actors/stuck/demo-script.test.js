/** Plays the demo's scripted model against a copy of the example, with its real tests and lint but no runtime. */
import { spawnSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { demoModel } from '../../../src/cli/demo/script.ts';
import { copySqlExample } from '../../support/sql-example.js';

const TOOL_OF = { orchestrator: 'dispatch', analyzer: 'parse_ast', refactorer: 'write_file', validator: 'lint' };
let folder;
let original;
const story = [];

const read = (path) => readFileSync(join(folder, path), 'utf8');

function run(command) {
  const { status, stdout, stderr } = spawnSync(command, { cwd: folder, shell: true, encoding: 'utf8' });
  return { pass: status === 0, output: stdout + stderr };
}

const script = (name) => run(JSON.parse(read('package.json')).scripts[name]);

/** Gives each function hostile text, and prints the names of those where it changed the statement. */
const probe = (url) => `
  const shop = {};
  for (const name of ['db', 'books', 'customers', 'orders']) Object.assign(shop, await import('${url}/src/' + name + '.js'));
  const db = shop.openShop();
  shop.addCustomer(db, 'a', 'a');
  shop.addBook(db, { title: 'a', author: 'a', cents: 1, stock: 9 });
  const bad = "1' OR 'injected";
  const calls = {
    addCustomer: [bad, bad], customerByEmail: [bad], searchCustomers: [bad], changeEmail: [bad, bad],
    listBooks: [bad, bad], booksByIds: [[bad]], booksByAuthor: [bad], restock: [bad, bad],
    placeOrder: [bad, 1, bad], setStatus: [bad, bad], ordersOf: [bad, bad],
  };
  const open = Object.entries(calls).filter(([name, args]) => {
    let reached = false;
    const spy = (method) => (sql, values) => { reached ||= sql.includes(bad); return db[method](sql, values); };
    try { shop[name]({ run: spy('run'), get: spy('get'), all: spy('all') }, ...args); } catch {}
    return reached;
  });
  console.log(JSON.stringify(open.map(([name]) => name)));`;

function checks() {
  writeFileSync(join(folder, 'probe.js'), probe(pathToFileURL(folder)));
  return { lint: script('lint'), injectable: JSON.parse(run('node probe.js').output) };
}

/** Runs one assignment, and gives the arguments of the call that ends it. */
function play(role, brief, testRuns = []) {
  const messages = [{ role: 'user', content: brief }];
  const tools = {
    read_file: ({ path }) => read(path),
    parse_ast: ({ path }) => read(path),
    search_code: () => '',
    write_file: ({ path, content }) => writeFileSync(join(folder, path), content),
    run_test: () => testRuns.push(script('test')),
  };
  for (;;) {
    const reply = demoModel({ messages, tools: [{ function: { name: TOOL_OF[role] } }] });
    messages.push(reply);
    for (const { function: call } of reply.tool_calls) {
      const args = JSON.parse(call.arguments);
      if (call.name === 'dispatch' || call.name === 'final_answer') return args;
      messages.push({ role: 'tool', content: JSON.stringify({ data: tools[call.name](args) }) });
    }
  }
}

beforeAll(() => {
  folder = mkdtempSync(join(tmpdir(), 'loopwright-demo-'));
  copySqlExample(folder);
  original = { test: script('test'), ...checks() };
  while (!story.at(-1)?.answer.pass && story.length < 8) {
    const decisions = story.map(({ role, reason }, index) => `Decision ${index + 1}: dispatched ${role}: ${reason}`);
    const move = play('orchestrator', decisions.join('\n'));
    const testRuns = [];
    const { answer } = play(move.role, move.goal, testRuns);
    const state = move.role === 'validator' ? { ...checks(), orders: read('src/orders.js') } : {};
    story.push({ ...move, answer, testRuns, ...state });
  }
});

afterAll(() => rmSync(folder, { recursive: true, force: true }));

const lintedSites = () => original.lint.output.match(/^src\/\w+\.js:\d+/gm);

it('starts from a project whose tests pass, whose lint fails, and which is open to injection', () => {
  expect(original).toMatchObject({ test: { pass: true }, lint: { pass: false } });
  expect(lintedSites()).toHaveLength(11);
  expect(original.lint.output).not.toContain('reports.js');
  expect(original.injectable).toHaveLength(11);
});

it('takes two rounds', () => {
  expect(story.map(({ role }) => role)).toEqual(['analyzer', 'refactorer', 'validator', 'refactorer', 'validator']);
});

it('has the analyzer list the sites that lint reports', () => {
  const listed = [...story[0].answer.matchAll(/^- (\S+):(.*)/gm)].flatMap(([, path, lines]) =>
    lines.match(/\d+/g).map((line) => `${path}:${line}`),
  );
  expect(listed.sort()).toEqual(lintedSites().sort());
});

it('has the refactorer break one test and mend it', () => {
  const [broken, mended] = story[1].testRuns;
  expect(broken).toEqual({ pass: false, output: expect.stringMatching(/✖ finds customers by part[\s\S]*fail 1\n/) });
  expect(mended.pass).toBe(true);
});

it('rejects the first round at the line that is still open to injection', () => {
  const { answer, lint, injectable, orders } = story[2];
  expect([answer.pass, lint.pass, injectable]).toEqual([false, true, ['ordersOf']]);
  const [path, line] = answer.findings[0].location.split(':');
  expect(path).toBe('src/orders.js');
  expect(orders.split('\n')[line - 1]).toMatch(/status = '\$\{/);
});

it('ends with tests and lint passing, and no text reaching a statement', () => {
  expect(story[3].testRuns).toMatchObject([{ pass: true }]);
  expect(story[4]).toMatchObject({ answer: { pass: true }, lint: { pass: true }, injectable: [] });
});
