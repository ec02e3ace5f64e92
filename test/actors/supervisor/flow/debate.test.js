import { expect, it } from 'vitest';
import { defineLoop } from '../../../../src/index.ts';
import { finalAnswer, scriptedModel } from '../../../../src/testing/index.ts';
import { onBothBuses, textOf } from '../../../support/runtime.js';
import { always, team } from './harness.js';

const judged = (consensus, answer) => finalAnswer({ consensus, answer });
const debate = (members, max_rounds = 2) => defineLoop({ ...team(members), loop: { type: 'debate', max_rounds } });

onBothBuses('a debate with scripted models', (newWorld) => {
  it("starts from independent answers, then shows each side the others' last positions", async () => {
    const runtime = await newWorld().open();
    const [pro, con] = [scriptedModel(['pro-1', 'pro-2', 'pro-3']), scriptedModel(['con-1', 'con-2', 'con-3'])];
    const judge = scriptedModel([judged(false, 'unsure'), judged(false, 'unsure'), judged(true, 'tabs')]);
    expect(await runtime.run(debate({ pro, con, judge }, 5))).toMatchObject({
      status: 'succeeded',
      output: 'tabs',
      rounds: 3,
    });
    expect(con.requests.map((request) => textOf(request).match(/pro-\d/g))).toEqual([null, ['pro-1'], ['pro-2']]);
    expect(textOf(con.requests[1])).toContain('con-1');
    expect(textOf(judge.requests[1]).match(/(pro|con)-\d/g)).toEqual(['pro-2', 'con-2']);
  });

  it("out of rounds, carries the judge's last answer and the dissent", async () => {
    const runtime = await newWorld().open();
    const judge = scriptedModel([judged(false, 'first'), judged(false, 'second')]);
    expect(await runtime.run(debate({ pro: always('yes'), con: always('no'), judge }))).toMatchObject({
      status: 'incomplete',
      output: 'second',
      reason: expect.stringMatching(/No consensus after 2 rounds.*max_rounds/),
      dissent: [
        { role: 'pro', output: 'yes' },
        { role: 'con', output: 'no' },
      ],
    });
  });

  it("holds the judge's answer to its output schema, be it a model or a function", async () => {
    const runtime = await newWorld().open();
    const output = { type: 'object', required: ['pick'], properties: { pick: { enum: ['a', 'b'] } } };
    const answers = ['c', 'b'].map((pick) => ({ consensus: true, answer: { pick } }));
    for (const mind of [
      { model: scriptedModel(answers.map((answer) => finalAnswer(answer))) },
      { run: () => answers.shift() },
    ]) {
      const outcome = await runtime.run(debate({ pro: always('a'), con: always('b'), judge: { ...mind, output } }));
      expect(outcome).toMatchObject({ status: 'succeeded', output: { pick: 'b' }, rounds: 1 });
    }
  });
});
