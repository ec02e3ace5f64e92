/** Workers whose loop files differ from a task's. Every model is a scripted test double. */
import { expect, it } from 'vitest';
import { z } from 'zod';
import { defineLoop } from '../../../src/index.ts';
import { openCore } from '../../../src/runtime/core/open.ts';
import { callTool } from '../../../src/testing/index.ts';
import { always, hang, resultsIn, solo, T1, tool } from '../../actors/supervisor/recovery/harness.js';
import { messagesOf, onBothBuses, textOf } from '../../support/runtime.js';
import { gate } from '../bus/harness.js';

const EXTERNAL = { effect: 'external', needsApproval: false };
const GATED = { effect: 'external' };
const limits = { lease: '500ms' };

/** Calls each tool that it is offered until one call to it has succeeded, and then answers. */
const diligent = () =>
  always((request) => {
    const done = resultsIn(request).filter((result) => result.startsWith('status: success')).length;
    const next = request.tools.slice(0, -2)[done]?.function;
    return next ? callTool(next.name, next.parameters.properties.euros ? { euros: 9 } : { cents: 900 }) : 'done';
  });

/** One version of the loop: it pays, and then calls the tool of this name. */
function version(name, { pay, ...more } = {}) {
  const tools = [pay ?? tool('pay', undefined, EXTERNAL), tool(name, undefined, EXTERNAL)];
  return { tools, loop: solo(diligent(), { tools, limits, ...more }) };
}

/** A task that has paid under `before`, and whose worker was then replaced by one with `after`. */
async function stranded(runtime, before, after) {
  await runtime.run(before.loop, { ...T1, breaks: ['tool:notify'] });
  await runtime.serve(after.loop);
  await runtime.continue('t1');
  return runtime.wait('t1');
}

onBothBuses('a deploy', (newWorld) => {
  it('leaves a task to the worker that fits it, however long that one is busy', async () => {
    const world = newWorld();
    const [old, fresh, operator] = [await world.open(), await world.open(), await world.open()];
    const busy = gate();
    const pay = tool('pay', () => busy.passed, EXTERNAL);
    const [before, after] = [version('notify', { pay }), version('tell')];
    await old.serve(before.loop, { concurrency: 1 });
    await operator.submit(before.loop, { id: 'first' });
    await expect.poll(() => pay.calls.length).toBe(1);
    await fresh.serve(after.loop, { roles: ['worker'] });
    await operator.submit(before.loop, { id: 'second' });
    const rollCalls = [];
    const { bus, close } = await openCore(world.options());
    await bus.listen('workers.solo', (hint) => rollCalls.push(hint));
    await expect.poll(() => rollCalls.filter((hint) => hint.includes('fits')).length).toBeGreaterThan(1);
    await close();
    busy.open();
    for (const id of ['first', 'second']) expect((await operator.wait(id)).status).toBe('succeeded');
    expect([before.tools[1].calls.length, after.tools[0].calls.length]).toEqual([2, 0]);
  });

  it('asks when no worker fits, and approving carries the task on under the current file', async () => {
    const runtime = await newWorld().open();
    const [before, after] = [version('notify'), version('tell')];
    const { status, questions } = await stranded(runtime, before, after);
    expect({ status, questions }).toMatchObject({
      status: 'waiting',
      questions: [{ kind: 'mismatch', text: expect.stringContaining('"notify"') }],
    });
    await runtime.answer('t1', { approve: true });
    expect(await runtime.wait('t1')).toMatchObject({ status: 'succeeded', definition: after.loop.definition.hash });
    expect([...before.tools, ...after.tools].map(({ calls }) => calls.length)).toEqual([1, 0, 0, 1]);
  });

  it('fails the task when a person rejects, and a retry under the earlier file finishes it', async () => {
    const world = newWorld();
    const runtime = await world.open();
    const before = version('notify');
    await stranded(runtime, before, version('tell'));
    expect((await runtime.answer('t1', { reject: true })).status).toBe('failed');
    await runtime.close();
    const later = await world.open();
    await later.retry('t1');
    expect((await later.run(before.loop, T1)).status).toBe('succeeded');
    expect(before.tools.map(({ calls }) => calls.length)).toEqual([1, 1]);
  });

  it('fails the task at once where the file sets on_exhausted: abort', async () => {
    const more = { supervisor: { on_exhausted: 'abort' } };
    expect(await stranded(await newWorld().open(), version('notify', more), version('tell', more))).toMatchObject({
      status: 'failed',
      reason: expect.stringContaining('definition_mismatch'),
    });
  });

  it('keeps the lower limits that the task was submitted with, and asks whatever strategies are allowed', async () => {
    const runtime = await newWorld().open();
    const more = { supervisor: { strategies: ['abort'] } };
    await runtime.submit(version('notify', { ...more, limits: { max_task_steps: 2 } }).loop, {
      ...T1,
      breaks: ['tool:notify'],
    });
    await runtime.run(version('notify', more).loop, T1);
    await runtime.continue('t1');
    await runtime.run(version('tell', more).loop, T1);
    await runtime.serve(version('tell', more).loop);
    await runtime.answer('t1', { approve: true });
    expect((await runtime.wait('t1')).reason).toContain('limits.max_task_steps (now 2)');
  });

  it("asks once for all of a task's assignments", async () => {
    const runtime = await newWorld().open();
    const more = { loop: { stages: [{ role: 'worker', for_each: 'input.items' }] } };
    const [before, after] = [version('notify', more), version('tell', more)];
    await runtime.run(before.loop, { ...T1, input: { items: [1, 2, 3] }, breaks: ['tool:notify'] });
    await runtime.continue('t1');
    expect((await runtime.run(after.loop, T1)).questions).toMatchObject([{ kind: 'mismatch' }]);
    await runtime.answer('t1', { approve: true });
    expect((await runtime.run(after.loop, T1)).status).toBe('succeeded');
    expect([...before.tools, ...after.tools].map(({ calls }) => calls.length)).toEqual([3, 0, 0, 3]);
  });

  it('says that nobody serves a role that was renamed: in show, in list and while waiting', async () => {
    const notices = [];
    const runtime = await newWorld().open({ notify: (text) => notices.push(text) });
    const named = (name) => defineLoop({ name: 'team', task: 'Go', roles: [{ name, run: () => 'done' }] });
    const supervisor = await runtime.serve(named('writer'), { roles: ['supervisor'] });
    await runtime.submit(named('writer'), T1);
    await expect.poll(() => messagesOf(runtime, 't1', 'assignment')).toHaveLength(1);
    await supervisor.stop();
    await runtime.serve(named('author'));
    const unserved = /"writer", which nobody serves for the loop "team"/;
    const waiting = runtime.wait('t1');
    await expect.poll(() => notices.join()).toMatch(unserved);
    expect((await runtime.show('t1')).reason).toMatch(unserved);
    expect((await runtime.list())[0].reason).toMatch(unserved);
    await runtime.serve(named('writer'), { roles: ['writer'] });
    expect((await waiting).status).toBe('succeeded');
  });

  it('says in list that nobody serves a loop to which a task was published', async () => {
    const [world, notices] = [newWorld(), []];
    const runtime = await world.open({ notify: (text) => notices.push(text) });
    const { bus, close } = await openCore(world.options());
    await bus.send([{ kind: 'mail', mailbox: { kind: 'submit', loop: 'tpyo' }, data: 'Do it' }]).finally(close);
    expect([await runtime.list(), notices]).toEqual([[], ['1 task waits for the loop "tpyo", which nobody serves.']]);
  });
});

onBothBuses('an approval', (newWorld) => {
  const refund = (more) => tool('refund', undefined, { ...GATED, parameters: z.object({ cents: z.int() }), ...more });
  async function approvedAfter(change) {
    const runtime = await newWorld().open();
    await runtime.run(solo(diligent(), { tools: [refund()] }), T1);
    await runtime.answer('t1', { approve: true });
    const changed = refund(change);
    const loop = solo(diligent(), { tools: [changed] });
    return { runtime, changed, loop, outcome: await runtime.run(loop, T1) };
  }

  it.each([
    ['its description', { description: 'Charges the card' }, { cents: 900 }],
    ['its arguments', { parameters: z.object({ euros: z.int() }) }, { euros: 9 }],
    ['a default', { parameters: z.object({ cents: z.int(), fee: z.int().default(50) }) }, { cents: 900 }],
    ['its need for approval too', { description: 'Charges the card', needsApproval: false }, { cents: 900 }],
  ])('is asked for again when the tool has changed %s', async (_, change, args) => {
    const { runtime, changed, loop, outcome } = await approvedAfter(change);
    expect([outcome.questions, changed.calls]).toMatchObject([[{ kind: 'approval', tool: 'refund', args }], []]);
    await runtime.answer('t1', { approve: true });
    expect([(await runtime.run(loop, T1)).status, changed.calls.length]).toEqual(['succeeded', 1]);
  });

  it('stands when the tool is the same', async () => {
    const { changed, outcome } = await approvedAfter({});
    expect([outcome.status, changed.calls]).toEqual(['succeeded', [{ cents: 900 }]]);
  });

  it("shows the approver's remark to the model", async () => {
    const runtime = await newWorld().open();
    const model = diligent();
    const loop = solo(model, { tools: [refund()] });
    await runtime.run(loop, T1);
    await runtime.answer('t1', { approve: true, text: 'Mention the voucher' });
    await runtime.run(loop, T1);
    expect(textOf(model.requests.at(-1))).toMatch(/approved your call to refund, and said: Mention the voucher/);
  });
});

onBothBuses('an external tool that passes its timeout', (newWorld) => {
  it('has an unknown outcome, and runs again only if a person says so, under the same key', async () => {
    const runtime = await newWorld().open();
    const keys = [];
    const run = (_, { signal, idempotencyKey }) => (keys.push(idempotencyKey) === 1 ? hang(signal) : 'sent');
    const loop = solo(diligent(), { tools: [tool('send', run, { ...EXTERNAL, timeout: '50ms' })] });
    expect((await runtime.run(loop, T1)).questions).toMatchObject([
      { kind: 'unknown_outcome', tool: 'send', text: expect.stringContaining('timed out after 50ms') },
    ]);
    await runtime.answer('t1', { approve: true });
    expect(await runtime.run(loop, T1)).toMatchObject({ status: 'succeeded', usage: { tool_calls: 2 } });
    expect(keys).toEqual(['t1/a1-1-0', 't1/a1-1-0']);
  });
});
