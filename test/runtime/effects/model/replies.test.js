import { describe, expect, it } from 'vitest';
import { callTool, callTools, finalAnswer } from '../../../../dist/testing/index.js';
import { delta } from '../../../support/model-server.js';
import { endpoint, flawsIn, READ, rawCall, turnOf, VERDICT } from './harness.js';

const answer = (value) => ({ action: 'final_answer', answer: value });
const invalid = (words) => ({ action: 'invalid', problem: expect.stringMatching(words) });
const reads = (...all) => ({ action: 'call_tool', calls: all.map((args) => ({ tool: 'read', args })) });
const calling = (args, rest) => ({ tool_calls: [rawCall('read', args)], ...rest });
const atCap = { usage: { prompt_tokens: 9, completion_tokens: 50 } };
const schema = { answer: VERDICT };
const orchestrator = { answer: 'dispatch' };
const mayHandOff = { handoff: ['editor'] };
const handedOff = { action: 'handoff', next_agent_id: 'editor', handover_context: 'Yours.' };
const said = (fields) => JSON.stringify({ thought: 'Hm.', ...fields });

const TOOLS_MODE = [
  ['plain text is the answer', 'Done.', {}, answer('Done.')],
  ['final_answer carries a confidence', finalAnswer('Done.', 0.4), {}, { ...answer('Done.'), confidence: 0.4 }],
  ['a text answer given as an object becomes text', finalAnswer({ a: 1 }), {}, answer('{"a":1}')],
  ['an empty answer is no success', finalAnswer(' '), {}, invalid(/empty/)],
  ['need_reflection gives its reason', callTool('need_reflection', { reason: 'Lost.' }), {}, { reason: 'Lost.' }],
  ['a handoff names its role', callTool('handoff', handedOff), mayHandOff, handedOff],
  ['a handoff to a stranger is refused', callTool('handoff', { next_agent_id: 'x' }), mayHandOff, invalid(/editor/)],
  ['an answer beside a call waits', callTools(['final_answer', { answer: 'a' }], ['read']), {}, reads({})],
  ['two endings are refused', callTools(['final_answer', { answer: 'a' }], ['need_reflection']), {}, invalid(/twice/)],
  ['an orchestrator may not just talk', 'The editor should go next.', orchestrator, invalid(/dispatch/)],
  ['an orchestrator may not answer', finalAnswer('Done.'), orchestrator, invalid(/dispatch/)],
  [
    'content may come in parts',
    { body: { choices: [{ message: { content: [{ text: 'a' }, { text: 'b' }] } }] } },
    {},
    answer('ab'),
  ],

  ['a fence is removed', '```json\n{"ok":true}\n```', schema, answer({ ok: true })],
  ['a fence need not close', '```json\n{"ok":true}', schema, answer({ ok: true })],
  [
    'a fence inside a value stays',
    '```\n{"ok":true,"a":"```js\\nx\\n```"}\n```',
    schema,
    answer({ ok: true, a: '```js\nx\n```' }),
  ],
  ['prose may hold brackets', 'See [1] and {this}: {"ok":false}. Bye :]', schema, answer({ ok: false })],
  [
    'comments and loose syntax are mended',
    "{ok: True, // it's {fine\n 'a': [1,],}",
    schema,
    answer({ ok: true, a: [1] }),
  ],
  ['a missing last bracket is added', '{"ok":true', schema, answer({ ok: true })],
  ['a value that stops half-way is not completed', '{"ok":true,"a":"ab', schema, invalid(/no complete JSON/)],
  ['a list that stops half-way is not completed', '{"ok":true,"a":[', schema, invalid(/no complete JSON/)],
  ['two different verdicts are not guessed between', '{"ok":true} or {"ok":false}', schema, invalid(/several/)],
  ['a code block wins over a mention', 'Not {"ok":true} but\n```\n{"ok":false}\n```', schema, answer({ ok: false })],
  ['a part that fits does not pass for the whole', '{"was":{"ok":true}}', schema, invalid(/property 'ok'/)],
  ['the exact schemaProblem is named', '{"ok":"maybe"}', schema, invalid(/\/ok must be boolean/)],
  ['an answer encoded twice is decoded', finalAnswer('{"ok":"true"}'), schema, answer({ ok: true })],
  ['an answer without its wrapper is taken', callTool('final_answer', { ok: true }), schema, answer({ ok: true })],
  ['a list may be the answer', 'Here: [1, 2]', { answer: { type: 'array' } }, answer([1, 2])],
  ['null stands for an absent field', '{"a":null}', { answer: { properties: { a: { type: 'string' } } } }, answer({})],
  [
    'endless nesting is refused',
    `${'['.repeat(5000)}${']'.repeat(5000)}`,
    { answer: { type: 'array' } },
    invalid(/nested/),
  ],

  [
    'leaked thinking is not searched',
    '<think>{"ok":false}</think>{"ok":true}',
    schema,
    { answer: { ok: true }, thought: '{"ok":false}' },
  ],
  ['thinking may lack its opening tag', 'maybe {"ok":false}</think>{"ok":true}', schema, answer({ ok: true })],
  ['a tag inside a value stays', '{"ok":true,"a":"x </think> y"}', schema, answer({ ok: true, a: 'x </think> y' })],
  ['thinking that never ends is no answer', '<think>{"ok":true}', schema, invalid(/empty/)],
  ['reasoning is the thought', { content: 'Done.', reasoning: 'r', reasoning_content: 'r' }, {}, { thought: 'r' }],
  ['reasoning alone is no answer', { content: '', reasoning_content: 'r' }, {}, invalid(/empty/)],
  [
    'reasoning that used the cap names it',
    { content: '', reasoning: 'r', finish_reason: 'length' },
    {},
    invalid(/max_tokens is 50/),
  ],

  ['empty arguments are none', calling(''), {}, reads({})],
  ['arguments encoded twice are decoded', calling('"{\\"path\\":\\"a\\"}"'), {}, reads({ path: 'a' })],
  ['joined arguments stay as they came', calling('{"a":1}{"a":2}'), {}, reads('{"a":1}{"a":2}')],
  ['cut arguments labelled complete are not mended', calling('{"path":"ab', atCap), {}, reads('{"path":"ab')],
  [
    'a cut answer labelled complete is not mended',
    { tool_calls: [rawCall('final_answer', '{"answer":"ab"')] },
    {},
    invalid(/complete JSON/),
  ],
  [
    'calls count whatever the ending says',
    calling('{}', { content: 'Look.', finish_reason: 'stop' }),
    {},
    { ...reads({}), thought: 'Look.' },
  ],
  ['a call written as text is no answer', '<tool_call>read<arg_key>path</arg_key></tool_call>', {}, invalid(/parser/)],
  [
    'nor is one written in the reasoning',
    { content: '', reasoning: '<tool_call>{"name":"read"}' },
    {},
    invalid(/parser/),
  ],
  [
    'a malformed call is asked for again',
    { content: '', finish_reason: 'MALFORMED_FUNCTION_CALL' },
    {},
    invalid(/malformed/),
  ],
  ['text that was cut off is no answer', { content: 'The answer', finish_reason: 'length' }, {}, invalid(/cut off/)],
  ['a call that was cut off does not run', calling('{}', { finish_reason: 'length' }), {}, invalid(/cut off/)],
  ['brackets are not added at the cap', { content: '{"ok":true', ...atCap }, schema, invalid(/no complete JSON/)],
];

const JSON_MODE = [
  [
    'a call',
    said({ action: 'call_tool', tool_name: 'read', tool_parameters: { path: 'a' } }),
    {},
    { ...reads({ path: 'a' }), thought: 'Hm.' },
  ],
  ['a call without a tool', said({ action: 'call_tool' }), {}, invalid(/tool_name/)],
  [
    'several calls',
    `[${said({ action: 'call_tool', tool_name: 'read' })},${said({ action: 'call_tool', tool_name: 'read' })}]`,
    {},
    reads({}, {}),
  ],
  [
    'an answer, with unused fields null',
    said({ ...answer('Done.'), tool_name: null, tool_parameters: null, confidence: 1 }),
    {},
    { ...answer('Done.'), confidence: 1 },
  ],
  [
    'a fenced answer with a schema',
    `Sure!\n\`\`\`json\n${said(answer({ ok: true }))}\n\`\`\``,
    schema,
    answer({ ok: true }),
  ],
  ['an answer that does not fit', said(answer({})), schema, invalid(/property 'ok'/)],
  ['the bare answer', '{"ok":true}', schema, answer({ ok: true })],
  [
    'a broken reply is no bare answer',
    said({ action: 'think' }),
    { answer: { type: 'object' } },
    invalid(/"action" must be/),
  ],
  ['need_reflection', said({ action: 'need_reflection' }), {}, { action: 'need_reflection', reason: 'Hm.' }],
  ['a handoff in the parameters', said({ action: 'handoff', tool_parameters: handedOff }), mayHandOff, handedOff],
  ['a handoff beside the action', said(handedOff), mayHandOff, handedOff],
  ['prose', 'I think so.', {}, invalid(/JSON object/)],
  ['an orchestrator that answers', said(answer('Done.')), orchestrator, invalid(/dispatch/)],
  [
    'a call that stops half-way',
    '{"action":"call_tool","tool_name":"read","tool_parameters":{"path":"a',
    {},
    invalid(/complete JSON/),
  ],
];

describe.each([
  ['tools', TOOLS_MODE],
  ['json', JSON_MODE],
])('a reply in %s mode', (mode, cases) => {
  it.each(cases)('%s', async (_, reply, fields, expected) => {
    for (const stream of [false, true]) {
      const { think, requests } = await endpoint([reply], { mode, stream, params: { max_tokens: 50 } });
      const action = await think(fields);
      expect(action).toMatchObject({ type: 'action', model: 'main', ...expected });
      if ('answer' in expected) expect(action.answer).toEqual(expected.answer);

      await think({ ...fields, turns: [turnOf(action), { instruction: 'Again.' }] });
      expect(flawsIn(requests[1])).toEqual([]);
      if (action.problem)
        expect(requests[1].messages.some(({ content }) => content.includes(action.problem))).toBe(true);
    }
  });
});

it('takes arguments that come as an object, and sends them back as text', async () => {
  const { think, requests } = await endpoint([calling({ path: 'a' })]);
  await think({ turns: [turnOf(await think())] });
  expect(requests[1].messages[2].tool_calls[0].function.arguments).toBe('{"path":"a"}');
});

it('offers tools under legal, distinct names, and reports their real ones', async () => {
  const names = [
    'files.read',
    'files_read',
    `${'long'.repeat(20)}.a`,
    `${'long'.repeat(20)}.b`,
    '文件.读',
    'final.answer',
  ];
  const tools = names.map((name) => ({ ...READ, name }));
  const { think, requests } = await endpoint((request) =>
    callTools(...request.tools.slice(0, names.length).map((tool) => [tool.function.name])),
  );
  const action = await think({ tools });
  await think({ tools, turns: [turnOf(action)] });
  expect(action.calls.map(({ tool }) => tool)).toEqual(names);
  expect(requests[0].tools[1].function.name).toBe('files_read');
  expect(flawsIn(requests[1])).toEqual([]);
});

describe('a stream', () => {
  const piece = (fields, name, args) => delta({ tool_calls: [{ ...fields, function: { name, arguments: args } }] });
  const end = delta({}, 'stop');
  const [A, B] = ['{"path":"a"}', '{"path":"b"}'];

  it.each([
    ['no index', [piece({ id: 'a' }, 'read', A), piece({ id: 'b' }, 'read', B)]],
    ['index 0 throughout', [piece({ index: 0, id: 'a' }, 'read', A), piece({ index: 0, id: 'b' }, 'read', B)]],
    ['no id either', [piece({}, 'read', A), piece({}, 'read', B)]],
    ['one id throughout', [piece({ index: 0, id: 'a' }, 'read', A), piece({ index: 1, id: 'a' }, 'read', B)]],
    [
      'empty names and ids in later pieces',
      [
        piece({ id: 'a' }, 'read', '{"path"'),
        piece({ id: '' }, '', ':"a"}'),
        piece({ id: 'b' }, 'read', ''),
        piece({}, null, B),
      ],
    ],
    [
      'interleaved pieces that repeat the name',
      [piece({ index: 0 }, 'read', '{"path"'), piece({ index: 1 }, 'read', B), piece({ index: 0 }, 'read', ':"a"}')],
    ],
  ])('keeps parallel calls apart with %s', async (_, pieces) => {
    const { think } = await endpoint([{ chunks: [...pieces, end] }], { stream: true });
    expect(await think()).toMatchObject(reads({ path: 'a' }, { path: 'b' }));
  });

  it('keeps a signature that comes in a piece of its own', async () => {
    const extra_content = { google: { thought_signature: 'opaque' } };
    const chunks = [piece({ id: 'a' }, 'read', A), delta({ tool_calls: [{ extra_content }] }), end];
    const { think } = await endpoint([{ chunks }], { stream: true });
    expect((await think()).raw.tool_calls).toMatchObject([{ id: 'a', extra_content }]);
  });

  it('gives its text as it comes, and is read to the usage after its end', async () => {
    const heard = [];
    async function* chunks() {
      yield* [': keep-alive\n\n', delta({ reasoning: 'r' }), delta({ reasoning: 's', content: 'Do' })];
      await expect.poll(() => heard).toEqual(['Do']);
      yield* [
        delta({ content: 'ne.' }, 'stop'),
        delta({}),
        { choices: [], usage: { prompt_tokens: 9, completion_tokens: 3 } },
      ];
    }
    const { think } = await endpoint([{ chunks: chunks() }], { stream: true });
    const action = await think({ onText: (text) => heard.push(text) });
    expect(action).toMatchObject({ answer: 'Done.', thought: 'rs', usage: { input_tokens: 9, output_tokens: 3 } });
  });
});
