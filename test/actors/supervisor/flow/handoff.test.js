import { expect, it } from 'vitest';
import { defineLoop } from '../../../../src/index.ts';
import { callTool, callTools, finalAnswer, scriptedModel } from '../../../../src/testing/index.ts';
import { messagesOf, onBothBuses, payloadsOf, tempFolder, textOf } from '../../../support/runtime.js';
import { always, fenced, meeting, team, write } from './harness.js';

const handoff = (next_agent_id, handover_context) => callTool('handoff', { next_agent_id, handover_context });
/** The data of the latest tool result, unless it is an error. */
const lastData = ({ messages }) =>
  JSON.parse(/^status: success\n.*\n(.*)/.exec(messages.at(-1).content)?.[1] ?? 'null');
const BOARD = ['read_blackboard', 'write_blackboard'];
const from = (first, members, more) => defineLoop({ ...team(members), loop: { stages: [first] }, ...more });

onBothBuses('delegation with scripted models', (newWorld) => {
  it('hands over files and context, puts the context on the blackboard, and keeps one trace', async () => {
    const runtime = await newWorld().open();
    const triage = scriptedModel([
      write('case.txt', 'open\n'),
      handoff('other', 'x'),
      handoff('billing', ' '),
      handoff('billing', 'charged twice'),
    ]);
    const billing = scriptedModel([callTool('read_blackboard', { key: 'handover.a1' }), 'refunded']);
    const members = {
      triage: { model: triage, handoff: ['billing'], tools: ['write_file'] },
      billing: { model: billing, description: 'Invoices and refunds', tools: BOARD },
      other: always(),
    };
    const outcome = await runtime.run(from('triage', members, { workspace: tempFolder() }), { id: 't' });

    expect(outcome).toMatchObject({ status: 'succeeded', output: 'refunded', changed_files: ['case.txt'] });
    expect(textOf(triage.requests[0])).toContain('billing: Invoices and refunds');
    expect(fenced(billing.requests[0], 'handover')).toBe('charged twice');
    expect(billing.requests[1].messages.at(-1).content).toContain('charged twice');
    const messages = await messagesOf(runtime, 't');
    expect(new Set(messages.map(({ trace_id }) => trace_id)).size).toBe(1);
    const [, second, ...more] = messages.filter(({ type }) => type === 'assignment');
    expect(second.depends_on).toContain(messages.find(({ type }) => type === 'result').id);
    expect(more).toEqual([]);
  });

  it('agents that delegate in a circle stop at max_depth, also across a restart', async () => {
    const world = newWorld();
    const a = always(handoff('b', 'yours'));
    const b = always(callTool('ask_human', { question: 'Back?' }), handoff('a', 'no, yours'));
    const members = { a: { model: a, handoff: ['b'] }, b: { model: b, handoff: ['a'], tools: ['ask_human'] } };
    let outcome;
    for (const status of ['waiting', 'waiting', 'incomplete']) {
      const runtime = await world.open();
      if (outcome) await runtime.answer('t', { text: 'Yes' });
      outcome = await runtime.run(from('a', members), { id: 't' });
      expect(outcome.status).toBe(status);
      await runtime.close();
    }
    expect(outcome.reason).toContain('limits.max_depth (now 3)');
    expect([a.requests.length, b.requests.length]).toEqual([2, 4]);
  });

  it('one budget covers a whole circle', async () => {
    const runtime = await newWorld().open();
    const to = (other) => ({ model: always(handoff(other, 'yours')), handoff: [other] });
    const loop = from('a', { a: to('b'), b: to('a') }, { limits: { max_depth: 100, max_task_steps: 5 } });
    expect(await runtime.run(loop)).toMatchObject({
      status: 'incomplete',
      reason: expect.stringContaining('max_task_steps'),
      usage: { model_calls: 5 },
    });
  });

  it('the configured limit reaches the child, and the reason says whose limit was hit', async () => {
    const runtime = await newWorld().open();
    const steps = Array.from({ length: 14 }, (_, index) => callTool('calculate', { expression: `${index} + 1` }));
    const child = scriptedModel([...steps, 'counted']);
    const members = {
      parent: { model: always(handoff('child', 'count')), handoff: ['child'] },
      child: { model: child, tools: ['calculate'] },
    };
    const run = (max_steps) => runtime.run(from('parent', members, { limits: { max_steps } }), { id: 't' });
    expect(await run(10)).toMatchObject({
      status: 'incomplete',
      reason: expect.stringMatching(/"child".*limits\.max_steps/),
    });
    expect(await run(15)).toMatchObject({
      status: 'succeeded',
      output: 'counted',
      roles: { child: { model_calls: 15 } },
    });
  });
});

onBothBuses('the blackboard with scripted models', (newWorld) => {
  const ten = Array.from({ length: 10 }, (_, index) => `n${index}`);
  const fanOut = (worker) =>
    defineLoop({
      ...team({
        worker: { model: worker, tools: BOARD },
        reader: {
          model: always(callTool('read_blackboard', { key: 'list' }), (request) =>
            finalAnswer(JSON.stringify(lastData(request))),
          ),
          tools: BOARD,
        },
      }),
      loop: { stages: [{ role: 'worker', for_each: 'input.ten', concurrency: 10 }, 'reader'] },
    });

  it('holds facts that none can change, versions, and private state, and shows only what is asked for', async () => {
    const runtime = await newWorld().open();
    const put = (key, value, more) => ['write_blackboard', { key, value, ...more }];
    const get = (key, more) => ['read_blackboard', { key, ...more }];
    const a = always(
      callTools(
        put('__proto__', 'first'),
        put('__proto__', 'second'),
        put('mine', 'hidden', { private: true }),
        put('task.goal', 'x'),
        get('mine', { private: true }),
      ),
      'done',
    );
    const b = always(
      callTools(
        get('__proto__'),
        get('mine'),
        get('mine', { private: true }),
        get('task.goal'),
        get(),
        put('__proto__', 'third'),
      ),
      'done',
    );
    await runtime.run(defineLoop(team({ a: { model: a, tools: BOARD }, b: { model: b, tools: BOARD } })), { id: 't' });

    expect(await payloadsOf(runtime, 't', 'observation')).toMatchObject([
      { data: { version: 1 } },
      { data: { version: 2 } },
      { data: { version: 1 } },
      { status: 'error', error_message: expect.stringContaining('fact of the task') },
      { data: { value: 'hidden' } },
      { data: { value: 'second', version: 2, by: 'a' } },
      { data: { value: null, version: 0 } },
      { data: { value: null, version: 0 } },
      { data: { value: 'Do the work' } },
      { data: [{ key: '__proto__' }, { key: 'task.goal' }, { key: 'task.input' }] },
      { data: { version: 3 } },
    ]);
    expect(textOf(b.requests[0])).not.toContain('second');
  });

  it('keeps ten parallel appends, in the order of the journal', async () => {
    const runtime = await newWorld().open();
    const meet = meeting(10);
    const append = (request) =>
      meet().then(() => callTool('write_blackboard', { key: 'list', value: fenced(request, 'item'), append: true }));
    const { output } = await runtime.run(fanOut(always(append, 'done')), { id: 't', input: { ten } });
    const { value, version } = JSON.parse(output);
    expect([value.toSorted(), version]).toEqual([ten, 10]);
    expect((await payloadsOf(runtime, 't', 'entry')).map((entry) => entry.value)).toEqual(value);
  });

  it('lets no parallel write overwrite another: ten that read, add and write again after a conflict all land', async () => {
    const runtime = await newWorld().open();
    const meet = meeting(10);
    async function worker(request) {
      const data = lastData(request);
      if (!data) return callTool('read_blackboard', { key: 'list' });
      if (!('value' in data)) return finalAnswer('done');
      await meet();
      return callTool('write_blackboard', {
        key: 'list',
        value: [...(data.value ?? []), fenced(request, 'item')],
      });
    }
    const { output } = await runtime.run(fanOut(worker), { input: { ten } });
    expect(JSON.parse(output).value.toSorted()).toEqual(ten);
  });

  it('tells all but one of ten blind writers of the conflict', async () => {
    const runtime = await newWorld().open();
    await runtime.run(fanOut(always(callTool('write_blackboard', { key: 'list', value: 1 }), 'done')), {
      id: 't',
      input: { ten },
    });
    const told = (await payloadsOf(runtime, 't', 'observation')).filter(({ error_message }) =>
      /^Conflict/.test(error_message),
    );
    expect(told).toHaveLength(9);
  });
});
