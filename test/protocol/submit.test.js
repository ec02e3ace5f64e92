/** Submitting and following tasks with a plain NATS client. The models are scripted. */
import { describe, expect, it, onTestFinished } from 'vitest';
import { realClock } from '../../src/runtime/common/clock.ts';
import { openCore } from '../../src/runtime/core/open.ts';
import { runtimeOn } from '../../src/runtime/open.ts';
import { messagesOf, tempFolder } from '../support/runtime.js';
import { hinted, loopOf, onOneServer } from './stranger.js';

const newWire = onOneServer();

function answering(keys) {
  const requests = [];
  const model = (request) => ({ role: 'assistant', content: `answer ${requests.push(request)}` });
  return { requests, loop: loopOf({ models: { model }, roles: [{ name: 'worker', model: 'model' }], ...keys }) };
}

describe('a bare PUB', () => {
  it('is stored until the loop is served, under the default subjects and stream names', async () => {
    const wire = await newWire({ prefix: 'loop' });
    wire.client.publish('loop.submit.demo', JSON.stringify({ goal: 'Do it', input: { n: 1 }, id: 't1' }));
    await expect.poll(async () => (await wire.manager.streams.info('LOOP_SUBMIT')).state.messages).toBe(1);
    await wire.runtime.serve(loopOf());

    const assignment = await wire.work({ output: 'done' });
    expect(assignment.payload).toMatchObject({ goal: 'Do it', input: { n: 1 } });
    expect(await hinted(wire)).toEqual(await wire.runtime.show('t1'));
    expect(await wire.manager.streams.find('loop.inbox.demo.worker')).toBe('LOOP_INBOX');
    expect(await wire.manager.streams.find('loop.log.t1.supervisor')).toBe('LOOP_LOG');
  });

  it.each([
    ['plain text', 'Tidy the README\r\n', 'Tidy the README'],
    ['text that is a number', '42', '42'],
    ['text in braces', '{name} is missing from the template', '{name} is missing from the template'],
    ['a JSON string', '"整理文档"', '整理文档'],
    ['JSON with a byte order mark', '\uFEFF{"goal": "Do it"}', 'Do it'],
    ['JSON with nulls and other fields', '{"goal": "Do it", "id": null, "input": null, "priority": 1}', 'Do it'],
  ])('may be %s', async (_, data, goal) => {
    const wire = await newWire();
    await wire.runtime.serve(answering().loop);
    wire.pub('submit.demo', data);
    expect(await hinted(wire)).toMatchObject({ goal, output: 'answer 1' });
  });

  it('runs once however often its id is sent, and once for each message without an id', async () => {
    const [wire, { loop, requests }] = [await newWire(), answering()];
    await wire.runtime.serve(loop);
    for (const data of [{ goal: 'A', id: 't1' }, { goal: 'A', id: 't1' }, 'B', 'B']) wire.pub('submit.demo', data);
    await expect.poll(() => new Set(wire.outcomes.map(({ task_id }) => task_id)).size).toBe(3);
    await wire.send('submit.demo', { goal: 'A', id: 't1' });
    await wire.drained('SUBMIT');
    await wire.drained('INBOX');
    expect([requests.length, (await wire.runtime.list()).length, wire.dead]).toEqual([3, 3, []]);
  });

  it('without an id is one task, even if it is delivered again', async () => {
    const [wire, { loop, requests }] = [await newWire(), answering({ limits: { lease: '200ms' } })];
    const { bus, close } = await openCore({ data: tempFolder(), nats: wire.url, env: { LOOP_PREFIX: wire.prefix } });
    let deliveries = 0;
    // A supervisor whose first two acknowledgements are lost.
    const consume = (mailbox, options) => {
      const handle = async (delivery) => {
        const settlement = await options.handle(delivery);
        return mailbox.kind === 'submit' && ++deliveries < 3 ? { kind: 'abandon' } : settlement;
      };
      return bus.consume(mailbox, { ...options, handle });
    };
    const forgetful = runtimeOn(await openCore({ data: tempFolder() }, { bus: { ...bus, consume }, clock: realClock }));
    onTestFinished(() => forgetful.close().then(close));
    await forgetful.serve(loop);
    await wire.send('submit.demo', 'Do it');
    await wire.drained('SUBMIT');
    await wire.drained('INBOX');
    expect(deliveries).toBeGreaterThan(2);
    expect([requests.length, await wire.runtime.list()]).toMatchObject([1, [{ status: 'succeeded' }]]);
  });

  it.each([
    ['nothing', '', /goal is empty/],
    ['JSON that is cut off', '{"goal": "Do', /not valid JSON/],
    ['an object without a goal', '{"task": "Do it"}', /goal must be text/],
    ['an id that is too long', JSON.stringify({ goal: 'Do it', id: 'x'.repeat(201) }), /id is over the limit of 200/],
    ['an input nested too deep', `{"goal": "Do it", "input": ${'['.repeat(9000)}${']'.repeat(9000)}}`, /nested deeper/],
    ['text that is not UTF-8', Buffer.from('Tidy the café', 'utf16le'), /not UTF-8/],
    ['the id of a task with another goal', '{"goal": "Another", "id": "t1"}', /different goal/],
  ])('of %s is a dead letter with the reason, and holds up nothing', async (_, data, reason) => {
    const [wire, { loop, requests }] = [await newWire(), answering()];
    await wire.runtime.serve(loop);
    await wire.runtime.submit(loop, { goal: 'Do it', id: 't1', wait: true });
    wire.pub('submit.demo', data);
    const letter = { subject: 'submit.demo', reason: expect.stringMatching(reason) };
    await expect.poll(() => wire.dead).toMatchObject([{ ...letter, message: String(data) }]);
    await wire.drained('SUBMIT');
    expect(requests).toHaveLength(1);
  });
});

describe('names', () => {
  it('in any script are written =XX in subjects and consumer names', async () => {
    const wire = await newWire({ loop: '审查' });
    await wire.runtime.serve(loopOf({ name: '审查', roles: [{ name: '写手', external: true }] }));
    wire.pub('submit.=E5=AE=A1=E6=9F=A5', { goal: '写一首诗', id: '任务 1' });
    const outcomes = await wire.hear('outcome.=E4=BB=BB=E5=8A=A1=201');

    const { name, config } = await (await wire.mailbox('写手')).info();
    expect(name).toBe('=E5=AE=A1=E6=9F=A5~=E5=86=99=E6=89=8B');
    expect(config.filter_subject).toBe(`${wire.prefix}.inbox.=E5=AE=A1=E6=9F=A5.=E5=86=99=E6=89=8B`);
    expect(await wire.work({ output: '诗' }, '写手')).toMatchObject({ task_id: '任务 1', to: '写手' });
    await expect.poll(() => outcomes).toMatchObject([{ task_id: '任务 1', loop: '审查', output: '诗' }]);
  });

  it('that look like wildcards, paths or each other stay separate tasks', async () => {
    const [wire, { loop }] = [await newWire(), answering()];
    const ids = [
      '*',
      '>',
      'a.b',
      'a=2Eb',
      'a b\r\nPUB',
      '../../x',
      '~index',
      '__proto__',
      '%',
      'A',
      'a',
      '🙂'.repeat(50),
    ];
    await wire.runtime.serve(loop);
    for (const id of ids) wire.pub('submit.demo', { id, goal: `For ${id}` });
    await expect.poll(() => wire.outcomes.length).toBe(ids.length);

    expect((await wire.runtime.list()).map(({ task_id }) => task_id).sort()).toEqual(ids.toSorted());
    for (const id of ids) {
      expect(new Set((await wire.journal(id)).map(({ input }) => input.task_id))).toEqual(new Set([id]));
      expect(new Set((await messagesOf(wire.runtime, id)).map(({ task_id }) => task_id))).toEqual(new Set([id]));
    }
  });

  it('under two prefixes on one server do not meet', async () => {
    const wires = [await newWire(), await newWire()];
    for (const [index, wire] of wires.entries()) {
      await wire.runtime.serve(answering().loop);
      wire.pub('submit.demo', { id: 't1', goal: `Goal ${index}` });
    }
    for (const [index, wire] of wires.entries()) {
      await hinted(wire);
      expect([await wire.runtime.list(), wire.outcomes]).toMatchObject(Array(2).fill([{ goal: `Goal ${index}` }]));
    }
  });
});

it("a task's journals are JSON records of whole envelopes, and the last one holds its outcome", async () => {
  const wire = await newWire();
  await wire.runtime.serve(answering().loop);
  wire.pub('submit.demo', { id: 't1', goal: 'Do it' });
  const outcome = await hinted(wire);
  const [own, workers] = [await wire.journal('t1'), await wire.journal('t1', 'a1')];

  const types = (records) => records.map(({ input, output }) => [input, ...output].map(({ type }) => type).join(' '));
  expect(types(own)).toEqual(['start transition assignment', 'result transition outcome']);
  expect(types(workers)).toEqual(['assignment', 'action result']);
  expect(own.at(-1).output.at(-1).payload).toEqual(outcome);
  for (const envelope of [...own, ...workers].flatMap(({ input, output }) => [input, ...output])) {
    const texts = Object.fromEntries(['id', 'from', 'to', 'idempotency_key'].map((key) => [key, expect.any(String)]));
    expect(envelope).toMatchObject({ ...texts, v: 1, task_id: 't1', trace_id: own[0].input.trace_id, version: 1 });
    expect(envelope).toMatchObject({ depends_on: expect.any(Array), timestamp: new Date(envelope.timestamp).toJSON() });
  }
});
