import { describe, expect, it } from 'vitest';
import { Action } from '../../../../dist/protocol/steps.js';
import { whyModelIsUnusable } from '../../../../dist/runtime/effects/model/access.js';
import { dialectOf } from '../../../../dist/runtime/effects/model/endpoint/dialects.js';
import { probe } from '../../../../dist/runtime/effects/model/probe.js';
import { requestOf } from '../../../../dist/runtime/effects/model/request.js';
import { wireFor } from '../../../../dist/runtime/effects/model/wire.js';
import { callTool } from '../../../../dist/testing/index.js';
import { clientOn, conversationOf, endpoint, loopOf, rawCall, serve, turnOf, VERDICT } from './harness.js';

const refusal = (message, status = 400) => ({ status, body: { error: { message } } });
const DONE = JSON.stringify({ thought: '', action: 'final_answer', answer: 'Done.' });
const foreign = turnOf({ action: 'call_tool', thought: '', model: 'other', calls: [{ tool: 'read', args: {} }] });

describe('an endpoint that refuses', () => {
  const json = { mode: 'json' };
  const format = (request) => request.response_format?.type;

  it.each([
    [
      'json_schema',
      json,
      (r) => format(r) === 'json_schema',
      refusal('This response_format type is unavailable now'),
      1,
    ],
    ['json_schema with a 422', json, (r) => format(r) === 'json_schema', refusal('response_format: unknown', 422), 1],
    ['every response_format', json, format, refusal('failed to parse grammar'), 2],
    [
      'max_tokens',
      { params: { max_tokens: 9 } },
      (r) => r.max_completion_tokens !== 9 || 'max_tokens' in r,
      refusal('Use max_completion_tokens'),
      1,
    ],
    [
      'max_completion_tokens',
      { params: { max_completion_tokens: 9 } },
      (r) => r.max_tokens !== 9,
      refusal('Unknown: max_completion_tokens'),
      1,
    ],
    ['stream_options', { stream: true }, (r) => r.stream_options, refusal('Unknown: stream_options'), 1],
    ['all but streams', {}, (r) => !r.stream, refusal('This model only support stream mode'), 1],
    [
      'unsigned calls',
      {},
      (r) => !r.messages[2].tool_calls[0].extra_content,
      refusal('missing a thought_signature'),
      1,
    ],
    [
      'calls without reasoning',
      {},
      (r) => r.messages[2].reasoning_content === undefined,
      refusal('Missing reasoning_content'),
      1,
    ],
  ])('%s is asked in other words, and that is remembered and recorded', async (_, config, refuses, reply, lessons) => {
    const { think, requests } = await endpoint((request) => (refuses(request) ? reply : DONE), config);
    const first = await think({ turns: [foreign] });
    expect(first).toMatchObject({ action: 'final_answer', usage: { model_calls: lessons + 1 } });
    const { setup } = Action.parse(JSON.parse(JSON.stringify(first)));
    expect(requestOf(conversationOf({ turns: [structuredClone(foreign)] }), setup)).toEqual(requests.at(-1));
    await think({ turns: [foreign] });
    expect(requests).toHaveLength(lessons + 2);
  });

  it('both names of the cap is not asked for ever', async () => {
    const { think, requests } = await endpoint([refusal('max_completion_tokens')], { params: { max_tokens: 9 } });
    expect(await think()).toMatchObject({ kind: 'unavailable' });
    expect(requests).toHaveLength(3);
  });
});

describe('the request', () => {
  async function sent(config, fields) {
    const { think, requests } = await endpoint([DONE], config);
    await think(fields);
    return requests[0];
  }

  it('has nothing that was not asked for, and never a format beside tools', async () => {
    const params = { temperature: null, response_format: { type: 'json_object' }, thinking: { type: 'disabled' } };
    expect(Object.keys(await sent({ params }, { answer: VERDICT }))).toEqual([
      'model',
      'messages',
      'tools',
      'thinking',
    ]);
  });

  it.each([
    ['any endpoint', {}, 'json_schema'],
    ['GLM', { model: 'glm-4.6' }, 'json_object'],
    ['a user who turns it off', { params: { response_format: null } }, undefined],
  ])('in json mode states the schema and the word json, with the format for %s', async (_, config, type) => {
    const request = await sent({ mode: 'json', ...config }, { answer: VERDICT });
    expect(request.response_format?.type).toBe(type);
    expect(request.tools).toBeUndefined();
    expect(request.messages[0].content).toContain(JSON.stringify(VERDICT));
    expect(request.messages[0].content).toContain('json');
  });

  it.each([
    ['https://api.openai.com/v1', { fields: { max_completion_tokens: 9 }, format: 'json_object' }, true],
    ['https://api.z.ai/api/paas/v4', { fields: { max_tokens: 9 }, format: 'json_object' }, true],
    ['https://api.deepseek.com', { format: 'json_object', needs_reasoning: true }, true],
    ['https://generativelanguage.googleapis.com/v1beta/openai/', { signs_calls: true }, true],
    ['http://localhost:11434/v1', { fields: { max_tokens: 9 } }, false],
  ])('is worded for %s before any is sent', (baseUrl, wire, needsKey) => {
    const loop = loopOf({ main: { baseUrl, mode: 'json', params: { max_completion_tokens: 9 } } });
    const config = loop.models.get('main');
    expect(wireFor(config, dialectOf(config))).toMatchObject(wire);
    expect(whyModelIsUnusable(loop, 'main', config) !== undefined).toBe(needsKey);
  });

  it('returns reasoning and signatures unchanged, and only to the model that made them', async () => {
    const own = { reasoning_content: 'r', reasoning_details: [{ type: 'reasoning.encrypted', data: 'x', id: 'c1' }] };
    const signed = rawCall('read', '{}', { id: 'c1', extra_content: { google: { thought_signature: 'opaque' } } });
    const message = {
      role: 'assistant',
      content: '',
      ...own,
      tool_calls: [signed, rawCall('read', '{}', { id: 'c2' })],
    };
    const { url, requests } = await serve(() => ({ ...message, refusal: null, annotations: [] }));
    const { think } = clientOn({ main: { baseUrl: url }, other: { baseUrl: url } });
    const turns = [turnOf(Action.parse(await think()))];
    await think({ turns });
    await think({ turns, model: 'other' });
    expect(requests[1].messages[2]).toEqual(message);
    expect(JSON.stringify(requests[2])).not.toMatch(/reasoning|signature/);
  });
});

describe('usage', () => {
  const price = { input: 2, output: 10 };

  it.each([
    [
      'details are parts of the totals',
      { prompt_tokens: 1000, completion_tokens: 100, prompt_tokens_details: { cached_tokens: 900 } },
      100,
      0.003,
    ],
    [
      'thinking that only the total shows is output',
      { prompt_tokens: 1000, completion_tokens: 5, total_tokens: 1200 },
      200,
      0.004,
    ],
  ])('%s', async (_, usage, output_tokens, cost) => {
    const { think } = await endpoint([{ content: 'Done.', usage }], { price });
    const cached_tokens = usage.prompt_tokens_details?.cached_tokens;
    expect((await think()).usage).toEqual({ model_calls: 1, input_tokens: 1000, output_tokens, cached_tokens, cost });
  });

  it.each([null, { prompt_tokens: 0, completion_tokens: 0 }])(
    'is estimated and marked when it is %o',
    async (usage) => {
      const { think } = await endpoint([{ content: 'Done.', usage }], { price });
      const some = expect.toSatisfy((n) => n > 0);
      expect((await think()).usage).toMatchObject({
        input_tokens: some,
        output_tokens: some,
        cost: some,
        estimated: true,
      });
    },
  );

  it("is read from a function's reply, and has no cost without a price", async () => {
    const call = () => ({ content: 'Done.', usage: { prompt_tokens: 7, completion_tokens: 3 } });
    const { usage, raw } = await clientOn({ main: { call } }).think();
    expect(usage).toEqual({ model_calls: 1, input_tokens: 7, output_tokens: 3, cost: null });
    expect(raw).toEqual({ content: 'Done.' });
  });

  it('far below what was sent brings one warning that the prompt was cut', async () => {
    const { think, warnings } = await endpoint(['Done.']);
    await think();
    expect(warnings).toEqual([]);
    for (const _ of [1, 2]) await think({ brief: 'word '.repeat(5000) });
    expect(warnings).toEqual([expect.stringContaining('context_tokens')]);
  });
});

it('holds max_concurrency across the aliases of an endpoint, and never sends a call stopped in the queue', async () => {
  const open = [];
  const { url, requests } = await serve(() => new Promise((release) => open.push(release)));
  const { think } = clientOn({ main: { baseUrl: url, maxConcurrency: 2 }, other: { baseUrl: `${url}/` } });
  const stop = new AbortController();
  const calls = [think(), think({ model: 'other' })];
  const stopped = think({ model: 'other', signal: stop.signal });
  calls.push(think());
  await expect.poll(() => open.length).toBe(2);
  stop.abort();
  expect(await stopped).toMatchObject({ type: 'failure' });
  expect(open).toHaveLength(2);
  open[0]('Done.');
  await expect.poll(() => open.length).toBe(3);
  for (const release of open) release('Done.');
  await Promise.all(calls);
  expect(requests).toHaveLength(3);
});

describe('a probe', () => {
  const args = { word: 'loop' };
  const inJson = JSON.stringify({ action: 'call_tool', tool_name: 'look_up', tool_parameters: args });

  it.each([
    [({ tools }) => (tools ? callTool('look_up', args) : inJson), true, /tools mode works, and so does json/],
    [({ tools }) => (tools ? refusal('does not support tools') : inJson), false, /set models.main.mode: json/],
    [() => 'A loop is a ring.', false, /neither mode works.*did not make the tool call/],
  ])('says which mode works (%#)', async (handler, ok, words) => {
    const { url } = await serve(handler);
    expect(await probe(loopOf({ main: { baseUrl: url } }), 'main')).toMatchObject({
      ok,
      text: expect.stringMatching(words),
    });
  });
});

describe('an endpoint that redirects', () => {
  const KEY = 'a-key-for-one-host';
  const env = { OPENAI_API_KEY: KEY };
  const carriers = (headers) => Object.keys(headers).filter((name) => headers[name].includes(KEY));
  const redirect = (location) => ({ status: 307, headers: { location } });

  it.each([
    [{ api: 'anthropic' }, 'x-api-key'],
    [{ provider: 'azure' }, 'api-key'],
  ])('has the key follow to its own address, and to no other (%o)', async (config, header) => {
    const seen = [];
    const other = await serve((_, { headers }) => {
      seen.push(carriers(headers));
      return refusal('no key', 401);
    });
    const handler = (_, { headers }) => redirect(seen.push(carriers(headers).sort()) === 1 ? '/moved' : other.url);
    const { think, requests } = await endpoint(handler, config, { env });
    expect(await think()).toMatchObject({
      type: 'failure',
      reason: expect.stringMatching(/401.*redirects to http.*given no key/),
    });
    const both = ['authorization', header].sort();
    expect(seen).toEqual([both, both, []]);
    expect(other.requests).toEqual([requests[0]]);
  });

  it('is given up when it does so without end', async () => {
    const { think } = await endpoint([redirect('/again')]);
    expect((await think()).reason).toMatch(/redirects more than 20 times/);
  });
});
