import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { realClock } from '../../../../src/runtime/common/clock.ts';
import { callTool, finalAnswer, scriptedModel } from '../../../../src/testing/index.ts';
import { onBothBuses, payloadsOf, tempFolder, textOf } from '../../../support/runtime.js';
import {
  advice,
  always,
  decisionsOf,
  failing,
  HELP,
  hang,
  openWithTime,
  PASS,
  rejection,
  reviewed,
  solo,
  T1,
  tool,
} from './harness.js';

const goalOf = (request) => /## Goal\n(.*)/.exec(textOf(request))[1];

onBothBuses('the analyst, as a scripted model', (newWorld) => {
  it('is never called on a success', async () => {
    const runtime = await newWorld().open();
    const analyst = always(advice('abort'));
    const loop = reviewed(['one', 'two'], scriptedModel([rejection('short'), PASS]), { analyst });
    expect(await runtime.run(loop, T1)).toMatchObject({ status: 'succeeded' });
    expect(analyst.requests).toEqual([]);
  });

  it('reads the record and runs commands on a copy that is thrown away, and its calls are charged', async () => {
    const runtime = await newWorld().open();
    const workspace = tempFolder({ 'a.txt': 'the clue\n' });
    const analyst = scriptedModel([
      callTool('summarize_log'),
      callTool('query_trace', { type: 'observation', role: 'worker' }),
      callTool('run_command', { command: 'tr a-z A-Z < a.txt; echo spoilt > a.txt' }),
      advice('retry'),
    ]);
    const loop = solo([callTool('look'), HELP, 'done'], { analyst, workspace, tools: [tool('look', () => 'a hint')] });

    const outcome = await runtime.run(loop, T1);
    const [log, trace, command] = analyst.requests[3].messages.filter(({ role }) => role === 'tool');
    expect(textOf(analyst.requests[0])).toMatch(/Do the job[\s\S]*need_reflection[\s\S]*the goal is unclear/);
    expect([log.content, trace.content, command.content].join()).toMatch(/look success[\s\S]*a hint[\s\S]*THE CLUE/);
    expect(outcome).toMatchObject({ status: 'succeeded', changed_files: [], roles: { analyst: { model_calls: 4 } } });
    expect(readFileSync(join(workspace, 'a.txt'), 'utf8')).toBe('the clue\n');
  });

  it.each([
    ['takes more than 5 steps', (_, n) => callTool('query_trace', { text: `clue ${n}`, limit: n }), /step_limit|stuck/],
    ['fails', failing('no analyst today'), /no analyst today/],
    ['answers in prose', 'It is hard to say.', /invalid_answer/],
    ['invents a strategy', advice('pray'), /invalid_answer/],
    ['invents a role', advice('escalate', { role: 'wizard' }), /no role "wizard"/],
    ['invents a tool', advice('adjust_and_retry', { instruction: 'Use the magic_fix tool' }), /no tool "magic_fix"/],
    ['names a tool that the role lacks', advice('decompose', { subtasks: ['Call web_search'] }), /no tool/],
    ['invents a step', advice('adjust_and_retry', { instruction: 'Go back to step 40' }), /no step 40/],
    ['splits the goal into nothing', advice('decompose', { subtasks: [] }), /needs 1 to 20 subtasks/],
    ['escalates to nowhere', advice('escalate'), /escalate is not allowed/],
  ])('leaves the decision to the rules when it %s', async (_, reply, why) => {
    const runtime = await newWorld().open();
    const analyst = always(reply);
    expect(await runtime.run(solo([HELP, 'done'], { analyst }), T1)).toMatchObject({ output: 'done' });
    expect(await decisionsOf(runtime)).toEqual(['need_reflection adjust_and_retry rules']);
    expect((await payloadsOf(runtime, 't1', 'refusal'))[0].reason).toMatch(why);
    expect(analyst.requests.length).toBeLessThanOrEqual(5);
  });

  it('is given two minutes, and then the rules decide', async () => {
    // The wait for that deadline is skipped, and the clock goes forward with it.
    let skipped = 0;
    function after(ms, action) {
      if (ms <= 60_000 || ms > 120_000) return realClock.after(ms, action);
      return realClock.after(100, () => {
        skipped += ms;
        action();
      });
    }
    const runtime = await openWithTime(newWorld(), { ...realClock, after, now: () => Date.now() + skipped });
    const analyst = always((_request, _number, { signal }) => hang(signal));
    expect(await runtime.run(solo([HELP, 'done'], { analyst }), T1)).toMatchObject({ output: 'done' });
    expect((await payloadsOf(runtime, 't1', 'refusal'))[0].reason).toContain('it worked for 2m');
  });

  it('is offered only the strategies that the loop allows, and no other is followed', async () => {
    const runtime = await newWorld().open();
    const analyst = always(advice('decompose', { subtasks: ['one', 'two'] }));
    await runtime.run(solo([HELP, 'done'], { analyst, supervisor: { strategies: ['retry', 'abort'] } }), T1);
    expect(textOf(analyst.requests[0])).not.toContain('- decompose:');
    expect(await decisionsOf(runtime)).toEqual(['need_reflection retry rules']);
  });

  it('is asked max_reflections times in a row, and its last finding is the reason', async () => {
    const runtime = await newWorld().open();
    const analyst = always(advice('retry'));
    const { status, reason } = await runtime.run(solo(always(HELP), { analyst }), T1);
    expect([status, analyst.requests.length]).toEqual(['failed', 3]);
    expect(reason).toMatch(/Root cause: ambiguous goal.*limits\.max_reflections/);
  });

  it('looks at the work every checkpoint_every steps, without that counting as a failure', async () => {
    const runtime = await newWorld().open();
    const model = always((_, n) => (n > 9 ? 'done' : callTool('look', { n })));
    const tools = [tool('look', ({ n }) => `page ${n}`)];
    const loop = solo(model, { tools, analyst: always(advice('retry')), supervisor: { checkpoint_every: 2 } });

    expect(await runtime.run(loop, T1)).toMatchObject({ status: 'succeeded' });
    expect(await decisionsOf(runtime)).toEqual(Array(4).fill('checkpoint retry analyst'));
    expect(textOf(model.requests[9]).match(/page \d/g)).toHaveLength(9);
  });

  it('explains an end short of success, and cannot undo it', async () => {
    const runtime = await newWorld().open();
    const analyst = always(advice('retry', { root_cause: 'clashing criteria' }));
    const outcome = await runtime.run(reviewed(always('one'), always(rejection('no')), { analyst, max_rounds: 1 }), T1);
    expect(outcome).toMatchObject({ status: 'incomplete', reason: expect.stringMatching(/max_rounds.*clashing/) });
    expect(await decisionsOf(runtime)).toEqual(['task_end abort analyst']);
  });

  it('does not keep a task from ending when time runs out during the post-mortem', async () => {
    const runtime = await newWorld().open();
    const analyst = always((_request, _number, { signal }) => hang(signal));
    const more = { analyst, max_rounds: 1, limits: { task_timeout: '1s' } };
    const outcome = await runtime.run(reviewed(always('one'), always(rejection('no')), more), T1);
    expect(outcome.status).toBe('incomplete');
    expect(analyst.requests.length).toBeLessThanOrEqual(1);
  });
});

onBothBuses('the six strategies, advised by a scripted analyst', (newWorld) => {
  it('retry takes the failed steps out of working memory, and keeps the good ones', async () => {
    const runtime = await newWorld().open();
    const tools = [tool('good', () => 'a fact'), tool('bad', ({ n }) => failing(`failure ${n}`)())];
    const model = scriptedModel([callTool('good'), ...[1, 2, 3].map((n) => callTool('bad', { n })), 'done']);
    await runtime.run(solo(model, { tools, analyst: always(advice('retry')) }), T1);
    expect(await decisionsOf(runtime)).toEqual(['tool_errors retry analyst']);
    expect(model.requests[4]).toEqual(model.requests[1]);
  });

  it('retry never hides a call that may have acted on the world', async () => {
    const runtime = await newWorld().open();
    const tools = [tool('pay', failing('the bank hung up'), { effect: 'external', needsApproval: false })];
    const model = scriptedModel([callTool('pay'), HELP, 'done']);
    await runtime.run(solo(model, { tools, analyst: always(advice('retry')) }), T1);
    expect(model.requests[2]).toEqual(model.requests[1]);
  });

  it('adjust_and_retry adds the instruction to what the role has seen', async () => {
    const runtime = await newWorld().open();
    const model = scriptedModel([HELP, 'done']);
    const instruction = 'Step 1: assume metres. Step 9: do not use web_search.';
    await runtime.run(solo(model, { analyst: always(advice('adjust_and_retry', { instruction })) }), T1);
    expect(model.requests[1].messages.at(-1).content).toContain(instruction);
    expect(await payloadsOf(runtime, 't1', 'reflection')).toMatchObject([
      { decided_by: 'analyst', root_cause: 'ambiguous goal', evidence: 'the goal is unclear', instruction },
    ]);
  });

  it('decompose runs every subtask, and joins their answers and files', async () => {
    const runtime = await newWorld().open();
    const model = always((request) => {
      const goal = goalOf(request);
      if (goal === 'Do the job') return HELP;
      return request.messages.length > 2 ? `${goal} is done` : callTool('write_file', { path: goal, content: goal });
    });
    const analyst = always(advice('decompose', { subtasks: ['a', 'b', 'c'] }));
    const loop = solo(model, { analyst, workspace: tempFolder(), role: { tools: ['write_file'] } });
    expect(await runtime.run(loop, T1)).toMatchObject({
      status: 'succeeded',
      output: 'a is done\n\nb is done\n\nc is done',
      changed_files: ['a', 'b', 'c'],
    });
  });

  it("decompose has the role join the answers when they must fit the role's schema", async () => {
    const runtime = await newWorld().open();
    const model = scriptedModel([HELP, 'seven', 'five', finalAnswer({ sum: 12 })]);
    const analyst = always(advice('decompose', { subtasks: ['Count the cats', 'Count the dogs'] }));
    const role = { output: { type: 'object', properties: { sum: { type: 'number' } }, required: ['sum'] } };
    expect(await runtime.run(solo(model, { analyst, role }), T1)).toMatchObject({ output: { sum: 12 } });
    expect(textOf(model.requests[3])).toMatch(/seven[\s\S]*five/);
  });

  it('decompose goes no deeper than max_depth', async () => {
    const runtime = await newWorld().open();
    const analyst = always(advice('decompose', { subtasks: ['smaller', 'other'] }));
    const outcome = await runtime.run(solo(always(HELP), { analyst, limits: { max_depth: 2 } }), T1);
    expect(outcome.status).toBe('failed');
    expect((await decisionsOf(runtime)).filter((line) => line.includes('decompose'))).toHaveLength(2);
  });

  it('escalate goes on with a stronger model, from the steps that were good', async () => {
    const runtime = await newWorld().open();
    const strong = always('solved');
    const main = { model: scriptedModel([callTool('look'), HELP]), escalate_to: 'strong' };
    const more = { models: { strong }, tools: [tool('look', () => 'a fact')], analyst: always(advice('escalate')) };
    expect(await runtime.run(solo(main, more), T1)).toMatchObject({ output: 'solved' });
    expect(textOf(strong.requests[0])).toContain('a fact');
  });

  it('escalate gives the work to another role, with what went wrong', async () => {
    const runtime = await newWorld().open();
    const strong = always('solved');
    const analyst = always(advice('escalate', { role: 'expert' }));
    const loop = solo([HELP], { analyst, models: { strong }, roles: [{ name: 'expert', model: 'strong' }] });
    expect(await runtime.run(loop, T1)).toMatchObject({ status: 'succeeded', output: 'solved' });
    expect(textOf(strong.requests[0])).toContain('the goal is unclear');
  });

  it("human asks the analyst's question, and a rejection ends the task", async () => {
    const runtime = await newWorld().open();
    const loop = solo([HELP], { analyst: always(advice('human', { instruction: 'Which unit?' })) });
    expect((await runtime.run(loop, T1)).questions[0].text).toContain('Which unit?');
    await runtime.answer('t1', { reject: true });
    expect(await runtime.run(loop, T1)).toMatchObject({ status: 'failed', reason: expect.stringContaining('person') });
  });

  it('abort gives the reason, and keeps what was finished', async () => {
    const runtime = await newWorld().open();
    const analyst = always(advice('abort'));
    const loop = solo([callTool('write_file', { path: 'a.txt', content: 'a' }), 'first part', HELP], {
      analyst,
      workspace: tempFolder(),
      role: { tools: ['write_file'] },
      roles: [{ name: 'second', model: 'main' }],
      loop: { stages: ['worker', 'second'] },
    });
    expect(await runtime.run(loop, T1)).toMatchObject({
      status: 'failed',
      reason: expect.stringMatching(/"second".*Root cause: ambiguous goal/),
      output: 'first part',
      changed_files: ['a.txt'],
    });
    expect(analyst.requests).toHaveLength(1);
  });
});
