/** Strict stand-ins for the vendors' APIs, on loopback. Each refuses what its vendor's docs and SDK types rule out. */
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { anthropic } from './anthropic.js';
import { chat } from './chat.js';
import { Refusal, refuseIf } from './common.js';
import { responses } from './responses.js';

const VENDORS = { chat, responses, anthropic };
export const APIS = Object.keys(VENDORS);
export const VENDOR_KEY = 'sk-stand-in-0123456789';

function replyOf(given) {
  const {
    content,
    tool_calls = [],
    thinking = 'Let me think.',
  } = typeof given === 'string' ? { content: given } : given;
  const id = randomBytes(6).toString('hex');
  return {
    id,
    thinking,
    text: content ?? '',
    calls: tool_calls.map((call, at) => ({ ...call.function, id: id + at })),
  };
}

async function write(response, { status = 200, headers, body, events }) {
  response.writeHead(status, { 'content-type': events ? 'text/event-stream' : 'application/json', ...headers });
  for await (const event of events ?? []) {
    const name = event.type ? `event: ${event.type}\n` : '';
    response.write(`${name}data: ${typeof event === 'string' ? event : JSON.stringify(event)}\n\n`);
  }
  response.end(events ? undefined : JSON.stringify(body));
}

/**
 * `handler` is a model function: it gets the request in the outline of Chat Completions, whatever the API. It gives text
 * or an assistant message (which may have `thinking`), or `{ status, headers, body }` or `{ events }` to be sent as is.
 *
 * Without `strict`, it gets the request as it came, unchecked: other programs use more of an API than this one does.
 *
 * `settings` are the keys of a model in a loop file. `requests` holds the bodies, `incoming` their URLs and headers,
 * `replies` the bodies of the answers, and `refusals` the reasons. Changing `account` makes earlier reasoning unreadable.
 * `leastCachedTokens` is the shortest prefix that Anthropic's caches, which depends on the model.
 */
export async function startVendor(api, handler, { strict = true } = {}) {
  const vendor = VENDORS[api];
  const state = {
    account: 'first',
    cache: new Set(),
    leastCachedTokens: 1024,
    requests: [],
    incoming: [],
    replies: [],
    refusals: [],
  };

  async function answer({ url, headers }, request) {
    refuseIf(url.split('?')[0] !== vendor.path, `Unknown URL ${url}`, 404);
    refuseIf(vendor.keyOf(headers) !== VENDOR_KEY, 'Invalid API key', 401);
    const given = await handler(strict ? vendor.read(request, state, headers) : request, {});
    if (given.body || given.events) return given;
    const { body, events } = vendor.write(replyOf(given), request, state);
    state.replies.push(body);
    return request.stream ? { events } : { body };
  }

  const server = createServer(async (incoming, response) => {
    try {
      const request = await json(incoming);
      state.requests.push(request);
      state.incoming.push({ url: incoming.url, headers: incoming.headers });
      await write(response, await answer(incoming, request));
    } catch (error) {
      if (error instanceof Refusal) state.refusals.push(error.message);
      await write(response, { status: error.status ?? 500, body: vendor.errorBody(error.message) });
    }
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const url = `http://127.0.0.1:${server.address().port}${vendor.basePath}`;
  return Object.assign(state, {
    url,
    settings: {
      provider: api === 'anthropic' ? api : 'openai',
      api,
      model: 'm',
      base_url: url,
      api_key_env: 'VENDOR_KEY',
    },
    async close() {
      server.close();
      server.closeAllConnections();
      await once(server, 'close');
    },
  });
}
