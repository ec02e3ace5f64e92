import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { defineLoop } from '../../../../src/index.ts';
import { scriptedModel } from '../../../../src/testing/index.ts';
import { onBothBuses, tempFolder } from '../../../support/runtime.js';
import { always, PASS, team } from './harness.js';

/** A stand-in for a coding agent's CLI. The brief is in $brief. */
const program = (script) => ['sh', '-c', `brief=$(cat); ${script}`];
const review = (members, more) =>
  defineLoop({ ...team(members), workspace: tempFolder(), loop: { type: 'review', max_rounds: 3 }, ...more });

onBothBuses('roles that are functions or commands', (newWorld) => {
  it('lets functions direct, work and judge', async () => {
    const runtime = await newWorld().open();
    const moves = ['coder', 'validator', 'coder', 'validator'];
    const loop = defineLoop({
      ...team({
        orchestrator: { run: () => ({ role: moves.shift(), reason: 'In turn' }) },
        coder: {
          run: ({ goal, input, context }, { taskId }) => ({
            goal,
            input,
            taskId,
            told: context.rounds?.[0].findings[0].problem,
          }),
        },
        validator: { run: ({ context }) => ({ pass: 'told' in context.output, findings: [{ problem: 'again' }] }) },
      }),
      loop: { type: 'review' },
    });
    expect(await runtime.run(loop, { id: 't', input: 7 })).toMatchObject({
      status: 'succeeded',
      output: { goal: 'Do the work', input: 7, taskId: 't', told: 'again' },
      usage: { model_calls: 0 },
    });
  });

  it("loops a command, in the task's files, until the checks pass", async () => {
    const runtime = await newWorld().open();
    const coder = {
      command: program(
        'echo try >> log.txt; case "$brief" in *"Do the work"*"needs a fix"*) touch fixed;; esac; echo 好',
      ),
    };
    const validator = { checks: [{ name: 'fixed', run: 'test -f fixed || { echo needs a fix; exit 1; }' }] };
    expect(await runtime.run(review({ coder, validator }), { id: 't' })).toMatchObject({
      status: 'succeeded',
      output: '好',
      rounds: 2,
      changed_files: ['fixed', 'log.txt'],
    });
    expect(String(await runtime.diff('t'))).toContain('+try\n+try\n');
  });

  it('tells a command that validates how to answer, finds its verdict in prose, and drops its edits', async () => {
    const runtime = await newWorld().open();
    const verdict = (pass) => `echo 'I looked. {"pass": ${pass}, "findings": [{"problem": "thin"}]} Bye.'`;
    const script = `touch stray; case "$brief" in *second*'"findings"'*) ${verdict(true)};; *) ${verdict(false)};; esac`;
    const loop = review({ coder: scriptedModel(['first', 'second']), validator: { command: program(script) } });
    expect(await runtime.run(loop)).toMatchObject({
      status: 'succeeded',
      output: 'second',
      rounds: 2,
      changed_files: [],
    });
  });

  it('takes no pass from a command that gives no verdict, and says why a command failed', async () => {
    const runtime = await newWorld().open();
    const limits = { max_retries: 0, max_reflections: 1 };
    const mute = review({ coder: always('code'), validator: { command: program('echo Looks good') } }, { limits });
    expect(await runtime.run(mute)).toMatchObject({
      status: 'failed',
      reason: expect.stringContaining('invalid_answer'),
    });
    const broken = review(
      { coder: { command: program('echo no login >&2; exit 3') }, validator: always(PASS) },
      { limits },
    );
    expect(await runtime.run(broken)).toMatchObject({
      status: 'failed',
      reason: expect.stringContaining('exited with 3: no login'),
    });
  });

  it('does not guess at a networked command that died midway: a person decides', async () => {
    const runtime = await newWorld().open();
    const outside = tempFolder();
    const log = join(outside, 'log');
    const command = program(`echo ran >> ${log}; test $(wc -l < ${log}) = 2 || kill -9 $$; echo sent`);
    const loop = review({ coder: { command, sandbox: { network: true, write: [outside] } }, validator: always(PASS) });
    const waiting = { status: 'waiting', questions: [{ kind: 'unknown_outcome' }] };
    expect(await runtime.run(loop, { id: 't' })).toMatchObject(waiting);
    expect(await runtime.run(loop, { id: 't' })).toMatchObject(waiting);
    expect(readFileSync(log, 'utf8')).toBe('ran\n');
    await runtime.answer('t', { approve: true });
    expect(await runtime.run(loop, { id: 't' })).toMatchObject({ status: 'succeeded', output: 'sent' });
  });

  it('does not run a networked command again when its worker was stopped midway', async () => {
    const world = newWorld();
    const outside = tempFolder({ log: '' });
    const log = join(outside, 'log');
    const coder = { command: program(`echo ran >> ${log}; sleep 600`), sandbox: { network: true, write: [outside] } };
    const loop = review({ coder, validator: always(PASS) });
    const first = await world.open();
    const cutOff = first.run(loop, { id: 't' }).catch((error) => error);
    await expect.poll(() => readFileSync(log, 'utf8')).toBe('ran\n');
    await first.close();
    await cutOff;
    const outcome = await (await world.open()).run(loop, { id: 't' });
    expect(outcome).toMatchObject({ status: 'waiting', questions: [{ kind: 'unknown_outcome' }] });
    expect(readFileSync(log, 'utf8')).toBe('ran\n');
  });
});
