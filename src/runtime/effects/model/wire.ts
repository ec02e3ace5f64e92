/** Works out the `wire` of a step's setup from a model's settings and its endpoint's dialect. */
import type { Wire } from '../../../actors/prompts/wire.ts';
import { isObject } from '../../../protocol/json.ts';
import type { ModelConfig } from '../../config/loop.ts';
import { apiOf } from './apis/apis.ts';
import type { Dialect } from './endpoint/dialects.ts';

const CAP_FIELDS = ['max_tokens', 'max_completion_tokens', 'max_output_tokens'];
const NO_CAP = Object.fromEntries(CAP_FIELDS.map((field) => [field, null]));

const withoutEmpty = (fields: object) =>
  Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== null && value !== undefined));

export function maxOutputTokens(config: ModelConfig): number | undefined {
  const { params, contextTokens } = config;
  const given = CAP_FIELDS.map((field) => params[field]).find((value) => typeof value === 'number');
  return given ?? apiOf(config).defaultCap?.(params, contextTokens);
}

/** A null in `params` means "do not send", so `response_format: null` leaves the format to the prompt alone. */
export function wireFor(config: ModelConfig, dialect: Dialect): Wire {
  const { model, mode, params } = config;
  const api = apiOf(config);
  const isChat = (config.api ?? 'chat') === 'chat';
  const { cap, stream = params.stream, plainStream, hosted: _, format, cache_control, cache_key, ...flags } = dialect;
  const barred = [
    ...['messages', 'tools', 'stream', mode === 'tools' ? 'response_format' : 'tool_choice'],
    ...(cache_control ? ['cache_control'] : []),
  ];
  const allowed = Object.fromEntries(Object.entries(params).filter(([key]) => !barred.includes(key)));
  const capField = api.capField ?? cap;
  const fields = {
    ...api.fields(allowed, stream === true && !plainStream),
    ...(capField && { ...NO_CAP, [capField]: maxOutputTokens(config) }),
    ...(stream === true && { stream }),
  };
  const marker = cache_control && 'cache_control' in params ? params.cache_control : cache_control;
  const provider = config.provider ?? (isChat ? undefined : api.vendor);
  return {
    ...(!isChat && { api: config.api }),
    ...(provider && { provider }),
    ...(model && { model }),
    fields: withoutEmpty(fields),
    ...(mode === 'json' && format && !('response_format' in params) && { format }),
    ...withoutEmpty(flags),
    ...(cache_key && !('prompt_cache_key' in params) && { cache_key }),
    ...(isObject(marker) && { cache_control: marker }),
  };
}

/** The wire that these settings would give on the endpoint of a recorded step, with all that it had taught by then. */
export function wireLike(recorded: Wire, config: ModelConfig): Wire {
  const { api, provider, model: _, fields = {}, ...flags } = recorded;
  const cap = (['max_tokens', 'max_completion_tokens'] as const).find((field) => field in fields);
  const dialect = { ...flags, cap, stream: fields.stream === true, plainStream: !fields.stream_options };
  return { ...wireFor({ ...config, api, provider: undefined }, dialect), ...(provider && { provider }) };
}
