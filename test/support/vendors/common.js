/** What the vendors' stand-ins share: refusals, signatures, token counts and OpenAI's cache. */
import { createHash } from 'node:crypto';
import { z } from 'zod';

export class Refusal extends Error {
  constructor(message, status = 400) {
    super(message);
    this.status = status;
  }
}

export function refuseIf(condition, message, status) {
  if (condition) throw new Refusal(message, status);
}

export function parseRequest(schema, body) {
  const { success, error } = schema.safeParse(body);
  refuseIf(!success, success ? '' : z.prettifyError(error));
  refuseIf(/\\ud[89a-f]/.test(JSON.stringify(body).replaceAll('\\\\', '')), 'Invalid JSON: lone surrogate in a string');
}

export const digest = (...values) => createHash('sha256').update(JSON.stringify(values)).digest('hex');
export const piecesOf = (text) => text.match(/.{1,8}/gsu) ?? [];
export const tokensOf = (value) => Math.ceil(JSON.stringify(value).length / 4);

export const ToolName = z.string().regex(/^[\w-]{1,64}$/);
export const DataUrl = z.string().regex(/^data:image\/(png|jpeg|gif|webp);base64,[\w+/]+=*$/);
export const ToolSchema = z
  .looseObject({ type: z.literal('object') })
  .refine(
    (schema) => ['anyOf', 'oneOf', 'allOf', 'enum', 'not'].every((keyword) => !(keyword in schema)),
    'a schema may not have anyOf, oneOf, allOf, enum or not at the top level',
  );

/** Each call needs exactly one result, before any other message. `steps` holds `{ call }`, `{ result }` or `{}`. */
export function checkPairing(steps) {
  const [seen, open] = [new Set(), new Set()];
  for (const { call, result } of [...steps, {}]) {
    if (call !== undefined) {
      refuseIf(seen.has(call), `Duplicate call id ${call}`);
      seen.add(call);
      open.add(call);
    } else if (result !== undefined) refuseIf(!open.delete(result), `No tool call found for the result ${result}`);
    else refuseIf(open.size > 0, `No tool result found for the call ${[...open]}`);
  }
}

const OPENAI_CACHE = { leastTokens: 1024, blockTokens: 128 };

/** OpenAI caches by itself: the longest known prefix, in blocks, once it is long enough. Gives the tokens of a prompt. */
export function readPrefixCache(cache, { model, prompt_cache_key }, items) {
  const text = items.map((item) => JSON.stringify(item ?? null)).join('');
  const blockChars = OPENAI_CACHE.blockTokens * 4;
  let [key, cached] = [digest(model, prompt_cache_key), 0];
  for (let end = blockChars; end <= text.length; end += blockChars) {
    key = digest(key, text.slice(end - blockChars, end));
    if (cache.has(key) && end / 4 >= OPENAI_CACHE.leastTokens) cached = end / 4;
    cache.add(key);
  }
  return { input: Math.ceil(text.length / 4), cached };
}

export const openAiError = (message) => ({
  error: { message, type: 'invalid_request_error', param: null, code: null },
});
