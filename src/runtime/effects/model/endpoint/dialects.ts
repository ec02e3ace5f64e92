/** Describes how endpoints differ in the requests that they accept, and how to adapt a request after a rejection. */
import type { Wire } from '../../../../actors/prompts/wire.ts';
import type { ProviderName } from '../../../../protocol/loop-file.ts';
import type { ApiName } from '../../../../protocol/message.ts';
import type { ModelConfig } from '../../../config/loop.ts';
import type { CallError } from './completion.ts';

export interface Dialect extends Omit<Wire, 'api' | 'provider' | 'model' | 'fields'> {
  /** The name under which Chat Completions takes the output cap. Without it, the one that the user wrote. */
  cap?: 'max_tokens' | 'max_completion_tokens';
  stream?: boolean;
  /** The endpoint rejects `stream_options`. */
  plainStream?: boolean;
  /** The endpoint requires an API key. */
  hosted?: boolean;
}

/** The schema of a reply is a union. Servers that decode by grammar take that; hosted ones refuse or ignore it. */
const HOSTED_DIALECT: Dialect = { hosted: true, format: 'json_object' };
const REASONING_ON_EVERY_TURN: Dialect = { needs_reasoning: true, needs_reasoning_on_text: true };
const CACHE_MARKER = { type: 'ephemeral' };

/** A row is for an endpoint that has its `provider` as the preset, or is at its `host`. */
interface EndpointProfile {
  provider?: ProviderName;
  host?: RegExp;
  api?: ApiName;
  model?: RegExp;
  dialect: Dialect;
}

/** Every row that matches applies, later ones over earlier. */
const ENDPOINT_PROFILES: EndpointProfile[] = [
  { dialect: { format: 'json_schema' } },
  { provider: 'openai', host: /^api\.openai\.com$/, dialect: { ...HOSTED_DIALECT, cap: 'max_completion_tokens' } },
  { provider: 'openai', dialect: { cache_key: true } },
  { provider: 'azure', dialect: { ...HOSTED_DIALECT, cap: 'max_completion_tokens' } },
  { provider: 'anthropic', host: /^api\.anthropic\.com$/, dialect: { hosted: true } },
  { model: /^glm-/i, dialect: { format: 'json_object', cap: 'max_tokens' } },
  { provider: 'glm', host: /(^|\.)(bigmodel\.cn|z\.ai)$/, dialect: { ...HOSTED_DIALECT, cap: 'max_tokens' } },
  {
    provider: 'deepseek',
    host: /^api\.deepseek\.com$/,
    dialect: { ...HOSTED_DIALECT, ...REASONING_ON_EVERY_TURN, cap: 'max_tokens' },
  },
  { provider: 'qwen', host: /^dashscope.*\.aliyuncs\.com$/, dialect: { ...HOSTED_DIALECT, cap: 'max_tokens' } },
  { provider: 'kimi', host: /^api\.moonshot\.(ai|cn)$/, dialect: { ...HOSTED_DIALECT, needs_reasoning: true } },
  {
    provider: 'gemini',
    host: /^generativelanguage\.googleapis\.com$/,
    dialect: { ...HOSTED_DIALECT, signs_calls: true },
  },
  { provider: 'openrouter', host: /^openrouter\.ai$/, dialect: { ...HOSTED_DIALECT, cap: 'max_tokens' } },
  { provider: 'openrouter', host: /^openrouter\.ai$/, model: /anthropic\//, dialect: { cache_control: CACHE_MARKER } },
  { provider: 'ollama', host: /:11434$/, dialect: { cap: 'max_tokens' } },
  { api: 'responses', dialect: { cache_key: true } },
  { api: 'anthropic', dialect: { format: undefined, cache_control: CACHE_MARKER } },
];

export function dialectOf({ call, provider, api, baseUrl, model = '', stream, images }: ModelConfig): Dialect {
  const own: Dialect = images === false ? { no_images: true } : {};
  if (call) return own;
  const host = URL.canParse(baseUrl) ? new URL(baseUrl).host : '';
  const rows = ENDPOINT_PROFILES.filter(
    (row) =>
      (!row.provider || row.provider === provider || row.host?.test(host)) &&
      (!row.api || row.api === api) &&
      (row.model?.test(model) ?? true),
  );
  return Object.assign({ stream, ...own }, ...rows.map((row) => row.dialect));
}

export interface DialectFix {
  says: RegExp;
  sent(wire: Wire): unknown;
  change: Dialect;
  /** The cause lies in this conversation, so other requests are not changed. */
  once?: true;
}

const FORMAT_REJECTED =
  /response_format|text\.format|json_schema|json_object|json mode|grammar|response mime type|structured output/i;
const REASONING_REJECTED =
  /invalid .?(signature|data).? in .?(redacted_)?thinking|thinking.? blocks .* cannot be modified|invalid_encrypted_content|encrypted content .* could not be/i;

const omitField = (field: string, says: RegExp, applies: (wire: Wire) => unknown): DialectFix => ({
  says,
  sent: (wire) => applies(wire) && !wire.omits?.includes(field),
  change: { omits: [field] },
});

/** Rejections that a reworded request avoids. None of these changes what the model is asked to do. */
const DIALECT_FIXES: DialectFix[] = [
  { says: FORMAT_REJECTED, sent: ({ format }) => format === 'json_schema', change: { format: 'json_object' } },
  { says: FORMAT_REJECTED, sent: ({ format }) => format === 'json_object', change: { format: undefined } },
  { says: /max_completion_tokens/, sent: ({ fields }) => fields?.max_tokens, change: { cap: 'max_completion_tokens' } },
  { says: /max_completion_tokens/, sent: ({ fields }) => fields?.max_completion_tokens, change: { cap: 'max_tokens' } },
  { says: /stream_options|include_usage/, sent: ({ fields }) => fields?.stream_options, change: { plainStream: true } },
  { says: /enable_thinking|only supports? stream/i, sent: ({ fields }) => !fields?.stream, change: { stream: true } },
  { says: /thought_signature/, sent: (wire) => !wire.signs_calls, change: { signs_calls: true } },
  { says: /reasoning_content/, sent: (wire) => !wire.needs_reasoning_on_text, change: REASONING_ON_EVERY_TURN },
  // Reasoning can be tied to an account, and a task can move to a worker with another key.
  {
    says: REASONING_REJECTED,
    sent: (wire) => wire.api && !wire.drops_reasoning,
    change: { drops_reasoning: true },
    once: true,
  },
  { ...omitField('thinking', /must start with a thinking block/, ({ fields }) => fields?.thinking), once: true },
  omitField('include', /encrypted content is not supported|"param":"include/i, ({ fields }) => fields?.include),
  omitField('prompt_cache_key', /prompt_cache_key/, (wire) => wire.cache_key),
  omitField('cache_control', /cache_control/, (wire) => wire.cache_control),
  omitField('eager_input_streaming', /eager_input_streaming/, ({ fields }) => fields?.stream),
];

export function findDialectFix({ status, text }: CallError, wire: Wire): DialectFix | undefined {
  if (status !== 400 && status !== 422 && status !== 500) return undefined;
  return DIALECT_FIXES.find(({ says, sent }) => says.test(text) && sent(wire));
}

export function withChange(dialect: Dialect, change: Dialect): Dialect {
  const omits = new Set([...(dialect.omits ?? []), ...(change.omits ?? [])]);
  return { ...dialect, ...change, ...(omits.size > 0 && { omits: [...omits] }) };
}
