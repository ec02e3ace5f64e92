/** A strict stand-in for OpenAI's Responses API, with a reasoning model behind it and nothing stored. */
import { z } from 'zod';
import {
  checkPairing,
  DataUrl,
  digest,
  openAiError,
  parseRequest,
  piecesOf,
  readPrefixCache,
  refuseIf,
  ToolName,
  ToolSchema,
  tokensOf,
} from './common.js';

const { strictObject: only, literal, string } = z;
const Content = z.union([
  string(),
  z.array(
    z.union([
      only({ type: literal('input_text'), text: string() }),
      only({ type: literal('input_image'), image_url: DataUrl, detail: z.enum(['low', 'high', 'auto']) }),
    ]),
  ),
]);
const assistant = {
  type: literal('message'),
  role: literal('assistant'),
  phase: z.enum(['commentary', 'final_answer']).optional(),
};
const Item = z.union([
  only({ type: literal('message'), role: z.enum(['system', 'developer', 'user']), content: Content }),
  only({ ...assistant, content: string() }),
  only({
    ...assistant,
    id: string().startsWith('msg_'),
    status: literal('completed'),
    content: z.array(only({ type: literal('output_text'), text: string(), annotations: z.array(z.never()) })),
  }),
  only({
    type: literal('reasoning'),
    id: string(),
    summary: z.array(only({ type: literal('summary_text'), text: string() })),
    encrypted_content: string().nullish(),
  }),
  only({
    type: literal('function_call'),
    id: string().startsWith('fc_').optional(),
    call_id: string().min(1).max(64),
    name: ToolName,
    arguments: string(),
  }),
  only({ type: literal('function_call_output'), call_id: string(), output: Content }),
]);
const Request = only({
  model: string(),
  instructions: string().optional(),
  input: z.array(Item),
  tools: z
    .array(
      only({
        type: literal('function'),
        name: ToolName,
        description: string(),
        parameters: ToolSchema,
        strict: literal(false),
      }),
    )
    .optional(),
  text: only({ format: only({ type: literal('json_object') }).optional(), verbosity: string().optional() }).optional(),
  reasoning: only({ effort: string().optional(), summary: string().optional() }).optional(),
  store: literal(false),
  include: z.array(literal('reasoning.encrypted_content')).optional(),
  max_output_tokens: z.int().min(16).optional(),
  prompt_cache_key: string().max(64).optional(),
  stream: z.boolean().optional(),
});

const isOutput = ({ type, role }) => type === 'function_call' || role === 'assistant';
/** The items of one response share the part of their ids between the underscores. */
const responseOf = ({ id }) => id?.split('_')[1];
const textOf = (content) => (typeof content === 'string' ? content : content.map(({ text = '' }) => text).join(''));

function checkReasoning({ input }, account) {
  const reasoned = new Set();
  for (const [index, item] of input.entries()) {
    const { type, id, encrypted_content } = item;
    if (type !== 'reasoning') {
      refuseIf(
        id && !reasoned.has(responseOf(item)),
        `Item '${id}' was provided without its required 'reasoning' item`,
      );
      continue;
    }
    refuseIf(
      !encrypted_content,
      `Item with id '${id}' not found. Items are not persisted when \`store\` is false.`,
      404,
    );
    refuseIf(encrypted_content !== digest(account, id), `The encrypted content for item ${id} could not be verified.`);
    refuseIf(
      responseOf(input[index + 1] ?? {}) !== responseOf(item),
      `Item '${id}' was provided without its required following item`,
    );
    reasoned.add(responseOf(item));
  }
}

function* eventsOf(response) {
  yield { type: 'response.created', response: { ...response, status: 'in_progress', output: [], usage: null } };
  for (const [output_index, item] of response.output.entries()) {
    const isCall = item.type === 'function_call';
    const empty = isCall ? { arguments: '' } : { content: [], encrypted_content: undefined };
    yield { type: 'response.output_item.added', output_index, item: { ...item, ...empty } };
    const type = isCall ? 'response.function_call_arguments.delta' : 'response.output_text.delta';
    for (const delta of piecesOf(item.arguments ?? textOf(item.content ?? '')))
      yield { type, output_index, item_id: item.id, delta };
    yield { type: 'response.output_item.done', output_index, item };
  }
  yield { type: 'response.completed', response };
}

export const responses = {
  path: '/v1/responses',
  basePath: '/v1',
  keyOf: (headers) => headers.authorization?.replace('Bearer ', ''),
  errorBody: openAiError,
  read(request, { account }) {
    parseRequest(Request, request);
    const { model, instructions, input, tools, text } = request;
    refuseIf(text?.format && !/json/i.test(JSON.stringify(input)), "Input messages must contain the word 'json'");
    checkReasoning(request, account);
    checkPairing(
      input.flatMap(({ type, role, call_id }) => {
        if (type === 'function_call') return [{ call: call_id }];
        if (type === 'function_call_output') return [{ result: call_id }];
        return role === 'user' ? [{}] : [];
      }),
    );
    const items = input.filter(({ type }) => type !== 'reasoning');
    const messages = items.flatMap((item, index) => {
      if (isOutput(item)) return index > 0 && isOutput(items[index - 1]) ? [] : [{ role: 'assistant' }];
      return [{ role: item.role ?? 'tool', content: textOf(item.content ?? item.output) }];
    });
    const system = instructions ? [{ role: 'system', content: instructions }] : [];
    return { model, messages: [...system, ...messages], tools: tools?.map((tool) => ({ function: tool })) };
  },
  write({ id, text, calls, thinking }, request, { account, cache }) {
    const { input, cached } = readPrefixCache(cache, request, [request.tools, request.instructions, ...request.input]);
    const encrypted_content = request.include ? digest(account, `rs_${id}`) : null;
    const message = {
      type: 'message',
      id: `msg_${id}`,
      role: 'assistant',
      status: 'completed',
      phase: calls.length > 0 ? 'commentary' : 'final_answer',
      content: [{ type: 'output_text', text, annotations: [] }],
    };
    const output = [
      { type: 'reasoning', id: `rs_${id}`, summary: [{ type: 'summary_text', text: thinking }], encrypted_content },
      ...(text ? [message] : []),
      ...calls.map((call, index) => ({
        ...call,
        type: 'function_call',
        id: `fc_${id}_${index}`,
        call_id: `call_${call.id}`,
        status: 'completed',
      })),
    ];
    const usage = {
      input_tokens: input,
      input_tokens_details: { cached_tokens: cached },
      output_tokens: tokensOf(output),
      total_tokens: input + tokensOf(output),
    };
    const body = { object: 'response', id: `resp_${id}`, status: 'completed', error: null, output, usage };
    return { body, events: eventsOf(body) };
  },
};
