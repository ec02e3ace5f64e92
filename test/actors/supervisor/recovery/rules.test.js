import { expect, it } from 'vitest';
import { callTool, finalAnswer, scriptedModel } from '../../../../src/testing/index.ts';
import { messagesOf, onBothBuses, payloadsOf, tempFolder, textOf } from '../../../support/runtime.js';
import {
  advice,
  always,
  decisionsOf,
  endpoint,
  failing,
  HELP,
  hang,
  httpError,
  openHasty,
  PASS,
  rejection,
  reviewed,
  solo,
  T1,
  tool,
} from './harness.js';

const times = (count, value) => Array.from({ length: count }, (_, index) => (value.call ? value(index) : value));

onBothBuses('known failures, with scripted models', (newWorld) => {
  it('retries a passing fault with back-off and Retry-After, repeating no tool and asking no analyst', async () => {
    const runtime = await openHasty(newWorld());
    const send = tool('send');
    const faults = [
      httpError(500, 'oops'),
      httpError(429, 'slow down', { 'retry-after': '9' }),
      httpError(503, 'busy'),
    ];
    const server = await endpoint(scriptedModel([callTool('send'), ...faults, 'done']));
    const analyst = always(advice('abort'));

    expect(await runtime.run(solo(server.config, { tools: [send], analyst }), T1)).toMatchObject({ output: 'done' });
    expect(await decisionsOf(runtime)).toEqual(times(3, 'model_error retry rules'));
    expect((await payloadsOf(runtime, 't1', 'reflection')).map(({ delay_ms }) => delay_ms)).toEqual([1000, 9000, 4000]);
    expect(server.requests[4]).toEqual(server.requests[1]);
    expect([send.calls.length, analyst.requests.length]).toEqual([1, 0]);
  });

  it('gives up after max_retries, and carries on from that step when the limit is raised', async () => {
    const runtime = await openHasty(newWorld());
    const send = tool('send');
    const server = await endpoint(scriptedModel([callTool('send'), ...times(5, httpError(500, 'down')), 'done']));
    const analyst = always(advice('retry'));
    const loop = (limits = { max_retries: 3 }) => solo(server.config, { tools: [send], analyst, limits });

    const failed = await runtime.run(loop(), T1);
    expect(failed).toMatchObject({
      status: 'failed',
      reason: expect.stringMatching(/down.*Raise limits\.max_retries/),
    });
    expect(await runtime.run(loop(), T1)).toEqual(failed);
    expect(server.requests).toHaveLength(5);
    expect(await runtime.run(loop({ max_retries: 5 }), T1)).toMatchObject({ status: 'succeeded' });
    expect([send.calls.length, analyst.requests.length]).toEqual([1, 0]);
  });

  it('keeps a back-off across a restart, and fires it once, no earlier than it was due', async () => {
    const world = newWorld();
    const askedAt = [];
    const server = await endpoint(() => (askedAt.push(Date.now()) === 1 ? httpError(429, 'later') : 'done'));
    const first = await world.open();
    const stopped = first.run(solo(server.config), T1).catch((error) => error);
    await expect.poll(() => decisionsOf(first).catch(() => [])).toHaveLength(1);
    await first.close();
    await stopped;

    const second = await world.open();
    expect(await second.run(solo(server.config), T1)).toMatchObject({ status: 'succeeded' });
    expect(askedAt).toHaveLength(2);
    expect(askedAt[1]).toBeGreaterThanOrEqual((await payloadsOf(second, 't1', 'timer'))[0].at);
  });

  it.each([
    ['is unknown', httpError(404, 'no such model'), 1],
    ['stays down', httpError(503, 'down'), 4],
    ['asks for a wait of an hour', httpError(429, 'later', { 'retry-after': '3600' }), 1],
  ])('falls back when the model %s', async (_, fault, asks) => {
    const runtime = await openHasty(newWorld());
    const server = await endpoint(() => fault, { fallback: 'spare' });
    const loop = solo(server.config, { models: { spare: always('from the spare') } });

    expect(await runtime.run(loop, T1)).toMatchObject({ status: 'succeeded', output: 'from the spare' });
    expect(server.requests).toHaveLength(asks);
    expect((await payloadsOf(runtime, 't1', 'reflection')).at(-1)).toMatchObject({ model: 'spare' });
  });

  it('moves every parallel job of a role to the same fallback', async () => {
    const runtime = await newWorld().open();
    const server = await endpoint(() => httpError(404, 'no such model'), { fallback: 'spare' });
    const stages = [{ role: 'worker', for_each: 'input.items', concurrency: 3 }];
    const loop = solo(server.config, { models: { spare: always('ok') }, loop: { stages } });
    expect(await runtime.run(loop, { input: { items: [1, 2, 3] } })).toMatchObject({ output: ['ok', 'ok', 'ok'] });
  });

  it('falls back to the first model when the one that it escalated to is unavailable', async () => {
    const runtime = await newWorld().open();
    const strong = await endpoint(() => httpError(404, 'no such model'), { fallback: 'main' });
    const main = { model: scriptedModel([HELP, 'done']), escalate_to: 'strong' };
    const loop = solo(main, { models: { strong: strong.config }, analyst: always(advice('escalate')) });
    expect(await runtime.run(loop, T1)).toMatchObject({ status: 'succeeded', output: 'done' });
    expect(strong.requests).toHaveLength(1);
  });

  it('fails at once on a wrong key, and says which variable to check', async () => {
    const runtime = await newWorld().open();
    const server = await endpoint(() => httpError(401, 'bad key'));
    const { status, reason } = await runtime.run(solo(server.config), T1);
    expect([status, server.requests.length]).toEqual(['failed', 1]);
    expect(reason).toContain('OPENAI_API_KEY');
  });

  it('parks a task that has no credit, until a person says to go on', async () => {
    const runtime = await newWorld().open();
    const server = await endpoint(scriptedModel([httpError(429, 'insufficient_quota'), 'done']));
    const analyst = always(advice('abort'));
    const loop = solo(server.config, { analyst });

    const { status, questions } = await runtime.run(loop, T1);
    expect([status, questions[0].text]).toEqual(['waiting', expect.stringContaining('Add credit')]);
    await runtime.answer('t1', { approve: true });
    expect(await runtime.run(loop, T1)).toMatchObject({ status: 'succeeded' });
    expect(await decisionsOf(runtime)).toEqual(['no_credit human rules', 'no_credit retry human']);
    expect(analyst.requests).toEqual([]);
  });

  it('aborts a model call that times out, and asks again', async () => {
    const runtime = await openHasty(newWorld());
    const model = always((_, number, { signal }) => (number === 1 ? hang(signal) : 'done'));
    expect(await runtime.run(solo({ model, timeout: '50ms' }), T1)).toMatchObject({ status: 'succeeded' });
    expect(await decisionsOf(runtime)).toEqual(['model_timeout retry rules']);
  });

  it('runs a function role again after it throws', async () => {
    const runtime = await openHasty(newWorld());
    let runs = 0;
    const role = { model: undefined, tools: undefined, run: () => (++runs < 3 ? failing('flaky')() : 'done') };
    expect(await runtime.run(solo([], { role }), T1)).toMatchObject({ output: 'done' });
    expect(await decisionsOf(runtime)).toEqual(times(2, 'role_error retry rules'));
  });
});

onBothBuses('triggers, with scripted models and no analyst', (newWorld) => {
  const broken = () => tool('look', (_args, _context, count) => failing(`broken in way ${'abcdefgh'[count]}`)());
  const look = (n) => callTool('look', { n });
  const schema = { type: 'object', properties: { n: { type: 'number' } }, required: ['n'] };
  const slow = tool('look', (_, { signal }) => hang(signal), { timeout: '20ms' });

  it.each([
    ['tool_errors', [...times(3, look), 'done'], { tools: [broken()] }, 'try another way'],
    ['tool_timeout', [look(0), 'done'], { tools: [slow] }, 'Ask for less'],
    ['stuck', [...times(3, look(0)), 'done'], { tools: [tool('look')] }, 'repeating yourself'],
    ['need_reflection', [HELP, 'done'], {}, 'assumption'],
    ['low_confidence', [finalAnswer('maybe', 0.1), finalAnswer('surely', 0.2)], {}, 'unsure'],
    ['invalid_answer', [...times(4, 'prose'), '{"n":1}'], { role: { output: schema } }, 'exactly the form'],
    [
      'handoff_failed',
      [callTool('handoff', { next_agent_id: 'other', handover_context: {} }), 'done'],
      { role: { handoff: ['other'] }, roles: [{ name: 'other', model: 'main' }] },
      'handoff was refused',
    ],
  ])('%s is journaled with its evidence, and the role is told what to change', async (trigger, script, more, told) => {
    const runtime = await newWorld().open();
    const model = scriptedModel(script);
    expect(await runtime.run(solo(model, more), T1)).toMatchObject({ status: 'succeeded' });
    expect(await payloadsOf(runtime, 't1', 'reflection')).toMatchObject([
      { trigger, strategy: 'adjust_and_retry', decided_by: 'rules', evidence: expect.stringMatching(/\w/) },
    ]);
    expect(model.requests.at(-1).messages.at(-1).content).toContain(told);
  });

  it('gives one tool error back to the role, with no reflection', async () => {
    const runtime = await newWorld().open();
    const model = scriptedModel([look(0), 'done']);
    await runtime.run(solo(model, { tools: [broken()] }), T1);
    expect(textOf(model.requests[1])).toContain('broken in way');
    expect(await decisionsOf(runtime)).toEqual([]);
  });

  it('has the loser of a merge do its work again, on the merged files', async () => {
    const runtime = await newWorld().open();
    const writer = (content) =>
      scriptedModel([callTool('write_file', { path: 'a.txt', content }), 'done'], { per: 'assignment' });
    const loop = solo(writer('one\n'), {
      workspace: tempFolder({ 'a.txt': 'old\n' }),
      models: { second: writer('two\n') },
      role: { tools: ['write_file'] },
      roles: [{ name: 'other', model: 'second', tools: ['write_file'] }],
      loop: { stages: [['worker', 'other']] },
    });
    expect(await runtime.run(loop, T1)).toMatchObject({ status: 'succeeded' });
    expect(await decisionsOf(runtime)).toEqual(['merge_conflict adjust_and_retry rules']);
  });

  it('leaves polling alone, and still stops a poll that never finishes', async () => {
    const runtime = await newWorld().open();
    const poller = always((request) => (textOf(request).includes('finished') ? 'done' : callTool('status')));
    const polling = (run) => solo(poller, { tools: [tool('status', run, { polls: true })], limits: { max_steps: 12 } });

    const eventually = polling((_args, _context, count) => (count > 8 ? 'finished' : 'pending'));
    expect(await runtime.run(eventually, T1)).toMatchObject({ status: 'succeeded', usage: { tool_calls: 9 } });
    expect(await decisionsOf(runtime)).toEqual([]);
    const never = await runtime.run(polling(() => 'pending'));
    expect(never).toMatchObject({ status: 'incomplete', usage: { model_calls: 12 } });
    expect(never.reason).toMatch(/"worker".*limits\.max_steps/);
  });

  it.each([
    ['no longer change', () => 'same', 3],
    ['swing between two versions', (number) => `version ${number % 2}`, 5],
  ])('stops rounds that %s', async (_, answer, rounds) => {
    const runtime = await newWorld().open();
    const loop = reviewed(
      always((_, number) => answer(number)),
      always(rejection('wrong')),
    );
    const outcome = await runtime.run(loop, T1);
    expect(outcome).toMatchObject({ status: 'incomplete', rounds, reason: expect.stringContaining('converge') });
  });

  it('tries a stronger model before it stops such rounds', async () => {
    const runtime = await newWorld().open();
    const checker = always((request) => (textOf(request).includes('better') ? PASS : rejection('wrong')));
    const models = { strong: always('better') };
    const loop = reviewed({ model: always('same'), escalate_to: 'strong' }, checker, { models });
    expect(await runtime.run(loop, T1)).toMatchObject({ status: 'succeeded', output: 'better', rounds: 4 });
  });

  it('stops a role that stays stuck after max_reflections, escalating once on the way', async () => {
    const runtime = await newWorld().open();
    const models = { strong: { model: always(look(0)), escalate_to: 'stronger' }, stronger: always('never asked') };
    const loop = solo({ model: always(look(0)), escalate_to: 'strong' }, { models, tools: [tool('look')] });

    const outcome = await runtime.run(loop, T1);
    expect(outcome).toMatchObject({ status: 'failed', reason: expect.stringContaining('limits.max_reflections') });
    expect(await decisionsOf(runtime)).toEqual([
      ...times(3, 'stuck adjust_and_retry rules'),
      'stuck escalate rules',
      'stuck abort rules',
      'task_end abort rules',
    ]);
  });

  it('carries on a task that ran out of reflections when that limit is raised', async () => {
    const runtime = await newWorld().open();
    const model = scriptedModel([HELP, HELP, HELP, 'done']);
    const loop = (max_reflections) => solo(model, { limits: { max_reflections } });
    expect(await runtime.run(loop(1), T1)).toMatchObject({ status: 'failed' });
    expect(await runtime.run(loop(2), T1)).toMatchObject({ status: 'succeeded', usage: { model_calls: 4 } });
  });

  it('counts only reflections in a row: progress starts the count again', async () => {
    const runtime = await newWorld().open();
    const script = [...times(5, (n) => [HELP, look(n)]).flat(), 'done'];
    const loop = solo(script, { tools: [tool('look', ({ n }) => `page ${n}`)] });
    expect(await runtime.run(loop, T1)).toMatchObject({ status: 'succeeded' });
    expect(await decisionsOf(runtime)).toHaveLength(5);
  });

  it('with on_exhausted: human, asks a person and passes their words on', async () => {
    const runtime = await newWorld().open();
    const model = always((request) => (textOf(request).includes('Use metres') ? 'done' : HELP));
    const loop = solo(model, { supervisor: { on_exhausted: 'human' }, limits: { max_reflections: 1 } });

    expect(await runtime.run(loop, T1)).toMatchObject({ status: 'waiting', questions: [{ kind: 'recovery' }] });
    await runtime.answer('t1', { text: 'Use metres' });
    expect(await runtime.run(loop, T1)).toMatchObject({ status: 'succeeded' });
    expect((await decisionsOf(runtime)).slice(1)).toEqual([
      'need_reflection human rules',
      'need_reflection adjust_and_retry human',
    ]);
  });

  it.each([
    [['retry', 'abort'], 'retry', 'succeeded'],
    [['human', 'abort'], 'human', 'waiting'],
    [['abort'], 'abort', 'failed'],
  ])('with strategies %j, takes the cheapest that is allowed', async (strategies, taken, status) => {
    const runtime = await newWorld().open();
    expect(await runtime.run(solo([HELP, 'done'], { supervisor: { strategies } }), T1)).toMatchObject({ status });
    expect((await decisionsOf(runtime))[0]).toBe(`need_reflection ${taken} rules`);
  });
});

onBothBuses('feedback, with scripted models', (newWorld) => {
  const heeding = (otherwise) => always((request) => (textOf(request).includes('in French') ? 'fini' : otherwise));

  it('reaches a role at work within its assignment, from another process', async () => {
    const world = newWorld();
    const [runtime, user] = [await world.open(), await world.open()];
    const status = tool('status', (_args, _context, n) => n === 1 && user.feedback('t1', 'in French'), { polls: true });
    const limits = { max_steps: 5000, max_task_steps: 5000 };
    const loop = solo(heeding(callTool('status')), { tools: [status], limits, supervisor: { strategies: ['abort'] } });

    expect(await runtime.run(loop, T1)).toMatchObject({ status: 'succeeded', output: 'fini' });
    expect(await messagesOf(runtime, 't1', 'assignment')).toHaveLength(1);
  });

  it('has work that was finished without it done again', async () => {
    const runtime = await newWorld().open();
    const checker = always(async (_, number) => {
      if (number === 1) await runtime.feedback('t1', 'in French');
      return PASS;
    });
    expect(await runtime.run(reviewed(heeding('done'), checker), T1)).toMatchObject({ output: 'fini' });
    expect(textOf(checker.requests[1])).not.toContain('in French');
  });

  it("reaches a waiting role in the user's own words, beside the analyst's", async () => {
    const runtime = await newWorld().open();
    const model = heeding(callTool('ask_human', { question: 'Ready?' }));
    const analyst = always(advice('adjust_and_retry', { instruction: 'Translate it.' }));
    const loop = solo(model, { analyst, role: { tools: ['ask_human'] } });
    await runtime.run(loop, T1);
    await runtime.feedback('t1', 'in French');
    expect(await runtime.run(loop, T1)).toMatchObject({ status: 'waiting' });
    await runtime.answer('t1', { text: 'yes' });

    expect(await runtime.run(loop, T1)).toMatchObject({ output: 'fini' });
    expect(textOf(model.requests[1])).toContain('Translate it.');
    expect(await decisionsOf(runtime)).toEqual(['feedback adjust_and_retry analyst']);
  });

  it('is heard when a task that a limit stopped is carried on, and only recorded once it has ended', async () => {
    const runtime = await newWorld().open();
    const loop = (max_steps) => solo(heeding(callTool('look')), { tools: [tool('look')], limits: { max_steps } });
    expect(await runtime.run(loop(1), T1)).toMatchObject({ status: 'incomplete' });
    await runtime.feedback('t1', 'in French');
    const outcome = await runtime.run(loop(2), T1);

    expect(outcome).toMatchObject({ status: 'succeeded', output: 'fini' });
    expect(await runtime.feedback('t1', 'too short')).toEqual(outcome);
    expect(await payloadsOf(runtime, 't1', 'feedback')).toEqual([{ text: 'in French' }, { text: 'too short' }]);
  });
});
