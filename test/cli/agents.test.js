/** Coding agents through the command, with a scripted agent and a scripted model. */
import { randomInt } from 'node:crypto';
import { chmodSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { filesWith, inTurn, processesWith, SCRIPTED_AGENT, sh } from '../support/agents/scripted.js';
import { buses, makeProject } from '../support/cli.js';
import { git, initRepository } from '../support/git.js';
import { tempFolder } from '../support/runtime.js';

const KEY = 'sk-marker-4f1c9a7e2b6d8035';

/** Variables that put an npm package with this program first on the search path. */
function installed(program, manifest = {}) {
  const prefix = tempFolder({
    'package.json': JSON.stringify(manifest),
    [`bin/${program}`]: `#!/bin/sh\nexec ${SCRIPTED_AGENT.join(' ')}\n`,
  });
  chmodSync(join(prefix, 'bin', program), 0o755);
  return { PATH: [join(prefix, 'bin'), join(SCRIPTED_AGENT[1], '..'), process.env.PATH].join(':') };
}

describe.each(buses())('on $name', (bus) => {
  it('goes on after kill -9 of the worker, with its files and its spending, and never sees the key', async () => {
    const child = `sleep ${randomInt(1e6, 1e7)}`;
    const reachModel = () =>
      sh(`env; cat .env; node -e "fetch('${project.model.url}').catch((e) => console.log(e.cause.code))"`);
    const project = await makeProject({
      bus,
      env: { OPENAI_API_KEY: KEY },
      files: { 'work/a.txt': 'wrong\n', 'work/.env': `OPENAI_API_KEY=${KEY}\n` },
      model: inTurn(reachModel, sh('echo right > a.txt'), sh(`touch half.txt; ${child}`), 'Done.'),
      loop: {
        workspace: 'work',
        sandbox: { env: ['OPENAI_API_KEY'] },
        roles: [{ name: 'coder', model: 'large', agent: { command: SCRIPTED_AGENT } }],
        limits: { lease: '2s' },
      },
    });
    const first = project.start(['run', 'loop.yaml', 'Mend it', '--id', 't']);
    await expect.poll(() => processesWith(child)).not.toEqual([]);
    await first.stop('SIGKILL');
    await expect.poll(() => processesWith(child)).toEqual([]);

    const elsewhere = bus.name === 'NATS' ? ['--data', tempFolder()] : [];
    const outcome = await project.json(['run', 'loop.yaml', '--id', 't', ...elsewhere]);
    expect(outcome).toMatchObject({ status: 'succeeded', changed_files: ['a.txt'], usage: { input_tokens: 400 } });
    const seen = project.model.requests[1].messages.at(-1).content;
    expect(seen).toMatch(/^OPENAI_API_KEY=sk-loopwright-/m);
    expect(seen).toContain('ECONNREFUSED');
    expect(seen).not.toContain('[redacted]');
    expect(filesWith(project.folder, KEY)).toEqual([join(project.folder, 'work/.env')]);
  });
});

it("finds an agent's script beside the loop file", async () => {
  const project = await makeProject({
    files: { 'work/a.txt': '', 'agent.mjs': readFileSync(SCRIPTED_AGENT[1]) },
    model: () => 'Done.',
    loop: { workspace: 'work', roles: [{ name: 'coder', model: 'large', agent: { command: ['node', 'agent.mjs'] } }] },
  });
  expect(await project.json(['run', 'loop.yaml', 'Look'])).toMatchObject({ status: 'succeeded', output: 'Done.' });
});

describe('code --agent', () => {
  const args = (agent) => ['code', 'Mend it', '--agent', agent, '--check', 'grep -q right a.txt', '--branch', 'mended'];

  async function repository(model, env) {
    const project = await makeProject({ files: { 'a.txt': 'wrong\n' }, model, env });
    initRepository(project.folder);
    return project;
  }

  it('has the agent do the work, and shows its steps', async () => {
    const project = await repository(inTurn(sh('echo right > a.txt', 'Mending it.'), 'Done.'), installed('opencode'));
    const { code, stderr } = await project.run(args('opencode'));
    expect(stderr).toMatch(/Mending it[\s\S]*✓ coder.execute Run a command echo right/);
    expect(code).toBe(0);
    expect(git(project.folder, 'show', 'mended:a.txt')).toBe('right');
  });

  it('says how to install an agent, and which Node it needs', async () => {
    const project = await repository(() => 'unused', installed('qwen', { engines: { node: '>=99.0.0' } }));
    expect(await project.run(args('qwen'))).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(/needs Node 99 .* npm install -g @qwen-code\/qwen-code/),
    });
    const { stderr } = await project.run(args('codex'), { env: { PATH: '/usr/bin:/bin' } });
    expect(stderr).toMatch(/not installed.* npm install -g @agentclientprotocol\/codex-acp/);
    expect((await project.run(args('cursor'))).stderr).toContain('one of claude, codex, opencode, qwen');
  });
});
