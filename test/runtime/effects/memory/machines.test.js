import { expect, it, onTestFinished } from 'vitest';
import { openRuntime } from '../../../../src/index.ts';
import { openCore } from '../../../../src/runtime/core/open.ts';
import { runtimeOn } from '../../../../src/runtime/open.ts';
import { startNats } from '../../../support/nats.js';
import { onBothBuses, tempFolder } from '../../../support/runtime.js';
import { always, filesHolding, items, learningLoop, lessons, localRuntime, log, SQL, textsOf } from './harness.js';

const KEYWORDS = { model: 'none' };
const SECRET = 'The door code is zebra-quartz';

onBothBuses('memory on several machines', (newWorld) => {
  it('is the same on each, though they write at once', async () => {
    const world = newWorld();
    const machines = [(await world.open()).memory, (await world.open()).memory];
    const texts = (at) => ['from both', ...[1, 2, 3].map((n) => `note ${n} from ${at}`)];
    await Promise.all(machines.flatMap((memory, at) => texts(at).map((text) => memory.add([{ text }], KEYWORDS))));
    const [first, second] = await Promise.all(machines.map((memory) => memory.list()));
    expect(first).toHaveLength(7);
    expect(second).toEqual(first);
    expect(await machines[0].search('note', KEYWORDS)).toEqual(await machines[1].search('note', KEYWORDS));
  });

  it('forgets on all of them, and keeps what was stored beside the entry', async () => {
    const world = newWorld();
    const [here, there] = [(await world.open()).memory, (await world.open()).memory];
    const options = { ...KEYWORDS, scope: 'team' };
    const [first, secret, third] = await here.add(items(['The door is red', SECRET, 'The door is old']), options);
    expect(await there.search('door', options)).toHaveLength(3);

    expect([await here.forget(secret.id), await here.forget(third.id)]).toEqual([true, true]);
    for (const memory of [here, there, (await world.open()).memory]) {
      expect(await memory.list(options)).toEqual([first]);
      expect(textsOf(await memory.search('door code zebra', options))).toEqual([first.text]);
      expect([await memory.forget(secret.id), await memory.forget('no such id')]).toEqual([false, false]);
    }
  });

  it.each(['before', 'after'])('stores a lesson once if its worker is lost %s storing it', async (when) => {
    const world = newWorld();
    const scribe = always(lessons(SQL.lesson));
    const loop = learningLoop({ scribe, memory: KEYWORDS, limits: { lease: '1s' } });
    const survivor = await world.open();
    const [used] = await survivor.memory.add([{ text: SQL.goal, confidence: 0.5 }], KEYWORDS);

    // This runtime's store breaks at that point each time, so its journal never hears that the lesson is stored.
    const core = await openCore(world.options());
    let isLost = false;
    async function learn(...args) {
      if (when === 'after') await (await core.memory()).learn(...args);
      isLost = true;
      throw new Error('lost');
    }
    const doomed = runtimeOn({ ...core, memory: async () => ({ ...(await core.memory()), learn }) });
    onTestFinished(() => doomed.close());
    await doomed.serve(loop);
    await doomed.submit(loop, { id: 'one', goal: SQL.goal });
    await expect.poll(() => isLost).toBe(true);
    await doomed.close();

    await survivor.run(loop, { id: 'one' });
    await survivor.close();
    const { memory } = await world.open();
    expect(await memory.list({ scope: 'team' })).toMatchObject([{ text: SQL.lesson, confidence: 0.6 }]);
    expect(await memory.list()).toEqual([{ ...used, confidence: 0.6 }]);
    expect(scribe.requests).toHaveLength(1);
  });
});

async function expectNoTrace(memory, folder) {
  const [first, secret] = await memory.add(items(['Forgotten first', SECRET, 'Kept beside them']), KEYWORDS);
  await expect.poll(() => filesHolding(folder, SECRET)).toHaveLength(1);
  await memory.forget(first.id);
  await memory.forget(secret.id);
  await expect.poll(() => filesHolding(folder, SECRET)).toEqual([]);
  expect(filesHolding(folder, 'Kept beside them')).toHaveLength(1);
}

it('leaves no byte of a forgotten text in the data folder', async () => {
  const { memory, data } = await localRuntime();
  await expectNoTrace(memory, data);
});

it("leaves no byte of a forgotten text in the NATS server's store", async () => {
  const server = await startNats();
  onTestFinished(() => server.stop());
  const runtime = await openRuntime({ data: tempFolder(), nats: server.url, env: {}, log });
  onTestFinished(() => runtime.close());
  await expectNoTrace(runtime.memory, server.folder);
  await server.restart();
  const later = await openRuntime({ data: tempFolder(), nats: server.url, env: {}, log });
  onTestFinished(() => later.close());
  expect(textsOf(await later.memory.list())).toEqual(['Kept beside them']);
});
