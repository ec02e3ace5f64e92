import { describe, expect, it, onTestFinished } from 'vitest';
import { Action } from '../../../../dist/protocol/steps.js';
import { probe } from '../../../../dist/runtime/effects/model/probe.js';
import { requestOf } from '../../../../dist/runtime/effects/model/request.js';
import { callTool, callTools, finalAnswer, scriptedModel } from '../../../../dist/testing/index.js';
import { APIS, startVendor, VENDOR_KEY } from '../../../support/vendors/server.js';
import { clientOn, conversationOf, loopOf, ok, READ, turnOf, VERDICT } from './harness.js';

const ACCESS = { env: { OPENAI_API_KEY: VENDOR_KEY }, secrets: [VENDOR_KEY] };
const REASONING_APIS = ['responses', 'anthropic'];
const LOOK = { ...callTool('read', { path: 'a' }), content: 'I will look.' };
const IMAGE = { hash: 'ab12', media_type: 'image/png', name: 'chart.png', width: 1000, height: 750 };
const BYTES = Buffer.from('the bytes of an image');
const getBlob = async (hash) => (hash === IMAGE.hash ? BYTES : undefined);

/** A list of replies is played in order, and its last repeats. */
async function serveApi(api, replies, config) {
  let count = 0;
  const next = () => replies[Math.min(count++, replies.length - 1)];
  const server = await startVendor(api, Array.isArray(replies) ? next : replies);
  onTestFinished(() => server.close());
  return Object.assign(server, { config: { api, provider: server.settings.provider, baseUrl: server.url, ...config } });
}

async function vendor(api, replies, config) {
  const server = await serveApi(api, replies, config);
  return Object.assign(server, clientOn({ main: server.config }, ACCESS));
}

/** As another process would read it. */
const journaled = (action) => turnOf(Action.parse(JSON.parse(JSON.stringify(action))));

async function takeSteps(think, count, fields = {}) {
  const turns = [...(fields.turns ?? [])];
  for (let step = 0; step < count; step++)
    turns.push(journaled(await think({ ...fields, turns: structuredClone(turns) })));
  return turns;
}

const blocksIn = ({ input, messages }) => input ?? messages.flatMap(({ content }) => content);
const isReasoning = (block) => /reasoning|thinking/.test(block.type);
const reasoningSent = ({ requests }) => blocksIn(requests.at(-1)).filter(isReasoning);
const reasoningGiven = ({ replies }) => replies.flatMap(({ output, content }) => output ?? content).filter(isReasoning);

describe.each(APIS)('the %s API', (api) => {
  it.each([false, true])('takes every kind of turn, and each request can be rebuilt (stream: %s)', async (stream) => {
    const server = await vendor(
      api,
      [
        callTools(['read', { path: 'a' }], ['files.list']),
        callTools(['final_answer', { answer: { ok: true } }], ['read', { path: 'half \ud83d' }]),
        ' ',
        finalAnswer({ ok: 'perhaps' }),
        callTool('need_reflection', { reason: 'Unsure.' }),
        '{"ok": false}',
        finalAnswer({ ok: true }),
      ],
      { stream },
    );
    const turns = await takeSteps(server.think, 7, { answer: VERDICT, turns: [] });
    expect(server.refusals).toEqual([]);
    expect(turns.map(({ action }) => action.action).join(' ')).toBe(
      'call_tool call_tool invalid invalid need_reflection final_answer final_answer',
    );
    expect(turns[6].action).toMatchObject({ answer: { ok: true }, usage: { model_calls: 1 } });
    expect(turns.filter(({ action }) => action.usage.estimated)).toEqual([]);
    const rebuilt = turns.map(({ action }, index) =>
      requestOf(conversationOf({ answer: VERDICT, turns: turns.slice(0, index) }), action.setup),
    );
    expect(JSON.stringify(rebuilt)).toBe(JSON.stringify(server.requests));
  });

  it('gives a structured answer in json mode', async () => {
    const call = { thought: 'Look.', action: 'call_tool', tool_name: 'read', tool_parameters: { path: 'a' } };
    const done = { thought: 'Good.', action: 'final_answer', answer: { ok: true } };
    const server = await vendor(api, [JSON.stringify(call), JSON.stringify(done)], { mode: 'json' });
    const turns = await takeSteps(server.think, 3, { answer: VERDICT });
    expect(turns.map(({ action }) => action.calls ?? action.answer)).toEqual([
      [{ tool: 'read', args: { path: 'a' } }],
      { ok: true },
      { ok: true },
    ]);
    expect(server.refusals).toEqual([]);
  });

  it.each(APIS)('hands over to %s and back, and neither sees what only the other can read', async (other) => {
    const [first, second] = [await serveApi(api, [LOOK]), await serveApi(other, [LOOK])];
    second.account = 'second';
    const { think } = clientOn({ main: first.config, spare: second.config }, ACCESS);
    const before = await takeSteps(think, 2);
    const between = await takeSteps(think, 2, { turns: before, model: 'spare' });
    await think({ turns: between });
    expect([first.refusals, second.refusals]).toEqual([[], []]);
    expect(JSON.stringify(second.requests[1]).match(/I will look/g)).toHaveLength(3);
    expect(reasoningSent(first)).toHaveLength(api === 'chat' ? 0 : 2);
    expect(reasoningSent(second)).toHaveLength(other === 'chat' ? 0 : 1);
  });

  it('takes a tool whose schema is a union', async () => {
    const by = (name) => ({
      type: 'object',
      properties: { [name]: { type: 'string' }, n: { type: 'number' } },
      required: [name, 'n'],
    });
    const server = await vendor(api, ['Done.']);
    await server.think({ tools: [{ ...READ, parameters: { anyOf: [by('id'), by('path')] } }] });
    expect(server.refusals).toEqual([]);
    const [tool] = server.requests[0].tools;
    const { properties, required } = tool.input_schema ?? (tool.function ?? tool).parameters;
    expect([Object.keys(properties), required]).toEqual([['id', 'n', 'path'], ['n']]);
  });

  it.each(['tools', 'json'])('is sent images at the call, and shows references to them, in %s mode', async (mode) => {
    const server = await vendor(api, [LOOK], { mode });
    const result = { status: 'error', data: null, error_message: 'See the picture.', images: [IMAGE] };
    const fields = {
      images: [IMAGE],
      turns: [{ ...journaled(await server.think()), results: [result] }, { instruction: 'Go on.' }],
    };
    const { setup } = await server.think({ ...fields, getBlob });
    expect(server.refusals).toEqual([]);
    const sent = JSON.stringify(server.requests[1]);
    expect(sent.split(BYTES.toString('base64'))).toHaveLength(3);
    expect(JSON.stringify(requestOf(conversationOf(fields), setup))).toBe(
      sent.replaceAll(BYTES.toString('base64'), '<image ab12>'),
    );
  });

  it('reads from the cache, also after a step with many calls, and prices that', async () => {
    const many = callTools(...Array.from({ length: 30 }, (_, n) => ['read', { path: `f${n}` }]));
    const price = { input: 4, output: 20, cached_input: 0.4, cache_write: 5 };
    const server = await vendor(api, [many], { price });
    const [first, second] = (await takeSteps(server.think, 2, { brief: 'word '.repeat(5000) })).map(
      ({ action }) => action.usage,
    );
    expect(first.cached_tokens).toBeUndefined();
    expect(second.cached_tokens).toBeGreaterThan(first.input_tokens - 129);
    const rest = (second.input_tokens - second.cached_tokens) * (api === 'anthropic' ? 5 : 4);
    expect(second.cost).toBeCloseTo((rest + second.cached_tokens * 0.4 + second.output_tokens * 20) / 1e6, 9);
  });

  it('streams the answer in pieces, and not the thought', async () => {
    const answer = 'A "long" answer,\nwith 😀 and 中文 in it. '.repeat(3).trim();
    const server = await vendor(api, [LOOK, { ...finalAnswer(answer), content: 'I know it now.' }], { stream: true });
    const heard = [];
    await takeSteps(server.think, 2, { onText: (text) => heard.push(text), onRestart: () => heard.push('!') });
    expect(heard.join('')).toBe(answer);
    expect(heard.length).toBeGreaterThan(5);
  });

  it('passes the probe', async () => {
    const args = { word: 'loop' };
    const inJson = JSON.stringify({ action: 'call_tool', tool_name: 'look_up', tool_parameters: args });
    const { config } = await serveApi(api, ({ tools }) => (tools ? callTool('look_up', args) : inJson));
    expect((await probe(loopOf({ main: config }, ACCESS), 'main')).problems).toEqual({ tools: null, json: null });
  });

  it('keeps the query of its base_url, and takes the output cap under its own name', async () => {
    const server = await serveApi(api, ['Done.'], { params: { max_tokens: 99 } });
    await clientOn({ main: { ...server.config, baseUrl: `${server.url}/?api-version=preview` } }, ACCESS).think();
    expect(server.incoming[0].url).toMatch(/[a-z]\?api-version=preview$/);
    expect(Object.values(server.requests[0])).toContain(99);
    expect(server.refusals).toEqual([]);
  });
});

describe.each(REASONING_APIS)('reasoning on the %s API', (api) => {
  it.each([false, true])('goes back whole from the journal (stream: %s)', async (stream) => {
    const server = await vendor(api, [LOOK], { stream });
    await takeSteps(server.think, 4);
    expect(reasoningSent(server)).toEqual(reasoningGiven(server).slice(0, 3));
    expect(server.refusals).toEqual([]);
  });

  it.each([
    ['a summary', (turns) => ({ turns: turns.slice(1), summary: 'Step 1: read a.' }), 0],
    ["a fork's edit", (turns) => ({ turns: turns.with(1, { ...turns[1], results: [ok('edited')] }) }), 2],
    ['a new tool', (turns) => ({ turns, tools: [READ, { ...READ, name: 'peek' }] }), 0],
  ])('is sent after %s as far as it is still valid, and builds up again', async (_, change, stillBound) => {
    const server = await vendor(api, [LOOK]);
    const changed = change(await takeSteps(server.think, 3));
    await takeSteps(server.think, 2, changed);
    expect(server.refusals).toEqual([]);
    expect(reasoningSent(server)).toHaveLength((api === 'anthropic' ? stillBound : changed.turns.length) + 1);
  });

  it('that another account cannot read is refused once, and then left out', async () => {
    const server = await vendor(api, [LOOK]);
    const turns = await takeSteps(server.think, 2);
    server.account = 'second';
    await takeSteps(server.think, 3, { turns });
    expect(server.refusals).toHaveLength(1);
    expect(reasoningSent(server)).toEqual(reasoningGiven(server).slice(2, 4));
  });

  it('is not sent to another model under the same alias', async () => {
    const server = await vendor(api, [LOOK]);
    const turns = await takeSteps(server.think, 1);
    await clientOn({ main: { ...server.config, model: 'other' } }, ACCESS).think({ turns });
    expect([reasoningSent(server), server.refusals]).toEqual([[], []]);
  });

  it('that holds a secret is journaled without it, and the next request is taken', async () => {
    const server = await vendor(api, [{ ...LOOK, thinking: `The key is ${VENDOR_KEY}.` }, LOOK]);
    const turns = await takeSteps(server.think, 3);
    expect(JSON.stringify(turns)).not.toContain(VENDOR_KEY);
    expect(server.refusals).toEqual([]);
    expect(reasoningSent(server)).toHaveLength(api === 'anthropic' ? 1 : 2);
  });
});

it("goes on from another model's call where Claude must think first, and thinks again after it", async () => {
  const server = await vendor('anthropic', [LOOK], {
    params: { thinking: { type: 'enabled', budget_tokens: 20_000 } },
  });
  const foreign = turnOf({ action: 'call_tool', thought: '', model: 'other', calls: [{ tool: 'read', args: {} }] });
  await takeSteps(server.think, 2, { turns: [foreign] });
  expect(server.requests.map((request) => 'thinking' in request)).toEqual([true, false, true]);
});

describe('failures', () => {
  const claude = (status, type, message) => ({ status, body: { type: 'error', error: { type, message } } });
  const stopped = (stop_reason) => ({ body: { content: [{ type: 'text', text: 'a' }], stop_reason } });
  const incomplete = (reason) => ({ body: { output: [], status: 'incomplete', incomplete_details: { reason } } });
  const failed = (code, message = 'No.') => ({
    events: [{ type: 'response.failed', response: { status: 'failed', error: { code, message } } }],
  });
  const started = { type: 'message_start', message: { usage: { input_tokens: 7 } } };

  it.each([
    [
      'anthropic',
      'no_credit',
      claude(400, 'invalid_request_error', 'Your credit balance is too low to access the API.'),
    ],
    [
      'anthropic',
      'overflow',
      claude(400, 'invalid_request_error', 'prompt is too long: 210000 tokens > 200000 maximum'),
    ],
    ['anthropic', 'overflow', stopped('model_context_window_exceeded')],
    ['anthropic', 'transient', claude(529, 'overloaded_error', 'Overloaded')],
    ['anthropic', 'transient', { events: [started, claude(0, 'overloaded_error', 'Overloaded').body] }],
    ['anthropic', 'transient', { events: [started] }],
    ['anthropic', 'unavailable', claude(404, 'not_found_error', 'model: m')],
    ['anthropic', 'unavailable', { events: [started, claude(0, 'invalid_request_error', 'No.').body] }],
    ['anthropic', 'overflow', claude(400, 'invalid_request_error', 'max allowed size for many-image requests: 2000')],
    ['anthropic', 'overflow', claude(400, 'invalid_request_error', 'Too much media: 108 images > 100')],
    ['responses', 'overflow', failed('invalid_image', 'Exceeded maximum number of images (50)')],
    ['responses', 'unavailable', failed('data_residency_mismatch')],
    ['anthropic', 'refused', stopped('refusal')],
    ['anthropic', 'invalid', stopped('max_tokens')],
    ['responses', 'invalid', incomplete('max_output_tokens')],
    ['responses', 'refused', incomplete('content_filter')],
    [
      'responses',
      'refused',
      { body: { output: [{ type: 'message', content: [{ type: 'refusal', refusal: 'No.' }] }] } },
    ],
    ['responses', 'transient', failed('server_error')],
    ['responses', 'overflow', failed('context_length_exceeded')],
    ['responses', 'no_credit', { events: [{ type: 'error', code: 'insufficient_quota', message: 'No.' }] }],
    ['responses', 'transient', { events: [{ type: 'response.created', response: {} }] }],
  ])('on %s: %s, after one request (%#)', async (api, kind, reply) => {
    const server = await vendor(api, [reply], { stream: true });
    const thought = await server.think();
    expect(thought.kind ?? thought.action).toBe(kind);
    expect(server.requests).toHaveLength(1);
  });

  it.each([
    ['2.5s', 2500],
    ['120ms', 120],
    ['1m30s', 90_000],
  ])('a rate limit inside a stream gives its wait of %s', async (wait, retry_after_ms) => {
    const [code, message] = ['rate_limit_exceeded', `Rate limit reached. Please try again in ${wait}. Visit us.`];
    const thrown = { events: [{ type: 'error', error: { type: 'invalid_request_error', code, message } }] };
    const { think } = await vendor('responses', [failed(code, message), thrown], { stream: true });
    expect([await think(), await think()]).toMatchObject(Array(2).fill({ kind: 'transient', retry_after_ms }));
  });
});

describe('images', () => {
  const seen = {
    ...turnOf({ action: 'call_tool', thought: '', calls: [{ tool: 'read', args: {} }] }),
    results: [{ ...ok('a'), images: [IMAGE] }],
  };

  it('that are attached fail a model that takes none, and those of a tool are named to it', async () => {
    const call = scriptedModel(['Done.']);
    const { think } = clientOn({ main: { call, images: false } });
    expect(await think({ images: [IMAGE] })).toMatchObject({
      kind: 'unavailable',
      reason: expect.stringMatching(/cannot take images, and "chart.png"/),
    });
    await think({ turns: [seen] });
    expect(call.requests[0].messages.at(-1)).toMatchObject({
      role: 'tool',
      content: expect.stringContaining('cannot take images'),
    });
  });

  it('count toward the window, and go with their turns', async () => {
    const { think } = clientOn({ main: { call: () => 'Done.', contextTokens: 4000 } });
    expect(await think({ turns: [seen], getBlob })).toMatchObject({ type: 'action' });
    expect(await think({ turns: [seen, seen, seen].map((turn) => ({ ...turn })), getBlob })).toMatchObject({
      type: 'summary',
      turns: 2,
    });
  });

  it('that are gone from the store are named', async () => {
    const { think } = clientOn({ main: { call: () => 'Done.' } });
    expect((await think({ images: [{ ...IMAGE, hash: 'gone' }], getBlob })).reason).toMatch(/"chart.png".*no longer/);
  });
});

describe('the stand-ins', () => {
  const marked = { type: 'text', text: 'a', cache_control: { type: 'ephemeral' } };

  it.each([
    ['chat', /No tool result/, ({ messages }) => messages.pop()],
    ['chat', /Unrecognized key/, (request) => Object.assign(request, { max_tokens: 9 })],
    ['responses', /No tool result/, ({ input }) => input.pop()],
    ['responses', /not persisted/, ({ input }) => Object.assign(input[1], { encrypted_content: null })],
    ['responses', /could not be verified/, ({ input }) => Object.assign(input[1], { encrypted_content: 'x' })],
    ['responses', /required 'reasoning' item/, ({ input }) => input.splice(1, 1)],
    ['anthropic', /No tool result/, ({ messages }) => messages[2].content.unshift({ type: 'text', text: 'a' })],
    ['anthropic', /signature/, ({ messages }) => Object.assign(messages[1].content[0], { thinking: 'Other.' })],
    ['anthropic', /signature/, ({ system }) => Object.assign(system[0], { text: 'Other.' })],
    ['anthropic', /maximum of 4/, ({ messages }) => messages[2].content.push(marked, marked)],
    ['anthropic', /blank/, ({ messages }) => messages[2].content.push({ type: 'text', text: '' })],
    ['anthropic', /max_tokens/, (request) => Object.assign(request, { max_tokens: undefined })],
  ])('for %s refuse with %s', async (api, reason, spoil) => {
    const server = await vendor(api, [LOOK]);
    await takeSteps(server.think, 2);
    const [request, { url, headers }] = [server.requests[1], server.incoming[1]];
    spoil(request);
    const kept = Object.entries(headers).filter(([name]) => /key|authorization|version/.test(name));
    await fetch(new URL(url, server.url), { method: 'POST', headers: kept, body: JSON.stringify(request) });
    expect(server.refusals).toEqual([expect.stringMatching(reason)]);
  });
});
