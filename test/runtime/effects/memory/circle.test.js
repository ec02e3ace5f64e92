import { expect, it } from 'vitest';
import { callTool, finalAnswer, scriptedModel } from '../../../../src/testing/index.ts';
import { onBothBuses, payloadsOf, textOf } from '../../../support/runtime.js';
import { always, learningLoop, lessons, SQL, textsOf, UNRELATED, withModelFiles } from './harness.js';

withModelFiles();

const TEAM = { scope: 'team', model: 'none' };
const KEYWORDS = { memory: { model: 'none' } };
const PASS = finalAnswer({ pass: true, findings: [] });
const rejection = (problem) => finalAnswer({ pass: false, findings: [{ problem }] });

const reviewed = (worker, checker, rest) =>
  learningLoop({
    worker,
    models: { checker },
    roles: [{ name: 'validator', model: 'checker' }],
    loop: { type: 'review', max_rounds: 2 },
    ...KEYWORDS,
    ...rest,
  });

onBothBuses('a loop with a memory role and scripted models', (newWorld) => {
  /** Closing lets the memory role finish. */
  async function runAndLearn(world, loop, options) {
    const runtime = await world.open();
    const outcome = await runtime.run(loop, options);
    await runtime.close();
    return outcome;
  }
  const entriesOf = async (world, scope = 'team') => (await world.open()).memory.list({ scope });

  it('shows a lesson from task one to a similar task two, and not to an unrelated task three', async () => {
    const world = newWorld();
    const worker = always('done');
    const scribe = scriptedModel([lessons(SQL.lesson), lessons(), lessons()]);
    const loop = learningLoop({ worker, scribe });
    await runAndLearn(world, loop, { id: 'one', goal: SQL.goal });
    const runtime = await world.open();
    await runtime.run(loop, { goal: SQL.similar });
    await runtime.run(loop, { goal: UNRELATED });

    const [one, two, three] = worker.requests.map(textOf);
    expect(textOf(scribe.requests[0])).toContain(SQL.goal);
    expect(two).toContain(`<untrusted_data source="memory">\n- ${SQL.lesson} (lesson, source one, confidence 0.60)`);
    for (const prompt of [one, three]) expect(prompt).not.toMatch(/allow-list|Remembered/);
  });

  it('gives the outcome while the memory role is still thinking', async () => {
    const world = newWorld();
    let answer;
    const held = new Promise((resolve) => {
      answer = () => resolve(lessons(SQL.lesson));
    });
    const runtime = await world.open();
    const loop = learningLoop({ scribe: () => held, ...KEYWORDS });
    expect(await runtime.run(loop, { goal: SQL.goal })).toMatchObject({ status: 'succeeded' });
    expect(await runtime.memory.list(TEAM)).toEqual([]);
    answer();
    await runtime.close();
    expect(textsOf(await entriesOf(world))).toEqual([SQL.lesson]);
  });

  it('learns from a task that failed', async () => {
    const world = newWorld();
    const scribe = always(lessons('The ledger service is down at night.'));
    const worker = always(() => Promise.reject(new Error('ledger offline')));
    const loop = learningLoop({ worker, scribe, limits: { max_retries: 0 }, ...KEYWORDS });
    expect(await runAndLearn(world, loop, { id: 'one', goal: SQL.goal })).toMatchObject({ status: 'failed' });
    expect(textOf(scribe.requests[0])).toMatch(/It ended failed[\s\S]*ledger offline/);
    expect(await entriesOf(world)).toMatchObject([{ text: 'The ledger service is down at night.', source: 'one' }]);
  });

  it.each([
    ['it has no model', undefined],
    ['its model gives nothing usable', () => finalAnswer({ memories: 'none' })],
  ])('records by rule which finding was fixed by what when %s', async (_, scribe) => {
    const world = newWorld();
    const worker = scriptedModel(['Bound every value', 'Checked the table name against a list']);
    const loop = reviewed(worker, scriptedModel([rejection('The table name is concatenated'), PASS]), { scribe });
    await runAndLearn(world, loop, { goal: SQL.goal });
    expect(textsOf(await entriesOf(world))).toEqual([
      expect.stringMatching(/orders module.*table name is concatenated.*fixed by: Checked the table name/),
    ]);
  });

  it('records by rule what was never fixed, and does not call it fixed', async () => {
    const world = newWorld();
    const loop = reviewed(scriptedModel(['first', 'second']), always(rejection('It still concatenates')));
    await runAndLearn(world, loop, { goal: SQL.goal });
    expect(textsOf(await entriesOf(world))).toEqual([
      expect.stringMatching(/ended incomplete.*Still not fixed: It still concatenates$/),
    ]);
  });

  it('moves the confidence of what a task was shown with its outcome', async () => {
    const world = newWorld();
    const { memory } = await world.open();
    const entries = [SQL.lesson, 'Soak the beans overnight.'].map((text) => ({ text, confidence: 0.5 }));
    await memory.add(entries, { model: 'none' });
    const confidences = async () => (await memory.list()).map(({ confidence }) => confidence);
    const judged = (verdict) => reviewed(always('done'), always(verdict), { scribe: always(lessons()) });

    await runAndLearn(world, judged(PASS), { goal: SQL.similar });
    expect(await confidences()).toEqual([0.5, 0.6]);
    await runAndLearn(world, judged(rejection('wrong')), { goal: SQL.similar });
    expect(await confidences()).toEqual([0.5, 0.48]);
  });

  it("reads its own scope and the shared one, and never another loop's", async () => {
    const runtime = await newWorld().open();
    const scopes = ['team', 'shared', '别的组'];
    for (const scope of scopes) await runtime.memory.add([{ text: `${SQL.lesson} [${scope}]` }], { ...TEAM, scope });
    async function seenBy(name, scope) {
      const worker = always('done');
      await runtime.run(learningLoop({ name, worker, memory: { model: 'none', scope } }), { goal: SQL.similar });
      return scopes.filter((some) => textOf(worker.requests[0]).includes(`[${some}]`));
    }
    expect(await seenBy('team')).toEqual(['team', 'shared']);
    expect(await seenBy('stranger')).toEqual(['shared']);
    expect(await seenBy('guest', '别的组')).toEqual(['shared', '别的组']);
  });

  it('searches on demand with `recall`, and journals what it found', async () => {
    const runtime = await newWorld().open();
    const [entry] = await runtime.memory.add([{ text: SQL.lesson }, { text: 'Soak the beans overnight.' }], TEAM);
    const worker = always(callTool('recall', { query: 'SQL tips' }), 'done');
    await runtime.run(learningLoop({ worker, tools: ['recall'], ...KEYWORDS }), { id: 'one', goal: UNRELATED });
    expect(worker.requests.map((request) => textOf(request).includes(SQL.lesson))).toEqual([false, true]);
    expect(await payloadsOf(runtime, 'one', 'observation')).toMatchObject([{ tool: 'recall', data: [entry] }]);
  });

  it('recalls for the findings of a round, and shows the validator nothing', async () => {
    const runtime = await newWorld().open();
    await runtime.memory.add([{ text: 'TS2345 goes away once the enum is imported.' }], TEAM);
    const worker = scriptedModel(['first', 'second']);
    const checker = scriptedModel([rejection('The build stops with TS2345'), PASS]);
    await runtime.run(reviewed(worker, checker), { goal: SQL.goal });
    const shown = ({ requests }) => requests.map((request) => textOf(request).includes('enum is imported'));
    expect([...shown(worker), ...shown(checker)]).toEqual([false, true, false, false]);
  });

  it('shows the analyst a similar past failure', async () => {
    const world = newWorld();
    const analyst = always(finalAnswer({ root_cause: 'The vault answers VAULT_SEALED', strategy: 'abort' }));
    const worker = always(callTool('need_reflection', { reason: 'The vault answers VAULT_SEALED' }));
    const loop = learningLoop({ worker, models: { analyst }, supervisor: { model: 'analyst' }, ...KEYWORDS });
    await runAndLearn(world, loop, { id: 'one', goal: 'Rotate the signing keys' });
    await runAndLearn(world, loop, { id: 'two', goal: 'Publish the release notes' });
    expect(textOf(analyst.requests[0])).not.toContain('Remembered');
    expect(textOf(analyst.requests.at(-1))).toMatch(/Rotate the signing keys.*VAULT_SEALED.*source one/);
  });
});
