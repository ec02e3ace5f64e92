import { expect, it } from 'vitest';
import { callTool, callTools, scriptedModel } from '../../../../src/testing/index.ts';
import { messagesOf, onBothBuses, payloadsOf, textOf } from '../../../support/runtime.js';
import { gate, overloaded, pipeline, reaches, says, script, serving, start, takes, tool, until } from './harness.js';

const gated = (name) => tool(name, 'external', undefined, { needsApproval: true });

onBothBuses('after a restart', (newWorld) => {
  it('each call has exactly one result, whichever write around it the worker died at', async () => {
    const world = newWorld();
    const save = tool('save', 'idempotent');
    const writer = script(callTools(['save'], ['save']), 'saved');
    const loop = pipeline({ writer }, [save]);
    const supervisor = await serving(world, loop, { roles: ['supervisor'] });
    const points = ['before', 'between'].flatMap((point) => [1, 2, 3, 4, 5].map((nth) => [point, nth]));
    for (const [point, nth] of points) {
      const id = `${point}${nth}`;
      const worker = await serving(world, loop, { roles: ['writer'] });
      let appends = 0;
      const crashed = worker.at(point, ({ input }) => input.task_id === id && ++appends === nth, worker.crash);
      await supervisor.submit(loop, { id });
      await crashed;
    }
    await supervisor.serve(loop, { roles: ['writer'] });

    for (const id of points.map((point) => point.join(''))) {
      await reaches(supervisor, 'succeeded', id);
      expect(await payloadsOf(supervisor, id, 'observation')).toMatchObject([{ call: 0 }, { call: 1 }]);
      expect(await messagesOf(supervisor, id, 'action')).toHaveLength(2);
    }
  });

  it('a result that comes after a person has ruled on the call is not its second', async () => {
    const world = newWorld();
    const slow = gate();
    const send = tool('send', 'external', () => slow.passed);
    const loop = pipeline({ writer: script(callTool('send'), 'sent') }, [send]);
    const first = await serving(world, loop);
    await first.submit(loop, { id: 't1' });
    await expect.poll(() => send.runs).toHaveLength(1);
    const thaw = await first.freeze();
    const second = await serving(world, loop);
    await reaches(second, 'waiting');
    await second.answer('t1', { text: 'It went through.' });
    const outcome = await reaches(second, 'succeeded');

    const heard = second.at('after', takes('late'), () => {});
    slow.open('too late');
    thaw();
    await heard;
    expect(await payloadsOf(second, 't1', 'observation')).toMatchObject([{ data: 'It went through.' }]);
    expect(await second.show('t1')).toEqual(outcome);
  });

  it('a second worker takes over from a frozen one, whose writes are then refused', async () => {
    const world = newWorld();
    const [stale, fresh] = [gate(), gate()];
    const writer = scriptedModel([() => stale.passed, () => fresh.passed]);
    const send = tool('send', 'external');
    const loop = pipeline({ writer }, [send]);
    const first = await serving(world, loop);
    await first.submit(loop, { id: 't1' });
    await expect.poll(() => writer.requests).toHaveLength(1);
    const thaw = await first.freeze();
    const second = await serving(world, loop);
    await expect.poll(() => writer.requests).toHaveLength(2);
    stale.open(callTool('send'));
    thaw();
    await expect.poll(() => first.settlements).toContain('abandon');
    fresh.open('from the second');

    await reaches(second, 'succeeded');
    expect(await payloadsOf(second, 't1', 'action')).toMatchObject([{ answer: 'from the second' }]);
    expect(send.runs).toEqual([]);
  });

  const WAITS = {
    'a back-off': () => ({ writer: scriptedModel([overloaded, 'over']), effect: 'resume' }),
    'an approval': () => ({ writer: script(callTool('send'), 'over'), effect: 'decision' }),
  };
  it.each(Object.keys(WAITS).flatMap((wait) => ['before', 'after'].map((when) => [wait, when])))(
    'the deadline of %s fires once and not early, when the restart comes %s it',
    async (wait, when) => {
      const world = newWorld();
      const { writer, effect } = WAITS[wait]();
      const loop = pipeline({ writer }, [gated('send')], { approvals: { timeout: '500ms' } });
      const [first, second] = [await serving(world, loop), await start(world)];
      const crashed = first.at('after', says('timer'), first.crash);
      await second.submit(loop, { id: 't1' });
      await crashed;
      const [{ at }] = await payloadsOf(second, 't1', 'timer');
      if (when === 'after') await until(at);
      await second.serve(loop);

      await reaches(second, 'succeeded');
      expect(await payloadsOf(second, 't1', 'timer')).toEqual([{ at }]);
      const fired = await messagesOf(second, 't1', effect);
      expect(fired.map(({ timestamp }) => Date.parse(timestamp) >= at)).toEqual([true]);
    },
  );

  async function pauseThenEdit(toolsAfter) {
    const world = newWorld();
    const send = gated('send');
    const writer = script(callTool('send'), 'sent');
    const loopWith = (prompt, tools) => pipeline({ writer }, tools, { roles: { writer: { prompt } } });
    const first = await start(world);
    await first.run(loopWith('The old prompt', [send]), { id: 't1' });
    await first.close();
    const [second, edited] = [await start(world), loopWith('The new prompt', toolsAfter(send))];
    await second.answer('t1', { approve: true });
    return { send, writer, second, edited, outcome: await second.run(edited, { id: 't1' }) };
  }

  it('a paused task keeps its prompt, and a new task gets the edited one', async () => {
    const { writer, second, edited, outcome } = await pauseThenEdit((send) => [send]);
    await second.run(edited, { id: 't2' });
    expect(outcome.status).toBe('succeeded');
    expect(writer.requests.map((request) => textOf(request).match(/The (\w+) prompt/)[1])).toEqual([
      'old',
      'old',
      'new',
    ]);
  });

  it('a paused task whose tool was removed stops, and names the tool', async () => {
    const { send, outcome } = await pauseThenEdit(() => []);
    expect(outcome.status).not.toBe('succeeded');
    expect(outcome.reason).toContain('needs the tool "send"');
    expect(send.runs).toEqual([]);
  });
});
