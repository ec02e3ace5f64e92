import { expect, it } from 'vitest';
import { callTool, finalAnswer, scriptedModel } from '../../../../dist/testing/index.js';
import { clientOn, turnOf } from './harness.js';

it('gives its replies in order, records the requests, and fails when the script ends', async () => {
  const call = scriptedModel([callTool('read', { path: 'a' }), 'Done.', ({ model }) => finalAnswer(model, 0.5)]);
  const { think } = clientOn({ main: { call } });
  expect([await think(), await think(), await think(), await think({ brief: 'More.' })]).toMatchObject([
    { calls: [{ tool: 'read', args: { path: 'a' } }] },
    { answer: 'Done.' },
    { answer: 'm', confidence: 0.5 },
    { kind: 'unavailable', reason: expect.stringContaining('3 replies, and was asked for number 4') },
  ]);
  expect(call.requests.map(({ messages }) => messages[1].content)).toEqual([
    'Test it.',
    'Test it.',
    'Test it.',
    'More.',
  ]);
});

it('plays the whole script to each of many assignments at once', async () => {
  const call = scriptedModel([callTool('read'), ({ messages }) => messages[1].content], { per: 'assignment' });
  const { think } = clientOn({ main: { call } });
  const briefs = ['a', 'b', 'c'];
  const ends = briefs.map(async (brief) => (await think({ brief, turns: [turnOf(await think({ brief }))] })).answer);
  expect(await Promise.all(ends)).toEqual(briefs);
});
