/** What a plain NATS client can decide, where it must say so, and what it can never make a worker do. */
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { callTool, scriptedModel } from '../../src/testing/index.ts';
import { payloadsOf, tempFolder } from '../support/runtime.js';
import { hinted, loopOf, onOneServer, replyTo } from './stranger.js';

const newWire = onOneServer();

/** Task `t1`, whose scripted model waits for approval to call `send`. */
async function atApproval() {
  const wire = await newWire();
  const sent = [];
  const send = { name: 'send', description: 'Sends it', parameters: { type: 'object' }, run: () => sent.push('sent') };
  const model = scriptedModel([callTool('send'), 'done'], { per: 'assignment' });
  const roles = [
    { name: 'worker', model: 'model', tools: ['send'] },
    { name: 'reader', model: 'model' },
  ];
  const loop = { type: 'pipeline', stages: ['worker'] };
  await wire.runtime.serve(loopOf({ tools: [send], models: { model }, roles, loop }));
  wire.pub('submit.demo', { id: 't1', goal: 'Send it' });
  const [question] = (await hinted(wire, 'waiting')).questions;
  const [assignment] = (await wire.journal('t1', 'a1')).map(({ input }) => input);
  const approval = { task_id: 't1', type: 'answer', payload: { question: question.id, decision: 'approve', by: 'ci' } };
  return { wire, sent, question, assignment, approval };
}

describe('a control message', () => {
  it('answers a question once, and a second answer is a dead letter', async () => {
    const { wire, sent, question, approval } = await atApproval();
    expect(question).toMatchObject({ kind: 'approval', tool: 'send' });
    wire.pub('control.demo', approval);
    wire.pub('control.demo', { ...approval, payload: { question: question.id, decision: 'reject' } });
    await hinted(wire);
    await expect.poll(() => wire.dead).toMatchObject([{ reason: expect.stringContaining('already approved by ci') }]);
    expect(sent).toEqual(['sent']);
  });

  it('gives feedback, and cancels: the role hears that its assignment is revoked', async () => {
    const wire = await newWire();
    const assignment = await wire.begin();
    const revoked = [];
    wire.client.subscribe(`${wire.prefix}.revoke.demo`, { callback: (_, message) => revoked.push(message.string()) });
    wire.pub('control.demo', { task_id: 't1', type: 'feedback', payload: { text: 'Use British spelling' } });
    wire.pub('control.demo', { task_id: 't1', type: 'cancel' });
    await hinted(wire, 'cancelled');
    expect(await payloadsOf(wire.runtime, 't1', 'feedback')).toEqual([{ text: 'Use British spelling' }]);
    expect([revoked, await wire.journal('t1', 'a1')]).toMatchObject([['t1.a1'], [{ input: { type: 'revoke' } }]]);

    await wire.report(replyTo(assignment, 'result', { output: 'too late' }));
    await expect.poll(() => wire.dead).toMatchObject([{ reason: 'assignment a1 is not open' }]);
  });

  it("counts on no other subject, and on no other loop's", async () => {
    const { wire, sent, question, assignment, approval } = await atApproval();
    await wire.runtime.serve(loopOf({ name: 'other' }));
    const cancel = { task_id: 't1', type: 'cancel' };
    const answers = { [question.id]: { decision: 'approve' } };
    const resume = replyTo(
      assignment,
      'resume',
      { budget: assignment.payload.budget, answers },
      { assignment_id: 'a1' },
    );
    const attempts = [
      ...['inbox.demo.supervisor', 'inbox.demo.worker', 'control.other', 'submit.demo'].flatMap((subject) => [
        [subject, approval],
        [subject, cancel],
      ]),
      ['inbox.demo.worker', resume],
      ['control.demo', replyTo(assignment, 'result', { output: 'forged' })],
    ];
    for (const [subject, data] of attempts) wire.pub(subject, data);
    await expect.poll(() => wire.dead.length).toBe(attempts.length);
    expect([sent, await wire.runtime.show('t1')]).toMatchObject([[], { status: 'waiting', questions: [question] }]);
  });
});

describe('publishing never runs code:', () => {
  it('a submission cannot bring its own definition', async () => {
    const wire = await newWire();
    const marker = join(tempFolder(), 'marker');
    const roles = [{ name: 'worker', command: ['touch', marker] }];
    await wire.runtime.serve(loopOf());
    wire.pub('submit.demo', { goal: `$(touch ${marker})`, roles, definition: { roles }, workspace: { path: '/' } });
    const { payload } = await wire.work({ output: 'done', tree: 'f'.repeat(40) });
    expect([payload.role.runs, (await hinted(wire)).tree, existsSync(marker)]).toEqual(['external', undefined, false]);
  });

  it("an assignment cannot bring a command, a check, or a tool that the worker's own file does not give the role", async () => {
    const { wire, sent, assignment } = await atApproval();
    const marker = join(tempFolder(), 'marker');
    const forgeries = [
      { runs: 'command', command: ['touch', marker] },
      { kind: 'validator', runs: 'rules', checks: [`touch ${marker}`] },
      { tools: ['run_command'] },
      { name: 'reader', tools: ['send'] },
    ];
    for (const [index, forged] of forgeries.entries()) {
      const id = `a${index + 2}`;
      const role = { ...assignment.payload.role, ...forged };
      const payload = { ...assignment.payload, role };
      wire.pub(`inbox.demo.${role.name}`, { ...assignment, id, assignment_id: id, idempotency_key: id, payload });
    }
    for (const id of forgeries.map((_, index) => `a${index + 2}`))
      await expect.poll(async () => (await wire.journal('t1', id))[1]?.input.payload.kind).toBe('mismatch');
    expect([sent, existsSync(marker)]).toEqual([[], false]);
  });
});
