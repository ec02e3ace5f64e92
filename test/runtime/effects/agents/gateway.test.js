/** The gateway, between a plain HTTP client and stand-ins for the vendors. */
import { once } from 'node:events';
import { describe, expect, it, onTestFinished } from 'vitest';
import { redactor } from '../../../../src/runtime/common/secrets.ts';
import { Gateway } from '../../../../src/runtime/effects/agents/gateway/gateway.ts';
import { startVendor, VENDOR_KEY } from '../../../support/vendors/server.js';

const PATHS = { chat: '/v1/chat/completions', responses: '/v1/responses', anthropic: '/v1/messages' };
const HELLO = { model: 'dearer', messages: [{ role: 'user', content: 'Hello' }], input: [], max_tokens: 100 };
const PLENTY = { steps: 100, tokens: Number.POSITIVE_INFINITY, cost: Number.POSITIVE_INFINITY };

/** `calls` are those metered. Each is finished at once, unless `holds` is set. */
async function setUp(api, handler = () => 'Hello to you.', { left = PLENTY, holds = false } = {}) {
  const vendor = await startVendor(api, handler, { strict: false });
  const access = {
    baseUrl: vendor.url,
    key: VENDOR_KEY,
    headers: {},
    fetch,
    timeoutMs: 60_000,
    limited: (send) => send,
  };
  const config = { model: 'm', api, baseUrl: vendor.url, apiKeyEnv: 'VENDOR_KEY', price: { input: 1, output: 1 } };
  const calls = [];
  const gateway = new Gateway({ alias: 'large', config, access, redactor: redactor([VENDOR_KEY]) }, () => {
    for (const call of gateway.metered.splice(0)) {
      calls.push(call);
      if (!holds) call.finish();
    }
    const spent = calls.reduce((sum, { usage }) => sum + (usage.input_tokens ?? 0) + (usage.output_tokens ?? 0), 0);
    gateway.admit({ ...left, tokens: left.tokens - spent });
  });
  await once(gateway.server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => Promise.all([gateway.close(), vendor.close()]));
  const post = (body, { path = PATHS[api], key = gateway.key, signal } = {}) =>
    fetch(`http://127.0.0.1:${gateway.server.address().port}${path}`, {
      method: 'POST',
      headers: { authorization: `Bearer ${key}` },
      body: JSON.stringify(body),
      signal,
    });
  return { vendor, calls, post };
}

describe.each(Object.keys(PATHS))('over %s', (api) => {
  it.each([false, true])("passes a call on to the role's model, and meters it (stream: %s)", async (stream) => {
    const { vendor, calls, post } = await setUp(api);
    expect(await (await post({ ...HELLO, stream })).text()).toContain('Hello to');
    expect(vendor.requests).toMatchObject([{ model: 'm' }]);
    const { input_tokens, output_tokens, prompt_tokens, completion_tokens } = vendor.replies[0].usage;
    const [input, output] = [input_tokens ?? prompt_tokens, output_tokens ?? completion_tokens];
    expect(calls.map(({ usage }) => usage)).toEqual([
      { model_calls: 1, input_tokens: input, output_tokens: output, cost: (input + output) / 1e6 },
    ]);
  });
});

it('refuses other keys, other paths, and whatever the provider would do beside inference', async () => {
  const { vendor, post } = await setUp('responses');
  expect((await post(HELLO, { key: VENDOR_KEY })).status).toBe(401);
  for (const path of ['/v1/files', '/v1/responses/resp_1/cancel', '/v1/messages/batches'])
    expect((await post(HELLO, { path })).status).toBe(404);
  for (const more of [
    { tools: [{ type: 'web_search' }] },
    { tools: [{ type: 'namespace', tools: [{ type: 'mcp' }] }] },
    { tools: [{ type: 'code_execution_20250825' }] },
    { background: true },
    { input: [{ role: 'user', content: [{ type: 'input_image', image_url: 'https://example.com/a.png' }] }] },
  ])
    expect((await post({ ...HELLO, ...more })).status).toBe(400);
  expect(vendor.requests).toEqual([]);
});

it('lets calls in parallel overshoot the budget by one at most', async () => {
  const { vendor, post } = await setUp('chat', () => 'word '.repeat(60), { left: { ...PLENTY, tokens: 150 } });
  const replies = await Promise.all(Array.from({ length: 8 }, () => post(HELLO)));
  expect(replies.map(({ status }) => status).sort()).toEqual([200, 200, 402, 402, 402, 402, 402, 402]);
  expect(vendor.requests).toHaveLength(2);
});

it('streams as the reply comes, and charges a stream that the agent cuts', async () => {
  async function* events() {
    yield { choices: [{ index: 0, delta: { content: 'word '.repeat(70) } }] };
    await new Promise(() => {});
  }
  const { calls, post } = await setUp('chat', () => ({ events: events() }));
  const cut = new AbortController();
  await (await post({ ...HELLO, stream: true }, { signal: cut.signal })).body.getReader().read();
  cut.abort();
  await expect.poll(() => calls).toMatchObject([{ usage: { output_tokens: 100, estimated: true } }]);
});

it('holds back the end of a reply until its call is on record', async () => {
  const { calls, post } = await setUp('anthropic', undefined, { holds: true });
  let text = '';
  const sink = new WritableStream({
    write(piece) {
      text += Buffer.from(piece);
    },
  });
  const reading = (await post({ ...HELLO, stream: true })).body.pipeTo(sink);
  await expect.poll(() => calls).toHaveLength(1);
  expect(text).not.toContain('message_stop');
  calls[0].finish();
  await reading;
  expect(text).toContain('message_stop');
});

it('keeps the key out of an error that echoes it', async () => {
  const { calls, post } = await setUp('chat', () => ({
    status: 401,
    body: { error: { message: `Bad ${VENDOR_KEY}` } },
  }));
  expect(await (await post(HELLO)).json()).toEqual({ error: { message: 'Bad [redacted]' } });
  expect(calls).toMatchObject([{ failure: { kind: 'unavailable' } }]);
});
