/** States that wait for a signal or sleep. The model is scripted. */
import { expect, it } from 'vitest';
import { defineLoop } from '../../../src/index.ts';
import { finalAnswer, scriptedModel } from '../../../src/testing/index.ts';
import { onBothBuses, payloadsOf, textOf } from '../../support/runtime.js';

const echo = (name) => ({ name, run: ({ context }) => ({ [name]: context.signals ?? context.instructions }) });
const machine = (states, { roles = [echo('ship'), echo('remind')], loop, ...rest } = {}) =>
  defineLoop({
    name: 'order',
    roles,
    loop: { type: 'machine', initial: Object.keys(states)[0], states, ...loop },
    ...rest,
  });
const waiting = (wait, rest) =>
  machine(
    {
      pay: { wait: 'paid', ...wait, next: { pass: 'ship', fail: 'remind' } },
      ship: { role: 'ship', next: 'done' },
      remind: { role: 'remind', next: 'done' },
    },
    rest,
  );
const goal = 'Sell it';

onBothBuses('a wait', (newWorld) => {
  it('outlasts its process, ends at a signal, and shows later models the input as data', async () => {
    const world = newWorld();
    const requests = [];
    const model = (request) => {
      requests.push(textOf(request));
      return scriptedModel([finalAnswer('Shipped')])(request);
    };
    const roles = [{ name: 'ship', model: 'large' }, echo('remind')];
    const loop = waiting({}, { roles, models: { large: model }, approvals: { timeout: '1ms' } });
    const first = await world.open();
    const { status, questions } = await first.run(loop, { id: 'o1', goal });
    expect([status, questions]).toEqual([
      'waiting',
      [{ id: 'q1', kind: 'signal', signal: 'paid', text: expect.any(String) }],
    ]);
    await first.close();

    const runtime = await world.open();
    await expect(runtime.signal('o1', 'payed')).rejects.toThrow(
      'never waits for the signal "payed". It waits for "paid"',
    );
    await expect(runtime.signal('o2', 'paid')).rejects.toThrow('o2');
    await runtime.signal('o1', 'paid', { input: { receipt: 'r-77' } });
    expect(await runtime.run(loop, { id: 'o1' })).toMatchObject({ status: 'succeeded', output: 'Shipped' });
    expect(requests[0]).toMatch(/signal "paid".*<untrusted_data[^>]*>.*r-77/s);
    await expect(runtime.signal('o1', 'paid')).rejects.toThrow('already ended');
    expect((await runtime.replay(loop, 'o1')).ok).toBe(true);
  });

  it('takes the fail edge at its timeout', async () => {
    const runtime = await newWorld().open();
    const loop = waiting({ timeout: '50ms' });
    await runtime.serve(loop);
    const { task_id } = await runtime.submit(loop, { goal });
    await expect
      .poll(async () => (await runtime.show(task_id)).output)
      .toEqual({ remind: ['The signal "paid" did not come in time.'] });
  });

  it('uses signals that came first, one each and in order, and a key only once; so does a fork', async () => {
    const runtime = await newWorld().open();
    const seen = [];
    const roles = [{ name: 'ship', run: ({ context }) => seen.push(context.signals[0].input) }];
    const states = {
      pay: { wait: 'paid', next: 'ship' },
      ship: { role: 'ship', next: 'again' },
      again: { wait: 'more', timeout: '1h', next: { pass: 'pay', fail: 'done' } },
    };
    const loop = machine(states, { roles });
    await runtime.submit(loop, { id: 'o1', goal });
    for (const [input, key] of [
      [1, 'a'],
      [1, 'a'],
      [2, 'b'],
    ])
      await runtime.signal('o1', 'paid', { input, key });
    await runtime.signal('o1', 'more', { key: 'a' });
    const { questions } = await runtime.run(loop, { id: 'o1' });
    expect([seen, questions.map(({ signal }) => signal)]).toEqual([[1, 2], ['more']]);
    expect((await runtime.answer('o1', { reject: true })).status).toBe('succeeded');
    expect((await runtime.signal('o1', 'paid', { key: 'b' })).status).toBe('succeeded');

    expect((await runtime.fork(loop, 'o1', { at: 'start' })).questions).toMatchObject([{ signal: 'more' }]);
    expect(seen).toEqual([1, 2, 1, 2]);
  });

  it('needs no signal twice when feedback has earlier work done again', async () => {
    const runtime = await newWorld().open();
    const loop = machine({
      ship: { role: 'ship', next: 'pay' },
      pay: { wait: 'paid', next: 'sign' },
      sign: { wait: 'signed', next: 'remind' },
      remind: { role: 'remind', next: 'done' },
    });
    await runtime.run(loop, { id: 'o1', goal });
    await runtime.signal('o1', 'paid', { input: 7 });
    await runtime.feedback('o1', 'Wrap it');
    await runtime.signal('o1', 'signed');
    expect(await runtime.run(loop, { id: 'o1' })).toMatchObject({
      status: 'succeeded',
      output: {
        remind: [
          { name: 'paid', input: 7 },
          { name: 'signed', input: null },
        ],
      },
    });
    expect((await payloadsOf(runtime, 'o1', 'assignment')).map(({ role }) => role.name)).toEqual([
      'ship',
      'ship',
      'remind',
    ]);
  });

  it("does not overrule a validator's rejection", async () => {
    const runtime = await newWorld().open();
    const roles = [echo('ship'), { name: 'validator', run: () => ({ pass: false, findings: [{ problem: 'Torn' }] }) }];
    const states = {
      ship: { role: 'ship', next: 'check' },
      check: { role: 'validator', next: 'pay' },
      pay: { wait: 'paid', next: 'done' },
    };
    await runtime.run(machine(states, { roles }), { id: 'o1', goal });
    expect((await runtime.signal('o1', 'paid')).status).toBe('incomplete');
  });

  it('is ended in every attempt', async () => {
    const runtime = await newWorld().open();
    const loop = waiting({}, { loop: { attempts: 2 } });
    expect((await runtime.run(loop, { id: 'o1', goal })).questions).toHaveLength(2);
    expect((await runtime.signal('o1', 'paid')).questions).toEqual([]);
    expect((await runtime.run(loop, { id: 'o1' })).output).toEqual({ ship: [{ name: 'paid', input: null }] });
  });
});

onBothBuses('a sleep', (newWorld) => {
  const sleeping = (sleep, rest) =>
    machine(
      { rest: { sleep, next: 'ship' }, ship: { role: 'ship', next: 'done' } },
      { roles: [{ name: 'ship', run: () => Date.now() }], ...rest },
    );

  it('leaves the task running, outlasts its process, and ends no earlier than it said', async () => {
    const world = newWorld();
    const loop = sleeping('1500ms', { limits: { task_timeout: '1400ms' } });
    const first = await world.open();
    await first.serve(loop);
    await first.submit(loop, { id: 'o1', goal });
    await expect.poll(() => payloadsOf(first, 'o1', 'sleep')).toHaveLength(1);
    await first.close();
    const runtime = await world.open();
    const { status, output } = await runtime.run(loop, { id: 'o1' });
    const [{ until }] = await payloadsOf(runtime, 'o1', 'sleep');
    expect(status).toBe('succeeded');
    expect(output).toBeGreaterThanOrEqual(Date.parse(until));
  });

  it('says until when, also after a month, and can be cancelled', async () => {
    const runtime = await newWorld().open();
    const loop = sleeping('40d');
    await runtime.serve(loop);
    await runtime.submit(loop, { id: 'o1', goal });
    await expect
      .poll(() => runtime.show('o1'))
      .toMatchObject({ status: 'running', reason: expect.stringContaining('sleeps until') });
    expect((await runtime.cancel('o1')).status).toBe('cancelled');
  });
});

it.each([
  [{ sleep: '1h', wait: 'x', next: 'done' }, 'needs exactly one of'],
  [{ sleep: '1h', next: { pass: 'done', fail: 'failed' } }, 'has {pass, fail}'],
  [{ role: 'ship', timeout: '1h', next: 'done' }, 'only for a "wait"'],
  [{ sleep: 60, next: 'done' }, 'must be a duration'],
])('refuses the state %j', (state, cause) => {
  expect(() => machine({ state })).toThrow(cause);
});
