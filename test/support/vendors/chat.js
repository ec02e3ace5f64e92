/** A strict stand-in for OpenAI's Chat Completions. */
import { z } from 'zod';
import { chunksOf } from '../model-server.js';
import {
  checkPairing,
  DataUrl,
  openAiError,
  parseRequest,
  readPrefixCache,
  refuseIf,
  ToolName,
  ToolSchema,
  tokensOf,
} from './common.js';

const { strictObject: only, literal, string } = z;
const UserPart = z.union([
  only({ type: literal('text'), text: string() }),
  only({ type: literal('image_url'), image_url: only({ url: DataUrl }) }),
]);
const Call = only({
  id: string().max(40),
  type: literal('function'),
  function: only({ name: ToolName, arguments: string() }),
});
const Request = only({
  model: string(),
  messages: z.array(
    z.discriminatedUnion('role', [
      only({ role: literal('system'), content: string() }),
      only({ role: literal('user'), content: z.union([string(), z.array(UserPart).min(1)]) }),
      only({ role: literal('assistant'), content: string().nullable(), tool_calls: z.array(Call).min(1).optional() }),
      only({ role: literal('tool'), tool_call_id: string(), content: string() }),
    ]),
  ),
  tools: z
    .array(
      only({
        type: literal('function'),
        function: only({ name: ToolName, description: string(), parameters: ToolSchema }),
      }),
    )
    .optional(),
  response_format: only({ type: literal('json_object') }).optional(),
  max_completion_tokens: z.int().optional(),
  prompt_cache_key: string().max(64).optional(),
  stream: z.boolean().optional(),
  stream_options: only({ include_usage: z.boolean() }).optional(),
});

export const chat = {
  path: '/v1/chat/completions',
  basePath: '/v1',
  keyOf: (headers) => headers.authorization?.replace('Bearer ', ''),
  errorBody: openAiError,
  read(request) {
    parseRequest(Request, request);
    const { messages, response_format, stream, stream_options } = request;
    refuseIf(stream_options && !stream, "'stream_options' is only allowed when 'stream' is enabled");
    refuseIf(response_format && !/json/i.test(JSON.stringify(messages)), "'messages' must contain the word 'json'");
    checkPairing(
      messages.flatMap(({ role, tool_call_id, tool_calls = [] }) =>
        role === 'tool' ? [{ result: tool_call_id }] : [{}, ...tool_calls.map(({ id }) => ({ call: id }))],
      ),
    );
    return request;
  },
  write({ text, calls }, request, { cache }) {
    const { input, cached } = readPrefixCache(cache, request, [request.tools, ...request.messages]);
    const tool_calls = calls.map(({ id, ...call }) => ({ id: `call_${id}`, type: 'function', function: call }));
    const message = {
      role: 'assistant',
      content: text || null,
      refusal: null,
      ...(calls.length > 0 && { tool_calls }),
    };
    const finish_reason = calls.length > 0 ? 'tool_calls' : 'stop';
    const usage = {
      prompt_tokens: input,
      completion_tokens: tokensOf(message),
      prompt_tokens_details: { cached_tokens: cached },
    };
    return {
      body: { object: 'chat.completion', choices: [{ index: 0, message, finish_reason }], usage },
      events: [...chunksOf(message, finish_reason, request.stream_options && usage), '[DONE]'],
    };
  },
};
