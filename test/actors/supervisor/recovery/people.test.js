import { execFile } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { describe, expect, it } from 'vitest';
import { callTool, callTools, scriptedModel } from '../../../../src/testing/index.ts';
import { BUNDLED_MAIN } from '../../../support/bundle.js';
import { onBothBuses, payloadsOf, tempFolder } from '../../../support/runtime.js';
import {
  advice,
  always,
  decisionsOf,
  endpoint,
  HELP,
  hang,
  httpError,
  mcpServer,
  resultsIn,
  solo,
  T1,
  tool,
} from './harness.js';

const gated = (name = 'send') => tool(name, ({ to }) => `sent to ${to}`, { effect: 'external' });
const handTo = (next_agent_id) => callTool('handoff', { next_agent_id, handover_context: 'over to you' });
const hasExpired = ({ expires_at }) => expect.poll(() => Date.now()).toBeGreaterThan(Date.parse(expires_at));

/** `worker` hands to `child`, which hands to `grandchild`. They share one script. */
function family(model, tools) {
  const holding = { model: 'main', tools: tools.map(({ name }) => name) };
  const roles = [
    { name: 'child', ...holding, handoff: ['grandchild'] },
    { name: 'grandchild', ...holding },
  ];
  return solo(model, { tools, role: { handoff: ['child'] }, roles });
}

onBothBuses('approvals, with scripted models', (newWorld) => {
  it('gives parallel approvals an id each, and their results in call order', async () => {
    const runtime = await newWorld().open();
    const send = gated();
    const model = scriptedModel([
      callTools(['send', { to: 'a' }], ['send', { to: 'a' }], ['send', { to: 'b' }]),
      'done',
    ]);
    const loop = solo(model, { tools: [send] });
    const { questions } = await runtime.run(loop, T1);
    const [first, second, third] = questions.map(({ id }) => id);

    expect(questions).toMatchObject(['a', 'a', 'b'].map((to) => ({ kind: 'approval', tool: 'send', args: { to } })));
    await expect(runtime.answer('t1', { approve: true })).rejects.toThrow(/3 questions are open/);
    await runtime.answer('t1', { question: third, approve: true });
    await runtime.answer('t1', { question: first, reject: true, text: 'once is enough' });
    await runtime.answer('t1', { question: second, approve: true });
    expect(await runtime.run(loop, T1)).toMatchObject({ status: 'succeeded' });
    expect(send.calls).toEqual([{ to: 'a' }, { to: 'b' }]);
    expect(resultsIn(model.requests[1]).join()).toMatch(/Denied.*once is enough[\s\S]*sent to a[\s\S]*sent to b/);
  });

  it('does not let one answer complete the whole join', async () => {
    const runtime = await newWorld().open();
    const send = gated();
    const model = scriptedModel([callTool('send'), 'done'], { per: 'assignment' });
    const roles = [{ name: 'other', model: 'main', tools: ['send'] }];
    const loop = solo(model, { tools: [send], roles, loop: { stages: [['worker', 'other']] } });
    const [one, other] = (await runtime.run(loop, T1)).questions;

    await runtime.answer('t1', { question: one.id, approve: true });
    expect(await runtime.run(loop, T1)).toMatchObject({ status: 'waiting', questions: [other] });
    expect(send.calls).toHaveLength(1);
  });

  it("runs no denied tool, be it local or a child's, and tells the model", async () => {
    const runtime = await newWorld().open();
    const send = gated();
    const model = scriptedModel([callTool('send'), handTo('child'), callTool('send'), 'done']);
    const loop = family(model, [send]);
    while ((await runtime.run(loop, T1)).status === 'waiting') await runtime.answer('t1', { reject: true });

    expect(send.calls).toEqual([]);
    expect([1, 3].flatMap((n) => resultsIn(model.requests[n]))).toEqual(
      Array(2).fill(expect.stringContaining('Denied')),
    );
  });

  it('runs an MCP tool when it is approved, and not when it is denied', async () => {
    const runtime = await newWorld().open();
    const CALLS = join(tempFolder(), 'calls');
    const loop = solo([callTool('post_send'), callTool('post_send'), 'done'], {
      mcp: { post: mcpServer({ CALLS }) },
      role: { tools: ['post.*'] },
    });
    expect(await runtime.run(loop, T1)).toMatchObject({ questions: [{ tool: 'post.send' }] });
    await runtime.answer('t1', { reject: true });
    await runtime.run(loop, T1);
    expect(existsSync(CALLS)).toBe(false);
    await runtime.answer('t1', { approve: true });
    expect(await runtime.run(loop, T1)).toMatchObject({ status: 'succeeded' });
    expect(readFileSync(CALLS, 'utf8')).toBe('sent\n');
  });

  it("lists a grandchild's approval once after a restart, and repeats no finished work", async () => {
    const world = newWorld();
    const [send, note] = [gated(), tool('note', undefined, { effect: 'external', needsApproval: false })];
    const model = scriptedModel([handTo('child'), handTo('grandchild'), callTool('note'), callTool('send'), 'done']);
    const first = await world.open();
    await first.run(family(model, [send, note]), T1);
    await first.close();

    const second = await world.open();
    const loop = family(model, [send, note]);
    expect((await second.run(loop, T1)).questions).toMatchObject([{ text: 'May grandchild call send?' }]);
    await second.answer('t1', { approve: true });
    expect(await second.run(loop, T1)).toMatchObject({ status: 'succeeded' });
    expect([send.calls.length, note.calls.length, model.requests.length]).toEqual([1, 1, 5]);
  });

  it("resumes with the request that an uninterrupted run makes, the provider's own fields included", async () => {
    const world = newWorld();
    const [call] = callTool('send', { to: 'a' }).tool_calls;
    const reply = {
      reasoning_content: 'hm',
      tool_calls: [{ ...call, extra_content: { google: { thought_signature: 'x1' } } }],
    };
    const server = await endpoint(scriptedModel([reply, 'done'], { per: 'assignment' }));
    const first = await world.open();
    await first.run(solo(server.config, { tools: [gated()], approvals: { allow: ['send'] } }));
    await first.run(solo(server.config, { tools: [gated()] }), T1);
    await first.close();

    const second = await world.open();
    await second.answer('t1', { approve: true });
    await second.run(solo(server.config, { tools: [gated()] }), T1);
    expect(server.requests[3]).toEqual(server.requests[1]);
    expect(JSON.stringify(server.requests[3])).toContain('"thought_signature":"x1"');
  });

  it('accepts an answer given the instant that the webhook announces the question', async () => {
    const world = newWorld();
    const [runtime, user] = [await world.open(), await world.open()];
    const hook = await endpoint(async ({ task_id, question }) => {
      await user.answer(task_id, { question: question.id, approve: true });
      return { status: 200 };
    });
    const loop = solo([callTool('send', { to: 'a' }), 'done'], { tools: [gated()], approvals: { notify: hook.url } });
    await runtime.serve(loop);
    await runtime.submit(loop, T1);

    await expect.poll(() => user.show('t1')).toMatchObject({ status: 'succeeded' });
    expect(hook.requests).toMatchObject([{ task_id: 't1', question: { tool: 'send', args: { to: 'a' } } }]);
  });

  it('lets exactly one of two rival answers stand, and tells the loser which', async () => {
    const world = newWorld();
    const [one, other] = [await world.open(), await world.open()];
    const send = gated();
    const loop = solo([callTool('send'), 'done'], { tools: [send] });
    await one.run(loop, T1);
    const [yes, no] = await Promise.allSettled([
      one.answer('t1', { approve: true }),
      other.answer('t1', { reject: true }),
    ]);

    const isApproved = yes.status === 'fulfilled';
    expect((isApproved ? no : yes).reason.message).toContain(isApproved ? 'already approved' : 'already rejected');
    await one.run(loop, T1);
    expect(send.calls).toHaveLength(Number(isApproved));
  });

  it('ends at once when a question with a long timeout is answered', async () => {
    const runtime = await newWorld().open();
    const loop = solo([callTool('send'), 'done'], { tools: [gated()], approvals: { timeout: '7d' } });
    expect((await runtime.run(loop, T1)).questions[0].expires_at).toBeDefined();
    await runtime.answer('t1', { approve: true });
    expect(await runtime.run(loop, T1)).toMatchObject({ status: 'succeeded', questions: [] });
  });

  it('denies a call whose question expired while no process ran, and refuses the late answer', async () => {
    const world = newWorld();
    const send = gated();
    const model = scriptedModel([callTool('send'), 'done']);
    const loop = solo(model, { tools: [send], approvals: { timeout: '400ms' } });
    const first = await world.open();
    await first.run(loop, T1);
    await first.close();

    const second = await world.open();
    await hasExpired((await payloadsOf(second, 't1', 'question'))[0]);
    await expect(second.answer('t1', { approve: true })).rejects.toThrow(/expired/);
    expect(await second.run(loop, T1)).toMatchObject({ status: 'succeeded' });
    expect([send.calls, resultsIn(model.requests[1])]).toEqual([[], [expect.stringContaining('in time')]]);
  });

  it('closes open questions on cancel', async () => {
    const runtime = await newWorld().open();
    const send = gated();
    const loop = solo([callTool('send')], { tools: [send] });
    await runtime.run(loop, T1);
    expect(await runtime.cancel('t1')).toMatchObject({ status: 'cancelled', questions: [] });
    await expect(runtime.answer('t1', { approve: true })).rejects.toThrow(/already rejected/);
    expect([(await runtime.run(loop, T1)).status, send.calls]).toEqual(['cancelled', []]);
  });
});

onBothBuses('other questions, with scripted models', (newWorld) => {
  it("gives ask_human a person's text", async () => {
    const runtime = await newWorld().open();
    const model = scriptedModel([callTool('ask_human', { question: 'Which unit?' }), 'done']);
    const loop = solo(model, { role: { tools: ['ask_human'] } });
    expect(await runtime.run(loop, T1)).toMatchObject({ questions: [{ kind: 'ask', text: 'Which unit?' }] });
    await runtime.answer('t1', { text: 'Furlongs' });
    await runtime.run(loop, T1);
    expect(resultsIn(model.requests[1])[0]).toContain('Furlongs');
  });

  it('ends a task whose recovery question nobody answers, and says so', async () => {
    const runtime = await newWorld().open();
    const loop = solo([HELP], { analyst: always(advice('human')), approvals: { timeout: '50ms' } });
    await runtime.serve(loop);
    await runtime.submit(loop, T1);
    await expect
      .poll(() => runtime.show('t1'))
      .toMatchObject({ status: 'failed', reason: expect.stringContaining('Nobody answered') });
    expect(await decisionsOf(runtime)).toContain('need_reflection abort rules');
  });

  it('asks about an external call that was cut off, and takes its result as text', async () => {
    const world = newWorld();
    const pay = tool('pay', (_, { signal }) => hang(signal), { effect: 'external', needsApproval: false });
    const model = scriptedModel([callTool('pay'), 'done']);
    const loop = solo(model, { tools: [pay] });
    const first = await world.open();
    const stopped = first.run(loop, T1).catch((error) => error);
    await expect.poll(() => pay.calls).toHaveLength(1);
    await first.close();
    await stopped;

    const second = await world.open();
    expect(await second.run(loop, T1)).toMatchObject({ questions: [{ kind: 'unknown_outcome', tool: 'pay' }] });
    await second.answer('t1', { text: 'receipt 7' });
    await second.run(loop, T1);
    expect([pay.calls.length, resultsIn(model.requests[1])[0]]).toEqual([1, expect.stringContaining('receipt 7')]);
  });

  it('calls the webhook again after a 503, even while closing', async () => {
    const runtime = await newWorld().open();
    const hook = await endpoint(scriptedModel([httpError(503, 'busy'), { status: 200 }]));
    await runtime.run(solo([callTool('send')], { tools: [gated()], approvals: { notify: hook.url } }), T1);
    await runtime.close();
    expect(hook.requests).toHaveLength(2);
  });
});

describe('the command, with a scripted model', () => {
  it('tells a webhook that never answers, once, and still exits 4', async () => {
    const model = await endpoint(() => callTool('ask_human', { question: 'Which unit?' }));
    const hook = await endpoint((_, { signal }) => hang(signal));
    const loop = {
      task: 'Measure it',
      models: { main: model.config },
      roles: [{ name: 'worker', model: 'main', tools: ['ask_human'] }],
      approvals: { notify: hook.url },
    };
    const cwd = tempFolder({ 'loop.yaml': JSON.stringify(loop) });
    const run = promisify(execFile)(process.execPath, [BUNDLED_MAIN, 'run', 'loop.yaml'], {
      cwd,
      env: {},
    });

    await expect(run).rejects.toMatchObject({ code: 4, stderr: expect.stringContaining('the webhook was not told') });
    expect(hook.requests).toMatchObject([{ text: expect.stringContaining('Which unit?') }]);
  });
});
