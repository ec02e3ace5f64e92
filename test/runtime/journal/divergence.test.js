/** Records that this engine would not have written. Every model is a scripted test double. */
import { expect, it, onTestFinished } from 'vitest';
import { replay } from '../../../src/index.ts';
import { ENGINE } from '../../../src/protocol/record.ts';
import { openCore } from '../../../src/runtime/core/open.ts';
import { runtimeOn } from '../../../src/runtime/open.ts';
import { callTool } from '../../../src/testing/index.ts';
import { failing, solo, T1, tool } from '../../actors/supervisor/recovery/harness.js';
import { onBothBuses } from '../../support/runtime.js';

/** Three failing steps, which the rules answer, and then a call that needs approval. */
function troubled() {
  const send = tool('send', undefined, { effect: 'external' });
  const script = [1, 2, 3].map((n) => callTool('probe', { n }));
  return { send, loop: solo([...script, callTool('send'), 'done'], { tools: [tool('probe', failing('no')), send] }) };
}

/** A runtime that reads each record as `change` leaves it. */
async function openReading(world, change) {
  const core = await openCore(world.options());
  const changed = (stored) => ({ ...stored, data: JSON.stringify(change(JSON.parse(stored.data))) });
  const runtime = runtimeOn({
    ...core,
    bus: { ...core.bus, read: async (...args) => (await core.bus.read(...args)).map(changed) },
  });
  onTestFinished(() => runtime.close());
  return runtime;
}

const without = (fact) => (record) => (record.facts?.[fact] ? { ...record, facts: {} } : record);

onBothBuses('a record', (newWorld) => {
  async function approved() {
    const [world, { send, loop }] = [newWorld(), troubled()];
    const runtime = await world.open();
    await runtime.run(loop, T1);
    await runtime.answer('t1', { approve: true });
    const exported = await runtime.export('t1');
    await runtime.close();
    return { world, send, loop, exported };
  }

  it('names its engine, and holds facts only where a heuristic said something', async () => {
    const { records } = (await approved()).exported;
    expect(new Set(records.map(({ engine }) => engine))).toEqual(new Set([ENGINE]));
    expect(records.flatMap(({ facts }) => facts ?? [])).toMatchObject([
      { alarm: [{ trigger: 'tool_errors' }] },
      { remedy: [{ decision: { strategy: 'adjust_and_retry' } }] },
    ]);
  });

  it.each([
    ["an agent's", 'alarm', 'trouble'],
    ["the supervisor's", 'remedy', 'reflection'],
  ])('of %s that diverges runs nothing, says why, and fails a replay there', async (_, fact, type) => {
    const { world, send, loop, exported } = await approved();
    const at = exported.records.flatMap(({ output }) => output).find((message) => message.type === type).id;
    const diverging = await openReading(world, without(fact));
    const waiting = { status: 'waiting', questions: [], reason: expect.stringContaining(`from its record at ${at}`) };
    expect(await diverging.run(loop, T1)).toMatchObject(waiting);
    expect(await diverging.show('t1')).toMatchObject(waiting);
    const from = { ...exported, records: exported.records.map(without(fact)) };
    expect(await replay(loop, { from })).toMatchObject({ ok: false, divergence: { at, kind: 'decision' } });
    expect([send.calls, await diverging.dead()]).toEqual([[], []]);
    await diverging.close();

    expect((await (await world.open()).run(loop, T1)).status).toBe('succeeded');
    expect(send.calls).toHaveLength(1);
  });

  it('that a later engine wrote says so when it cannot be read', async () => {
    const { world, loop, send } = await approved();
    const later = (record) =>
      record.input?.type === 'answer' ? { ...record, engine: 99, input: { ...record.input, type: 'verdict' } } : record;
    await expect((await openReading(world, later)).run(loop, T1)).rejects.toThrow(/written by a later release/);
    expect(send.calls).toEqual([]);
  });

  it('is read a number of times that grows with the approvals, and not with their square', async () => {
    async function readsFor(approvals) {
      let reads = 0;
      const runtime = await openReading(newWorld(), (record) => {
        reads += 1;
        return record;
      });
      const script = Array.from({ length: approvals }, (_, n) => callTool('send', { n }));
      const loop = solo([...script, 'done'], { tools: [tool('send', ({ n }) => n, { effect: 'external' })] });
      while ((await runtime.run(loop, T1)).status === 'waiting') {
        expect((await runtime.show('t1')).questions).toHaveLength(1);
        await runtime.answer('t1', { approve: true });
      }
      return reads;
    }
    expect((await readsFor(40)) / (await readsFor(10))).toBeLessThan(6);
  });
});
