import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { defineLoop } from '../../../../dist/index.js';
import { ProviderName } from '../../../../dist/protocol/loop-file.js';
import { whyModelIsUnusable } from '../../../../dist/runtime/effects/model/access.js';
import { callTool, scriptedModel } from '../../../../dist/testing/index.js';
import { startVendor, VENDOR_KEY } from '../../../support/vendors/server.js';
import { clientOn, endpoint, serve, turnOf } from './harness.js';

function loopWith(models, env) {
  const inherited = Object.keys(process.env).filter((name) =>
    /^(LOOP_|OPENAI_|ANTHROPIC_|AZURE_)|_API_KEY$/.test(name),
  );
  stubEnv({ ...Object.fromEntries(inherited.map((name) => [name, undefined])), ...env });
  return defineLoop({ name: 'l', models, roles: [{ name: 'clerk', model: 'large' }], loop: { type: 'pipeline' } });
}

const configOf = (settings, env = {}) => loopWith(settings && { large: settings }, env).models.get('large');

function stubEnv(variables) {
  for (const [name, value] of Object.entries(variables)) vi.stubEnv(name, value);
  onTestFinished(() => vi.unstubAllEnvs());
}

describe('a preset', () => {
  const OTHER = { OPENAI_BASE_URL: 'http://127.0.0.1:1/v1', LOOP_MODEL: 'm' };

  it.each([
    [
      undefined,
      { LOOP_PROVIDER: 'anthropic' },
      { api: 'anthropic', baseUrl: 'https://api.anthropic.com', apiKeyEnv: 'ANTHROPIC_API_KEY' },
    ],
    [undefined, { LOOP_PROVIDER: 'anthropic', ANTHROPIC_BASE_URL: 'http://a.test' }, { baseUrl: 'http://a.test' }],
    [undefined, { LOOP_PROVIDER: 'openai' }, { api: 'responses', baseUrl: OTHER.OPENAI_BASE_URL }],
    [undefined, {}, { api: 'chat', provider: undefined, baseUrl: OTHER.OPENAI_BASE_URL }],
    [{ timeout: '1m' }, { LOOP_PROVIDER: 'kimi' }, { provider: 'kimi' }],
    [{ model: 'x' }, { LOOP_PROVIDER: 'kimi' }, { provider: undefined }],
    [{ provider: 'deepseek', api: 'anthropic', api_key_env: 'K' }, {}, { api: 'anthropic', apiKeyEnv: 'K' }],
    [{ api: 'anthropic' }, {}, { baseUrl: 'https://api.anthropic.com', apiKeyEnv: 'ANTHROPIC_API_KEY' }],
    [
      { provider: 'azure' },
      { AZURE_OPENAI_ENDPOINT: 'https://r.test/' },
      { api: 'responses', baseUrl: 'https://r.test/openai/v1' },
    ],
    [{ provider: 'azure', base_url: 'https://r.test/openai/deployments/d?api-version=1' }, {}, { api: 'chat' }],
    [{ provider: 'qwen', model: 'qwen3-coder-plus' }, {}, { images: false }],
    [{ provider: 'qwen', model: 'qwen3-coder-plus', images: true }, {}, { images: true }],
  ])('resolves %o under %o', (settings, env, expected) => {
    expect(configOf(settings, { ...OTHER, ...env })).toMatchObject(expected);
  });

  it.each(ProviderName.options)('for %s names the key that it lacks, unless it is a local server', (provider) => {
    const loop = loopWith({ large: { provider, model: 'm', base_url: 'http://own.test/v1' } }, {});
    const config = loop.models.get('large');
    const isLocal = ['ollama', 'llamacpp', 'vllm'].includes(provider);
    expect(whyModelIsUnusable(loop, 'large', config)).toEqual(
      isLocal ? undefined : expect.stringContaining(`Set ${config.apiKeyEnv}`),
    );
    expect(config.apiKeyEnv === 'OPENAI_API_KEY').toBe(provider === 'openai');
  });

  it('with no address of its own says where to put one', () => {
    const loop = loopWith({ large: { provider: 'azure', model: 'm' } }, {});
    expect(whyModelIsUnusable(loop, 'large', loop.models.get('large'))).toContain('AZURE_OPENAI_ENDPOINT');
  });

  it('that is unknown is refused with the nearest name', () => {
    expect(() => configOf(undefined, { LOOP_PROVIDER: 'antropic' })).toThrow(/LOOP_PROVIDER.*Did you mean "anthropic"/);
    expect(() => configOf({ provider: 'antropic' })).toThrow(/anthropic/);
  });

  it('is no part of the definition, and its key is a secret', () => {
    const env = { LOOP_MODEL: 'm', ANTHROPIC_API_KEY: VENDOR_KEY };
    const loop = loopWith(undefined, { ...env, LOOP_PROVIDER: 'anthropic' });
    expect(loop.definition).toEqual(loopWith(undefined, env).definition);
    expect(loop.secrets).toContain(VENDOR_KEY);
  });

  it('leaves a scripted model as it is, which streams', () => {
    expect(configOf(scriptedModel([]), { LOOP_PROVIDER: 'anthropic' })).toMatchObject({ api: 'chat', stream: true });
  });
});

describe('headers', () => {
  it("of an OpenAI account go only to the default endpoint, and Azure's key goes in its own", async () => {
    const seen = [];
    const listen = (_, { headers }) => seen.push(headers) && 'Done.';
    const [own, other] = [await serve(listen), await serve(listen)];
    const env = {
      OPENAI_BASE_URL: own.url,
      OPENAI_API_KEY: 'k',
      OPENAI_ORG_ID: 'o',
      OPENAI_PROJECT_ID: 'p',
      OPENAI_CUSTOM_HEADERS: 'X-Team: t',
    };
    stubEnv(env);
    const { think } = clientOn(
      { main: { baseUrl: own.url }, other: { baseUrl: other.url, provider: 'azure' } },
      { env },
    );
    await think();
    await think({ model: 'other' });
    const names = ['openai-organization', 'openai-project', 'x-team', 'api-key'];
    expect(seen.map((headers) => names.map((name) => headers[name] ?? '-').join(''))).toEqual(['opt-', '---k']);
  });

  it('of an Anthropic account do not go to another provider', async () => {
    const server = await startVendor('anthropic', () => 'Done.');
    onTestFinished(() => server.close());
    const env = {
      OPENAI_API_KEY: VENDOR_KEY,
      ANTHROPIC_CUSTOM_HEADERS: 'X-Team: private',
      ANTHROPIC_AUTH_TOKEN: 'private',
    };
    stubEnv(env);
    expect(await clientOn({ main: { api: 'anthropic', baseUrl: server.url } }, { env }).think()).toMatchObject({
      answer: 'Done.',
    });
    expect(JSON.stringify(server.incoming)).not.toContain('private');
  });
});

describe('differences between providers', () => {
  const error = (status, fields) => ({ status, body: { error: fields } });

  it.each([
    ['overflow', error(400, { message: 'Invalid request: Your request exceeded model token limit: 262144' })],
    ['no_credit', error(429, { type: 'exceeded_current_quota_error', message: 'Your account is suspended' })],
  ])("Kimi's error is %s", async (kind, reply) => {
    expect(await (await endpoint([reply])).think()).toMatchObject({ kind });
  });

  it("Gemini's wait is read from the body", async () => {
    const body = [{ error: { code: 429, message: 'Slow down.', details: [{ retryDelay: '37.5s' }] } }];
    expect(await (await endpoint([{ status: 429, body }])).think()).toMatchObject({
      kind: 'transient',
      retry_after_ms: 37_500,
    });
  });

  it.each([
    [400, 'Invalid content type. image_url is only supported by certain models.'],
    [400, 'unknown variant `image_url`, expected `text`'],
    [400, 'm is not a multimodal model'],
    [400, 'At most 0 image(s) may be provided in one prompt.'],
    [404, 'No endpoints found that support image input'],
    [500, 'image input is not supported - hint: you may need to provide the mmproj'],
  ])('a %i that says "%s" is a model that takes no images', async (status, message) => {
    const failure = await (await endpoint([error(status, { message })])).think();
    expect(failure).toMatchObject({ kind: 'unavailable', reason: expect.stringContaining('cannot take images') });
  });

  it.each([
    { prompt_tokens_details: { cached_tokens: 900 } },
    { prompt_cache_hit_tokens: 900, prompt_tokens_details: null },
    { cached_tokens: 900 },
  ])('cached tokens are read from %o', async (counts) => {
    const usage = { prompt_tokens: 1000, completion_tokens: 100, ...counts };
    const { think } = await endpoint([{ content: 'Done.', usage }], {
      price: { input: 2, output: 10, cached_input: 0.2 },
    });
    expect((await think()).usage).toMatchObject({ input_tokens: 1000, cached_tokens: 900, cost: 0.00138 });
  });

  it('DeepSeek gets reasoning_content on plain turns too', async () => {
    const replies = [{ content: 'One.', reasoning_content: 'r' }, 'Two.', callTool('read')];
    const { think, requests } = await endpoint(replies, { provider: 'deepseek' }, { env: { OPENAI_API_KEY: 'k' } });
    await think({ turns: [turnOf(await think()), turnOf(await think()), turnOf(await think())] });
    const sent = requests[3].messages.filter(({ role }) => role === 'assistant');
    expect(sent.map((message) => message.reasoning_content)).toEqual(['r', '', '']);
  });

  it('Claude through OpenRouter is asked to cache', async () => {
    const config = { provider: 'openrouter', model: 'anthropic/m' };
    const { think, requests } = await endpoint(['Done.'], config, { env: { OPENAI_API_KEY: 'k' } });
    await think();
    expect(requests[0].cache_control).toEqual({ type: 'ephemeral' });
  });

  it.each([
    ['invalid', '<｜DSML｜tool_calls>\n<｜DSML｜invoke name="read">'],
    ['invalid', 'Reading.\n<｜｜DSML｜｜invoke name="read">'],
    ['invalid', 'First `ls`.\n```\nls\n```\n<tool_call>{"name": "read"}</tool_call>'],
    ['final_answer', 'It writes:\n```xml\n<tool_call>{"name": "read"}</tool_call>\n```'],
    ['final_answer', 'It writes:\n\n    <tool_call>{}</tool_call>'],
    ['final_answer', '1. ```xml\n   <tool_call>{}</tool_call>\n   ```'],
    ['final_answer', '> ```\n> <tool_call>{}</tool_call>\n> ```'],
    ['final_answer', '```\n<tool_call>{}</tool_call>```'],
    ['final_answer', '<think>They ask what <tool_call> is.</think>It is:\n```\n<tool_call>{}</tool_call>\n```'],
    ['invalid', '<think><tool_call>{"name": "read"}</tool_call></think>I will read it.'],
    ['final_answer', 'The tags are `<tool_call>` and `<｜DSML｜invoke>`.'],
  ])('call markup gives %s in %j', async (action, text) => {
    expect(await clientOn({ main: { call: () => text } }).think()).toMatchObject({ action });
  });
});
