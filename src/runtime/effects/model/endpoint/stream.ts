/** Puts a streamed reply together, however the endpoint numbers and splits its pieces. */
import { z } from 'zod';
import { isObject, parseJson } from '../../../../protocol/json.ts';
import { asText } from '../../../../protocol/text.ts';
import { type Completion, Content, parseCompletion } from './completion.ts';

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
      }),
    )
    .nullish(),
  usage: z.unknown().optional(),
});

type Fields = Record<string, unknown>;

interface PartialCall {
  index: number | undefined;
  id: string;
  name: string;
  text: string;
  extra: Fields;
}

/** Fields that come in pieces. Any other is given whole, perhaps again and again. */
const STREAMED_TEXT_FIELDS = new Set(['content', 'reasoning', 'reasoning_content', 'refusal']);

function mergeDelta(into: Fields, delta: Fields): void {
  for (const [key, value] of Object.entries(delta)) {
    const known = into[key];
    if (value === null || value === undefined || (value === '' && key in into)) continue;
    if (STREAMED_TEXT_FIELDS.has(key) && typeof known === 'string') into[key] = known + asText(value);
    else if (Array.isArray(known) && Array.isArray(value)) known.push(...value);
    else into[key] = isObject(known) && isObject(value) ? { ...known, ...value } : value;
  }
}

export class StreamAssembler {
  readonly #message: Fields = { role: 'assistant' };
  readonly #calls: PartialCall[] = [];
  #finish: string | undefined;
  #error: unknown;
  usage: unknown;

  /** Takes one chunk, and gives the text in it. Throws if it is not a chunk. */
  add(data: unknown): string {
    const { choices, usage } = Chunk.parse(data);
    const { delta, finish_reason, error } = choices?.[0] ?? {};
    const { tool_calls, ...fields } = delta ?? {};
    this.usage = usage ?? this.usage;
    this.#finish = finish_reason || this.#finish;
    this.#error ??= error;
    mergeDelta(this.#message, fields);
    for (const call of tool_calls ?? []) this.#addCall(call);
    return delta?.content ?? '';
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
  }

  /** All the text received so far, for estimating its cost. */
  get partial(): string {
    const texts = [...STREAMED_TEXT_FIELDS].map((key) => this.#message[key] ?? '');
    return [...texts, ...this.#calls.map(({ text }) => text)].join('');
  }

  end(): Completion {
    const { partial, usage } = this;
    if (!this.#finish && !this.#error) return { cause: 'broken', text: 'its stream ended half-way', partial, usage };
    const calls = this.#calls.map(({ id, name, text, extra }) => ({
      id,
      ...extra,
      function: { name, arguments: text },
    }));
    const message = { ...this.#message, ...(calls.length > 0 && { tool_calls: calls }) };
    return parseCompletion({ choices: [{ message, finish_reason: this.#finish, error: this.#error }], usage });
  }
}
