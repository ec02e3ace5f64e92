/** External roles, written with a plain NATS client. */
import { spawn } from 'node:child_process';
import { describe, expect, it, onTestFinished } from 'vitest';
import { loadLoop } from '../../src/index.ts';
import { PYTHON } from '../support/nats.js';
import { payloadsOf } from '../support/runtime.js';
import { hinted, loopOf, onOneServer, replyTo } from './stranger.js';

const newWire = onOneServer();

const entriesOf = async ({ runtime }) => (await payloadsOf(runtime, 't1', 'entry')).map(({ value }) => value);
const noteOf = (assignment, value, more) => replyTo(assignment, 'note', { key: 'k', value }, more);

describe('an external role', () => {
  it('finds its durable consumer made before any task, and works beside a model', async () => {
    const wire = await newWire();
    const roles = [
      { name: 'drafter', model: 'model' },
      { name: 'worker', external: true },
    ];
    const model = () => ({ role: 'assistant', content: 'a draft' });
    await wire.runtime.serve(loopOf({ roles, models: { model } }));
    expect((await (await wire.mailbox()).info()).config).toMatchObject({ durable_name: 'demo~worker', ack_wait: 10e9 });

    wire.pub('submit.demo', 'Do it');
    const usage = { model_calls: 2, input_tokens: 30, output_tokens: 4, cost: 0.5 };
    const { payload } = await wire.work({ output: { any: ['JSON'] }, usage });
    expect(payload).toMatchObject({ goal: 'Do it', input: null });
    expect(payload.context).toEqual({ answers: [{ role: 'drafter', output: 'a draft' }] });
    expect(await hinted(wire)).toMatchObject({ output: { any: ['JSON'] }, roles: { worker: usage } });
  });

  it('may be a validator, whose findings go back to an external executor', async () => {
    const wire = await newWire();
    const roles = ['worker', 'validator'].map((name) => ({ name, external: true }));
    const running = wire.runtime.run(loopOf({ roles, loop: { type: 'review' } }), { goal: 'Do it' });
    await expect.poll(() => wire.mailbox().then(Boolean)).toBe(true);
    const findings = [{ problem: 'too short' }];
    await wire.work({ output: 'first' });
    expect((await wire.work({ output: { pass: false, findings } }, 'validator')).payload.context.output).toBe('first');
    expect((await wire.work({ output: 'second' })).payload.context.rounds).toEqual([
      { round: 1, answer: 'first', findings },
    ]);
    await wire.work({ output: { pass: true, findings: [] } }, 'validator');
    expect(await running).toMatchObject({ status: 'succeeded', output: 'second', rounds: 2 });
  });

  it('keeps an assignment while it says that it is in progress, and loses it when it falls silent', async () => {
    const wire = await newWire();
    await wire.runtime.serve(loopOf({ limits: { lease: '1s' } }));
    wire.pub('submit.demo', 'Do it');
    const first = await wire.pull();
    const beating = setInterval(() => first.message.working(), 50);
    const rival = await (await wire.mailbox()).next({ expires: 2000 });
    clearInterval(beating);
    expect(rival).toBeNull();
    expect(await wire.work({ output: 'done' })).toEqual(first.assignment);
    await hinted(wire);
  });

  it('gets the next version after an error, and a late result of the old one counts for nothing', async () => {
    const wire = await newWire();
    const first = await wire.begin();
    await wire.report(replyTo(first, 'result', { error: 'out of paper' }));
    const { assignment: second } = await wire.pull();
    expect(second).toMatchObject({ idempotency_key: first.idempotency_key, version: 2 });
    await wire.report(replyTo(first, 'result', { output: 'late' }));
    await wire.report(replyTo(second, 'result', { output: 'stale' }, { version: 1 }));
    await wire.report(replyTo(second, 'result', { output: 'fresh' }));
    expect([(await hinted(wire)).output, wire.dead]).toEqual(['fresh', []]);
  });

  it('that has no retries left fails the task with its error', async () => {
    const wire = await newWire();
    await wire.report(replyTo(await wire.begin({ limits: { max_retries: 0 } }), 'result', { error: 'out of paper' }));
    expect((await hinted(wire, 'failed')).reason).toContain('out of paper');
  });

  it('may write null for what it has not got, and leave out what the supervisor knows', async () => {
    const wire = await newWire();
    const { task_id, id } = await wire.begin();
    const payload = { output: null, error: null, usage: { input_tokens: 3, output_tokens: null } };
    await wire.report({ type: 'note', task_id, step: null, payload: { key: 'k', value: null, version: null } });
    await wire.report({ type: 'result', task_id, depends_on: [id], payload });
    expect(await hinted(wire)).toMatchObject({ output: null, usage: { input_tokens: 3 } });
    expect(await entriesOf(wire)).toEqual([null]);
  });
});

describe('a message', () => {
  it('with a key and version that were seen has no effect, even after the task has ended', async () => {
    const wire = await newWire();
    const assignment = await wire.begin();
    const result = (output) => replyTo(assignment, 'result', { output, usage: { model_calls: 1 } });
    await Promise.all([wire.report(result('first')), wire.report(result('second'))]);
    const outcome = await hinted(wire);
    await wire.report(result('third'));
    await wire.drained('INBOX');
    expect(outcome).toMatchObject({ output: 'first', usage: { model_calls: 1 } });
    expect([await wire.runtime.show('t1'), (await wire.journal('t1')).length, wire.dead]).toEqual([outcome, 2, []]);
  });

  it('with a higher version is a revision, and with a lower one is stale', async () => {
    const wire = await newWire();
    const assignment = await wire.begin();
    for (const version of [1, 3, 2, 3, 4]) {
      await wire.report(noteOf(assignment, version, { idempotency_key: 'progress', version }));
    }
    await wire.drained('INBOX');
    expect([await entriesOf(wire), wire.dead]).toEqual([[1, 3, 4], []]);
  });

  it('is held, on record, until all that it depends on has come', async () => {
    const wire = await newWire();
    const assignment = await wire.begin();
    const result = replyTo(assignment, 'result', { output: 'done' }, { depends_on: [assignment.id, 'n1', 'n2'] });
    await wire.report(result);
    await wire.report(result);
    await wire.report(noteOf(assignment, 'second', { id: 'n2', depends_on: ['n1'] }));
    await wire.drained('INBOX');
    expect((await wire.journal('t1')).map(({ hold }) => hold)).toEqual([undefined, 'held', 'held']);
    expect([(await wire.runtime.show('t1')).status, await entriesOf(wire)]).toEqual(['running', []]);

    await wire.report(noteOf(assignment, 'first', { id: 'n1' }));
    expect((await hinted(wire)).output).toBe('done');
    expect([await entriesOf(wire), wire.dead]).toEqual([['first', 'second'], []]);
  });

  it('whose dependency never comes is a dead letter, and can be sent again without it', async () => {
    const wire = await newWire();
    const assignment = await wire.begin({ limits: { lease: '100ms' } });
    await wire.report(replyTo(assignment, 'result', { output: 'early' }, { depends_on: [assignment.id, 'ghost'] }));
    const subject = 'inbox.demo.supervisor';
    await expect.poll(() => wire.dead[0]).toMatchObject({ subject, reason: 'its dependencies never came: ghost' });
    await wire.report(replyTo(assignment, 'result', { output: 'done' }));
    expect((await hinted(wire)).output).toBe('done');
  });

  it('that only a later release can read is left for one, while its task is open or it says so', async () => {
    const wire = await newWire();
    const assignment = await wire.begin();
    const later = (more) => replyTo(assignment, 'result', { output: 'later' }, more);
    for (const more of [{ v: 2 }, { type: 'postponement' }, { engine: 99, task_id: 'unheard-of' }])
      await wire.report(later(more));
    await wire.report('not JSON');
    await expect.poll(() => wire.dead.map(({ reason }) => reason)).toEqual(['it is not a JSON object']);
    await wire.report(replyTo(assignment, 'result', { output: 'now' }));
    expect((await hinted(wire)).output).toBe('now');
    await expect.poll(() => wire.dead.length).toBe(3);
    expect(wire.dead.filter(({ message }) => message.includes('unheard-of'))).toEqual([]);
  });

  it('that cannot be read or used is a dead letter with the reason, and the task goes on', async () => {
    const wire = await newWire();
    const assignment = await wire.begin();
    const result = (more) => replyTo(assignment, 'result', { output: 'wrong' }, more);
    const cases = [
      ['not JSON', /not a JSON object/],
      [Buffer.from([0xff, 0x00, 0xfe]), /not a JSON object/],
      [[], /not a JSON object/],
      [{ v: 1, blob: 'a'.repeat(64) }, /not an envelope/],
      [result({ v: 0 }), /v: only format version 1/],
      [result({ v: 2, task_id: 'nobody' }), /v: only format version 1/],
      [result({ type: 'reslut' }), /unknown type "reslut"/],
      [result({ version: '1' }), /version: .*expected number/],
      [result({ payload: {} }), /needs `output` or `error`/],
      [result({ payload: { output: 'wrong', usage: { cost: -1 } } }), /payload\.usage\.cost/],
      [result({ task_id: 'nobody' }), /no such task/],
      [result({ depends_on: [] }), /depends_on does not hold the id of an assignment/],
      [replyTo(assignment, 'note', { key: 'task.goal', value: 'mine' }), /no role can change/],
    ];
    for (const [index, [data, reason]] of cases.entries()) {
      await wire.report(data);
      await expect.poll(() => wire.dead[index]?.reason).toMatch(reason);
    }
    await wire.report(replyTo(assignment, 'result', { output: 'right' }));
    expect([(await hinted(wire)).output, wire.dead.length]).toEqual(['right', cases.length]);
  });
});

describe('the Python example', () => {
  function python(wire, ...args) {
    const env = { NATS_URL: wire.url, LOOP_PREFIX: wire.prefix };
    const child = spawn(PYTHON, ['-B', ...args], { cwd: 'examples/python-role', env, stdio: 'pipe' });
    onTestFinished(() => child.kill('SIGKILL'));
    const said = [];
    for (const stream of [child.stdout, child.stderr]) stream.on('data', (chunk) => said.push(String(chunk)));
    return { child, said: () => said.join('') };
  }

  it('waits for its mailbox, answers, reports an exception, and takes an input over the payload limit', async () => {
    const wire = await newWire();
    const loop = await loadLoop('examples/python-role/loop.yaml', { env: {} });
    await expect.poll(python(wire, 'role.py', 'words', 'counter').said).toContain('Waiting for words~counter');
    await wire.runtime.serve(loop);
    const run = (options) => wire.runtime.submit(loop, { wait: true, ...options });

    expect((await run()).output).toEqual({ words: 11, commonest: ['the', 'words', 'count'] });
    const long = 'x'.repeat(2_000_000);
    expect((await run({ input: { text: long } })).output).toEqual({ words: 1, commonest: [long] });
    await wire.runtime.submit(loop, { id: 't1', input: {} });
    await expect.poll(() => payloadsOf(wire.runtime, 't1', 'result')).toContainEqual({ error: "KeyError('text')" });
  });

  it('keeps its lease through slow work, and loses nothing when it is killed', async () => {
    const wire = await newWire({ loop: '词' });
    await wire.runtime.serve(loopOf({ name: '词', roles: [{ name: '数', external: true }], limits: { lease: '1s' } }));
    const hanging = 'role.work = lambda *_: (print("working", flush=True), time.sleep(600))';
    const slow = python(wire, '-c', `import asyncio, role, time; ${hanging}; asyncio.run(role.serve("词", "数"))`);
    wire.pub('submit.=E8=AF=8D', 'one two two');
    await expect.poll(slow.said).toContain('working');
    expect(await (await wire.mailbox('数')).next({ expires: 2000 })).toBeNull();

    slow.child.kill('SIGKILL');
    python(wire, 'role.py', '词', '数');
    expect((await hinted(wire)).output).toEqual({ words: 3, commonest: ['two', 'one'] });
  });
});
