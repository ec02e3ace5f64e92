import { describe, expect, it } from 'vitest';
import { delta } from '../../../support/model-server.js';
import { clientOn, endpoint, serve } from './harness.js';

const error = (status, fields, headers) => ({ status, headers, body: { error: { message: 'No.', ...fields } } });
const saying = (status, message) => error(status, { message });
const ending = (finish_reason) => ({ content: 'partial', finish_reason });
const never = () => new Promise(() => {});

const CASES = [
  ['an outage', saying(503, 'Overloaded'), 'transient', /503: Overloaded/],
  ["a proxy's page", { status: 502, body: '<html>Bad gateway</html>' }, 'transient', /Bad gateway/],
  ['a 200 that is no completion', { body: '<html>Log in</html>' }, 'transient', /Log in/],
  ['a 200 with no choices', { body: { choices: [] } }, 'transient', /not a chat completion/],
  ['an error inside a 200', error(200, { code: 502, message: 'upstream' }), 'transient', /502: upstream/],
  ['no credit inside a 200', error(200, { code: 402 }), 'no_credit'],
  [
    'an error as a stream event',
    { chunks: [delta({ content: 'a' }), { error: { code: 402, message: 'x' } }] },
    'no_credit',
  ],
  [
    'an error attached to the choice',
    { body: { choices: [{ finish_reason: 'error', error: { code: 402 } }] } },
    'no_credit',
  ],
  [
    'a stream that ends half-way',
    { chunks: [delta({ content: 'a' }), delta({ content: 'b' })] },
    'transient',
    /half-way/,
  ],
  ['a stream with a torn event', { chunks: ['data: {"choi\n\n'] }, 'transient'],

  ['the ending content_filter', ending('content_filter'), 'refused'],
  ['the ending sensitive', ending('sensitive'), 'refused'],
  ['the ending network_error', ending('network_error'), 'transient'],
  ['the ending insufficient_system_resource', ending('insufficient_system_resource'), 'transient'],
  ['the ending aborted', ending('aborted'), 'transient'],
  ['an ending that nobody knows', ending('moon_phase'), 'transient', /moon_phase/],
  ['a refusal in the message', { content: null, refusal: 'I cannot help.' }, 'refused', /I cannot help/],
  ["GLM's content block", error(400, { code: '1301' }), 'refused'],

  ['a rate limit', error(429, { code: 'rate_limit_exceeded' }), 'transient'],
  ["OpenAI's spent quota", error(429, { code: 'insufficient_quota' }), 'no_credit'],
  [
    "Qwen's throttle in the same words",
    error(429, { code: 'insufficient_quota' }),
    'transient',
    /./,
    { model: 'qwen-plus' },
  ],
  [
    "GLM's empty balance",
    error(429, { code: '1113', message: '余额不足' }),
    'no_credit',
    /余额不足.*balance.*Coding Plan/,
  ],
  ["GLM's concurrency limit", error(429, { code: '1302' }), 'transient'],
  ["GLM's overload", error(429, { code: '1305' }), 'transient'],
  ["GLM's five-hour allowance", error(429, { code: '1308' }), 'no_credit', /resets/],
  ["GLM's weekly allowance", error(429, { code: '1310' }), 'no_credit'],
  [
    "Gemini's rate limit",
    { status: 429, body: [{ error: { status: 'RESOURCE_EXHAUSTED', message: 'limit: 15' } }] },
    'transient',
  ],
  [
    "Gemini's quota of none",
    { status: 429, body: [{ error: { status: 'RESOURCE_EXHAUSTED', message: 'limit: 0' } }] },
    'unavailable',
  ],
  ['a 402', error(402), 'no_credit'],
  ['a 402 that says when to come back', error(402, {}, { 'retry-after': '3' }), 'transient'],

  ['a wrong key', error(401), 'unavailable', /OPENAI_API_KEY/],
  ['a wrong name', error(404, { code: 'model_not_found' }), 'unavailable', /name/],
  [
    'a refused temperature',
    error(400, { param: 'temperature', code: 'unsupported_value' }),
    'unavailable',
    /Remove temperature/,
  ],
  [
    'tools refused with reasoning',
    error(400, { param: 'reasoning_effort', code: null }),
    'unavailable',
    /reasoning_effort: none/,
  ],
  ['a refused tool_choice', saying(400, 'does not support this tool_choice'), 'unavailable', /Remove tool_choice/],
  [
    'a model without tools',
    { status: 400, body: { error: 'gemma does not support tools' } },
    'unavailable',
    /mode: json/,
  ],
  ['a server without its flag', saying(500, 'tools param requires --jinja flag'), 'unavailable', /mode: json/],

  ["OpenAI's overflow", error(400, { code: 'context_length_exceeded' }), 'overflow'],
  ['a request over the rate limit', saying(429, 'Request too large for gpt-4o: Limit 30000'), 'overflow'],
  [
    "vLLM's overflow",
    { status: 400, body: { object: 'error', message: 'maximum context length is 4096 tokens' } },
    'overflow',
  ],
  ["GLM's overflow", error(400, { code: '1261' }), 'overflow'],
  ["GLM's general code", error(400, { code: '1210', message: 'more than max tokens allowed' }), 'overflow'],
  ["GLM's overflow inside a 200", ending('model_context_window_exceeded'), 'overflow'],
  ["Qwen's overflow", saying(400, 'Range of input length should be [1, 30720]'), 'overflow'],
  ["Gemini's overflow", saying(400, 'The input token count (9) exceeds the maximum'), 'overflow'],
  ["llama.cpp's overflow as a 500", error(500, { type: 'exceed_context_size_error', n_ctx: 4096 }), 'overflow'],
  ["llama.cpp's other overflow", saying(500, 'Context size has been exceeded.'), 'overflow'],
];

it.each(CASES.map(([title, reply, kind, words = /./, config = {}]) => ({ title, reply, kind, words, config })))(
  '$title is $kind, after one request',
  async ({ reply, kind, words, config }) => {
    for (const stream of [false, true]) {
      const { think, requests } = await endpoint([reply], { ...config, stream });
      const failure = await think();
      expect(failure).toMatchObject({ type: 'failure', kind, model: 'main', usage: { model_calls: 1 } });
      expect(failure.reason).toMatch(words);
      expect(failure.window > 0).toBe(kind === 'overflow');
      expect(requests).toHaveLength(1);
    }
  },
);

it.each([
  [{ 'retry-after': '120' }, 120_000],
  [{ 'retry-after': '2', 'retry-after-ms': '1500' }, 1500],
  [{ 'retry-after': 'Wed, 21 Oct 2015 07:28:00 GMT' }, 0],
  [{ 'retry-after': 'soon' }, undefined],
  [{}, undefined],
])('reads the wait in %o', async (headers, wait) => {
  const { think } = await endpoint([error(429, {}, headers)]);
  expect((await think()).retry_after_ms).toBe(wait);
});

it('says when nothing listens', async () => {
  const server = await serve(never);
  await server.close();
  const failure = await clientOn({ main: { baseUrl: server.url } }).think();
  expect(failure).toMatchObject({ kind: 'transient', reason: expect.stringMatching(/ECONNREFUSED.*base_url/) });
});

describe('a call that hangs', () => {
  async function* stalled(first) {
    yield first;
    await never();
  }
  const HANGS = [
    ['before the headers', never],
    ['on comments alone', () => ({ chunks: stalled(': keep-alive\n\n') })],
    ['in the middle of a stream', () => ({ chunks: stalled(delta({ content: 'a' })) })],
  ];

  it.each(HANGS)('%s times out, and its tokens are estimated', async (_, handler) => {
    const { think } = await endpoint(handler, { stream: true, timeoutMs: 200 });
    const failure = await think();
    expect(failure).toMatchObject({ kind: 'timeout', reason: expect.stringContaining('models.main.timeout') });
    expect(failure.usage).toMatchObject({ estimated: true, input_tokens: expect.toSatisfy((n) => n > 100) });
  });

  it.each(HANGS)('%s is hung up on when it is aborted', async (_, handler) => {
    let line;
    const listen = (_, { signal }) => {
      line = signal;
      return handler();
    };
    const { think } = await endpoint(listen, { stream: true });
    const stop = new AbortController();
    const thinking = think({ signal: stop.signal });
    await expect.poll(() => line).toBeDefined();
    stop.abort();
    expect(await thinking).toMatchObject({ type: 'failure', reason: expect.stringContaining('stopped') });
    await expect.poll(() => line.aborted).toBe(true);
  });
});

describe('a model that cannot be asked', () => {
  it.each([
    ['is not in the file', { other: {} }, 'mismatch', /no model "main"/],
    ['has no name', { main: { model: undefined } }, 'unavailable', /LOOP_MODEL/],
    ['has no key', { main: { apiKeyEnv: 'MY_KEY' } }, 'unavailable', /Set MY_KEY/],
    ['has a base_url with no scheme', { main: { baseUrl: 'localhost:8080' } }, 'unavailable', /http/],
  ])('%s', async (_, models, kind, words) => {
    expect(await clientOn(models).think()).toMatchObject({ kind, reason: expect.stringMatching(words) });
  });
});

describe('a model function', () => {
  const throwing = (fields) => () => Promise.reject(Object.assign(new Error('Boom'), fields));

  it.each([
    ['throws', { call: throwing() }, 'error', /Boom/],
    ["throws an HTTP client's error", { call: throwing({ status: 429 }) }, 'transient', /429: Boom/],
    ['returns nothing', { call() {} }, 'error', /must return an assistant message/],
    ['returns another shape', { call: () => ({ content: 7 }) }, 'error', /must return an assistant message/],
    ['ignores its timeout', { call: never, timeoutMs: 20 }, 'timeout', /0.02s/],
  ])('that %s fails the call', async (_, main, kind, words) => {
    expect(await clientOn({ main }).think()).toMatchObject({ kind, reason: expect.stringMatching(words) });
  });

  it('is left behind when it ignores an abort', async () => {
    const stop = new AbortController();
    const thinking = clientOn({ main: { call: never } }).think({ signal: stop.signal });
    stop.abort();
    expect(await thinking).toMatchObject({ type: 'failure', reason: expect.stringContaining('stopped') });
  });
});

it('keeps secrets out of what it returns, and still sends them', async () => {
  const [key, token] = ['sk-marker-0123456789', 'token-0123456789'];
  const { think, requests } = await endpoint(
    (_, { headers }) => (requests.length === 1 ? saying(401, `Bad ${headers.authorization}`) : `I saw ${key}`),
    { params: { user: token } },
    { env: { OPENAI_API_KEY: `${key}\n` }, secrets: [key, token] },
  );
  const all = [await think(), await think()];
  expect(all).toMatchObject([{ reason: expect.stringContaining('Bearer [redacted]') }, { answer: 'I saw [redacted]' }]);
  expect(JSON.stringify(all)).not.toContain('0123456789');
  expect(requests[0].user).toBe(token);
});
