/** `retry` carries a failed task on. Every model is a scripted test double. */
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { defineLoop, RefusedError } from '../../../src/index.ts';
import { callTool } from '../../../src/testing/index.ts';
import { gate } from '../../runtime/bus/harness.js';
import { messagesOf, onBothBuses, tempFolder } from '../../support/runtime.js';
import { always, hang, openHasty, resultsIn, solo, T1, tool } from './recovery/harness.js';

const EXTERNAL = { effect: 'external', needsApproval: false };
const refused = (status) => Promise.reject(Object.assign(new Error('no'), { status }));

/** Calls `send` once, and then fails with this status until it is mended. */
function sender(status) {
  const model = always((request) => {
    if (resultsIn(request).length === 0) return callTool('send');
    return model.isMended ? 'done' : refused(status);
  });
  return model;
}

/** Two roles side by side. `first` fails once `beside` has got as far as the test wants. */
function pair(beside, { tools = [], when, run, role = run && { run }, workspace } = {}) {
  const first = always(async () => (first.isMended ? 'first' : when.then(() => refused(401))));
  const other = role ?? { model: 'beside', tools: tools.map(({ name }) => name) };
  const loop = defineLoop({
    name: 'pair',
    task: 'Do both',
    workspace,
    tools,
    models: { first, ...(beside && { beside }) },
    roles: [
      { name: 'first', model: 'first' },
      { name: 'beside', ...other },
    ],
    loop: { stages: [['first', 'beside']] },
  });
  return { first, loop };
}

onBothBuses('retry', (newWorld) => {
  it.each([
    ['a wrong key', 401, 1],
    ['used-up retries', 503, 2],
  ])('goes on from the step that failed on %s, and runs nothing again', async (_, status, failedCalls) => {
    const runtime = await openHasty(newWorld());
    const [send, model] = [tool('send', undefined, EXTERNAL), sender(status)];
    const loop = solo(model, { tools: [send], limits: { max_retries: 1 } });
    expect((await runtime.run(loop, T1)).status).toBe('failed');
    await runtime.retry('t1');
    expect((await runtime.run(loop, T1)).status).toBe('failed');

    model.isMended = true;
    expect(await runtime.retry('t1')).toMatchObject({ task_id: 't1', status: 'running' });
    expect(await runtime.list({ status: 'running' })).toHaveLength(1);
    expect(await runtime.run(loop, T1)).toMatchObject({ status: 'succeeded', output: 'done' });
    expect([send.calls.length, model.requests.length]).toEqual([1, 2 + 2 * failedCalls]);
    expect((await runtime.replay(loop, 't1')).divergence).toBeNull();
  });

  it('resumes the work that the failure revoked, and asks about a call that it cut off', async () => {
    const runtime = await newWorld().open();
    const reached = gate();
    const send = tool('send', undefined, EXTERNAL);
    const slow = tool(
      'slow',
      (_, { signal }) => {
        reached.open();
        return hang(signal);
      },
      EXTERNAL,
    );
    const beside = always((request) => [callTool('send'), callTool('slow'), 'beside'][resultsIn(request).length]);
    const { first, loop } = pair(beside, { tools: [send, slow], when: reached.passed });
    expect((await runtime.run(loop, T1)).status).toBe('failed');

    first.isMended = true;
    await runtime.retry('t1');
    expect((await runtime.run(loop, T1)).questions).toMatchObject([{ kind: 'unknown_outcome', tool: 'slow' }]);
    await runtime.answer('t1', { text: 'it went out' });
    expect(await runtime.run(loop, T1)).toMatchObject({ status: 'succeeded', output: ['first', 'beside'] });
    expect([send.calls.length, slow.calls.length, beside.requests.length]).toEqual([1, 1, 3]);
  });

  it('asks again a question that the failure closed', async () => {
    const runtime = await newWorld().open();
    const asked = gate();
    const send = tool('send', undefined, { effect: 'external' });
    const beside = always((request) => (resultsIn(request).length === 0 ? callTool('send') : 'beside'));
    const { first, loop } = pair(beside, { tools: [send], when: asked.passed });
    await runtime.serve(loop);
    await runtime.submit(loop, T1);
    await expect.poll(() => messagesOf(runtime, 't1', 'question')).toHaveLength(1);
    asked.open();
    await expect.poll(async () => (await runtime.show('t1')).status).toBe('failed');

    first.isMended = true;
    await runtime.retry('t1');
    expect((await runtime.wait('t1')).questions).toMatchObject([{ kind: 'approval', tool: 'send' }]);
    await runtime.answer('t1', { approve: true });
    expect((await runtime.wait('t1')).status).toBe('succeeded');
    expect([send.calls.length, beside.requests.length]).toEqual([1, 2]);
  });

  it('starts an assignment that was revoked before any worker took it', async () => {
    const runtime = await newWorld().open();
    let runs = 0;
    const { first, loop } = pair(undefined, { when: Promise.resolve(), run: () => `run ${++runs}` });
    await runtime.serve(loop, { roles: ['supervisor', 'first'] });
    expect((await runtime.submit(loop, { ...T1, wait: true })).status).toBe('failed');
    first.isMended = true;
    await runtime.retry('t1');
    await runtime.serve(loop, { roles: ['beside'] });
    expect((await runtime.wait('t1')).output).toEqual(['first', 'run 1']);
    expect(await runtime.dead()).toEqual([]);
  });

  it('takes a result that came after the failure, and does not work for it again', async () => {
    const runtime = await newWorld().open();
    const [started, release] = [gate(), gate()];
    let runs = 0;
    const run = () => {
      started.open();
      return release.passed.then(() => `run ${++runs}`);
    };
    const { first, loop } = pair(undefined, { when: started.passed, run });
    const supervisor = await runtime.serve(loop, { roles: ['supervisor'] });
    await runtime.submit(loop, T1);
    await expect.poll(() => messagesOf(runtime, 't1', 'assignment')).toHaveLength(2);
    await supervisor.stop();
    await runtime.serve(loop, { roles: ['first', 'beside'] });
    await expect.poll(() => messagesOf(runtime, 't1', 'trouble')).toHaveLength(1);
    release.open();
    await expect.poll(() => messagesOf(runtime, 't1', 'result')).toHaveLength(1);
    await runtime.serve(loop, { roles: ['supervisor'] });
    expect((await runtime.wait('t1')).status).toBe('failed');
    await expect.poll(() => runtime.dead()).toHaveLength(1);

    first.isMended = true;
    await runtime.retry('t1');
    expect((await runtime.wait('t1')).output).toEqual(['first', 'run 1']);
  });

  it('resumes every item when all of them were given up', async () => {
    const runtime = await newWorld().open();
    const [send, model] = [tool('send', undefined, EXTERNAL), sender(401)];
    const stages = [{ role: 'worker', for_each: 'input.items', on_error: 'continue' }];
    const loop = solo(model, { tools: [send], loop: { stages } });
    expect((await runtime.run(loop, { ...T1, input: { items: [1, 2, 3] } })).status).toBe('failed');
    model.isMended = true;
    await runtime.retry('t1');
    expect([(await runtime.run(loop, T1)).output, send.calls.length]).toEqual([['done', 'done', 'done'], 3]);
  });

  it('carries on all the parallel work that failed together, at the first try', async () => {
    const runtime = await newWorld().open();
    const [send, model] = [tool('send', undefined, EXTERNAL), sender(401)];
    const loop = solo(model, { tools: [send], loop: { stages: [{ role: 'worker', for_each: 'input.items' }] } });
    const supervisor = await runtime.serve(loop, { roles: ['supervisor'] });
    await runtime.submit(loop, { ...T1, input: { items: [1, 2, 3] } });
    await expect.poll(() => messagesOf(runtime, 't1', 'assignment')).toHaveLength(3);
    await supervisor.stop();
    await runtime.serve(loop, { roles: ['worker'] });
    await expect.poll(() => messagesOf(runtime, 't1', 'trouble')).toHaveLength(3);
    await runtime.serve(loop, { roles: ['supervisor'] });
    expect((await runtime.wait('t1')).status).toBe('failed');

    model.isMended = true;
    await runtime.retry('t1');
    expect([(await runtime.wait('t1')).output, send.calls.length]).toEqual([['done', 'done', 'done'], 3]);
    const [{ id: at }] = (await messagesOf(runtime, 't1', 'result')).slice(-1);
    expect((await runtime.fork(loop, 't1', { at })).status).toBe('succeeded');
  });

  it('asks before it runs a command again that the failure cut off, and that can act outside', async () => {
    const runtime = await newWorld().open({ sandbox: false });
    const log = join(tempFolder(), 'log');
    const started = expect.poll(() => existsSync(log)).toBe(true);
    const beside = { command: ['sh', '-c', `echo sent >> ${log}; sleep 60`], sandbox: { network: true } };
    const { first, loop } = pair(undefined, { when: started.then(() => {}), role: beside, workspace: tempFolder() });
    expect((await runtime.run(loop, T1)).status).toBe('failed');
    first.isMended = true;
    await runtime.retry('t1');
    expect((await runtime.run(loop, T1)).questions).toMatchObject([{ kind: 'unknown_outcome' }]);
    expect(readFileSync(log, 'utf8')).toBe('sent\n');
  });

  it('is refused for a task that has not failed, or whose flow chose to fail', async () => {
    const runtime = await newWorld().open();
    await runtime.run(solo(['done']), T1);
    await expect(runtime.retry('t1')).rejects.toThrow(/Only a failed task.*succeeded/);
    const states = { work: { role: 'worker', next: 'failed' } };
    await runtime.run(solo(['done'], { loop: { type: 'machine', initial: 'work', states } }), { id: 't2' });
    await expect(runtime.retry('t2')).rejects.toThrow(RefusedError);
    expect((await runtime.show('t2')).status).toBe('failed');
  });
});
