import { expect, it } from 'vitest';
import { callTool } from '../../../../src/testing/index.ts';
import { messagesOf, onBothBuses, payloadsOf, textOf } from '../../../support/runtime.js';
import { gate, mailTo, never, pipeline, reaches, says, script, serving, start, takes, tool, until } from './harness.js';

const WORKER = { roles: ['writer'] };
const SUPERVISOR = { roles: ['supervisor'] };

const note = (id, depends_on) => ({ id, task_id: 't1', type: 'note', payload: { key: id, value: 1 }, depends_on });

onBothBuses('a message', (newWorld) => {
  it.each(['assignment', 'result', 'outcome'])(
    'is sent again when its writer dies between the append and the send: %s',
    async (type) => {
      const world = newWorld();
      const writer = script('written');
      const loop = pipeline({ writer });
      const first = await serving(world, loop);
      const crashed = first.at('between', says(type), first.crash);
      const second = await start(world);
      await second.submit(loop, { id: 't1' });
      await crashed;
      await second.serve(loop);

      await expect.poll(() => second.list({ status: 'succeeded' })).toMatchObject([{ output: 'written' }]);
      expect(await messagesOf(second, 't1', type)).toHaveLength(1);
      expect(writer.requests).toHaveLength(1);
    },
  );

  it('that passes to a second worker fences the first, which acknowledges nothing and mails its late result', async () => {
    const world = newWorld();
    const slow = gate();
    const send = tool('send', 'external', () => slow.passed);
    const writer = script(callTool('send'), 'sent');
    const loop = pipeline({ writer }, [send]);
    const [supervisor, first] = [await serving(world, loop, SUPERVISOR), await serving(world, loop, WORKER)];
    await supervisor.submit(loop, { id: 't1' });
    await expect.poll(() => send.runs).toHaveLength(1);
    const thaw = await first.freeze();
    await serving(world, loop, WORKER);
    expect((await reaches(supervisor, 'waiting')).questions).toMatchObject([{ kind: 'unknown_outcome' }]);

    slow.open('receipt 7');
    thaw();
    await reaches(supervisor, 'succeeded');
    await expect.poll(() => first.settlements).toEqual(['abandon']);
    expect(await payloadsOf(supervisor, 't1', 'observation')).toMatchObject([{ data: 'receipt 7' }]);
    expect(textOf(writer.requests[1])).toContain('receipt 7');
    expect(send.runs).toHaveLength(1);
  });

  it('fails its assignment after three claims with no progress', async () => {
    const world = newWorld();
    const writer = script(never);
    const loop = pipeline({ writer });
    const supervisor = await serving(world, loop, SUPERVISOR);
    await supervisor.submit(loop, { id: 't1' });
    for (const calls of [1, 2, 3, 4]) {
      const worker = await serving(world, loop, WORKER);
      await expect.poll(() => writer.requests).toHaveLength(calls);
      await worker.crash();
    }
    await serving(world, loop, WORKER);

    expect((await reaches(supervisor, 'failed')).reason).toContain('workers in a row died');
    expect(writer.requests).toHaveLength(4);
  });

  it('that is a copy of an open assignment is dropped, and does not fence its worker', async () => {
    const world = newWorld();
    const reply = gate();
    const writer = script(() => reply.passed);
    const loop = pipeline({ writer });
    const first = await serving(world, loop, { concurrency: 1 });
    await first.submit(loop, { id: 't1' });
    await expect.poll(() => writer.requests).toHaveLength(1);
    const second = await serving(world, loop, WORKER);
    await first.bus.send([mailTo('writer', (await messagesOf(first, 't1', 'assignment'))[0])]);
    await expect.poll(() => second.settlements).toEqual(['ack']);

    reply.open('written');
    await reaches(first, 'succeeded');
    expect(await messagesOf(first, 't1', 'claim')).toEqual([]);
    expect(writer.requests).toHaveLength(1);
  });

  const isHeld = ({ hold }) => hold === 'held';

  it('that comes before its dependency is held on record, and counts after it', async () => {
    const loop = pipeline({ writer: script('unused') });
    const runtime = await serving(newWorld(), loop, SUPERVISOR);
    await runtime.submit(loop, { id: 't1' });
    await reaches(runtime, 'running');
    void runtime.at('after', isHeld, () => runtime.bus.send([mailTo('supervisor', note('first', []))]));
    await runtime.bus.send([mailTo('supervisor', note('second', ['first']))]);
    await expect.poll(() => payloadsOf(runtime, 't1', 'entry')).toMatchObject([{ key: 'first' }, { key: 'second' }]);
  });

  it('whose dependency never comes is a dead letter', async () => {
    const loop = pipeline({ writer: script('unused') }, [], { limits: { lease: '100ms' } });
    const runtime = await serving(newWorld(), loop, SUPERVISOR);
    await runtime.submit(loop, { id: 't1' });
    await reaches(runtime, 'running');
    await runtime.bus.send([mailTo('supervisor', note('orphan', ['nothing']))]);

    await expect.poll(async () => (await runtime.bus.deadLetters())[0]).toContain('never came: nothing');
    expect(await payloadsOf(runtime, 't1', 'entry')).toEqual([]);
  });

  it('that its timer releases is acted on, even if that supervisor dies before sending', async () => {
    const world = newWorld();
    const [step, found] = [gate(), gate()];
    const lookup = tool('lookup', 'read', () => found.passed);
    const models = { writer: script(() => step.passed, 'unheard'), reader: script('read') };
    const loop = pipeline(models, [lookup], { limits: { lease: '200ms' } });
    const [first, workers] = [await start(world), await start(world)];
    const service = await first.serve(loop, SUPERVISOR);
    await workers.submit(loop, { id: 't1' });
    await reaches(workers, 'running');
    // What it depends on is journaled by a worker, which tells the supervisor nothing.
    const result = { task_id: 't1', type: 'result', payload: { output: 'early' }, depends_on: ['a1', 'a1.1'] };
    void first.at('after', isHeld, () => void service.stop());
    await workers.bus.send([mailTo('supervisor', result)]);
    await service.closed;
    await workers.serve(loop, { roles: ['writer', 'reader'] });
    step.open(callTool('lookup'));
    await expect.poll(() => lookup.runs.length).toBeGreaterThan(0);
    const crashed = first.at('between', takes('result'), first.crash);
    await first.serve(loop, SUPERVISOR);
    await crashed;

    await serving(world, loop, SUPERVISOR);
    expect(await reaches(workers, 'succeeded')).toMatchObject({ output: 'read' });
    found.open();
  });

  it('that answers a question is accepted the moment the question is on record', async () => {
    const world = newWorld();
    const send = tool('send', 'external', undefined, { needsApproval: true });
    const loop = pipeline({ writer: script(callTool('send'), 'sent') }, [send]);
    const [server, person] = [await serving(world, loop), await start(world)];
    const answered = server.at('between', says('question'), () => person.answer('t1', { approve: true }));
    await person.submit(loop, { id: 't1' });
    await answered;

    await reaches(person, 'succeeded');
    expect(send.runs).toHaveLength(1);
  });

  it('is not dropped by a supervisor whose view is out of date', async () => {
    const world = newWorld();
    const replies = [gate(), gate()];
    const models = { writer: script(() => replies[0].passed), reader: script(() => replies[1].passed) };
    const loop = pipeline(models);
    const [stale, other] = [await start(world), await serving(world, loop, { roles: ['writer', 'reader'] })];
    const before = await stale.serve(loop, SUPERVISOR);
    await other.submit(loop, { id: 't1' });
    await expect.poll(() => models.writer.requests).toHaveLength(1);
    await before.stop();

    const meanwhile = await other.serve(loop, SUPERVISOR);
    replies[0].open('written');
    await expect.poll(() => models.reader.requests).toHaveLength(1);
    await meanwhile.stop();
    await stale.serve(loop, SUPERVISOR);
    replies[1].open('read');
    expect(await reaches(other, 'succeeded')).toMatchObject({ output: 'read' });
    expect(await other.bus.deadLetters()).toEqual([]);
  });

  it('that tells of the outcome can be lost, and a waiter still learns it', async () => {
    const world = newWorld();
    const loop = pipeline({ writer: script('written') });
    const client = await start(world, { hearsHints: false });
    await client.submit(loop, { id: 't1' });
    const outcome = client.wait('t1');
    await until(Date.now() + 100);
    await serving(world, loop);
    expect(await outcome).toMatchObject({ status: 'succeeded' });
  });
});

onBothBuses('a submission', (newWorld) => {
  const submission = (data) => ({ kind: 'mail', mailbox: { kind: 'submit', loop: 'race' }, data });

  it('without an id is one task however often it is delivered, and a fresh client lists it', async () => {
    const world = newWorld();
    const loop = pipeline({ writer: script('written') });
    const first = await serving(world, loop, SUPERVISOR);
    const crashed = first.at('after', takes('start'), first.crash);
    await first.bus.send([submission('Write a line')]);
    await crashed;
    const second = await serving(world, loop);
    await expect.poll(() => second.settlements).toHaveLength(4);

    expect(await (await start(world)).list()).toMatchObject([{ goal: 'Write a line', status: 'succeeded' }]);
  });

  it('whose client dies midway keeps its place in its thread when it is sent again', async () => {
    const world = newWorld();
    const writer = script('written');
    const loop = pipeline({ writer });
    const [first, second] = [await start(world), await start(world)];
    const options = (id) => ({ id, goal: `Goal ${id}`, thread: 'chat' });
    const crashed = first.at('between', takes('submit'), first.crash);
    void first.submit(loop, options('t1'));
    await crashed;
    await second.submit(loop, options('t1'));
    expect(await second.list()).toMatchObject([{ task_id: 't1', status: 'queued' }]);

    expect(await second.run(loop, options('t2'))).toMatchObject({ status: 'succeeded' });
    expect(textOf(writer.requests[1])).toMatch(/Goal t1/);
  });

  it('of a pruned id starts nothing, nor does a cancelled assignment that was still in a mailbox', async () => {
    const world = newWorld();
    const writer = script('written');
    const loop = pipeline({ writer });
    const supervisor = await serving(world, loop, SUPERVISOR);
    await supervisor.submit(loop, { id: 't1' });
    await expect.poll(() => supervisor.settlements).toHaveLength(1);
    await supervisor.cancel('t1');
    await expect.poll(() => supervisor.settlements).toHaveLength(2);
    expect(await supervisor.prune({ olderThan: '0s' })).toEqual(['t1']);
    await supervisor.bus.send([submission('{"id": "t1", "goal": "Do the work"}')]);
    const worker = await serving(world, loop, WORKER);

    await expect.poll(() => worker.settlements).toEqual(['ack']);
    await expect.poll(() => supervisor.bus.deadLetters()).toEqual([expect.stringContaining('was pruned')]);
    expect([writer.requests, await supervisor.list()]).toEqual([[], []]);
  });

  it('that was pruned is not worked on again by an old copy of its assignment', async () => {
    const world = newWorld();
    const writer = script('written');
    const loop = pipeline({ writer });
    const first = await start(world);
    await first.run(loop, { id: 't1' });
    const [assignment] = await messagesOf(first, 't1', 'assignment');
    await first.prune({ olderThan: '0s' });
    await first.close();
    const worker = await serving(world, loop, WORKER);
    const mailbox = { kind: 'inbox', loop: loop.definition.name, role: 'writer' };
    const data = JSON.stringify({ ...assignment, timestamp: '2026-01-01T00:00:00.000Z' });
    await worker.bus.send([{ kind: 'mail', mailbox, data }]);

    await expect.poll(() => worker.settlements).toEqual(['ack']);
    expect(writer.requests).toHaveLength(1);
  });
});
