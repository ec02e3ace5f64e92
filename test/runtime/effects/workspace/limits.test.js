import { execFileSync, spawnSync } from 'node:child_process';
import { chownSync, mkdirSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { defineLoop } from '../../../../src/index.ts';
import { callTool, finalAnswer, scriptedModel } from '../../../../src/testing/index.ts';
import { repositoryOf } from '../../../support/git.js';
import { onBothBuses, payloadsOf, tempFolder } from '../../../support/runtime.js';
import { project } from './harness.js';

describe('a command is killed, and told why,', () => {
  it.each([
    ['for too many processes', 'for i in $(seq 1100); do sleep 600 & done; wait', 'limit of 1000 processes'],
    ['for printing without end', 'cat /dev/zero', 'printed more than the limit of 1 GB'],
  ])('%s', async (_, line, why) => {
    expect(await (await project({})).sh(line)).toMatchObject({
      code: null,
      killedBecause: expect.stringContaining(why),
    });
  });
});

onBothBuses('commands, with a scripted model', (newWorld) => {
  async function observationsOf(commands, more) {
    const model = scriptedModel([
      ...commands.map((command) => callTool('run_command', { command })),
      finalAnswer('Done'),
    ]);
    const roles = [{ name: 'coder', model: 'script', tools: ['run_command'] }];
    const runtime = await newWorld().open();
    await runtime.run(
      defineLoop({
        task: 'Run',
        workspace: tempFolder(),
        models: { script: model },
        roles,
        loop: { type: 'pipeline' },
        ...more,
      }),
      { id: 't' },
    );
    return payloadsOf(runtime, 't', 'observation');
  }

  it('fail past sandbox.memory, counting all their processes', async () => {
    const hold = (seconds) => `python3 -c "import time; a = b'x' * (60 << 20); time.sleep(${seconds})"`;
    expect(
      await observationsOf([`${hold(0.2)} && node -e 0`, `${hold(600)} & ${hold(600)}`], {
        sandbox: { memory: '100MB' },
      }),
    ).toMatchObject([
      { status: 'success' },
      {
        error_message:
          'The command was killed, since it needed more than the 100 MB of memory that sandbox.memory allows.',
      },
    ]);
  });

  it('show what they printed before their timeout', async () => {
    expect(
      await observationsOf(['echo waiting for the lock; sleep 600'], { limits: { tool_timeout: '3s' } }),
    ).toMatchObject([{ timed_out: true, data: { output: 'waiting for the lock\n' } }]);
  });

  it('give a patch that git applies to a workspace which is a sub-folder', async () => {
    const repo = repositoryOf({ 'my app/a.txt': 'old\n' });
    const [runtime, workspace] = [await newWorld().open(), join(repo, 'my app')];
    await runtime.run(
      defineLoop({
        task: 'Edit',
        workspace,
        roles: [{ name: 'a', command: ['sh', '-c', 'echo new > a.txt; echo Done'] }],
        loop: { type: 'pipeline' },
      }),
      { id: 't' },
    );
    const input = await runtime.diff('t');
    execFileSync('git', ['apply', '--check'], { cwd: repo, input });
    execFileSync('git', ['apply'], { cwd: workspace, input });
    expect(readFileSync(join(workspace, 'a.txt'), 'utf8')).toBe('new\n');
  });
});

describe('apply', () => {
  it.runIf(process.geteuid() === 0)('as root, leaves files to their owner', async () => {
    const { path, workspaces, base, variant } = await project({ a: 'old' });
    chownSync(path, 1001, 1002);
    chownSync(join(path, 'a'), 1003, 1004);
    await workspaces.apply(base, await variant('echo new > a; mkdir d; echo new > d/b'), path);
    const owners = ['a', 'd', 'd/b'].map((name) => statSync(join(path, name))).map(({ uid, gid }) => `${uid}:${gid}`);
    expect(owners).toEqual(['1003:1004', '1001:1002', '1001:1002']);
  });

  it('clears what a killed one left, and not what a live one uses', async () => {
    const { path, workspaces, base } = await project({});
    const names = [`${process.pid}-x`, `${spawnSync('true').pid}-x`, 'Ab12Cd'].map(
      (name) => `.loopwright-apply-${name}`,
    );
    for (const name of names) mkdirSync(join(path, name, '0.new'), { recursive: true });
    await workspaces.apply(base, base, path);
    expect(readdirSync(path)).toEqual(names.slice(0, 1));
  });
});
