/** The adapter for OpenAI's Responses API. Nothing is stored there: encrypted reasoning comes back and is sent again. */
import { z } from 'zod';
import type { Image } from '../../../../protocol/image.ts';
import { isObject } from '../../../../protocol/json.ts';
import type { AssistantPart, Message } from '../../../../protocol/message.ts';
import { asText } from '../../../../protocol/text.ts';
import {
  type Completion,
  parseErrorBody,
  type StreamListener,
  type StreamReader,
  TokenCount,
  type Tokens,
} from '../endpoint/completion.ts';
import { type Api, cacheItems, cacheKeyField, chatMessageOf, dataUrl, type Fields, type RenderContext } from './api.ts';

/** With `store: false`, reasoning that has only an id is looked up, and not found. */
const isSelfContained = ({ type, encrypted_content, content }: Fields) =>
  type !== 'reasoning' || Boolean(encrypted_content) || (Array.isArray(content) && content.length > 0);

/** An item that has its id is refused without the reasoning that came before it, so the two go together. */
function assistantItems(parts: AssistantPart[]): Fields[] {
  const provided = parts.filter((part) => part.type === 'provider');
  const isWhole = provided.length > 0 && provided.every(({ item }) => isSelfContained(item));
  return parts.flatMap((part): Fields[] => {
    if (part.type === 'provider') return isWhole ? [part.item] : [];
    const { id, phase } = part.extra ?? {};
    const identity = isWhole && id !== undefined && { id };
    if (part.type === 'tool_call')
      return [{ type: 'function_call', ...identity, call_id: part.id, name: part.name, arguments: part.arguments }];
    if (part.text.trim() === '') return [];
    const message = { type: 'message', role: 'assistant', ...(phase !== undefined && { phase }) };
    if (!identity) return [{ ...message, content: part.text }];
    const content = [{ type: 'output_text', text: part.text, annotations: [] }];
    return [{ ...message, ...identity, status: 'completed', content }];
  });
}

function render(message: Message, context: RenderContext): Fields[] {
  if (message.role === 'assistant') return assistantItems(message.parts);
  const inputText = (text: string) => ({ type: 'input_text', text });
  const inputImage = (image: Image) => ({
    type: 'input_image',
    image_url: dataUrl(image, context),
    detail: 'auto',
  });
  const outputs: Fields[] = [];
  const content: Fields[] = [];
  for (const part of message.parts) {
    if (part.type === 'tool_result') {
      const output = part.images.length === 0 ? part.text : [inputText(part.text), ...part.images.map(inputImage)];
      outputs.push({ type: 'function_call_output', call_id: part.id, output });
    } else content.push(part.type === 'text' ? inputText(part.text) : inputImage(part.image));
  }
  return content.length === 0 ? outputs : [...outputs, { type: 'message', role: 'user', content }];
}

const items = cacheItems(render);

const Texts = z.array(z.object({ text: z.string().catch(''), refusal: z.string().catch('') })).catch([]);
const Item = z.record(z.string(), z.unknown());
const OutputItem = z.object({
  type: z.string().catch(''),
  id: z.string().optional().catch(undefined),
  phase: z.string().optional().catch(undefined),
  content: Texts,
  summary: Texts,
  call_id: z.string().catch(''),
  name: z.string().catch(''),
  arguments: z.unknown().optional(),
});
const ResponseUsage = z.object({
  input_tokens: TokenCount,
  output_tokens: TokenCount,
  input_tokens_details: z.object({ cached_tokens: TokenCount, cache_write_tokens: TokenCount }).nullish(),
});
const ResponseBody = z.object({
  output: z.array(Item),
  status: z.string().nullish(),
  incomplete_details: z.object({ reason: z.string().nullish() }).nullish(),
});

function tokensOf(usage: unknown): Tokens | undefined {
  const { data } = ResponseUsage.safeParse(usage);
  if (!data) return undefined;
  const { cached_tokens = 0, cache_write_tokens = 0 } = data.input_tokens_details ?? {};
  return { input: data.input_tokens, output: data.output_tokens, cached: cached_tokens, written: cache_write_tokens };
}

const joinTexts = (texts: { text: string }[], separator = '') => texts.map(({ text }) => text).join(separator);

function partOf(item: Fields): AssistantPart {
  const { type, id, phase, content, call_id, name, arguments: args = '' } = OutputItem.parse(item);
  const extra = { ...(id && { id }), ...(phase && { phase }) };
  if (type === 'message') return { type: 'text', text: joinTexts(content), extra };
  if (type === 'function_call') return { type: 'tool_call', id: call_id, name, arguments: asText(args), extra };
  return { type: 'provider', item };
}

function parse(body: unknown): Completion {
  const usage = isObject(body) ? tokensOf(body.usage) : undefined;
  if (isObject(body) && body.error) return { ...parseErrorBody(body), partial: '', usage };
  const { data } = ResponseBody.safeParse(body);
  if (!data) return { cause: 'broken', text: `its reply is not a response: ${asText(body)}`, partial: '' };
  const parts = data.output.map(partOf);
  const output = data.output.map((item) => OutputItem.parse(item));
  const reasoning = output.filter(({ type }) => type === 'reasoning');
  const refusal = output.flatMap(({ content }) => content.map((piece) => piece.refusal)).join('');
  // Commentary that leads up to a final message is no part of the answer.
  const hasFinal = output.some(({ phase }) => phase === 'final_answer');
  const shown = parts.filter((part) => !(hasFinal && part.type === 'text' && part.extra?.phase === 'commentary'));
  return {
    message: { ...chatMessageOf(shown), ...(refusal && { refusal }) },
    parts,
    thinking: joinTexts(
      reasoning.flatMap(({ summary, content }) => [...summary, ...content]),
      '\n',
    ),
    finish: data.incomplete_details?.reason ?? data.status ?? undefined,
    usage,
  };
}

const StreamEvent = z.looseObject({
  type: z.string(),
  output_index: z.number().optional(),
  delta: z.string().catch(''),
  item: Item.optional(),
  response: Item.optional(),
});
const FINAL_EVENTS = ['response.completed', 'response.incomplete', 'response.failed'];

/** The last event holds the whole response. Some servers leave out its `output`, so finished items are kept too. */
function stream(listener: StreamListener): StreamReader {
  const finished: Fields[] = [];
  const opened = new Map<number | undefined, z.infer<typeof OutputItem>>();
  let partial = '';
  let ending: Completion | undefined;
  return {
    add(data) {
      const event = StreamEvent.parse(data);
      const { type, output_index, delta, item, response } = event;
      partial += delta;
      if (type === 'response.output_item.added' && item) opened.set(output_index, OutputItem.parse(item));
      if (type === 'response.output_item.done' && item) finished.push(item);
      const { name = '', phase } = opened.get(output_index) ?? {};
      if (type === 'response.output_text.delta' && phase !== 'commentary') listener.onText(delta);
      if (type === 'response.function_call_arguments.delta') listener.onCall(output_index ?? 0, name, delta);
      if (type === 'error') ending = { ...parseErrorBody({ message: event.message, code: event.code }), partial };
      if (!FINAL_EVENTS.includes(type)) return;
      const hasOutput = Array.isArray(response?.output) && response.output.length > 0;
      ending = parse({ ...response, ...(!hasOutput && { output: finished }) });
    },
    progress: () => ({ partial }),
    end: () => ending,
  };
}

export const responses: Api = {
  vendor: 'openai',
  path: '/responses',
  baseUrlHint: 'most end in /v1; a server without the Responses API needs api: chat',
  loadSdk: async () => (await import('../sdks/openai.ts')).openSdk,
  capField: 'max_output_tokens',
  fields: ({ reasoning_effort: effort, include = [], ...params }) => ({
    store: false,
    include: Array.isArray(include) ? [...new Set(['reasoning.encrypted_content', ...include])] : include,
    ...params,
    ...(effort != null && { reasoning: { effort, ...(isObject(params.reasoning) && params.reasoning) } }),
  }),
  items,
  request(input, context) {
    const { system, tools, format } = input;
    const messages = input.messages.flatMap((message) => items(message, context));
    const given = context.wire.fields?.text;
    const strictness = format?.type === 'json_schema' && { strict: false };
    return {
      body: {
        // JSON mode needs the word "json" in the input, and does not look for it in `instructions`.
        ...(format?.type === 'json_object'
          ? { input: [{ type: 'message', role: 'system', content: system }, ...messages] }
          : { instructions: system, input: messages }),
        // Tools are strict unless they say otherwise, which would make every optional argument required.
        ...(tools && { tools: tools.map((tool) => ({ type: 'function', ...tool, strict: false })) }),
        ...(format && { text: { format: { ...format, ...strictness }, ...(isObject(given) && given) } }),
        ...cacheKeyField(input, context.wire),
      },
    };
  },
  parse,
  stream,
};
