/** A strict stand-in for Anthropic's Messages API, with thinking that is bound to its conversation. */
import { z } from 'zod';
import { checkPairing, digest, parseRequest, piecesOf, refuseIf, ToolName, ToolSchema, tokensOf } from './common.js';

const CACHE = { markers: 4, lookBackBlocks: 20 };

const { strictObject: only, literal, string } = z;
const cache_control = only({ type: literal('ephemeral'), ttl: z.enum(['5m', '1h']).optional() }).optional();
const Text = only({
  type: literal('text'),
  text: string().regex(/\S/, 'text blocks must not be blank'),
  cache_control,
});
const Image = only({
  type: literal('image'),
  source: only({
    type: literal('base64'),
    media_type: string().regex(/^image\/(png|jpeg|gif|webp)$/),
    data: z.base64(),
  }),
  cache_control,
});
const ToolResult = only({
  type: literal('tool_result'),
  tool_use_id: string(),
  content: z.union([string(), z.array(z.union([Text, Image]))]),
  is_error: z.boolean().optional(),
  cache_control,
});
const ToolUse = only({
  type: literal('tool_use'),
  id: string().regex(/^[\w-]+$/),
  name: ToolName,
  input: z.record(string(), z.unknown()),
  cache_control,
});
const Thinking = only({ type: literal('thinking'), thinking: string(), signature: string() });
const message = (role, blocks) =>
  only({ role: literal(role), content: z.array(z.discriminatedUnion('type', blocks)).min(1) });
const Request = only({
  model: string(),
  max_tokens: z.int().positive(),
  system: z.array(Text).optional(),
  messages: z.array(
    z.discriminatedUnion('role', [
      message('user', [Text, Image, ToolResult]),
      message('assistant', [Text, ToolUse, Thinking]),
    ]),
  ),
  tools: z
    .array(
      only({
        name: ToolName,
        description: string(),
        input_schema: ToolSchema,
        eager_input_streaming: z.boolean().optional(),
        cache_control,
      }),
    )
    .optional(),
  thinking: z
    .union([only({ type: literal('adaptive') }), only({ type: literal('enabled'), budget_tokens: z.int().min(1024) })])
    .optional(),
  stream: z.boolean().optional(),
});

/** The prompt block by block, in the order in which it is cached and signed. `hash` covers a block and all before it. */
function blocksOf({ tools = [], system = [], messages }) {
  let [hash, tokens] = ['', 0];
  return [...tools, ...system, ...messages.flatMap(({ content }) => content)].map(({ cache_control, ...block }) => {
    const before = hash;
    [hash, tokens] = [digest(hash, block), tokens + tokensOf(block)];
    return { block, before, hash, tokens, isMarked: cache_control !== undefined };
  });
}

/** A prefix is written only at a marker, and looked for only at a marker and a few blocks before it. */
function useCache({ cache, leastCachedTokens }, blocks) {
  const markers = [...blocks.keys()].filter((at) => blocks[at].isMarked && blocks[at].tokens >= leastCachedTokens);
  const searched = markers.flatMap((at) => blocks.slice(Math.max(0, at + 1 - CACHE.lookBackBlocks), at + 1));
  const read = Math.max(0, ...searched.filter(({ hash }) => cache.has(hash)).map(({ tokens }) => tokens));
  for (const at of markers) cache.add(blocks[at].hash);
  const written = (blocks[markers.at(-1)]?.tokens ?? 0) - read;
  return {
    input_tokens: blocks.at(-1).tokens - read - written,
    cache_read_input_tokens: read,
    cache_creation_input_tokens: written,
  };
}

function checkMessages({ messages, thinking, max_tokens }) {
  refuseIf(messages[0]?.role !== 'user', 'The first message must use the "user" role');
  refuseIf(messages.at(-1).role !== 'user', 'This model does not support assistant message prefill');
  refuseIf(thinking?.budget_tokens >= max_tokens, '`max_tokens` must be greater than `thinking.budget_tokens`');
  for (const { content } of messages) {
    refuseIf(content.at(-1).type === 'thinking', 'The final block in an assistant message cannot be `thinking`');
    refuseIf(
      content.some((block) => block.is_error && typeof block.content !== 'string'),
      'all content must be text if `is_error` is true',
    );
  }
  const last = messages.at(-2)?.content ?? [];
  refuseIf(
    thinking?.type === 'enabled' && last.some(({ type }) => type === 'tool_use') && last[0].type !== 'thinking',
    'When `thinking` is enabled, a final `assistant` message must start with a thinking block',
  );
  checkPairing(
    messages.flatMap(({ role, content }) =>
      role === 'assistant'
        ? [{}, ...content.filter(({ type }) => type === 'tool_use').map(({ id }) => ({ call: id }))]
        : [...content.map(({ tool_use_id }) => ({ result: tool_use_id })), {}],
    ),
  );
}

const textOf = (content) => (typeof content === 'string' ? content : content.map(({ text = '' }) => text).join(''));

function* eventsOf({ content, stop_reason, usage, ...rest }) {
  yield {
    type: 'message_start',
    message: { ...rest, content: [], stop_reason: null, usage: { ...usage, output_tokens: 1 } },
  };
  yield { type: 'ping' };
  for (const [index, block] of content.entries()) {
    const [empty, field, text] = {
      thinking: [{ thinking: '', signature: '' }, 'thinking', block.thinking],
      text: [{ text: '' }, 'text', block.text],
      tool_use: [{ input: {} }, 'partial_json', JSON.stringify(block.input)?.replace(/^\{\}$/, '')],
    }[block.type];
    const type = field === 'partial_json' ? 'input_json_delta' : `${field}_delta`;
    const deltas = piecesOf(text).map((piece) => ({ type, [field]: piece }));
    if (block.signature) deltas.push({ type: 'signature_delta', signature: block.signature });
    yield { type: 'content_block_start', index, content_block: { ...block, ...empty } };
    for (const delta of deltas) yield { type: 'content_block_delta', index, delta };
    yield { type: 'content_block_stop', index };
  }
  yield {
    type: 'message_delta',
    delta: { stop_reason },
    usage: { input_tokens: null, output_tokens: usage.output_tokens },
  };
  yield { type: 'message_stop' };
}

export const anthropic = {
  path: '/v1/messages',
  basePath: '',
  keyOf: (headers) => headers['x-api-key'],
  errorBody: (message) => ({ type: 'error', error: { type: 'invalid_request_error', message } }),
  read(request, { account }, headers) {
    refuseIf(!headers['anthropic-version'], 'anthropic-version: header is required');
    parseRequest(Request, request);
    checkMessages(request);
    const blocks = blocksOf(request);
    refuseIf(blocks.filter(({ isMarked }) => isMarked).length > CACHE.markers, 'A maximum of 4 blocks may be marked');
    for (const { block, before } of blocks.filter(({ block }) => block.type === 'thinking'))
      refuseIf(block.signature !== digest(account, before, block.thinking), 'Invalid `signature` in `thinking` block');
    const messages = request.messages.flatMap(({ role, content }) => [
      ...content
        .filter(({ type }) => type === 'tool_result')
        .map((block) => ({ role: 'tool', content: textOf(block.content) })),
      ...(role === 'assistant' || textOf(content) ? [{ role, content: textOf(content) }] : []),
    ]);
    const { model, system = [], tools } = request;
    return {
      model,
      messages: [{ role: 'system', content: textOf(system) }, ...messages],
      tools: tools?.map((tool) => ({ function: tool })),
    };
  },
  write({ id, text, calls, thinking }, request, state) {
    const blocks = blocksOf(request);
    const content = [
      { type: 'thinking', thinking, signature: digest(state.account, blocks.at(-1).hash, thinking) },
      ...(text ? [{ type: 'text', text, citations: null }] : []),
      ...calls.map((call) => ({
        type: 'tool_use',
        id: `toolu_${call.id}`,
        name: call.name,
        input: JSON.parse(call.arguments),
        caller: { type: 'direct' },
      })),
    ];
    const usage = { ...useCache(state, blocks), output_tokens: tokensOf(content) };
    const body = {
      type: 'message',
      id: `msg_${id}`,
      role: 'assistant',
      content,
      stop_reason: calls.length > 0 ? 'tool_use' : 'end_turn',
      usage,
    };
    return { body, events: eventsOf(body) };
  },
};
