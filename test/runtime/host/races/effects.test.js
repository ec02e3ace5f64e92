import { expect, it } from 'vitest';
import { callTool, scriptedModel } from '../../../../src/testing/index.ts';
import { messagesOf, onBothBuses, payloadsOf, tempFolder } from '../../../support/runtime.js';
import { gate, overloaded, pipeline, reaches, script, serving, start, takes, tool, until } from './harness.js';

const handOver = (role) => callTool('handoff', { next_agent_id: role, handover_context: 'yours' });

onBothBuses('work is not repeated', (newWorld) => {
  it('when a child that has acted waits for approval across a restart', async () => {
    const world = newWorld();
    const [send, pay] = [tool('send', 'external'), tool('pay', 'external', undefined, { needsApproval: true })];
    const models = { parent: script(handOver('child')), child: script(callTool('send'), callTool('pay'), 'paid') };
    const loop = pipeline(models, [send, pay], { stages: ['parent'], roles: { parent: { handoff: ['child'] } } });
    const first = await serving(world, loop);
    await first.submit(loop, { id: 't1', wait: true });
    await first.crash();
    const second = await serving(world, loop);
    await second.answer('t1', { approve: true });

    await reaches(second, 'succeeded');
    expect([send.runs, pay.runs, models.parent.requests, models.child.requests].map((some) => some.length)).toEqual([
      1, 1, 1, 3,
    ]);
  });

  it('when a tool outlasts its lease several times, with jobs queued behind busy workers', async () => {
    const world = newWorld();
    const slow = gate();
    const send = tool('send', 'external', () => slow.passed);
    const loop = pipeline({ writer: script(callTool('send'), 'sent') }, [send], { limits: { lease: '1500ms' } });
    const client = await serving(world, loop, { concurrency: 1 });
    const ids = ['t1', 't2', 't3', 't4'];
    await serving(world, loop, { concurrency: 1 });
    for (const id of ids) await client.submit(loop, { id });
    await expect.poll(() => send.runs).toHaveLength(2);
    await until(Date.now() + 3200);
    slow.open('sent');

    for (const id of ids) await reaches(client, 'succeeded', id);
    expect(send.runs.map(({ taskId }) => taskId).sort()).toEqual(ids);
    for (const id of ids) expect(await messagesOf(client, id, 'claim')).toEqual([]);
  });

  it('when the model call after a tool fails: only that call is made again', async () => {
    const send = tool('send', 'external');
    const writer = scriptedModel([callTool('send'), overloaded, 'sent']);
    const outcome = await (await start(newWorld())).run(pipeline({ writer }, [send]));

    expect(outcome).toMatchObject({ status: 'succeeded', output: 'sent' });
    expect(writer.requests[2]).toEqual(writer.requests[1]);
    expect(send.runs).toHaveLength(1);
  });

  async function dieBeforeRecording(effect) {
    const world = newWorld();
    const act = tool('act', effect);
    const loop = pipeline({ writer: script(callTool('act'), 'acted') }, [act]);
    const [first, second] = [await serving(world, loop), await start(world)];
    const crashed = first.at('before', takes('observation'), first.crash);
    await second.submit(loop, { id: 't1' });
    await crashed;
    await second.serve(loop);
    return { runs: act.runs, outcome: await second.wait('t1') };
  }

  it('unless it is idempotent and was never recorded: then it runs again with the same key', async () => {
    const { runs, outcome } = await dieBeforeRecording('idempotent');
    expect(outcome.status).toBe('succeeded');
    expect(runs.map(({ idempotencyKey }) => idempotencyKey)).toEqual(['t1/a1-1-0', 't1/a1-1-0']);
  });

  it('when an external effect was never recorded: its outcome is unknown, and a person is asked', async () => {
    const { runs, outcome } = await dieBeforeRecording('external');
    expect(outcome).toMatchObject({ status: 'waiting', questions: [{ kind: 'unknown_outcome', tool: 'act' }] });
    expect(runs).toHaveLength(1);
  });

  it.each([
    ['approve', 1],
    ['reject', 0],
  ])('when two answer at once, %s against approve: one wins, and the other is told who', async (verb, runs) => {
    const world = newWorld();
    const send = tool('send', 'external', undefined, { needsApproval: true });
    const loop = pipeline({ writer: script(callTool('send'), 'over') }, [send]);
    const [server, winner, loser] = [await start(world), await start(world), await start(world)];
    const service = await server.serve(loop);
    await server.submit(loop, { id: 't1', wait: true });
    await service.stop();
    // The loser has seen the question open and mailed its answer, and is about to append it.
    void loser.at('before', takes('answer'), () => winner.answer('t1', { [verb]: true, by: 'the winner' }));
    await expect(loser.answer('t1', { approve: true })).rejects.toThrow(/already \w+ by the winner, and that decision/);
    await server.serve(loop);

    await reaches(server, 'succeeded');
    expect(await payloadsOf(server, 't1', 'decision')).toMatchObject([{ decision: verb, by: 'the winner' }]);
    expect(send.runs).toHaveLength(runs);
  });

  it('when two runs raise a limit at once: both get the outcome', async () => {
    const world = newWorld();
    const writer = script(callTool('look'), 'seen');
    const loopWith = (max_task_steps) => pipeline({ writer }, [tool('look', 'read')], { limits: { max_task_steps } });
    const [first, second] = [await start(world), await start(world)];
    expect(await first.run(loopWith(1), { id: 't1' })).toMatchObject({ status: 'incomplete' });
    const outcomes = await Promise.all([first, second].map((runtime) => runtime.run(loopWith(5), { id: 't1' })));

    expect(outcomes).toMatchObject([{ status: 'succeeded' }, { status: 'succeeded' }]);
    expect(writer.requests).toHaveLength(2);
  });

  it('when a quick branch wakes the task beside a slow one', async () => {
    const slow = gate();
    const models = { quick: script(handOver('next')), next: script('quick'), slow: script(() => slow.passed) };
    const loop = pipeline(models, [], { stages: [['quick', 'slow']], roles: { quick: { handoff: ['next'] } } });
    const runtime = await start(newWorld());
    const isNexts = (record) => takes('result')(record) && record.input.from === 'next';
    void runtime.at('after', isNexts, () => slow.open('slow'));

    expect(await runtime.run(loop)).toMatchObject({ status: 'succeeded', output: ['quick', 'slow'] });
    expect(models.slow.requests).toHaveLength(1);
  });

  it('when a supervisor dies in the merge of parallel edits to one file', async () => {
    const world = newWorld();
    const workspace = tempFolder({ 'a.txt': '1\n2\n3\n4\n5\n' });
    const edit = (content) => script(callTool('write_file', { path: 'a.txt', content }), 'edited');
    const models = { top: edit('one\n2\n3\n4\n5\n'), bottom: edit('1\n2\n3\n4\nfive\n') };
    const loop = pipeline(models, ['write_file'], { stages: [['top', 'bottom']], workspace });
    const [first, second] = [await serving(world, loop), await start(world)];
    const crashed = first.at('before', takes('merge'), first.crash);
    await second.submit(loop, { id: 't1' });
    await crashed;
    await second.serve(loop);

    await reaches(second, 'succeeded');
    expect(String(await second.diff('t1'))).toMatch(/\+one[\s\S]*\+five/);
    expect([models.top.requests.length, models.bottom.requests.length]).toEqual([2, 2]);
  });
});

onBothBuses('parallel workers on two machines', (newWorld) => {
  const NAMES = ['one', 'two', 'three'];

  async function run(modelOf, tools, more) {
    const world = newWorld();
    const models = Object.fromEntries(NAMES.map((name) => [name, modelOf(name)]));
    const loop = pipeline(models, tools, { stages: [NAMES], ...more });
    const [client] = [await serving(world, loop), await serving(world, loop)];
    return { client, models, outcome: await client.submit(loop, { id: 't1', wait: true }) };
  }

  it('cannot overwrite one key: one write lands, and the others hear of the conflict', async () => {
    const write = (value) => script(callTool('write_blackboard', { key: 'owner', value }), 'tried');
    const { client } = await run(write, ['write_blackboard']);
    const results = await payloadsOf(client, 't1', 'observation');
    expect(results.filter(({ error_message }) => error_message?.startsWith('Conflict'))).toHaveLength(2);
    expect(await payloadsOf(client, 't1', 'entry')).toMatchObject([{ key: 'owner', version: 1 }]);
  });

  it('overshoot a budget by at most one call each', async () => {
    const spender = () =>
      script(...Array(20).fill({ ...callTool('look'), usage: { prompt_tokens: 99, completion_tokens: 1 } }));
    const look = tool('look', 'read', (_, count) => `thing ${count}`);
    const { models, outcome } = await run(spender, [look], { limits: { max_tokens: 1000 } });
    const calls = Object.values(models).flatMap(({ requests }) => requests).length;
    expect(outcome).toMatchObject({ status: 'incomplete', usage: { model_calls: calls } });
    expect(calls).toBeGreaterThanOrEqual(10);
    expect(calls).toBeLessThanOrEqual(10 + NAMES.length);
  });
});
