import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { defineLoop, RefusedError } from '../../../src/index.ts';
import { openCore } from '../../../src/runtime/core/open.ts';
import { runtimeOn } from '../../../src/runtime/open.ts';
import { callTool, callTools, finalAnswer } from '../../../src/testing/index.ts';
import { messagesOf, onBothBuses, payloadsOf, tempFolder } from '../../support/runtime.js';
import { approveAll, counted, echo, idOf, office, openLocal, script, solo } from './harness.js';

const UNGATED = { needsApproval: false };

onBothBuses('a fork', (newWorld) => {
  it('asks again for an approval given in a child, repeats nothing earlier, and leaves the original unchanged', async () => {
    const runtime = await newWorld().open();
    const [look, send] = [counted('look', { effect: 'read' }), counted('send')];
    const boss = script(callTool('handoff', { next_agent_id: 'child', handover_context: 'send it' }));
    const child = script(callTool('look'), callTool('send'), echo);
    const loop = defineLoop({
      task: 'Get it sent',
      tools: [look, send],
      models: { boss, child },
      roles: [
        { name: 'boss', model: 'boss', handoff: ['child'] },
        { name: 'child', model: 'child', tools: ['look', 'send'] },
      ],
      loop: { type: 'pipeline', stages: ['boss'] },
    });
    const counts = () => [boss.requests, child.requests, look.calls, send.calls].map(({ length }) => length);
    await approveAll(runtime, loop, await runtime.run(loop, { id: 't1' }));
    const before = await runtime.export('t1');
    expect(await runtime.replay(loop, 't1')).toMatchObject({ ok: true });
    expect(counts()).toEqual([1, 3, 1, 1]);

    for (const type of ['wait', 'question', 'decision']) {
      const fork = await runtime.fork(loop, 't1', { at: await idOf(runtime, 't1', type), id: type });
      expect(fork).toMatchObject({ status: 'waiting', questions: [{ kind: 'approval', tool: 'send' }] });
    }
    expect(counts()).toEqual([1, 3, 1, 1]);
    await runtime.answer('decision', { reject: true });
    expect(await runtime.run(loop, { id: 'decision' })).toMatchObject({ output: 'look #1, Denied' });
    expect(await runtime.export('t1')).toEqual(before);
  });

  it('that a crash cut short does nothing, until the same fork is made again', async () => {
    const world = newWorld();
    const core = await openCore(world.options());
    const runtime = runtimeOn(core);
    onTestFinished(() => runtime.close());
    const { loop, send } = office();
    await runtime.run(loop, { id: 't1' });
    const at = await idOf(runtime, 't1', 'action', 1);
    const append = core.bus.append.bind(core.bus);

    for (const stored of [1, 4]) {
      const options = { at, id: `f${stored}` };
      let left = stored;
      const spy = vi.spyOn(core.bus, 'append');
      spy.mockImplementation((...args) => (left-- > 0 ? append(...args) : Promise.reject(new Error('crash'))));
      await expect(runtime.fork(loop, 't1', options)).rejects.toThrow('crash');
      spy.mockRestore();
      await expect(runtime.run(loop, { id: options.id })).rejects.toThrow(/not fully made/);
      await expect(runtime.feedback(options.id, 'Go on')).rejects.toThrow(RefusedError);
      expect(await runtime.fork(loop, 't1', options)).toMatchObject({ output: 'look #1, send #1' });
      expect(await payloadsOf(runtime, options.id, 'action')).toHaveLength(3);
    }
    await expect(runtime.fork(loop, 't1', { at: 'start', id: 'f1' })).rejects.toThrow(/Use another id/);
    expect(send.calls).toHaveLength(1);
  });
});

describe('a fork', () => {
  it('reuses each recorded result once, also between parallel roles, and asks for any other call', async () => {
    const runtime = await openLocal();
    const send = counted('send', { ...UNGATED, effect: 'idempotent' });
    const team = (right) =>
      defineLoop({
        task: 'Send',
        tools: [send],
        models: { left: script(callTool('send', { to: 'a' }), echo), right },
        roles: ['left', 'right'].map((name) => ({ name, model: name, tools: ['send'] })),
        loop: { type: 'pipeline', stages: [['left', 'right']] },
      });
    await runtime.run(team(script('idle')), { id: 't1' });
    const both = team(script(callTool('send', { to: 'a' }), echo));
    const fork = await runtime.fork(both, 't1', { at: 'start' });

    expect(fork.questions).toMatchObject([{ kind: 'approval', tool: 'send', args: { to: 'a' } }]);
    expect(send.calls).toHaveLength(1);
    expect((await approveAll(runtime, both, fork)).output.toSorted()).toEqual(['send #1', 'send #2']);
  });

  it('of a fork can reuse what either ancestor did', async () => {
    const runtime = await openLocal();
    const send = counted('send', UNGATED);
    const sending = (...to) => solo(script(callTools(...to.map((one) => ['send', { to: one }])), echo), [send]);
    await runtime.run(sending('a'), { id: 't1' });
    await approveAll(runtime, sending('b'), await runtime.fork(sending('b'), 't1', { at: 'start', id: 'f1' }));

    for (const at of ['start', await idOf(runtime, 'f1', 'amend')]) {
      const fork = await runtime.fork(sending('a', 'b'), 'f1', { at });
      expect(fork).toMatchObject({ output: 'send #1, send #2', fork: { task_id: 'f1' } });
      expect(await runtime.replay(sending('a', 'b'), fork.task_id)).toMatchObject({ ok: true });
    }
    expect(send.calls).toHaveLength(2);
  });

  it('takes the files that a reused call wrote', async () => {
    const runtime = await openLocal();
    const run = vi.fn((_, { workspace }) => writeFileSync(join(workspace, 'got.txt'), 'got'));
    const loop = solo(script(callTool('get'), 'done'), [counted('get', { ...UNGATED, run })], {
      workspace: tempFolder({ 'a.txt': 'a' }),
    });
    await runtime.run(loop, { id: 't1' });

    expect(await runtime.fork(loop, 't1', { at: 'start' })).toMatchObject({ changed_files: ['got.txt'] });
    expect(run).toHaveBeenCalledOnce();
  });

  it('does not run a command that can act outside the task unasked, whether it is a tool or a role', async () => {
    const runtime = await openLocal();
    const outside = tempFolder();
    const rest = { workspace: tempFolder({ 'a.txt': 'a' }), sandbox: { write: [outside] } };
    const command = `echo once >> ${outside}/log; wc -l < ${outside}/log`;
    const asTool = solo(script(callTool('run_command', { command }), 'done'), [], {
      ...rest,
      role: { tools: ['run_command'] },
    });
    await runtime.run(asTool, { id: 't1' });
    await runtime.fork(asTool, 't1', { at: 'start', id: 'f1' });
    expect(await payloadsOf(runtime, 'f1', 'observation')).toMatchObject([{ reused: true }]);

    const asRole = defineLoop({
      task: 'Log',
      ...rest,
      roles: [{ name: 'program', command: ['sh', '-c', command] }],
      loop: { type: 'pipeline' },
    });
    expect(await runtime.run(asRole, { id: 't2' })).toMatchObject({ output: '2' });
    const [allowed, refused] = await Promise.all([1, 2].map(() => runtime.fork(asRole, 't2', { at: 'start' })));
    expect(allowed.questions).toMatchObject([{ kind: 'approval' }]);
    await runtime.answer(refused.task_id, { reject: true });
    expect(await runtime.run(asRole, { id: refused.task_id })).toMatchObject({ status: 'failed' });
    expect(await approveAll(runtime, asRole, allowed)).toMatchObject({ output: '3' });
  });

  it("can pin a person's answer, and nothing but an observation", async () => {
    const runtime = await openLocal();
    const loop = solo(script(callTool('ask_human', { question: 'Who?' }), echo), [], {
      role: { tools: ['ask_human'] },
    });
    await runtime.run(loop, { id: 't1' });
    await runtime.answer('t1', { text: 'clerk #7' });
    await runtime.run(loop, { id: 't1' });
    const fork = await runtime.fork(loop, 't1', { at: await idOf(runtime, 't1', 'observation'), result: 'PINNED' });

    expect(fork.output).toBe('PINNED');
    expect(await runtime.replay(loop, fork.task_id)).toMatchObject({ ok: true });
    await expect(runtime.fork(loop, 't1', { at: 'a1.1', result: 1 })).rejects.toThrow(/only an observation/);
  });

  it("has its own clock: the original's deadlines do not expire it", async () => {
    const core = await openCore({ data: tempFolder(), env: { LOG_LEVEL: 'silent' } });
    let later = 0;
    const runtime = runtimeOn({ ...core, clock: { ...core.clock, now: () => Date.now() + later } });
    onTestFinished(() => runtime.close());
    const { model, look, send } = office({});
    const loop = solo(model, [look, send], { limits: { task_timeout: '1h' }, approvals: { timeout: '1h' } });
    await approveAll(runtime, loop, await runtime.run(loop, { id: 't1' }));
    later = 86_400_000;

    for (const type of ['action', 'question']) {
      const fork = await runtime.fork(loop, 't1', { at: await idOf(runtime, 't1', type) });
      expect((await approveAll(runtime, loop, fork)).output).toMatch(/send #1$/);
    }
  });

  it('goes past the limit that stopped its original, and is refused a loop that lacks the state it is in', async () => {
    const runtime = await openLocal();
    const review = (max_rounds, pass, name = 'writer') =>
      defineLoop({
        task: 'Write',
        models: {
          writer: script(`draft ${max_rounds}`),
          checker: script(finalAnswer({ pass, findings: pass ? [] : [{ problem: 'no' }] })),
        },
        roles: [
          { name, model: 'writer' },
          { name: 'validator', model: 'checker' },
        ],
        loop: { type: 'review', max_rounds },
      });
    await runtime.run(review(1, false), { id: 't1' });
    const at = (await messagesOf(runtime, 't1')).at(-1).id;

    expect(await runtime.fork(review(2, true), 't1', { at })).toMatchObject({ status: 'succeeded', rounds: 2 });
    expect(await runtime.fork(review(1, true), 't1', { at })).toMatchObject({
      status: 'incomplete',
      usage: { model_calls: 0 },
    });
    await expect(runtime.fork(review(1, true, 'author'), 't1', { at: 'a1.1' })).rejects.toThrow(/state "writer"/);
  });
});
