/** Describes how endpoints differ in the requests that they accept, and how to adapt a request after a rejection. */
import type { Wire } from '../../../../actors/prompts/wire.ts';
import type { ModelConfig } from '../../../config/loop.ts';
import type { CallError } from './completion.ts';

const MAX_TOKENS_FIELDS = ['max_tokens', 'max_completion_tokens'] as const;

export interface Dialect extends Pick<Wire, 'format' | 'signs_calls' | 'needs_reasoning'> {
  /** The name under which the output cap goes. Without it, the one that the user wrote. */
  cap?: (typeof MAX_TOKENS_FIELDS)[number];
  stream?: boolean;
  /** The endpoint rejects `stream_options`. */
  plainStream?: boolean;
  /** The endpoint requires an API key. */
  hosted?: boolean;
}

/** The schema of a reply is a union. Servers that decode by grammar take that; hosted ones refuse or ignore it. */
const HOSTED_DIALECT: Dialect = { hosted: true, format: 'json_object' };

/** Every row that matches applies, later ones over earlier. */
const ENDPOINT_PROFILES: { host?: RegExp; model?: RegExp; dialect: Dialect }[] = [
  { dialect: { format: 'json_schema' } },
  { host: /^api\.openai\.com$/, dialect: { ...HOSTED_DIALECT, cap: 'max_completion_tokens' } },
  { model: /^glm-/i, dialect: { format: 'json_object', cap: 'max_tokens' } },
  { host: /(^|\.)(bigmodel\.cn|z\.ai)$/, dialect: { ...HOSTED_DIALECT, cap: 'max_tokens' } },
  {
    host: /^api\.deepseek\.com$/,
    dialect: { ...HOSTED_DIALECT, cap: 'max_tokens', needs_reasoning: true },
  },
  { host: /^dashscope.*\.aliyuncs\.com$/, dialect: { ...HOSTED_DIALECT, cap: 'max_tokens' } },
  { host: /^generativelanguage\.googleapis\.com$/, dialect: { ...HOSTED_DIALECT, signs_calls: true } },
  { host: /^openrouter\.ai$/, dialect: { ...HOSTED_DIALECT, cap: 'max_tokens' } },
  { host: /:11434$/, dialect: { cap: 'max_tokens' } },
];

export function dialectOf({ call, baseUrl, model = '', stream }: ModelConfig): Dialect {
  if (call) return {};
  const host = URL.canParse(baseUrl) ? new URL(baseUrl).host : '';
  const rows = ENDPOINT_PROFILES.filter((row) => (row.host?.test(host) ?? true) && (row.model?.test(model) ?? true));
  return Object.assign({ stream }, ...rows.map((row) => row.dialect));
}

export function maxOutputTokens({ params }: ModelConfig): number | undefined {
  return MAX_TOKENS_FIELDS.map((field) => params[field]).find((value) => typeof value === 'number');
}

/** A null in `params` means "do not send", so `response_format: null` leaves the format to the prompt alone. */
export function wireFor(config: ModelConfig, dialect: Dialect): Wire {
  const { model, mode, params } = config;
  const { cap, signs_calls, needs_reasoning, plainStream } = dialect;
  const stream = dialect.stream ?? params.stream;
  const barred = ['messages', 'tools', 'stream', ...(mode === 'tools' ? ['response_format'] : ['tool_choice'])];
  const all = {
    ...(stream === true && !plainStream && { stream_options: { include_usage: true } }),
    ...Object.fromEntries(Object.entries(params).filter(([key]) => !barred.includes(key))),
    ...(cap && { max_tokens: null, max_completion_tokens: null, [cap]: maxOutputTokens(config) }),
    ...(stream === true && { stream }),
  };
  const format = mode === 'json' && !('response_format' in params) && dialect.format;
  return {
    ...(model && { model }),
    fields: Object.fromEntries(Object.entries(all).filter(([, value]) => value !== null && value !== undefined)),
    ...(format && { format }),
    ...(signs_calls && { signs_calls }),
    ...(needs_reasoning && { needs_reasoning }),
  };
}

const FORMAT_REJECTED =
  /response_format|json_schema|json_object|json mode|grammar|response mime type|structured output/i;

/** Rejections that a reworded request avoids. None of these changes what the model is asked to do. */
const DIALECT_FIXES: { says: RegExp; sent(wire: Wire): unknown; change: Dialect }[] = [
  { says: FORMAT_REJECTED, sent: ({ format }) => format === 'json_schema', change: { format: 'json_object' } },
  { says: FORMAT_REJECTED, sent: ({ format }) => format === 'json_object', change: { format: undefined } },
  { says: /max_completion_tokens/, sent: ({ fields }) => fields?.max_tokens, change: { cap: 'max_completion_tokens' } },
  { says: /max_completion_tokens/, sent: ({ fields }) => fields?.max_completion_tokens, change: { cap: 'max_tokens' } },
  { says: /stream_options|include_usage/, sent: ({ fields }) => fields?.stream_options, change: { plainStream: true } },
  { says: /enable_thinking|only supports? stream/i, sent: ({ fields }) => !fields?.stream, change: { stream: true } },
  { says: /thought_signature/, sent: (wire) => !wire.signs_calls, change: { signs_calls: true } },
  { says: /reasoning_content/, sent: (wire) => !wire.needs_reasoning, change: { needs_reasoning: true } },
];

export function findDialectFix({ status, text }: CallError, wire: Wire): Dialect | undefined {
  if (status !== 400 && status !== 422 && status !== 500) return undefined;
  return DIALECT_FIXES.find(({ says, sent }) => says.test(text) && sent(wire))?.change;
}
