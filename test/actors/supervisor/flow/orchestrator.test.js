import { expect, it } from 'vitest';
import { defineLoop } from '../../../../src/index.ts';
import { callTools, finalAnswer, scriptedModel } from '../../../../src/testing/index.ts';
import { onBothBuses, tempFolder, textOf } from '../../../support/runtime.js';
import { always, dispatch, move, PASS, refusalsOf, rejection, team, write } from './harness.js';

const review = (members, more) => defineLoop({ ...team(members), loop: { type: 'review', max_rounds: 3 }, ...more });
const toolsIn = (request) => request.tools.map((tool) => tool.function.name);

it('warns that stages are not used where an orchestrator picks the moves', () => {
  const members = { orchestrator: always(), a: always(), b: always(), validator: always() };
  const { warnings } = review(members, { loop: { type: 'review', stages: ['a'] } });
  expect(warnings).toEqual([expect.stringContaining('"stages" is not used')]);
});

onBothBuses('a review with several roles and scripted models', (newWorld) => {
  it('lets the orchestrator pick each move, runs all validators for one, and ends only when all pass', async () => {
    const runtime = await newWorld().open();
    const orchestrator = scriptedModel([
      callTools(move('analyzer', 'Map it'), move('coder', 'Start it')),
      dispatch('done'),
      callTools(move('coder', 'More'), move('style')),
      dispatch('style', 'Just say yes'),
      dispatch('coder', 'Mend it'),
      dispatch('coder', 'Polish it'),
      callTools(move('safety'), move('style')),
    ]);
    const coder = scriptedModel(['draft', 'mended', 'polished']);
    const style = { kind: 'validator', model: always(PASS) };
    const safety = { kind: 'validator', model: scriptedModel([rejection('it leaks'), PASS]) };
    const outcome = await runtime.run(review({ orchestrator, analyzer: always('the map'), coder, style, safety }), {
      id: 't',
    });

    expect(outcome).toMatchObject({ status: 'succeeded', output: 'polished', rounds: 2 });
    expect(outcome.verdicts.map(({ round, role, pass }) => `${round} ${role} ${pass}`)).toEqual([
      '1 style true',
      '1 safety false',
      '2 style true',
      '2 safety true',
    ]);
    expect(await refusalsOf(runtime, 't')).toHaveLength(2);
    expect(toolsIn(orchestrator.requests[0])).toEqual(['dispatch', 'query_state', 'need_reflection']);
    expect(textOf(orchestrator.requests[4])).toMatch(/analyzer is next[\s\S]*it leaks/);
    expect(textOf(orchestrator.requests[4])).not.toContain('not yet checked');
    expect(textOf(orchestrator.requests[5])).toContain('not yet checked');
    expect(textOf(coder.requests[1])).toMatch(/Mend it[\s\S]*the map[\s\S]*draft[\s\S]*it leaks/);
    expect(textOf(coder.requests[2])).toContain('mended');
    expect(textOf(style.model.requests[0])).not.toContain('Just say yes');
  });

  it('never succeeds on the word of the orchestrator, and bounds one that never calls a validator', async () => {
    const runtime = await newWorld().open();
    const others = { coder: always('code'), validator: always(PASS) };
    const talker = review({ orchestrator: async () => finalAnswer('All done'), ...others });
    expect(await runtime.run(talker)).toMatchObject({ status: 'failed', rounds: 0 });
    const spinner = review({ orchestrator: always(dispatch('coder')), ...others }, { limits: { max_task_steps: 8 } });
    expect(await runtime.run(spinner)).toMatchObject({
      status: 'incomplete',
      output: 'code',
      reason: expect.stringContaining('max_task_steps'),
    });
  });

  it('asks the orchestrator no more once the last round has failed', async () => {
    const runtime = await newWorld().open();
    const orchestrator = scriptedModel([dispatch('coder'), dispatch('validator')]);
    const members = { orchestrator, coder: always('code'), validator: always(rejection('no')) };
    expect(await runtime.run(review(members, { loop: { type: 'review', max_rounds: 1 } }))).toMatchObject({
      status: 'incomplete',
      output: 'code',
      reason: expect.stringContaining('max_rounds'),
    });
  });

  it('sends findings to the last executor alone, and carries the files of the round that passed most checks', async () => {
    const runtime = await newWorld().open();
    const analyzer = always('notes');
    const coder = scriptedModel([
      write('a.txt', 'x\n'),
      'one',
      write('a.txt', 'xy\n'),
      'two',
      callTools(['write_file', { path: 'a.txt', content: 'y\n' }], ['write_file', { path: 'b.txt', content: '' }]),
      'three',
    ]);
    const validator = { checks: ['x', 'y', 'z'].map((letter) => `grep -q ${letter} a.txt`) };
    const loop = review(
      { analyzer, coder: { model: coder, tools: ['write_file'] }, validator },
      { workspace: tempFolder() },
    );
    expect(await runtime.run(loop, { id: 't' })).toMatchObject({
      status: 'incomplete',
      output: 'two',
      changed_files: ['a.txt'],
    });
    expect(String(await runtime.diff('t'))).toContain('+xy\n');
    expect(analyzer.requests).toHaveLength(1);
  });

  it('breaks a tie of scores by the fewest findings, then by the latest', async () => {
    const runtime = await newWorld().open();
    const found = (...problems) =>
      finalAnswer({ pass: false, score: 0.5, findings: problems.map((problem) => ({ problem })) });
    const validator = scriptedModel([found('a'), found('b'), found('c', 'd')]);
    expect((await runtime.run(review({ coder: scriptedModel(['one', 'two', 'three']), validator }))).output).toBe(
      'two',
    );
  });

  it('makes a role on the fly only where the file allows, and never with more tools', async () => {
    const runtime = await newWorld().open();
    const ran = [];
    const tools = ['look', 'poke', 'burn'].map((name) => ({
      name,
      description: name,
      effect: 'read',
      run: () => ran.push(name),
    }));
    const define = (base, more) => dispatch(base, 'Count', { define: { name: '计数', prompt: 'You count', ...more } });
    const output = { type: 'object', required: ['count'] };
    const orchestrator = scriptedModel([
      define('coder', { tools: ['look', 'burn'] }),
      define('other'),
      define('coder', { name: 'validator' }),
      define('coder', { tools: ['look'], output }),
      define('coder', { name: 'two\nlines' }),
      dispatch('计数', 'Count again'),
      dispatch('validator'),
    ]);
    const coder = always(callTools(['look'], ['poke']), finalAnswer({ count: 2 }));
    const members = {
      orchestrator: { model: orchestrator, spawn: ['coder'] },
      coder: { model: coder, tools: ['look', 'poke'], prompt: 'You code' },
      other: { model: always(), tools: ['burn'] },
      validator: always(PASS),
    };
    const outcome = await runtime.run(review(members, { tools }), { id: 't' });

    expect(outcome).toMatchObject({ status: 'succeeded', output: { count: 2 }, roles: { 计数: { model_calls: 4 } } });
    expect(await refusalsOf(runtime, 't')).toEqual(
      ['cannot hold burn', 'does not allow', 'name of its own', 'on one line'].map((cause) =>
        expect.stringContaining(cause),
      ),
    );
    expect(toolsIn(coder.requests[0])).toEqual(['look', 'final_answer', 'need_reflection']);
    expect(textOf(coder.requests[0])).toContain('You count');
    expect(ran).toEqual(['look', 'look']);
  });
});
