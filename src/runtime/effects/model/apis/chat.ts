/** The adapter for Chat Completions, which most providers and all model functions speak. */
import type { ResponseFormat } from '../../../../actors/prompts/preamble.ts';
import type { Wire } from '../../../../actors/prompts/wire.ts';
import type { AssistantPart, Message } from '../../../../protocol/message.ts';
import { type Api, cacheItems, cacheKeyField, dataUrl, type Fields, imagesIn, type RenderContext } from './api.ts';
import { ChatStream, parseChatCompletion } from './chat-reply.ts';

const SIGNATURE_STAND_IN = { extra_content: { google: { thought_signature: 'skip_thought_signature_validator' } } };

function assistantMessage(parts: AssistantPart[], wire: Wire): Fields {
  const calls = parts
    .filter((part) => part.type === 'tool_call')
    .map(({ id, name, arguments: args, extra }, index) => ({
      id,
      type: 'function',
      function: { name, arguments: args },
      ...(wire.signs_calls && index === 0 && SIGNATURE_STAND_IN),
      ...extra,
    }));
  const needsReasoning = calls.length > 0 ? wire.needs_reasoning : wire.needs_reasoning_on_text;
  return {
    role: 'assistant',
    content: parts.map((part) => (part.type === 'text' ? part.text : '')).join(''),
    ...(needsReasoning && { reasoning_content: '' }),
    ...parts.find((part) => part.type === 'provider')?.item,
    ...(calls.length > 0 && { tool_calls: calls }),
  };
}

/** A tool message cannot hold images, so those of the results go in the user message after them. */
function render(message: Message, context: RenderContext): Fields[] {
  if (message.role === 'assistant') return [assistantMessage(message.parts, context.wire)];
  const results = message.parts
    .filter((part) => part.type === 'tool_result')
    .map(({ id, text }) => ({ role: 'tool', tool_call_id: id, content: text }));
  const texts = message.parts.filter((part) => part.type === 'text').map(({ text }) => text);
  const images = imagesIn(message).map((image) => ({ type: 'image_url', image_url: { url: dataUrl(image, context) } }));
  if (texts.length + images.length === 0) return results;
  const text = texts.join('\n\n');
  const content = images.length === 0 ? text : [...(text ? [{ type: 'text', text }] : []), ...images];
  return [...results, { role: 'user', content }];
}

const items = cacheItems(render);

const responseFormat = ({ type, ...json_schema }: ResponseFormat) =>
  type === 'json_schema' ? { type, json_schema } : { type };

export const chat: Api = {
  vendor: 'openai',
  path: '/chat/completions',
  baseUrlHint: 'most end in /v1',
  loadSdk: async () => (await import('../sdks/openai.ts')).openSdk,
  fields: (params, stream) => ({ ...(stream && { stream_options: { include_usage: true } }), ...params }),
  items,
  request(input, context) {
    const { system, tools, format } = input;
    const { cache_control } = context.wire;
    const messages: Fields[] = [{ role: 'system', content: system }];
    for (const message of input.messages) for (const item of items(message, context)) messages.push(item);
    return {
      body: {
        messages,
        ...(tools && { tools: tools.map((tool) => ({ type: 'function', function: tool })) }),
        ...(format && { response_format: responseFormat(format) }),
        ...cacheKeyField(input, context.wire),
        ...(cache_control && { cache_control }),
      },
    };
  },
  parse: parseChatCompletion,
  stream: (listener) => new ChatStream(listener),
};
