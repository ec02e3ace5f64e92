/** The built command and the library, as someone sees them who knows only the manual. Every model here is scripted. */
import { join } from 'node:path';
import { describe, expect, it, onTestFinished } from 'vitest';
import { z } from 'zod';
import { defineLoop, loadLoop, openRuntime, UsageError } from '../../../src/index.ts';
import { callTool, finalAnswer, scriptedModel } from '../../../src/testing/index.ts';
import { makeProject } from '../../support/cli.js';
import { tempFolder, textOf } from '../../support/runtime.js';

async function open() {
  const runtime = await openRuntime({ data: tempFolder(), env: {} });
  onTestFinished(() => runtime.close());
  return runtime;
}

describe('run, away from a terminal', () => {
  it("logs each message once, and keeps a module's own logging off standard output", async () => {
    const project = await makeProject({
      loop: { modules: ['own.js'], roles: [{ name: 'clerk', model: 'small', tools: ['look'] }] },
      files: {
        'own.js': `console.log('loaded');
          export default { tools: [{ name: 'look', description: 'Looks.', effect: 'read', run: () => console.log('looked') }] };`,
      },
      model: scriptedModel([callTool('look'), 'Seen']),
    });
    const { stdout, stderr, logs } = await project.run(['run', 'loop.yaml', 'Look', '--id', 't1', '--json']);
    expect(JSON.parse(stdout)).toMatchObject({ status: 'succeeded', output: 'Seen' });
    expect(stderr).toMatch(/^loaded$[\s\S]*^looked$/m);
    const named = (messages) => messages.map(({ trace_id, id }) => `${trace_id} ${id}`).sort();
    expect(named(logs)).toEqual(named(await project.messages('t1')));
  });
});

describe('a model that has no name or no key', () => {
  const fileWith = (models) =>
    join(
      tempFolder({
        'team.yaml': JSON.stringify({ models, roles: [{ name: 'clerk', model: 'small', tools: ['ask_human'] }] }),
      }),
      'team.yaml',
    );

  it('is refused before the task starts or goes on, while a task that waits or has ended is still shown', async () => {
    const { env } = await makeProject({ model: scriptedModel([callTool('ask_human', { question: 'Who?' }), 'Ada']) });
    const [runtime, file] = [await open(), fileWith({ small: { api_key_env: 'OWN_KEY' } })];
    const task = { goal: 'Ask', id: 't1' };
    const [nameless, keyless, whole] = await Promise.all(
      [{ ...env, LOOP_MODEL: '' }, env, { ...env, OWN_KEY: 'test' }].map((env) => loadLoop(file, { env })),
    );

    await expect(runtime.run(nameless, task)).rejects.toThrow(UsageError);
    await expect(runtime.run(keyless, task)).rejects.toThrow('Set OWN_KEY');
    expect(await runtime.list()).toEqual([]);

    await runtime.run(whole, task);
    expect((await runtime.run(keyless, task)).status).toBe('waiting');
    await runtime.answer('t1', { text: 'Ada' });
    await expect(runtime.run(keyless, task)).rejects.toThrow('Set OWN_KEY');
    await runtime.run(whole, task);
    expect((await runtime.run(keyless, task)).output).toBe('Ada');
  });

  it('is no obstacle if its fallback can be asked', async () => {
    const { env } = await makeProject({ model: () => 'Spare' });
    const loop = await loadLoop(fileWith({ small: { api_key_env: 'OWN_KEY', fallback: 'large' } }), { env });
    expect((await (await open()).run(loop, { goal: 'Ask' })).output).toBe('Spare');
  });
});

describe("a refinement of a role's zod output", () => {
  const output = z.object({ cents: z.number().refine((cents) => cents % 5 === 0, 'must be a multiple of 5') });

  it('is put to a model whose answer breaks it', async () => {
    const small = scriptedModel([finalAnswer({ cents: 7 }), finalAnswer({ cents: 10 })]);
    const loop = defineLoop({ models: { small }, roles: [{ name: 'clerk', model: 'small', output }] });
    expect((await (await open()).run(loop, { goal: 'Round it' })).output).toEqual({ cents: 10 });
    expect(textOf(small.requests[1])).toContain('cents: must be a multiple of 5');
  });

  it('fails a function whose answer breaks it', async () => {
    const roles = [{ name: 'clerk', run: () => ({ cents: 7 }), output }];
    const outcome = await (await open()).run(defineLoop({ roles, limits: { max_retries: 0 } }), { goal: 'Round it' });
    expect(outcome).toMatchObject({ status: 'failed', reason: expect.stringMatching(/multiple of 5.*tried once/) });
  });
});

describe('a .env that names the store', () => {
  it('is warned of, unless the process has the variable too', async () => {
    const folder = tempFolder({ 'loop.yaml': 'roles: [{ name: clerk, model: small }]', '.env': 'LOOP_DATA=store' });
    const warningsWith = async (env) => (await loadLoop(join(folder, 'loop.yaml'), { env })).warnings;
    expect(await warningsWith({})).toEqual([expect.stringContaining('.env: LOOP_DATA has no effect here')]);
    expect(await warningsWith({ LOOP_DATA: 'store' })).toEqual([]);
  });
});
