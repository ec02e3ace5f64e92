import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { callTool } from '../../../src/testing/index.ts';
import { makeProject } from '../../support/cli.js';
import { script } from './harness.js';

const KEY = 'sk-marker-0123456789';
const loopWith = (prompt) => ({
  task: 'Add up',
  roles: [{ name: 'adder', model: 'medium', prompt, tools: ['calculate'] }],
  loop: { type: 'pipeline' },
});
const model = () =>
  script(callTool('calculate', { expression: '1+1' }), ({ messages }) => `${KEY} ${messages.at(-1).content}`);

it('steps through a task that nothing serves, forks it, and replays its export where no bus, model or key is', async () => {
  const files = { 'mocks.json': '\uFEFF{"calculate": 41}\r\n' };
  const project = await makeProject({
    loop: loopWith('Be exact.'),
    files,
    model: model(),
    env: { OPENAI_API_KEY: KEY },
  });
  const paused = await project.run(['run', 'loop.yaml', '--id', 't1', '--break', 'step', '--mock', 'mocks.json']);
  expect(paused).toMatchObject({ code: 4, stdout: expect.stringContaining('loopwright step t1') });
  expect(await project.run(['step', 't1'])).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('before step 2'),
  });
  expect(await project.json(['continue', 't1'])).toMatchObject({ output: expect.stringContaining('41') });

  const fork = await project.json(['fork', 'loop.yaml', 't1', '--at', 'a1.3', '--result', '7', '--id', 'f1']);
  expect(fork).toMatchObject({ status: 'succeeded', output: expect.stringContaining('7'), usage: { model_calls: 1 } });
  const [shown, compared, exported] = await Promise.all(
    [
      ['show', 't1', '--at', 'a1.3'],
      ['compare', 't1', 'f1'],
      ['export', 't1'],
    ].map((args) => project.run(args)),
  );
  expect(shown.stdout).toMatch(/Working memory.*Blackboard.*Model request.*Be exact\..*Raw reply/s);
  expect(compared.stdout).toMatch(/part at the observation of adder.*- {2}data: 41\n\+ {2}data: 7/s);
  expect(exported.stdout).toContain('[redacted]');
  expect(exported.stdout).not.toContain(KEY);

  const elsewhere = await makeProject({
    loop: loopWith('Be exact.'),
    files: { 'brief.yaml': loopWith('Be brief.'), 'run.json': exported.stdout },
  });
  const [same, changed] = await Promise.all(
    ['loop.yaml', 'brief.yaml'].map((file) => elsewhere.run(['replay', file, '--from', 'run.json'])),
  );
  expect(same).toMatchObject({ code: 0, stdout: expect.stringContaining('replays unchanged') });
  expect(changed).toMatchObject({ code: 1, stdout: expect.stringMatching(/At a1\.2.*\+ +Be brief\./s) });
  expect(existsSync(join(elsewhere.folder, '.loopwright'))).toBe(false);
}, 120_000);
