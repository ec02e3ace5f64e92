/** Listing dead letters and resending them, through the library and the command. */
import { describe, expect, it, onTestFinished } from 'vitest';
import { defineLoop } from '../../../src/index.ts';
import { clip } from '../../../src/protocol/text.ts';
import { openCore } from '../../../src/runtime/core/open.ts';
import { runtimeOn } from '../../../src/runtime/open.ts';
import { buses, makeProject } from '../../support/cli.js';
import { onBothBuses, payloadsOf } from '../../support/runtime.js';
import { inbox, mail, serve, texts } from './harness.js';

const loop = defineLoop({ name: 'demo', roles: [{ name: 'worker', external: true }], loop: { type: 'pipeline' } });
const CONTROL = { kind: 'control', loop: 'demo' };

/** As the first release stores it. */
function letter(subject, message) {
  const fields = { v: 1, reason: 'no use', subject, timestamp: '2026-01-01T00:00:00.000Z' };
  return { kind: 'dead', data: JSON.stringify({ ...fields, message: clip(message, 64_000) }) };
}
const note = (id, task_id) => letter('inbox.demo.writer', JSON.stringify({ id, task_id }));

async function open(options) {
  const core = await openCore(options);
  const runtime = runtimeOn(core);
  onTestFinished(() => runtime.close());
  return { bus: core.bus, runtime };
}

onBothBuses('a dead letter', (newWorld) => {
  it('that came before its task is resent, takes effect and leaves the list', async () => {
    const { bus, runtime } = await open(newWorld().options());
    await runtime.serve(loop);
    await bus.send([mail(JSON.stringify({ id: 'c1', task_id: 't1', type: 'cancel' }), CONTROL)]);
    await expect.poll(() => runtime.dead()).toMatchObject([{ id: 'c1', subject: 'control.demo' }]);
    await runtime.submit(loop, { id: 't1', goal: 'Do it' });
    expect(await runtime.resend('c1')).toEqual({ resent: ['c1'], kept: [] });
    expect([(await runtime.wait('t1')).status, await runtime.dead()]).toEqual(['cancelled', []]);
    expect(await runtime.resend()).toEqual({ resent: [], kept: [] });
    await expect(runtime.resend('c1')).rejects.toThrow(/No dead letter has the id "c1"/);
  });

  it('has an id of its own, though its message has none or shares it with another task', async () => {
    const { bus, runtime } = await open(newWorld().options());
    await bus.send([note('m1', 'a'), note('m1', 'b'), note('m2', 'a'), letter('inbox.demo.writer', '{"junk')]);
    const ids = (await runtime.dead()).map(({ id }) => id);
    const digested = (name) => expect.stringMatching(`^${name}@[0-9a-f]{12}$`);
    expect(ids).toEqual([digested('m1'), digested('m1'), 'm2', digested('letter')]);
    await expect(runtime.resend('m1')).rejects.toThrow(`Choose one of ${ids[0]}, ${ids[1]}.`);
    for (const id of [ids[1], ids[0], ids[3]]) await runtime.resend(id);
    const { got } = await serve(bus, { mailbox: inbox() });
    await expect.poll(() => texts(got)).toEqual(['{"id":"m1","task_id":"b"}', '{"id":"m1","task_id":"a"}', '{"junk']);
    expect(await runtime.dead()).toMatchObject([{ id: 'm2' }]);
  });

  it('is kept if it was cut or names no mailbox, and a large whole one is resent', async () => {
    const { bus, runtime } = await open(newWorld().options());
    const message = 'x'.repeat(2_000_000);
    const whole = { kind: 'dead', data: JSON.stringify({ reason: 'no use', subject: 'inbox.demo.writer', message }) };
    const odd = [letter('inbox.demo.writer', message), letter('log.t1.supervisor', '{}'), { kind: 'dead', data: '?' }];
    await bus.send([...odd, whole]);
    const { resent, kept } = await runtime.resend();
    expect([resent.length, kept.map(({ reason }) => /only the start|mailbox/.exec(reason)[0])]).toEqual([
      1,
      ['only the start', 'mailbox', 'mailbox'],
    ]);
    await expect(runtime.resend(kept[0].id)).rejects.toThrow(/cannot be resent: only the start/);
    const { got } = await serve(bus);
    await expect.poll(() => got.map(({ data }) => data.length)).toEqual([message.length]);
    expect(await runtime.dead()).toHaveLength(3);
  });

  it('without an id counts once, though a crash kept it on the list after it was sent', async () => {
    const { bus, runtime } = await open(newWorld().options());
    await runtime.serve(loop);
    await runtime.submit(loop, { id: 't1', goal: 'First' });
    await expect.poll(async () => (await runtime.show('t1')).status).toBe('running');
    await bus.send([
      letter('submit.demo', 'Plain text'),
      letter('submit.demo', '{"id": null, "goal": "An object"}\n'),
      letter('control.demo', JSON.stringify({ task_id: 't1', type: 'feedback', payload: { text: 'Shorter' } })),
    ]);
    const { removeDeadLetters } = bus;
    bus.removeDeadLetters = () => Promise.reject(new Error('crash'));
    await expect(runtime.resend()).rejects.toThrow('crash');
    bus.removeDeadLetters = removeDeadLetters;
    expect((await runtime.resend()).resent).toHaveLength(3);

    await runtime.submit(loop, { id: 'last', goal: 'Last' });
    await runtime.feedback('t1', 'Last');
    await expect
      .poll(async () => (await bus.queues()).filter(({ mailbox, waiting }) => waiting && !mailbox.role))
      .toEqual([]);
    const goals = async () => (await runtime.list()).map(({ goal, status }) => `${goal}: ${status}`).sort();
    await expect.poll(goals).toEqual(['An object: running', 'First: running', 'Last: running', 'Plain text: running']);
    const said = async () => (await payloadsOf(runtime, 't1', 'feedback')).map(({ text }) => text).sort();
    await expect.poll(said).toEqual(['Last', 'Shorter']);
  });
});

describe.each(buses())('`dead --resend` on $name', (place) => {
  it('resends one letter or all, and exits 1 if it kept any', async () => {
    const project = await makeProject({ bus: place });
    const { bus } = await open({ data: `${project.folder}/.loopwright`, env: project.env });
    await bus.send([note('m1', 'a'), note('m2', 'a'), { kind: 'dead', data: '?' }]);
    expect((await project.run(['dead'])).stdout).toContain('  id: m2\n');
    expect(await project.run(['dead', '--resend', 'm2'])).toMatchObject({ code: 0, stdout: 'Resent m2.\n' });
    const { code, stdout } = await project.run(['dead', '--resend', '--json']);
    expect([code, JSON.parse(stdout)]).toMatchObject([1, { resent: ['m1'], kept: [{ reason: expect.any(String) }] }]);
  });
});
