import { expect, it } from 'vitest';
import { callTool, callTools, finalAnswer } from '../../../../dist/testing/index.js';
import { delta } from '../../../support/model-server.js';
import { clientOn, endpoint, turnOf, VERDICT } from './harness.js';

const LONG = 'A long sentence. '.repeat(40).trim();
const envelope = (fields) => JSON.stringify({ thought: 'I know.', ...fields });

/** The pieces that were streamed, with `|` where the answer started again. */
async function heardFrom({ think }, fields) {
  const heard = [];
  await think({ ...fields, onText: (text) => heard.push(text), onRestart: () => heard.push('|') });
  return heard;
}

it.each([
  ['short plain text', 'Done.', 'Done.'],
  ['text after leaked thinking', `<think>${LONG}</think>Done.`, 'Done.'],
  ['a call to a tool', { ...callTool('read', { answer: 'a' }), content: 'Look.' }, ''],
  ['a long thought', { ...finalAnswer('Done.'), content: LONG }, `${LONG}|Done.`],
  ['an answer that is ignored', callTools(['final_answer', { answer: 'Early.' }], ['read']), 'Early.|'],
  ['a structured answer', finalAnswer({ ok: true }), '{"ok":true}', {}, { answer: VERDICT }],
  ['a call in json mode', envelope({ action: 'call_tool', tool_name: 'read', answer: 'No.' }), '', { mode: 'json' }],
  ['an envelope that needs repair', "{action: 'final_answer', answer: 'Done.'}", 'Done.', { mode: 'json' }],
])('streams only the answer of %s', async (_, reply, expected, config, fields) => {
  expect((await heardFrom(await endpoint([reply], { stream: true, ...config }), fields)).join('')).toBe(expected);
});

it.each([
  ['tools', LONG],
  ['json', `\`\`\`json\n${envelope({ action: 'final_answer', answer: LONG })}\n\`\`\``],
])('passes a long answer on as it comes in %s mode', async (mode, reply) => {
  const heard = await heardFrom(await endpoint([reply], { stream: true, mode }));
  expect(heard.join('')).toBe(LONG);
  expect(heard.length).toBeGreaterThan(20);
});

it('keeps a secret out of a streamed answer', async () => {
  const secret = 'sk-marker-0123456789';
  const client = await endpoint([finalAnswer(`It is ${secret}, or sk-mar`)], { stream: true }, { secrets: [secret] });
  expect((await heardFrom(client)).join('')).toBe('It is [redacted], or sk-mar');
});

it("streams a function's answer only when that is asked for", async () => {
  const call = () => finalAnswer('Done.');
  expect(await heardFrom(clientOn({ main: { call, stream: true } }))).toEqual(['Done.']);
  expect(await heardFrom(clientOn({ main: { call } }))).toEqual([]);
});

it('merges the fragments of reasoning_details, and sends them back whole', async () => {
  const detail = (fields) => delta({ reasoning_details: [{ type: 'reasoning.text', format: 'f', ...fields }] });
  const encrypted = { type: 'reasoning.encrypted', format: 'f', index: 0, id: 'r', data: 'x' };
  const chunks = [
    ...[
      { index: 0, text: 'Let ' },
      { index: 1, text: 'Then.' },
      { index: 0, type: undefined, text: 'me see.', signature: null },
    ].map(detail),
    ...[{ index: 0, text: '', signature: 's' }, encrypted].map(detail),
    delta({ content: 'Done.' }, 'stop'),
  ];
  const { think, requests } = await endpoint([{ chunks }], { stream: true });
  await think({ turns: [turnOf(await think())] });
  expect(requests[1].messages[2].reasoning_details).toEqual([
    { type: 'reasoning.text', format: 'f', index: 0, text: 'Let me see.', signature: 's' },
    { type: 'reasoning.text', format: 'f', index: 1, text: 'Then.' },
    encrypted,
  ]);
});
