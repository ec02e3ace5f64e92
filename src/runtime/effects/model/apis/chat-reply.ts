/** Reads a Chat Completions reply, whole or streamed, however the endpoint numbers and splits its pieces. */
import { z } from 'zod';
import { isObject, parseJson } from '../../../../protocol/json.ts';
import { asText } from '../../../../protocol/text.ts';
import {
  type Completion,
  parseErrorBody,
  type StreamListener,
  type StreamReader,
  TokenCount,
  type Tokens,
} from '../endpoint/completion.ts';
import type { Fields } from './api.ts';

const ContentParts = z.array(z.looseObject({ text: z.unknown().optional() }));

/** Some endpoints give content as a list of parts. */
const Content = z.union([
  z.string().nullish(),
  ContentParts.transform((parts) => parts.map(({ text }) => (typeof text === 'string' ? text : '')).join('')),
]);

const Message = z.looseObject({
  content: Content.optional(),
  tool_calls: z
    .array(
      z.looseObject({
        id: z.string().nullish().catch(null),
        function: z.looseObject({ name: z.string().catch(''), arguments: z.unknown().optional() }),
      }),
    )
    .nullish(),
});

const Choice = z.object({
  message: Message.nullish(),
  finish_reason: z.string().nullish(),
  error: z.unknown().optional(),
});
const CompletionBody = z.object({ choices: z.tuple([Choice], z.unknown()), usage: z.unknown().optional() });

const CacheCounts = z.object({
  cached_tokens: TokenCount,
  prompt_cache_hit_tokens: TokenCount,
  cache_write_tokens: TokenCount,
  cache_creation_input_tokens: TokenCount,
});
const ChatUsage = CacheCounts.extend({
  prompt_tokens: TokenCount,
  completion_tokens: TokenCount,
  total_tokens: TokenCount,
  prompt_tokens_details: CacheCounts.optional().catch(undefined),
});

/** Providers name the cache's counts differently, and put them beside the totals or in their details. */
function tokensOf(usage: unknown): Tokens | undefined {
  if (!isObject(usage)) return undefined;
  const counts = ChatUsage.parse(usage);
  const { prompt_tokens: input, completion_tokens, total_tokens, prompt_tokens_details: details = counts } = counts;
  const places = [counts, details];
  return {
    input,
    cached: Math.max(...places.flatMap((place) => [place.cached_tokens, place.prompt_cache_hit_tokens])),
    written: Math.max(...places.flatMap((place) => [place.cache_write_tokens, place.cache_creation_input_tokens])),
    // Some endpoints leave thinking out of the completion count, and show it only in the total.
    output: Math.max(completion_tokens, input && total_tokens - input),
  };
}

export function parseChatCompletion(body: unknown): Completion {
  if (isObject(body) && body.error) return { ...parseErrorBody(body), partial: '' };
  const parsed = CompletionBody.safeParse(body);
  if (!parsed.success) {
    return { cause: 'broken', text: `its reply is not a chat completion: ${asText(body)}`, partial: '' };
  }
  const { choices } = parsed.data;
  const usage = tokensOf(parsed.data.usage);
  const [{ message, finish_reason, error }] = choices;
  if (error) return { ...parseErrorBody(error), partial: message?.content ?? '', usage };
  return { message: message ?? {}, finish: finish_reason ?? undefined, usage };
}

const CallDelta = z.looseObject({
  index: z.number().nullish(),
  id: z.string().nullish(),
  function: z.object({ name: z.string().nullish(), arguments: z.unknown().optional() }).nullish(),
});

const Chunk = z.object({
  choices: z
    .array(
      z.object({
        delta: z.looseObject({ content: Content.optional(), tool_calls: z.array(CallDelta).nullish() }).nullish(),
        finish_reason: z.string().nullish(),
        error: z.unknown().optional(),
        usage: z.unknown().optional(),
      }),
    )
    .nullish(),
  usage: z.unknown().optional(),
});

interface PartialCall {
  index: number | undefined;
  id: string;
  name: string;
  text: string;
  extra: Fields;
}

/** Fields that come in pieces. Any other is given whole, perhaps again and again. */
const STREAMED_TEXT_FIELDS = new Set(['content', 'reasoning', 'reasoning_content', 'refusal']);

const STREAMED_DETAIL_FIELDS = new Set(['text', 'summary', 'data']);

/** A fragment need not repeat a field. */
const agree = (known: unknown, given: unknown) => !known || !given || known === given;

/** OpenRouter streams each entry of `reasoning_details` in fragments, and takes it back only whole. */
function mergeReasoningDetails(details: unknown[], fragments: unknown[]): unknown[] {
  for (const fragment of fragments.filter(isObject)) {
    const { index, type, id } = fragment;
    const detail = (index === undefined ? details.slice(-1) : details)
      .filter(isObject)
      .findLast((known) => known.index === index && agree(known.type, type) && agree(known.id, id));
    // With no index to say otherwise, a signature ends an entry, and encrypted data comes whole.
    if (!detail || (index === undefined && (detail.signature || 'data' in fragment))) details.push({ ...fragment });
    else mergeDelta(detail, fragment, STREAMED_DETAIL_FIELDS);
  }
  return details;
}

function mergeDelta(into: Fields, delta: Fields, textFields = STREAMED_TEXT_FIELDS): void {
  for (const [key, value] of Object.entries(delta)) {
    const known = into[key];
    if (value === null || value === undefined || (value === '' && key in into)) continue;
    if (textFields.has(key) && typeof known === 'string') into[key] = known + asText(value);
    else if (key === 'reasoning_details' && Array.isArray(value))
      into[key] = mergeReasoningDetails(Array.isArray(known) ? known : [], value);
    else if (Array.isArray(known) && Array.isArray(value)) known.push(...value);
    else into[key] = isObject(known) && isObject(value) ? { ...known, ...value } : value;
  }
}

export class ChatStream implements StreamReader {
  readonly #message: Fields = { role: 'assistant' };
  readonly #calls: PartialCall[] = [];
  #finish: string | undefined;
  #error: unknown;
  #usage: unknown;

  constructor(private readonly listener: StreamListener) {}

  add(data: unknown): void {
    const { choices, usage } = Chunk.parse(data);
    const { delta, finish_reason, error, usage: usageInChoice } = choices?.[0] ?? {};
    const { tool_calls, ...fields } = delta ?? {};
    this.#usage = usage ?? usageInChoice ?? this.#usage;
    this.#finish = finish_reason || this.#finish;
    this.#error ??= error;
    mergeDelta(this.#message, fields);
    if (delta?.content) this.listener.onText(delta.content);
    for (const call of tool_calls ?? []) this.#addCall(call);
  }

  #addCall({ index: given, id, function: part, ...extra }: z.infer<typeof CallDelta>): void {
    const index = given ?? undefined;
    const piece = part?.arguments == null ? '' : asText(part.arguments);
    const inSlot = this.#calls.filter((call) => index === undefined || call.index === index);
    let call = id ? inSlot.findLast((open) => open.id === id || open.id === '') : inSlot.at(-1);
    // With no new id or index, a second call shows only as a name that comes after complete arguments.
    const startsAnother = part?.name && (piece || part.name !== call?.name) && isObject(parseJson(call?.text ?? ''));
    if (!call || startsAnother) {
      call = { index, id: '', name: '', text: '', extra: {} };
      this.#calls.push(call);
    }
    call.id ||= id ?? '';
    call.name ||= part?.name ?? '';
    call.text += piece;
    mergeDelta(call.extra, extra);
    this.listener.onCall(this.#calls.indexOf(call), call.name, piece);
  }

  progress() {
    const texts = [...STREAMED_TEXT_FIELDS].map((key) => this.#message[key] ?? '');
    return { partial: [...texts, ...this.#calls.map(({ text }) => text)].join(''), usage: tokensOf(this.#usage) };
  }

  end(): Completion | undefined {
    if (!this.#finish && !this.#error) return undefined;
    const calls = this.#calls.map(({ id, name, text, extra }) => ({
      id,
      ...extra,
      function: { name, arguments: text },
    }));
    const message = { ...this.#message, ...(calls.length > 0 && { tool_calls: calls }) };
    const choice = { message, finish_reason: this.#finish, error: this.#error };
    return parseChatCompletion({ choices: [choice], usage: this.#usage });
  }
}
