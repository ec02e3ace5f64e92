import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { defineLoop } from '../../../src/index.ts';
import { callTool, finalAnswer, scriptedModel } from '../../../src/testing/index.ts';
import { messagesOf, onBothBuses, payloadsOf, tempFolder, textOf } from '../../support/runtime.js';

const rejection = (problem, score) => finalAnswer({ pass: false, score, findings: [{ problem, location: 'a.txt:1' }] });
const PASS = finalAnswer({ pass: true, findings: [] });

function review(writer, checker, { validator, executor, ...rest } = {}) {
  return defineLoop({
    task: 'Write a line',
    models: { writer, checker },
    roles: [
      { name: 'writer', model: 'writer', prompt: 'The secret of the trade', ...executor },
      { name: 'validator', model: 'checker', ...validator },
    ],
    loop: { type: 'review', max_rounds: 3 },
    ...rest,
  });
}

onBothBuses('a review loop with scripted models', (newWorld) => {
  it('sends a rejected round back with its findings, and ends at the first pass', async () => {
    const runtime = await newWorld().open();
    const writer = scriptedModel(['first', 'second']);
    const checker = scriptedModel([rejection('too short'), PASS]);
    const outcome = await runtime.run(review(writer, checker), { id: 't1' });

    expect(outcome).toMatchObject({ task_id: 't1', status: 'succeeded', output: 'second', reason: null, rounds: 2 });
    expect(outcome.verdicts.map(({ round, pass }) => [round, pass])).toEqual([
      [1, false],
      [2, true],
    ]);
    expect(outcome.usage.model_calls).toBe(4);
    expect(textOf(writer.requests[1])).toMatch(/first[\s\S]*a\.txt:1: too short/);
    expect(textOf(checker.requests[0])).not.toContain('The secret of the trade');
    expect(await runtime.show('t1')).toEqual(outcome);
    expect(await runtime.list()).toEqual([outcome]);
  });

  it('journals each message once, under one trace, after all that it depends on', async () => {
    const runtime = await newWorld().open();
    await runtime.run(review(scriptedModel(['first']), scriptedModel([PASS])), { id: 't1' });
    const messages = await messagesOf(runtime, 't1');

    expect(messages.map(({ type }) => type).join(' ')).toBe(
      'start transition assignment action result transition assignment action result transition outcome',
    );
    expect(new Set(messages.map(({ trace_id }) => trace_id)).size).toBe(1);
    for (const [index, { depends_on }] of messages.entries()) {
      expect(messages.slice(0, index).map(({ id }) => id)).toEqual(expect.arrayContaining(depends_on));
    }
  });

  it('out of rounds carries the best round, and goes on when the limit is raised', async () => {
    const runtime = await newWorld().open();
    const writer = scriptedModel(['one', 'two', 'three', 'four']);
    const checker = scriptedModel([rejection('a', 0.2), rejection('b', 0.8), rejection('c', 0.5), PASS]);
    const stopped = await runtime.run(review(writer, checker), { id: 't1' });
    expect(stopped).toMatchObject({ status: 'incomplete', output: 'two', rounds: 3 });
    expect(stopped.reason).toContain('max_rounds');

    expect(await runtime.run(review(writer, checker), { id: 't1' })).toEqual(stopped);
    const raised = review(writer, checker, { loop: { type: 'review', max_rounds: 4 } });
    expect(await runtime.run(raised, { id: 't1' })).toMatchObject({ status: 'succeeded', output: 'four', rounds: 4 });
    expect(await payloadsOf(runtime, 't1', 'limits')).toMatchObject([{ max_rounds: 4 }]);
  });

  it('lets no model pass a failed check, and leaves the folder alone until the diff is applied', async () => {
    const runtime = await newWorld().open();
    const workspace = tempFolder({ 'a.txt': 'old\n', 'test/a.test.js': '' });
    const write = (path, content) => callTool('write_file', { path, content });
    const writer = scriptedModel([
      write('a.txt', 'bad\n'),
      'done',
      write('a.txt', 'good\n'),
      write('test/a.test.js', ';'),
      'done',
    ]);
    const checker = scriptedModel([PASS]);
    const loop = review(writer, checker, {
      workspace,
      executor: { tools: ['write_file'] },
      validator: { checks: [{ name: 'good', run: 'grep good a.txt && test "$(cat)" = done' }] },
    });
    const outcome = await runtime.run(loop, { id: 't1' });

    expect(outcome).toMatchObject({ status: 'succeeded', rounds: 2, changed_files: ['a.txt', 'test/a.test.js'] });
    expect(outcome.verdicts[0]).toMatchObject({ pass: false, checks: [{ name: 'good', pass: false }] });
    expect(checker.requests).toHaveLength(1);
    expect(textOf(checker.requests[0])).toMatch(/\+good[\s\S]*touches tests[\s\S]*test\/a\.test\.js/);
    expect(readFileSync(join(workspace, 'a.txt'), 'utf8')).toBe('old\n');
    expect(await runtime.apply('t1')).toEqual(['a.txt', 'test/a.test.js']);
    expect(readFileSync(join(workspace, 'a.txt'), 'utf8')).toBe('good\n');
  });

  it('waits for an approval without a process, and runs the tool once', async () => {
    const world = newWorld();
    let sent = 0;
    const tools = [{ name: 'send', description: 'Sends', run: () => ++sent }];
    const writer = scriptedModel([callTool('send'), 'sent']);
    const loop = review(writer, scriptedModel([PASS]), { tools, executor: { tools: ['send'] } });
    const first = await world.open();
    expect(await first.run(loop, { id: 't1' })).toMatchObject({
      status: 'waiting',
      questions: [{ kind: 'approval', tool: 'send' }],
    });
    await first.close();

    const second = await world.open();
    await second.answer('t1', { approve: true, by: 'the reviewer' });
    await expect(second.answer('t1', { reject: true })).rejects.toThrow(/already approved by the reviewer/);
    expect(await second.run(loop, { id: 't1' })).toMatchObject({ status: 'succeeded', output: 'sent' });
    expect(sent).toBe(1);
  });

  it('refuses an answer or a cancellation that could not be read back, and leaves the task as it was', async () => {
    const runtime = await newWorld().open();
    const tools = [{ name: 'send', description: 'Sends', run: () => 'sent' }];
    const loop = review(scriptedModel([callTool('send')]), scriptedModel([]), { tools, executor: { tools: ['send'] } });
    const waiting = await runtime.run(loop, { id: 't1' });

    const wrong = { name: 'UsageError', message: expect.stringMatching(/by: .*expected string/) };
    await expect(runtime.answer('t1', { approve: true, by: 42 })).rejects.toMatchObject(wrong);
    await expect(runtime.cancel('t1', { by: null })).rejects.toMatchObject(wrong);
    expect(await runtime.list()).toEqual([waiting]);
  });

  it('refuses an id that belongs to another goal', async () => {
    const runtime = await newWorld().open();
    const loop = review(scriptedModel(['first']), scriptedModel([PASS]));
    await runtime.run(loop, { id: 't1', goal: 'One' });
    await expect(runtime.run(loop, { id: 't1', goal: 'Two' })).rejects.toThrow(/different goal/);
    expect(await runtime.run(loop, { id: 't1' })).toMatchObject({ goal: 'One', status: 'succeeded' });
  });

  it('serves tasks that another process submits, and prunes them for good', async () => {
    const world = newWorld();
    const [client, server] = [await world.open(), await world.open()];
    const loop = review(scriptedModel(['first'], { per: 'assignment' }), scriptedModel([PASS], { per: 'assignment' }));
    expect(await client.submit(loop, { id: 't1' })).toMatchObject({ status: 'queued' });
    expect((await client.show('t1')).reason).toContain('"supervisor", which nobody serves');

    await server.serve(loop);
    expect(await client.wait('t1')).toMatchObject({ status: 'succeeded' });
    expect(await client.submit(loop, { id: 't2', wait: true })).toMatchObject({ status: 'succeeded' });
    expect(await client.prune({ olderThan: '1h' })).toEqual([]);
    expect(await client.prune({ olderThan: '0s' })).toEqual(['t2', 't1']);
    expect(await server.list()).toEqual([]);
    await expect(client.submit(loop, { id: 't1' })).rejects.toThrow(/pruned/);
  });
});
