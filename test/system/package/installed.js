/** What must hold in a project that has the package installed, however it got there. Each check throws if it does not. */
import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { startModelServer } from '../../support/model-server.js';

export const ROOT = fileURLToPath(new URL('../../..', import.meta.url));

/** Without the developer's keys and servers, and what `npm run` says of the package that it runs in. */
export const ENV = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !/^(OPENAI_|LOOP_|NATS_|LOG_LEVEL|npm_(?!config_))/.test(name)),
);

export const run = (cwd, [program, ...args], env = ENV) =>
  promisify(execFile)(program, args, { cwd, env, maxBuffer: 64 * 2 ** 20 });

const IMPORTS = `
import { createRequire } from 'node:module';
// zod keeps its registry in a global.
const globals = () => Object.keys(globalThis).filter((name) => !name.startsWith('__zod'));
const state = () => JSON.stringify([process.env, process.eventNames().map(String), globals()]);
const before = state();
const library = await import('loopwright');
const testing = await import('loopwright/testing');
const schema = createRequire(import.meta.url)('loopwright/loop.schema.json');
console.log(JSON.stringify([state() === before, typeof library.openRuntime, typeof testing.scriptedModel, schema.type]));
`;

const TYPED = `
import { defineLoop, defineRole, defineTool, loadLoop, type Outcome, openRuntime } from 'loopwright';
import { callTool, finalAnswer, scriptedModel } from 'loopwright/testing';
import { z } from 'zod';

const plain = defineTool<{ text: string }>({
  name: 'shout',
  description: 'Gives the text in capitals.',
  parameters: { type: 'object', properties: { text: { type: 'string' } }, required: ['text'] },
  effect: 'read',
  run: ({ text }, { signal }) => (signal.aborted ? '' : text.toUpperCase()),
});
const loop = defineLoop({
  tools: [plain],
  models: { scripted: scriptedModel([callTool('shout', { text: 'a' }), finalAnswer('A')]), own: () => ({ content: 'A' }) },
  roles: [
    { name: 'writer', model: 'scripted', tools: ['shout'] },
    defineRole({ name: 'validator', run: ({ goal }) => ({ pass: goal !== '', findings: [] }) }),
  ],
  loop: { type: 'review', max_rounds: 2 },
  limits: { tool_timeout: '30s' },
});
const runtime = await openRuntime({ data: 'data' });
const outcome: Outcome = await runtime.run(loop, { goal: 'Shout', input: { text: 'a' } });
for await (const message of runtime.tail(outcome.task_id)) if (message.type === 'observation') message.payload.tool.trim();
await runtime.memory.add([{ text: 'A fact' }]);
await runtime.submit(await loadLoop('loop.yaml'));
// @ts-expect-error: the types are real, so a wrong call is caught.
await runtime.run(loop, { goal: 7 });

const refunds = defineLoop({
  input: z.object({ order: z.string(), count: z.number().default(1) }),
  output: z.object({ cents: z.number() }),
  roles: [{ name: 'clerk', model: 'small' }],
});
const refund = await runtime.run(refunds, { goal: 'Refund', input: { order: 'o1' }, labels: { customer: 'acme' } });
if (refund.status === 'succeeded') refund.output.cents.toFixed();
const untyped: Outcome = refund;
await runtime.run(refunds, { id: untyped.task_id });
// @ts-expect-error: short of success there may be no answer.
refund.output.cents;
// @ts-expect-error: the answer has no such field.
refund.output?.euros;
// @ts-expect-error: the order is text.
await runtime.submit(refunds, { input: { order: 7 } });
// @ts-expect-error: a new task needs its input.
await runtime.run(refunds, { goal: 'Refund' });
`;

const TS_MODULE = `
import { defineRole } from 'loopwright';
export default { roles: [defineRole({ name: 'echo', run: ({ goal }: { goal: string }) => goal })] };
`;

/** By title. `command` is the argv of the installed command, and `node` the Node that runs the project. */
export const CHECKS = {
  async 'the demo succeeds'({ project, command }) {
    const { stdout } = await run(project, [...command, 'demo', '--json']);
    const { status, rounds } = JSON.parse(stdout);
    assert.deepEqual({ status, rounds }, { status: 'succeeded', rounds: 2 });
  },

  async 'code mends a repository, with a scripted model'({ project, command }) {
    const folder = join(project, 'repository');
    const files = {
      'package.json': '{ "scripts": { "test": "node --test" } }',
      'sum.js': 'exports.sum = (a, b) => a - b;',
      'sum.test.js':
        "require('node:test')('adds', () => require('node:assert').equal(require('./sum.js').sum(1, 2), 3));",
    };
    mkdirSync(folder);
    for (const [name, text] of Object.entries(files)) writeFileSync(join(folder, name), text);
    const setUp = 'git init -q && git config user.name Test && git config user.email test@example.com';
    await run(folder, ['sh', '-c', `${setUp} && git add . && git commit -qm Start`]);
    const mended = files['sum.js'].replace('-', '+');
    const write = { name: 'write_file', arguments: JSON.stringify({ path: 'sum.js', content: mended }) };
    const model = await startModelServer(({ messages }) =>
      messages.at(-1).role === 'tool' ? 'Mended' : { tool_calls: [{ id: 'call', type: 'function', function: write }] },
    );
    const env = { ...ENV, OPENAI_BASE_URL: model.url, OPENAI_API_KEY: 'not-a-real-key', LOOP_MODEL: 'scripted' };
    const { stdout } = await run(folder, [...command, 'code', 'Fix the test', '--json'], env).finally(model.close);
    assert.equal((await run(folder, ['git', 'show', `${JSON.parse(stdout).branch}:sum.js`])).stdout, mended);
  },

  async 'a loop with a TypeScript module runs'({ project, command }) {
    writeFileSync(join(project, 'echo.ts'), TS_MODULE);
    writeFileSync(join(project, 'echo.yaml'), 'modules: [echo.ts]\nroles: [{ name: echo }]\n');
    const { stdout } = await run(project, [...command, 'run', 'echo.yaml', 'Hello', '--json']);
    assert.equal(JSON.parse(stdout).output, 'Hello');
  },

  async 'the entry points import, and that prints, writes and leaves running nothing'({ project, node }) {
    const folder = join(project, 'imports');
    mkdirSync(folder);
    writeFileSync(join(folder, 'main.mjs'), IMPORTS);
    const { stdout, stderr } = await run(folder, [node, 'main.mjs']);
    assert.deepEqual([JSON.parse(stdout), stderr], [[true, 'function', 'function', 'object'], '']);
    assert.deepEqual(readdirSync(folder), ['main.mjs']);
  },

  async 'the types compile in a strict project that checks its libraries too'({ project, node }) {
    const compilerOptions = {
      strict: true,
      noEmit: true,
      skipLibCheck: false,
      target: 'es2022',
      module: 'nodenext',
      types: ['node'],
      typeRoots: [join(ROOT, 'node_modules/@types')],
    };
    writeFileSync(join(project, 'typed.mts'), TYPED);
    writeFileSync(join(project, 'tsconfig.json'), JSON.stringify({ compilerOptions, files: ['typed.mts'] }));
    const tsc = join(ROOT, 'node_modules/typescript/bin/tsc');
    assert.equal((await run(project, [node, tsc]).catch((error) => assert.fail(error.stdout))).stdout, '');
  },
};
