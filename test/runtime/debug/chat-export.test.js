/** The models are scripted test doubles. */
import { expect, test } from 'vitest';
import { defineLoop } from '../../../src/index.ts';
import { callTool, finalAnswer, scriptedModel } from '../../../src/testing/index.ts';
import { onBothBuses } from '../../support/runtime.js';

async function all(examples) {
  const found = [];
  for await (const example of examples) found.push(example);
  return found;
}
const answerOf = ({ messages }) => JSON.parse(messages.at(-1).tool_calls[0].function.arguments).answer;

onBothBuses('a chat export', (newWorld) => {
  test('holds each finished assignment as its model last saw it, and can leave out what was rejected', async () => {
    const runtime = await newWorld().open();
    const thinking = { ...callTool('calculate', { expression: '6*7' }), reasoning_content: 'private' };
    const writer = scriptedModel([finalAnswer('41'), thinking, finalAnswer('42'), finalAnswer('7'), finalAnswer('8')]);
    const validator = {
      name: 'validator',
      run: ({ context }) => ({ pass: context.output === '42', findings: [{ problem: 'wrong' }] }),
    };
    const roles = [{ name: 'writer', model: 'writer', tools: ['calculate'] }, validator];
    const loop = defineLoop({ roles, models: { writer }, loop: { type: 'review', max_rounds: 2 } });
    await runtime.run(loop, { goal: 'Multiply', id: 'good' });
    await runtime.run(loop, { goal: 'Multiply', id: 'bad' });

    const [first, second] = await all(runtime.exportChat({ id: 'good' }));
    expect(first.messages.slice(0, -1)).toEqual(writer.requests[0].messages);
    expect(second.messages.map(({ role }) => role)).toEqual(['system', 'user', 'assistant', 'tool', 'assistant']);
    expect(second.messages[3]).toMatchObject({
      tool_call_id: second.messages[2].tool_calls[0].id,
      content: expect.stringContaining('42'),
    });
    expect(second.tools).toEqual(writer.requests[2].tools);
    expect(JSON.stringify(second)).not.toContain('private');

    const answers = async (options) => (await all(runtime.exportChat(options))).map(answerOf).sort();
    expect(await answers()).toEqual(['41', '42', '7', '8']);
    expect(await answers({ status: 'incomplete' })).toEqual(['7', '8']);
    expect(await answers({ accepted: true })).toEqual(['42']);
    expect(await answers({ role: 'validator' })).toEqual([]);
  });
});
