/** What a caller asks for is used, or refused. Every model is a scripted test double. */
import { expect, it } from 'vitest';
import { z } from 'zod';
import { UsageError } from '../../../src/index.ts';
import { callTool, finalAnswer } from '../../../src/testing/index.ts';
import { always, solo, T1, tool } from '../../actors/supervisor/recovery/harness.js';
import { onBothBuses, textOf } from '../../support/runtime.js';

onBothBuses('what a caller asks for', (newWorld) => {
  it('is refused when it is an option that the method does not have', async () => {
    const runtime = await newWorld().open();
    const send = tool('send', undefined, { effect: 'external' });
    const loop = solo([callTool('send', { cents: 900 }), 'done'], { tools: [send] });
    await runtime.run(loop, T1);
    await expect(runtime.answer('t1', { approve: true, arguments: { cents: 9 } })).rejects.toThrow(UsageError);
    await expect(runtime.submit(loop, { gaol: 'Other' })).rejects.toThrow('no option "gaol". Did you mean "goal"?');
    expect([(await runtime.run(loop, T1)).status, send.calls, await runtime.list()]).toMatchObject([
      'waiting',
      [],
      [{}],
    ]);
  });

  it('is used when it is a lower limit in the loop that is submitted, and never lifts a limit', async () => {
    const runtime = await newWorld().open();
    const busy = always((_, n) => callTool('look', { n }));
    const loop = (max_steps) => solo(busy, { tools: [tool('look', ({ n }) => n)], limits: { max_steps } });
    await runtime.serve(loop(4));
    const stepsUnder = async (limit) => (await runtime.submit(loop(limit), { wait: true })).usage.model_calls;
    expect([await stepsUnder(2), await stepsUnder(9), await stepsUnder(undefined)]).toEqual([2, 4, 4]);
  });

  it('is used when it is the memory scope of the loop that is submitted', async () => {
    const world = newWorld();
    const runtime = await world.open({ env: { ...world.options().env, LOOP_EMBEDDING_MODEL: 'none' } });
    for (const scope of ['shop', 'ann'])
      await runtime.memory.add([{ text: `The job of ${scope} is urgent` }], { scope });
    const model = always('done');
    const loop = (scope) => solo(model, { memory: { scope, model: 'none' }, roles: [{ name: 'memory' }] });
    await runtime.serve(loop('shop'));
    await runtime.submit(loop('ann'), { wait: true });
    expect(textOf(model.requests[0]).match(/The job of \w+/g)).toEqual(['The job of ann']);
  });

  it("holds when it is a stage's schema, and the work is handed to a role that has none", async () => {
    const runtime = await newWorld().open();
    const answers = ['no schema', { total: -1 }, { total: 3 }];
    const other = always((_, count) => finalAnswer(answers[count - 1]));
    const output = z.object({ total: z.int().refine((total) => total > 0) });
    const loop = solo([callTool('handoff', { next_agent_id: 'other', handover_context: 'Yours' })], {
      models: { other },
      role: { handoff: ['other'], output },
      roles: [{ name: 'other', model: 'other' }],
    });
    expect((await runtime.run(loop, T1)).output).toEqual({ total: 3 });
  });
});
