import { describe, expect, it } from 'vitest';
import { loadLoop, openRuntime } from '../../src/index.ts';
import { buses, makeProject } from '../support/cli.js';
import { runIn } from '../support/library.js';
import { pdf, png } from '../support/media.js';
import { delta } from '../support/model-server.js';

const loopWith = (model) => ({
  task: 'Describe it',
  models: { large: { model: 'm', ...model } },
  roles: [{ name: 'writer', model: 'large' }],
  loop: { type: 'pipeline' },
});

const answering = (args) => ({
  tool_calls: [{ index: 0, id: 'c1', type: 'function', function: { name: 'final_answer', arguments: args } }],
});

/** Its first stream breaks off in mid-answer. */
function breaksOnce() {
  let calls = 0;
  return () =>
    ++calls === 1
      ? { chunks: [delta(answering('{"answer": "A first try')), { error: { message: 'overloaded', code: 503 } }] }
      : { content: 'Let me think.', ...answering('{"answer": "The \\"real\\" answer"}') };
}

describe.each(buses())('on $name, with a stand-in endpoint', (bus) => {
  it('attaches files', async () => {
    const [image, requests] = [png(), []];
    const model = (request) => requests.push(request) && 'Seen';
    const project = await makeProject({
      bus,
      model,
      loop: loopWith(),
      files: { 'a b.png': image, 'c.pdf': pdf('Due in May') },
    });
    const outcome = await project.json(['run', 'loop.yaml', '--attach', 'a b.png', '--attach', 'c.pdf']);
    expect(outcome).toMatchObject({ status: 'succeeded' });
    expect(JSON.stringify(requests)).toContain(image.toString('base64'));
    expect(JSON.stringify(requests)).toContain('Due in May');
    expect(await project.run(['submit', 'loop.yaml', '--attach', 'd.png'])).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('d.png: there is no such file'),
    });
  });

  it('streams the answer to a terminal, and marks where it starts again', async () => {
    const project = await makeProject({ bus, model: breaksOnce(), loop: loopWith({ stream: true }) });
    const { stdout } = await project.run(['run', 'loop.yaml'], { terminal: true, env: { NO_COLOR: '1' } });
    expect(stdout).toMatch(/│ A first try\s.*│ \(starting again\)\s.*│ The "real" answer/s);
    expect(stdout.match(/Let me think/g)).toHaveLength(1);
  });

  it('streams the answer to the library, and marks where it starts again', async () => {
    const project = await makeProject({ bus, model: breaksOnce(), loop: loopWith({ stream: true }) });
    const { env, folder } = project;
    const runtime = await openRuntime({ data: `${folder}/data`, env: { ...env, LOG_LEVEL: 'silent' } });
    const tries = [''];
    const onText = ({ text, restart }) => tries.push((restart ? '' : tries.pop()) + text);
    await runtime.run(await loadLoop(`${folder}/loop.yaml`, { env }), { onText }).finally(() => runtime.close());
    expect(tries).toEqual(['A first try', 'The "real" answer']);
  });

  it('prices and reports cached tokens, and a fork counts only its own', async () => {
    const usage = { prompt_tokens: 10_000, completion_tokens: 100, prompt_tokens_details: { cached_tokens: 9000 } };
    const price = { input: 3, cached_input: 0.3, output: 15 };
    const project = await makeProject({ bus, model: () => ({ content: 'Done', usage }), loop: loopWith({ price }) });
    const spent = { input_tokens: 10_000, cached_tokens: 9000, cost: expect.closeTo(0.0072, 6) };
    expect((await runIn(project, { id: 't' })).usage).toMatchObject(spent);
    expect((await project.json(['stats'])).total.usage).toMatchObject(spent);
    expect((await project.run(['stats'])).stdout).toContain("10,100 tokens (9,000 from the provider's cache)");
    expect((await project.run(['show', 't', '--cost'])).stdout).toMatch(/tokens in +cached.*10,000 +9,000/s);
    const fork = await project.json(['fork', 'loop.yaml', 't', '--at', 'a1.1']);
    expect([fork.usage.cached_tokens ?? 0, fork.fork.inherited.cached_tokens]).toEqual([0, 9000]);
  });
});
