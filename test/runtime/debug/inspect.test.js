import { describe, expect, it, onTestFinished } from 'vitest';
import { UsageError } from '../../../src/index.ts';
import { callTool } from '../../../src/testing/index.ts';
import { startModelServer } from '../../support/model-server.js';
import { messagesOf, onBothBuses, payloadsOf, tempFolder, textOf } from '../../support/runtime.js';
import { counted, idOf, openLocal, script, solo } from './harness.js';

const REPLIES = {
  tools: {
    call: (to) => callTool('look', { to }),
    reflect: callTool('need_reflection', { reason: 'lost' }),
    end: 'done',
  },
  json: {
    call: (to) => JSON.stringify({ thought: '', action: 'call_tool', tool_name: 'look', tool_parameters: { to } }),
    reflect: JSON.stringify({ thought: 'lost', action: 'need_reflection' }),
    end: JSON.stringify({ thought: '', action: 'final_answer', answer: 'done' }),
  },
};

describe.each(['tools', 'json'])('the request at a message, in %s mode', (mode) => {
  it('is what a scripted endpoint really got, after a retry, compaction and an instruction', async () => {
    const { call, reflect, end } = REPLIES[mode];
    const busy = { status: 429, headers: { 'retry-after-ms': '1' }, body: { error: { message: 'busy' } } };
    const replies = [busy, ...[...'abcdef'].map(call), reflect, call('g'), end];
    const server = await startModelServer(() => replies.shift());
    onTestFinished(server.close);
    const look = counted('look', { effect: 'read', run: ({ to }) => `page ${to} `.repeat(250) });
    const model = { model: 'scripted', base_url: server.url, mode, context_tokens: 3000, params: { temperature: 0.2 } };
    const runtime = await openLocal();
    expect(await runtime.run(solo(model, [look]), { id: 't1' })).toMatchObject({ status: 'succeeded', output: 'done' });

    const calls = (await messagesOf(runtime, 't1')).filter(({ type }) => type === 'action' || type === 'failure');
    const seen = await Promise.all(calls.map(({ id: at }) => runtime.show('t1', { at })));
    expect(seen.map(({ request }) => request)).toEqual(server.requests);
    expect(seen.map(({ reply }) => reply)).toEqual(calls.map(({ payload }) => payload.raw ?? null));
    expect(calls[0].type).toBe('failure');
    expect(await payloadsOf(runtime, 't1', 'summary')).not.toEqual([]);
    const { instruction } = (await payloadsOf(runtime, 't1', 'reflection')).at(-1);
    expect(textOf(server.requests.at(-1))).toContain(instruction);

    const under = async (changes) => (await runtime.replay(solo({ ...model, ...changes }, [look]), 't1')).divergence;
    expect(await under({ model: undefined, base_url: undefined })).toBeNull();
    expect((await under({ params: { temperature: 1 } })).diff).toContain('-temperature: 0.2\n+temperature: 1');
    expect((await under({ model: 'another' })).diff).toContain('+model: another');
    expect((await under({ context_tokens: 100_000 })).summary).toContain('compaction');
  });
});

onBothBuses('a task at a message', (newWorld) => {
  it('has the state, working memory, blackboard and files of that moment, in any process, and so has its fork', async () => {
    const world = newWorld();
    const model = script(
      callTool('write_file', { path: 'one.txt', content: '1' }),
      callTool('write_blackboard', { key: 'k', value: 'v' }),
      callTool('write_file', { path: 'two.txt', content: '2' }),
      'done',
    );
    const rest = { workspace: tempFolder({ 'a.txt': 'a' }), role: { tools: ['write_file', 'write_blackboard'] } };
    await (await world.open()).run(solo(model, [], rest), { id: 't1' });
    const runtime = await world.open();
    const at = async (type, nth) => runtime.show('t1', { at: await idOf(runtime, 't1', type, nth) });
    const keys = ({ blackboard }) => blackboard.map(({ key }) => key);

    const first = await at('observation');
    expect(first).toMatchObject({ actor: 'clerk', state: 'thinking', flow_state: 'clerk', step: 1 });
    expect(first).toMatchObject({ files: { changed_files: ['one.txt'] }, request: model.requests[0] });
    expect(first.working_memory.turns).toHaveLength(1);
    expect(keys(first)).toEqual(['task.goal', 'task.input']);
    expect(keys(await at('observation', 1))).toContain('k');
    expect(await at('assignment')).toMatchObject({ files: { changed_files: [] }, request: model.requests[0] });
    expect(await at('action')).toMatchObject({ state: 'acting', working_memory: { pending: { results: [] } } });
    expect(await at('outcome')).toMatchObject({
      actor: 'supervisor',
      state: 'ended',
      flow_state: 'done',
      request: null,
    });
    await expect(runtime.show('t1', { at: 'a9.9' })).rejects.toThrow(UsageError);

    const fork = await runtime.fork(
      solo(() => ({ content: 'enough' }), [], rest),
      't1',
      { at: first.message.id },
    );
    expect(fork).toMatchObject({ output: 'enough', changed_files: ['one.txt'] });
  });
});
