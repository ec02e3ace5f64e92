/** Which of an agent's requests the gateway passes on, and what it changes in them. */
import { isObject } from '../../../../protocol/json.ts';
import type { ApiName, ModelRequest } from '../../../../protocol/message.ts';
import { asText, clip } from '../../../../protocol/text.ts';
import type { Fields } from '../../model/apis/api.ts';

export interface Route {
  /** Below the endpoint's `/v1`. */
  path: string;
  api: ApiName;
  /** It only counts tokens, which costs nothing. */
  isFree?: true;
}

const ROUTES: Route[] = [
  { path: '/chat/completions', api: 'chat' },
  { path: '/responses', api: 'responses' },
  { path: '/responses/input_tokens', api: 'responses', isFree: true },
  { path: '/messages', api: 'anthropic' },
  { path: '/messages/count_tokens', api: 'anthropic', isFree: true },
];

export const routeOf = (method: string | undefined, url = ''): Route | undefined =>
  ROUTES.find(({ path }) => method === 'POST' && url.split('?')[0] === `/v1${path}`);

/** Each has the provider reach the network, run another model, read what the account has stored, or work on unmetered. */
const REFUSED_FIELDS = [
  'background',
  'container',
  'conversation',
  'enable_search',
  'fallbacks',
  'mcp_servers',
  'models',
  'plugins',
  'prompt',
  'search_parameters',
  'web_search_options',
];

/** The types of tool that the agent runs itself. Any other is hosted, or unknown. */
const OWN_TOOLS = /^(function|custom|namespace|local_shell|apply_patch|(bash|text_editor|memory)_\d+)$/;

const listOf = (value: unknown): Fields[] => (Array.isArray(value) ? value.filter(isObject) : []);

function hostedToolIn(tools: unknown): string | undefined {
  for (const { type, execution, tools: inner } of listOf(tools)) {
    const isOwn = OWN_TOOLS.test(asText(type ?? 'custom')) || (type === 'tool_search' && execution === 'client');
    const hosted = isOwn ? hostedToolIn(inner) : asText(type);
    if (hosted !== undefined) return hosted;
  }
  return undefined;
}

/** Messages, and the parts inside them. */
const partsOf = (items: unknown): Fields[] =>
  listOf(items).flatMap((item) => [
    item,
    ...[item.content, item.output, isObject(item.source) && item.source.content].flatMap(partsOf),
  ]);

/** A provider that fetches an address would be a way out of the sandbox. */
const namesAddress = ({ image_url, file_url, source }: Fields) =>
  [image_url, file_url, source]
    .map((value) => (isObject(value) ? value.url : value))
    .some((url) => typeof url === 'string' && !url.startsWith('data:'));

const isSet = (value: unknown) => Boolean(value) && !(Array.isArray(value) && value.length === 0);

export function whyRefused(body: Fields): string | undefined {
  const field = REFUSED_FIELDS.find((name) => isSet(body[name]));
  if (field) return `"${field}" is not passed on`;
  const parts = [body.messages, body.input].flatMap(partsOf);
  const hosted = [body, ...parts].map(({ tools }) => hostedToolIn(tools)).find((type) => type !== undefined);
  if (hosted !== undefined) return `"${clip(hosted, 100)}" is a tool that the provider hosts`;
  return parts.some(namesAddress) ? 'an image or a file must be sent as data, and not by its address' : undefined;
}

/** The request for the role's model. Chat Completions reports a stream's usage only when asked. */
export function forModel(body: Fields, { api }: Route, model = ''): ModelRequest {
  const options = isObject(body.stream_options) ? body.stream_options : {};
  const asksForUsage = api === 'chat' &&
    Boolean(body.stream) && { stream_options: { ...options, include_usage: true } };
  return { ...body, model, ...asksForUsage };
}

/** For a request that sets no cap. */
const LONGEST_REPLY_TOKENS = 128_000;

export function mostOutputTokens(body: Fields): number {
  const cap = Number(body.max_tokens ?? body.max_completion_tokens ?? body.max_output_tokens);
  return (cap > 0 ? cap : LONGEST_REPLY_TOKENS) * Math.max(1, Number(body.n) || 1);
}
