import { expect, it } from 'vitest';
import { defineLoop } from '../../../../src/index.ts';
import { callTools, scriptedModel } from '../../../../src/testing/index.ts';
import { onBothBuses, textOf } from '../../../support/runtime.js';
import { always, dispatch, meeting, move, movesIn, PASS, refusalsOf, rejection, statesOf, team } from './harness.js';

const machine = (members, states, more) =>
  defineLoop({ ...team(members), loop: { type: 'machine', initial: Object.keys(states)[0], states, ...more } });

it('refuses a state named __proto__ by name', () => {
  expect(() => machine({ a: always() }, { ['__proto__']: { role: 'a', next: 'done' } })).toThrow(
    /"__proto__" is reserved/,
  );
});

onBothBuses('a machine with scripted models', (newWorld) => {
  it('waits at a gate without a process, and takes a no back with its remark', async () => {
    const world = newWorld();
    const planner = scriptedModel(['plan one', 'plan two']);
    const loop = machine(
      { planner, coder: scriptedModel(['bad', 'good']), validator: scriptedModel([rejection('wrong'), PASS]) },
      {
        计划: { role: 'planner', next: 'sign off' },
        'sign off': { ask: 'Go ahead?', next: { pass: 'build.it', fail: '计划' } },
        'build.it': { role: 'coder', next: 'constructor' },
        constructor: { role: 'validator', next: { pass: 'done', fail: 'build.it' } },
      },
    );
    const first = await world.open();
    const gate = { status: 'waiting', questions: [{ kind: 'gate', text: 'Go ahead?' }] };
    expect(await first.run(loop, { id: 't' })).toMatchObject({ ...gate, output: 'plan one' });
    await first.close();

    const runtime = await world.open();
    await runtime.answer('t', { reject: true, text: 'Make it cheaper' });
    expect(await runtime.run(loop, { id: 't' })).toMatchObject({ ...gate, output: 'plan two' });
    expect(textOf(planner.requests[1])).toMatch(/plan one[\s\S]*Make it cheaper/);
    await runtime.answer('t', { approve: true });
    expect(await runtime.run(loop, { id: 't' })).toMatchObject({ status: 'succeeded', output: 'good', rounds: 2 });
    expect((await statesOf(runtime, 't')).join()).toBe(
      '计划,sign off,计划,sign off,build.it,constructor,build.it,constructor,done',
    );
  });

  it('fails at "failed" with the cause, and keeps the work', async () => {
    const runtime = await newWorld().open();
    const loop = machine(
      { coder: always('draft'), validator: always(rejection('unsafe')) },
      {
        build: { role: 'coder', next: 'verify' },
        verify: { role: 'validator', next: { pass: 'done', fail: 'failed' } },
      },
    );
    expect(await runtime.run(loop)).toMatchObject({
      status: 'failed',
      output: 'draft',
      reason: expect.stringContaining('unsafe'),
    });
  });

  it('enters no state more than max_rounds times, and goes on when that is raised', async () => {
    const runtime = await newWorld().open();
    const members = {
      coder: scriptedModel(['1', '2', '3']),
      validator: scriptedModel([rejection('a', 0.9), rejection('b', 0.1), PASS]),
    };
    const states = {
      build: { role: 'coder', next: 'verify' },
      verify: { role: 'validator', next: { pass: 'done', fail: 'build' } },
    };
    expect(await runtime.run(machine(members, states, { max_rounds: 2 }), { id: 't' })).toMatchObject({
      status: 'incomplete',
      output: '1',
      reason: expect.stringMatching(/"build".*max_rounds/),
    });
    expect(await runtime.run(machine(members, states), { id: 't' })).toMatchObject({
      status: 'succeeded',
      output: '3',
    });
  });

  it('offers the orchestrator only legal moves; another is refused, journaled and asked again', async () => {
    const runtime = await newWorld().open();
    const orchestrator = scriptedModel(
      ['ship', 'coder', 'build', 'build', 'verify', 'done', 'failed'].map((to) => dispatch(to)),
    );
    const shipper = always('shipped');
    const loop = machine(
      { orchestrator, coder: always('code'), shipper, validator: always(rejection('wrong')) },
      {
        build: { role: 'coder', next: ['build', 'verify'] },
        verify: { role: 'validator', next: ['ship', 'done', 'failed'] },
        ship: { role: 'shipper', next: 'done' },
      },
      { max_rounds: 2 },
    );
    expect(await runtime.run(loop, { id: 't' })).toMatchObject({
      status: 'failed',
      reason: expect.stringContaining('failed is next'),
    });
    expect(orchestrator.requests.map((request) => movesIn(request).join())).toEqual([
      ...Array(3).fill('build,verify'),
      ...Array(2).fill('verify'),
      ...Array(2).fill('ship,failed'),
    ]);
    expect((await refusalsOf(runtime, 't')).map((reason) => reason.split('"')[1])).toEqual([
      'ship',
      'coder',
      'build',
      'done',
    ]);
    expect(textOf(orchestrator.requests[1])).toContain('"ship" is not a legal move');
    expect(shipper.requests).toEqual([]);
  });

  it.each([{ role: 'orchestrator' }, {}])('starts with a choice written as %j, and splits a goal', async (choice) => {
    const runtime = await newWorld().open();
    const meet = meeting(3);
    const echo = () => always((request) => meet().then(() => /## Goal\n(.*)/.exec(textOf(request))[1]));
    const orchestrator = scriptedModel([
      callTools(move('code', 'x'), move('alone', 'y')),
      callTools(move('code', 'left'), move('docs', 'manual'), move('code', 'right')),
      dispatch('done'),
    ]);
    const loop = machine(
      { orchestrator, coder: echo(), writer: echo() },
      {
        start: { ...choice, next: ['code', 'docs', 'alone'] },
        code: { role: 'coder', next: 'again' },
        docs: { role: 'writer', next: 'again' },
        alone: { role: 'writer', next: 'done' },
        again: { ...choice, next: ['code', 'docs', 'done'] },
      },
      { max_rounds: 1 },
    );
    expect(await runtime.run(loop, { id: 't' })).toMatchObject({
      status: 'succeeded',
      output: ['left', 'manual', 'right'],
    });
    expect(await refusalsOf(runtime, 't')).toEqual([
      expect.stringContaining('code and alone cannot run at the same time'),
    ]);
    expect(movesIn(orchestrator.requests[2])).toEqual(['done']);
  });
});
