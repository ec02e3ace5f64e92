/** Roles that a coding agent serves, with a scripted agent and a scripted model. */
import { randomInt } from 'node:crypto';
import { expect, it, onTestFinished } from 'vitest';
import { defineLoop } from '../../../../src/index.ts';
import { calling, inTurn, processesWith, SCRIPTED_AGENT, sh } from '../../../support/agents/scripted.js';
import { startModelServer } from '../../../support/model-server.js';
import { messagesOf, onBothBuses, payloadsOf, tempFolder, textOf } from '../../../support/runtime.js';

const VALIDATOR = { name: 'validator', checks: ['grep -q right a.txt || { echo "a.txt is wrong"; exit 1; }'] };
const sleeper = () => `sleep ${randomInt(1e6, 1e7)}`;
const kindsOf = async (runtime, id) => (await payloadsOf(runtime, id, 'activity')).map(({ kind }) => kind);

onBothBuses('a coding agent', (newWorld, bus) => {
  const onOneBus = it.runIf(bus === 'local');

  async function setUp(handler, { env, roles = [], ...keys } = {}) {
    const model = await startModelServer(handler);
    onTestFinished(model.close);
    const workspace = tempFolder({ 'a.txt': 'wrong\n', '.gitignore': 'build/\n' });
    const loopWith = (more) =>
      defineLoop({
        name: 'agents',
        workspace,
        models: { large: { model: 'scripted', base_url: model.url, price: { input: 1, output: 10 } } },
        roles: [
          { name: 'coder', model: 'large', prompt: 'Be brief.', agent: { command: SCRIPTED_AGENT, env } },
          ...roles,
        ],
        ...keys,
        ...more,
      });
    const world = newWorld();
    return { model, loopWith, world, loop: loopWith(), runtime: await world.open() };
  }

  it('journals its messages, plans, calls, files and spending, and can be replayed and forked', async () => {
    const { model, loop, runtime } = await setUp(
      inTurn(
        calling('plan', { steps: ['Mend a.txt'] }),
        sh('mkdir build; echo kept > build/out; echo right > a.txt', 'I will mend it.'),
        sh('cat build/out > b.txt'),
        'Mended.',
      ),
      { roles: [VALIDATOR] },
    );
    const outcome = await runtime.run(loop, { id: 't', goal: 'Mend it' });
    expect(outcome).toMatchObject({ status: 'succeeded', output: 'Mended.', changed_files: ['a.txt', 'b.txt'] });
    expect(outcome.usage).toMatchObject({ model_calls: 4, tool_calls: 2, input_tokens: 400, output_tokens: 80 });
    expect(outcome.usage.cost).toBeCloseTo(0.0012);
    expect(String(await runtime.diff('t'))).toContain('+kept');
    expect(model.requests.map((request) => request.model)).toEqual(Array(4).fill('scripted'));
    expect(await payloadsOf(runtime, 't', 'activity')).toMatchObject([
      { kind: 'started', loaded: false },
      { kind: 'plan', entries: [{ content: 'Mend a.txt' }] },
      { kind: 'message', text: 'I will mend it.' },
      { kind: 'stopped' },
    ]);
    expect((await runtime.stats()).tools).toMatchObject([{ tool: 'coder.execute', calls: 2 }]);
    expect(await runtime.replay(loop, 't')).toMatchObject({ ok: true });

    expect((await runtime.cost('t')).models.large).toMatchObject({ model: 'scripted', model_calls: 4 });
    expect(await runtime.show('t', { at: 'a1.5' })).toHaveProperty('files');

    const [first] = await messagesOf(runtime, 't', 'observation');
    const fork = await runtime.fork(loop, 't', { at: first.id });
    expect(fork).toMatchObject({ status: 'succeeded', changed_files: ['a.txt'] });
    expect(textOf(model.requests.at(-1))).toMatch(/Be brief[\s\S]*Mend it[\s\S]*cut off[\s\S]*echo right/);
  });

  onOneBus.each([
    ['in the same conversation', {}, 3],
    ['in a brief that stands alone, if it can load none', { NO_LOAD: '1' }, 1],
  ])('gets the findings %s', async (_, env, messages) => {
    const { model, loop, runtime } = await setUp(inTurn('Done.', sh('echo right > a.txt'), 'Now it is.'), {
      env,
      loop: { type: 'review' },
      roles: [VALIDATOR],
    });
    expect(await runtime.run(loop, { goal: 'Mend it' })).toMatchObject({ status: 'succeeded', output: 'Now it is.' });
    expect(model.requests[1].messages).toHaveLength(messages);
    expect(textOf(model.requests[1])).toMatch(/Be brief[\s\S]*Mend it[\s\S]*a.txt is wrong/);
  });

  it('stops at the budget with its files, and is carried on by another process', async () => {
    const replies = inTurn(sh('echo right > a.txt'), sh('echo more > b.txt'), 'Done.');
    const { model, loopWith, runtime, world } = await setUp(replies);
    const stopped = await runtime.run(loopWith({ limits: { max_tokens: 200 } }), { id: 't', goal: 'Mend it' });
    expect(stopped).toMatchObject({ status: 'incomplete', changed_files: ['a.txt', 'b.txt'] });
    expect(stopped.reason).toContain('limits.max_tokens');
    expect(model.requests).toHaveLength(2);
    await runtime.close();

    // Its last call uses up the budget again, and its answer still counts.
    const done = await (await world.open()).run(loopWith({ limits: { max_tokens: 300 } }), { id: 't' });
    expect(done).toMatchObject({ status: 'succeeded', changed_files: ['a.txt', 'b.txt'], usage: { model_calls: 3 } });
    expect(model.requests[2].messages).toHaveLength(6);
  });

  it('asks a person where the loop says so, once for each call', async () => {
    const replies = inTurn(sh('echo 1 >> b.txt'), sh('echo 1 >> b.txt'), 'Done.');
    const { model, loop, runtime } = await setUp(replies, { approvals: { require: ['coder.execute'] } });
    await runtime.serve(loop);
    const waiting = await runtime.run(loop, { id: 't', goal: 'Mend it' });
    expect(waiting.questions).toMatchObject([
      { kind: 'approval', tool: 'coder.execute', args: { command: 'echo 1 >> b.txt' } },
    ]);
    await runtime.answer('t', { approve: true });
    expect(await runtime.run(loop, { id: 't' })).toMatchObject({ status: 'waiting' });
    await runtime.answer('t', { reject: true });
    expect(await runtime.run(loop, { id: 't' })).toMatchObject({ status: 'succeeded' });
    expect(String(await runtime.diff('t')).match(/^\+1$/gm)).toHaveLength(1);
    expect(model.requests).toHaveLength(3);
    expect(await kindsOf(runtime, 't')).toEqual(['started', 'permission', 'permitted', 'permission', 'stopped']);
  });

  onOneBus('takes an approval after its process has gone, for that very call alone', async () => {
    const replies = inTurn(sh('touch b.txt'), sh('touch b.txt'), sh('touch c.txt'));
    const { model, loop, runtime, world } = await setUp(replies, { approvals: { require: ['coder.*'] } });
    await runtime.run(loop, { id: 't', goal: 'Mend it' });
    await runtime.close();
    const other = await world.open();
    await other.answer('t', { approve: true });
    expect((await other.run(loop, { id: 't' })).questions).toMatchObject([{ args: { command: 'touch c.txt' } }]);
    expect(model.requests[1].messages.at(-1).content).toMatch(/approved.*touch b.txt/);
    expect(await payloadsOf(other, 't', 'observation')).toMatchObject([
      { status: 'success', tree: expect.any(String) },
    ]);
  });

  onOneBus('is told a remark on an approval, and still makes the call once', async () => {
    const replies = inTurn(sh('echo 1 >> b.txt'), sh('echo 1 >> b.txt'), 'Done.');
    const { model, loop, runtime } = await setUp(replies, { approvals: { require: ['coder.execute'] } });
    await runtime.run(loop, { id: 't', goal: 'Mend it' });
    await runtime.answer('t', { approve: true, text: 'Then stop.' });
    expect(await runtime.run(loop, { id: 't' })).toMatchObject({ status: 'succeeded' });
    expect(model.requests[1].messages.at(-1).content).toContain('Then stop.');
    expect(String(await runtime.diff('t')).match(/^\+1$/gm)).toHaveLength(1);
  });

  onOneBus('shares one budget with others in parallel', async () => {
    const { model, loopWith, runtime } = await setUp(() => sh(`echo ${randomInt(1e9)}`));
    const roles = ['a', 'b'].map((name) => ({ name, model: 'large', agent: { command: SCRIPTED_AGENT } }));
    const loop = loopWith({ roles, loop: { stages: [['a', 'b']] }, limits: { max_tokens: 600 } });
    const { status, usage } = await runtime.run(loop, { goal: 'Work' });
    expect(status).toBe('incomplete');
    expect(usage.model_calls).toBe(model.requests.length);
    expect([5, 6]).toContain(usage.model_calls);
  });

  it('is ended with all its children by a cancellation, at work or waiting', async () => {
    const [busy, waiting] = [sleeper(), sleeper()];
    const { loopWith, runtime } = await setUp(inTurn(sh(busy), sh(`${waiting} >/dev/null 2>&1 &`), sh('true')));
    const loop = loopWith();
    const running = runtime.run(loop, { id: 'busy', goal: 'Wait' });
    await expect.poll(() => processesWith(busy)).not.toEqual([]);
    await runtime.cancel('busy');
    expect(await running).toMatchObject({ status: 'cancelled', usage: { input_tokens: 100 } });
    await expect.poll(() => processesWith(busy)).toEqual([]);

    const asking = loopWith({ name: 'asking', approvals: { require: ['coder.execute'] } });
    await runtime.serve(asking);
    await runtime.run(asking, { id: 'waiting', goal: 'Wait' });
    await runtime.answer('waiting', { approve: true });
    await runtime.run(asking, { id: 'waiting' });
    expect(processesWith(waiting)).not.toEqual([]);
    await runtime.cancel('waiting');
    await expect.poll(() => processesWith(waiting)).toEqual([]);
  });

  onOneBus('is stopped when its time is up, and charged for the call that was cut', async () => {
    const child = sleeper();
    const replies = inTurn(sh(`touch b.txt; ${child} >/dev/null 2>&1 &`), () => new Promise(() => {}));
    const { loop, runtime } = await setUp(replies, { limits: { role_timeout: '4s' } });
    const outcome = await runtime.run(loop, { goal: 'Wait' });
    expect(outcome).toMatchObject({ status: 'incomplete', changed_files: ['b.txt'] });
    expect(outcome.reason).toContain('role_timeout');
    expect(outcome.usage).toMatchObject({ model_calls: 2, estimated: true });
    expect(outcome.usage.input_tokens).toBeGreaterThan(100);
    expect(processesWith(child)).toEqual([]);
  });

  onOneBus('is stopped when it is stuck, and told so', async () => {
    const { loop, runtime } = await setUp((request) => (/repeating/.test(textOf(request)) ? 'I give up.' : sh('ls')));
    expect(await runtime.run(loop, { id: 't', goal: 'Look' })).toMatchObject({ output: 'I give up.' });
    expect(await payloadsOf(runtime, 't', 'reflection')).toMatchObject([{ trigger: 'stuck' }]);
  });

  onOneBus('goes on from the last files on record after it is killed', async () => {
    const replies = inTurn(sh('echo right > a.txt'), calling('die', { leaving: 'half.txt' }), 'Done.');
    const { loop, runtime } = await setUp(replies);
    const outcome = await runtime.run(loop, { id: 't', goal: 'Mend it' });
    expect(outcome).toMatchObject({ status: 'succeeded', changed_files: ['a.txt'], usage: { input_tokens: 300 } });
    expect(await payloadsOf(runtime, 't', 'failure')).toMatchObject([
      { reason: expect.stringContaining('was killed') },
    ]);
  });

  onOneBus.each([
    ['hangs', calling('hang', {}), 'hung: it said nothing for 1s', '1s'],
    ['floods', calling('flood', {}), 'flooded its output'],
    ['prints a banner', calling('print', { line: 'Hello' }), 'not a JSON-RPC message: Hello'],
    ['answers nobody', calling('print', { line: '{"jsonrpc":"2.0","id":99,"result":{}}' }), 'a reply to no request'],
  ])('fails its assignment when it %s', async (_, reply, reason, tool_timeout = '1m') => {
    const { model, loop, runtime } = await setUp(() => reply, { limits: { tool_timeout } });
    const outcome = await runtime.run(loop, { goal: 'Work' });
    expect(outcome).toMatchObject({ status: 'failed', reason: expect.stringContaining(reason) });
    expect(model.requests).toHaveLength(1);
  });

  onOneBus("reports its endpoint's failure as the model's", async () => {
    const { loop, runtime } = await setUp(() => ({ status: 401, body: { error: { message: 'Bad key' } } }));
    const outcome = await runtime.run(loop, { goal: 'Work' });
    expect(outcome).toMatchObject({ status: 'failed', reason: expect.stringMatching(/401: Bad key.*Check the key/) });
  });

  onOneBus('is asked again for an answer that does not fit its schema', async () => {
    const output = { type: 'object', properties: { count: { type: 'number' } }, required: ['count'] };
    const { model, loopWith, runtime } = await setUp(inTurn('Two.', 'It is {"count": 2}'));
    const loop = loopWith({ roles: [{ name: 'coder', model: 'large', agent: { command: SCRIPTED_AGENT }, output }] });
    expect((await runtime.run(loop, { goal: 'Count' })).output).toEqual({ count: 2 });
    expect(model.requests[1].messages.at(-1).content).toContain('no complete JSON');
  });
});
