/** The adapter for Anthropic's Messages API, with its cache markers and its signed thinking. */
import { z } from 'zod';
import type { ModelInput } from '../../../../actors/prompts/input.ts';
import type { Image } from '../../../../protocol/image.ts';
import { isObject, parseExternalJson } from '../../../../protocol/json.ts';
import type { AssistantPart, Message, UserPart } from '../../../../protocol/message.ts';
import { asText } from '../../../../protocol/text.ts';
import { shortHash } from '../../../common/hash.ts';
import {
  type Completion,
  parseErrorBody,
  type StreamListener,
  type StreamReader,
  TokenCount,
  type Tokens,
} from '../endpoint/completion.ts';
import { type Api, cacheItems, chatMessageOf, type Fields, imageReference, type RenderContext } from './api.ts';

const DEFAULT_MAX_TOKENS = 16_384;

/** A blank text block is refused. */
const textBlocks = (text: string) => (text.trim() ? [{ type: 'text', text }] : []);

function blocksOf(part: AssistantPart | UserPart, { imageData }: RenderContext): Fields[] {
  const imageBlock = (image: Image) => ({
    type: 'image',
    source: { type: 'base64', media_type: image.media_type, data: imageData(image) },
  });
  switch (part.type) {
    case 'text':
      return textBlocks(part.text);
    case 'image':
      return [imageBlock(part.image)];
    case 'provider':
      return [part.item];
    case 'tool_call':
      return [{ type: 'tool_use', id: part.id, name: part.name, input: parseExternalJson(part.arguments) }];
    case 'tool_result': {
      const { id, text, images, failed } = part;
      // A result that is marked as an error may hold only text.
      const body =
        images.length > 0
          ? { content: [...textBlocks(text), ...images.map(imageBlock)] }
          : { content: text, ...(failed && { is_error: true }) };
      return [{ type: 'tool_result', tool_use_id: id, ...body }];
    }
  }
}

const items = cacheItems((message, context) => message.parts.flatMap((part) => blocksOf(part, context)));

const chain = new WeakMap<Message, { before: string; sent: Message; after: string }>();

/**
 * Thinking is signed together with all that came before it, and refused after any change there: a summary, a fork's
 * edit, a new tool. So each reply records the hash of what it followed, and keeps its thinking while that still holds.
 */
function withValidThinking(message: Message, before: string, { wire }: RenderContext) {
  const known = chain.get(message);
  if (known?.before === before) return known;
  const sent: Message =
    message.role === 'assistant' && message.prefix !== before
      ? { role: 'assistant', parts: message.parts.filter(({ type }) => type !== 'provider') }
      : message;
  const link = { before, sent, after: shortHash([before, items(sent, { wire, imageData: imageReference })]) };
  chain.set(message, link);
  return link;
}

function request({ system, tools, messages }: ModelInput, context: RenderContext) {
  const { cache_control, fields, omits } = context.wire;
  // Otherwise an argument is held back until it is complete, and the answer would come in one piece.
  const isEager = fields?.stream === true && !omits?.includes('eager_input_streaming');
  const offered = tools?.map(({ name, description, parameters }) => ({
    name,
    description,
    input_schema: parameters,
    ...(name === 'final_answer' && isEager && { eager_input_streaming: true }),
  }));
  const isCached = cache_control && !omits?.includes('cache_control');
  const marked = (blocks: Fields[]) => (isCached ? blocks.with(-1, { ...blocks.at(-1), cache_control }) : blocks);
  let prefix = shortHash([system, offered]);
  const rendered = messages.map((message, index) => {
    const { sent, after } = withValidThinking(message, prefix, context);
    prefix = after;
    // The end of the last request is marked too: a step with many calls is longer than the cache looks back.
    const isBreakpoint = message.role === 'user' && index >= messages.length - 3;
    const blocks = items(sent, context);
    return { role: message.role, content: isBreakpoint ? marked(blocks) : blocks };
  });
  const body = { system: marked(textBlocks(system)), messages: rendered, ...(offered && { tools: offered }) };
  return { body, prefix };
}

const Block = z.record(z.string(), z.unknown());
const MessageBody = z.object({ content: z.array(Block), stop_reason: z.string().nullish(), usage: Block.nullish() });
const MessageUsage = z.object({
  input_tokens: TokenCount,
  output_tokens: TokenCount,
  cache_read_input_tokens: TokenCount,
  cache_creation_input_tokens: TokenCount,
});

/** Here `input_tokens` leaves out what was read from the cache and what was written to it. */
function tokensOf(usage: Fields | null | undefined): Tokens {
  const counts = MessageUsage.parse(usage ?? {});
  const [cached, written] = [counts.cache_read_input_tokens, counts.cache_creation_input_tokens];
  return { input: counts.input_tokens + cached + written, output: counts.output_tokens, cached, written };
}

function partOf(block: Fields): AssistantPart {
  const { type, text = '', id = '', name = '', input = {} } = block;
  if (type === 'text') return { type, text: asText(text) };
  if (type === 'tool_use') return { type: 'tool_call', id: asText(id), name: asText(name), arguments: asText(input) };
  return { type: 'provider', item: block };
}

function parse(body: unknown): Completion {
  if (isObject(body) && body.error) return { ...parseErrorBody(body), partial: '' };
  const { data } = MessageBody.safeParse(body);
  if (!data) return { cause: 'broken', text: `its reply is not a message: ${asText(body)}`, partial: '' };
  const parts = data.content.map(partOf);
  return {
    message: chatMessageOf(parts),
    parts,
    thinking: data.content.flatMap(({ thinking }) => (typeof thinking === 'string' ? thinking : [])).join('\n'),
    finish: data.stop_reason ?? undefined,
    usage: tokensOf(data.usage),
  };
}

const Piece = z.string().optional();
const StreamEvent = z.object({
  type: z.string(),
  index: z.number().catch(0),
  message: z.object({ usage: Block.nullish() }).optional(),
  content_block: Block.optional(),
  delta: z
    .object({ text: Piece, thinking: Piece, signature: Piece, partial_json: Piece, stop_reason: z.string().nullish() })
    .optional(),
  usage: Block.nullish(),
});

function stream(listener: StreamListener): StreamReader {
  const blocks = new Map<number, Fields>();
  const usage: Fields = {};
  let partial = '';
  let stop_reason: string | null | undefined;
  return {
    add(data) {
      const { type, index, message, content_block, delta = {}, usage: counts } = StreamEvent.parse(data);
      // Counts are running totals, and one that an event does not repeat is null or zero.
      for (const [name, count] of Object.entries(message?.usage ?? counts ?? {})) if (count) usage[name] = count;
      stop_reason ??= delta.stop_reason;
      if (content_block) blocks.set(index, content_block);
      const block = blocks.get(index);
      if (type !== 'content_block_delta' || !block) return;
      const { text, thinking, partial_json } = delta;
      for (const field of ['text', 'thinking', 'signature'] as const)
        if (delta[field] !== undefined) block[field] = asText(block[field] ?? '') + delta[field];
      if (partial_json) {
        block.input = (typeof block.input === 'string' ? block.input : '') + partial_json;
        listener.onCall(index, asText(block.name), partial_json);
      }
      if (text) listener.onText(text);
      partial += text ?? thinking ?? partial_json ?? '';
    },
    // The count of output tokens comes only at the end.
    progress: () => ({ partial, usage: { ...tokensOf(usage), output: 0 } }),
    end: () => (stop_reason ? parse({ content: [...blocks.values()], stop_reason, usage }) : undefined),
  };
}

export const anthropic: Api = {
  vendor: 'anthropic',
  path: '/v1/messages',
  baseUrlHint: 'for this API it has no /v1',
  loadSdk: async () => (await import('../sdks/anthropic.ts')).openSdk,
  capField: 'max_tokens',
  defaultCap({ thinking }, contextTokens = Number.POSITIVE_INFINITY) {
    const budget = isObject(thinking) && typeof thinking.budget_tokens === 'number' ? thinking.budget_tokens : 0;
    return Math.min(DEFAULT_MAX_TOKENS, Math.ceil(contextTokens / 8)) + budget;
  },
  fields: (params) => params,
  items,
  request,
  parse,
  stream,
};
