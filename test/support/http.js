/** A client of `serve --http`. */

async function* eventsIn(response) {
  let pending = '';
  for await (const text of response.body.pipeThrough(new TextDecoderStream())) {
    const blocks = (pending + text).split('\n\n');
    pending = blocks.pop();
    for (const block of blocks.filter((each) => !each.startsWith(':')))
      yield { id: /^id: (.*)$/m.exec(block)[1], message: JSON.parse(/^data: (.*)$/m.exec(block)[1]) };
  }
}

export function httpClient(url, token) {
  const send = (path, { headers, ...init } = {}) =>
    fetch(new URL(path, url), { ...init, headers: { ...(token && { authorization: `Bearer ${token}` }), ...headers } });
  async function ask(path, init) {
    const response = await send(path, init);
    const text = await response.text();
    const isJson = response.headers.get('content-type')?.includes('json');
    return { status: response.status, headers: response.headers, body: isJson ? JSON.parse(text) : text };
  }
  return {
    get: (path, headers) => ask(path, { headers }),
    /** Text and streams are sent as they are. */
    post: (path, body, headers) =>
      ask(path, {
        method: 'POST',
        duplex: 'half',
        body: typeof body === 'string' || body instanceof ReadableStream ? body : JSON.stringify(body),
        headers: { ...(body !== undefined && { 'content-type': 'application/json' }), ...headers },
      }),
    /** Resolves once the stream is open, to its events: each `{id, message}`. */
    events: async (id, after) =>
      eventsIn(await send(`/tasks/${encodeURIComponent(id)}/events`, { headers: after && { 'last-event-id': after } })),
  };
}

/** Reads events to their end, or to the first for which `isLast` holds. */
export async function collect(events, isLast = () => false) {
  const all = [];
  for await (const event of events) {
    all.push(event);
    if (isLast(event)) break;
  }
  return all;
}
