/** A test double of an OpenAI-compatible endpoint, on loopback. */
import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';

const USAGE = { prompt_tokens: 100, completion_tokens: 20, total_tokens: 120 };

const piecesOf = (text) => text?.match(/.{1,8}/gsu) ?? [];

export const delta = (fields, finish_reason = null) => ({ choices: [{ index: 0, delta: fields, finish_reason }] });

export function chunksOf({ content, tool_calls = [], ...rest }, finish, usage) {
  const calls = tool_calls.flatMap(({ function: { name, arguments: args }, ...call }, index) => [
    { index, ...call, function: { name, arguments: '' } },
    ...piecesOf(args).map((piece) => ({ index, function: { arguments: piece } })),
  ]);
  return [
    delta(rest),
    ...piecesOf(content).map((piece) => delta({ content: piece })),
    ...calls.map((call) => delta({ tool_calls: [call] })),
    delta({}, finish),
    ...(usage ? [{ choices: [], usage }] : []),
  ];
}

function wireReply(reply, request) {
  if (typeof reply === 'string') return wireReply({ content: reply }, request);
  if (reply.status || reply.body || reply.chunks) return reply;
  const { usage = USAGE, finish_reason = reply.tool_calls?.length ? 'tool_calls' : 'stop', ...fields } = reply;
  const message = { role: 'assistant', ...fields };
  if (request.stream) return { chunks: chunksOf(message, finish_reason, request.stream_options && usage) };
  return { body: { object: 'chat.completion', choices: [{ index: 0, message, finish_reason }], usage } };
}

async function write(response, { status = 200, headers, body = '', chunks }) {
  if (!chunks) {
    response.writeHead(status, { 'content-type': 'application/json', ...headers });
    response.end(typeof body === 'string' ? body : JSON.stringify(body));
    return;
  }
  response.writeHead(status, { 'content-type': 'text/event-stream', ...headers });
  for await (const chunk of chunks) {
    response.write(typeof chunk === 'string' ? chunk : `data: ${JSON.stringify(chunk)}\n\n`);
  }
  response.end('data: [DONE]\n\n');
}

/**
 * `handler(request, { signal, headers })` is a model function, such as a `scriptedModel`. `signal` aborts when the
 * client hangs up. It gives, or resolves to:
 * - text or an assistant message (`usage` and `finish_reason` may be set on it), streamed if the request asks;
 * - `{ status, headers, body }`, sent as it is; or
 * - `{ chunks }`, an iterable (or async one) of events; a string among them is written raw.
 * A throw is a 500. `url` is the `base_url`, and `requests` holds the bodies received.
 */
export async function startModelServer(handler) {
  const requests = [];
  const server = createServer(async (incoming, response) => {
    const hungUp = new AbortController();
    response.on('close', () => response.writableFinished || hungUp.abort());
    try {
      const request = await json(incoming);
      requests.push(request);
      const reply = await handler(request, { signal: hungUp.signal, headers: incoming.headers });
      await write(response, wireReply(reply, request));
    } catch (error) {
      if (response.headersSent) response.destroy();
      else await write(response, { status: 500, body: { error: { message: error.message } } });
    }
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    url: `http://127.0.0.1:${server.address().port}/v1`,
    requests,
    async close() {
      server.close();
      server.closeAllConnections();
      await once(server, 'close');
    },
  };
}
