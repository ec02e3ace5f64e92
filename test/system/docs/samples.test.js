/** Runs the manual's samples as they are written. Every model here is scripted. */
import { mkdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { loadLoop, openRuntime } from '../../../src/index.ts';
import { callTool, finalAnswer, scriptedModel } from '../../../src/testing/index.ts';
import { makeProject } from '../../support/cli.js';
import { payloadsOf } from '../../support/runtime.js';
import { startVendor, VENDOR_KEY } from '../../support/vendors/server.js';
import { ROOT, read, samplesOf } from './pages.js';

/** A project in which the package and zod are installed. */
async function userProject(options) {
  const project = await makeProject(options);
  mkdirSync(join(project.folder, 'node_modules'));
  symlinkSync(ROOT, join(project.folder, 'node_modules/loopwright'));
  symlinkSync(join(ROOT, 'node_modules/zod'), join(project.folder, 'node_modules/zod'));
  const script = (path) => project.run([], { main: path, env: { TMPDIR: project.folder } });
  return { ...project, script };
}

async function openProject(options) {
  const { folder, env } = await makeProject(options);
  const runtime = await openRuntime({ data: join(folder, '.loopwright'), env });
  onTestFinished(() => runtime.close());
  return { runtime, loop: await loadLoop(join(folder, 'loop.yaml'), { env }) };
}

describe('the first loop', () => {
  it('goes from a failing test to an applied change, by the commands on the page', async () => {
    const page = 'docs/first-loop.md';
    const [stub, test] = samplesOf(page, 'js');
    const half = "export const slug = (title) => title.toLowerCase().match(/[a-z]+/g).join('-');\n";
    const whole = half.replace('title.', "title.normalize('NFD').replace(/\\p{M}/gu, '').");
    const writes = [half, whole].flatMap((content) => [callTool('write_file', { path: 'slug.mjs', content }), 'Done']);
    const vendor = await startVendor('responses', scriptedModel(writes));
    onTestFinished(vendor.close);
    const project = await makeProject({
      loop: samplesOf(page, 'yaml')[0],
      files: { 'slug.mjs': stub, 'slug.test.mjs': test },
      env: { OPENAI_BASE_URL: vendor.url },
    });
    const [variables, commands] = samplesOf(page, 'sh');
    project.write('.env', variables.replace('sk-…', VENDOR_KEY).replace('…', 'scripted'));

    for (const line of commands.trim().split('\n')) {
      expect(project.read('slug.mjs')).toBe(stub);
      const { code, stderr } = await project.run(line.split('#')[0].trim().split(' ').slice(1));
      expect(code, stderr).toBe(0);
    }
    expect(project.read('slug.mjs')).toBe(whole);
    expect(vendor.requests[2].model).toBe('scripted');
    expect(JSON.stringify(vendor.requests[2].input)).toContain('drops accents');
  });
});

describe('the library page', () => {
  const [running, defining, testing] = samplesOf('docs/library.md', 'js');

  it('runs a loop file, and then its process ends', async () => {
    const project = await userProject({
      loop: read('examples/starter/loop.yaml'),
      files: { 'main.mjs': running },
      model: scriptedModel(['A wide, shallow tree.', finalAnswer({ pass: true, findings: [] })]),
    });
    expect(await project.script('main.mjs')).toMatchObject({ code: 0, stdout: 'succeeded A wide, shallow tree.\n' });
  });

  it('defines a loop that passes its own test', async () => {
    const project = await userProject({ files: { 'refunds.mjs': defining, 'test.mjs': testing } });
    expect(await project.script('test.mjs')).toMatchObject({ code: 0, stderr: '' });
  });

  it('names every method of the runtime', async () => {
    const { runtime } = await openProject({ loop: read('examples/starter/loop.yaml') });
    const page = read('docs/library.md');
    expect(Object.keys(runtime).filter((name) => !new RegExp(`\`${name}[(.]`).test(page))).toEqual([]);
  });
});

it('starts and stops the server on the page about HTTP, and then its process ends', async () => {
  const project = await userProject({ files: { 'main.mjs': samplesOf('docs/http.md', 'js')[0] } });
  expect(await project.script('main.mjs')).toMatchObject({ code: 0, stdout: '200\n' });
});

describe('a module in the manual', () => {
  it('refunds a small sum unasked and with a key, and waits before a large one', async () => {
    const page = 'docs/tools.md';
    const { runtime, loop } = await openProject({
      loop: samplesOf(page, 'yaml').find((text) => text.startsWith('modules:')),
      files: { 'tools.js': samplesOf(page, 'js')[0].replace('await fetch(', 'await shop(') },
      model: scriptedModel([900, 9000].map((cents) => callTool('refund', { order: 'A-17', cents }))),
    });
    const shop = vi.fn(async () => Response.json({ refunded: true }));
    vi.stubGlobal('shop', shop);
    onTestFinished(() => vi.unstubAllGlobals());

    const { task_id, questions } = await runtime.run(loop, { goal: 'Refund A-17' });
    expect(questions).toMatchObject([{ tool: 'refund', args: { cents: 9000 } }]);
    expect(await payloadsOf(runtime, task_id, 'observation')).toMatchObject([{ data: { refunded: true } }]);
    expect(shop.mock.calls).toMatchObject([
      [expect.any(String), { headers: { 'idempotency-key': expect.any(String) } }],
    ]);
  });

  it('is TypeScript, and gives a tool and a role', async () => {
    const roles = [{ name: 'counter', model: 'small', tools: ['count_words'] }, { name: 'splitter' }];
    const { runtime, loop } = await openProject({
      loop: { modules: ['own.ts'], roles },
      files: { 'own.ts': samplesOf('docs/loop-file.md', 'ts')[0] },
      model: scriptedModel([callTool('count_words', { text: 'one two three' }), '3']),
    });
    const { task_id, output } = await runtime.run(loop, { goal: 'a\nb' });
    expect(output).toEqual({ parts: ['a', 'b'] });
    expect(await payloadsOf(runtime, task_id, 'observation')).toMatchObject([{ data: 3 }]);
  });
});
