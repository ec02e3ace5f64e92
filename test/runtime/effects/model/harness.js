/** Opens a client on one model, and plays the agent's part around it. */
import { onTestFinished } from 'vitest';
import { openModelClient } from '../../../../dist/runtime/effects/model/open.js';
import { startModelServer } from '../../../support/model-server.js';

export const READ = {
  name: 'read',
  description: 'Read a file.',
  parameters: { type: 'object', properties: { path: { type: 'string' } }, required: ['path'] },
};

export const VERDICT = { type: 'object', properties: { ok: { type: 'boolean' } }, required: ['ok'] };

export const ok = (data) => ({ status: 'success', data, error_message: null });

export const rawCall = (name, args, fields = { id: 'c1' }) => ({
  ...fields,
  type: 'function',
  function: { name, arguments: args },
});

export const conversationOf = (fields) => ({
  system: 'You are a tester.',
  brief: 'Test it.',
  turns: [],
  answer: 'text',
  handoff: [],
  ...fields,
});

export function loopOf(models, fields) {
  const defaults = { model: 'm', baseUrl: 'http://127.0.0.1', apiKeyEnv: 'OPENAI_API_KEY', mode: 'tools', params: {} };
  const configs = Object.entries(models).map(([alias, config]) => [alias, { ...defaults, ...config }]);
  return { models: new Map(configs), env: {}, secrets: [], ...fields };
}

/** `think` takes the fields of a prompt and of its conversation together, and gives the payload with its `type`. */
export function clientOn(models, fields) {
  const warnings = [];
  const client = openModelClient(loopOf(models, fields), {
    log: { debug() {}, warn: (_, text) => warnings.push(text) },
  });
  onTestFinished(() => client.close());
  const defaults = { model: 'main', tools: [READ], signal: new AbortController().signal, onText() {} };
  async function think(given = {}) {
    const { model, tools, signal, onText, onRestart, getBlob, window, ...rest } = { ...defaults, ...given };
    const { type, payload } = await client.think({
      model,
      tools,
      signal,
      onText,
      onRestart,
      getBlob,
      window,
      conversation: conversationOf(rest),
    });
    return { type, ...payload };
  }
  return { think, warnings };
}

export async function serve(handler) {
  const server = await startModelServer(handler);
  onTestFinished(() => server.close());
  return server;
}

/** A client whose model `main` is a test server. `replies` is its handler, or a list whose last entry repeats. */
export async function endpoint(replies, config, fields) {
  const server = await serve(
    Array.isArray(replies) ? () => replies[Math.min(server.requests.length, replies.length) - 1] : replies,
  );
  return { ...server, ...clientOn({ main: { baseUrl: server.url, ...config } }, fields) };
}

export const turnOf = (action, step = 1) => ({ step, action, results: action.calls?.map(() => ok('done')) ?? [] });

/** What strict endpoints would refuse in the request's history. */
export function flawsIn({ messages, tools = [] }) {
  const flaws = [];
  const ids = new Set();
  let open = [];
  if (messages[0].role !== 'system' || messages[1].role !== 'user') flaws.push('opening');
  for (const [index, { role, content, tool_calls = [], tool_call_id }] of messages.entries()) {
    if (typeof content !== 'string' || !content.isWellFormed()) flaws.push(`content ${index}`);
    if (role === 'system' && index > 0) flaws.push('late system message');
    if (role === 'user' && messages[index - 1].role === 'user') flaws.push('two user messages');
    if (role === 'tool' ? open.shift() !== tool_call_id : open.length > 0) flaws.push(`pairing ${index}`);
    for (const { id, function: call } of tool_calls) {
      if (ids.has(id) || !/^[\w-]{1,40}$/.test(id)) flaws.push(`id ${id}`);
      if (!/^[\w-]{1,64}$/.test(call.name)) flaws.push(`name ${call.name}`);
      if (!JSON.parse(call.arguments) || /\\ud[89ab]..(?!\\ud)/.test(call.arguments)) flaws.push('arguments');
      ids.add(id);
    }
    if (role === 'assistant') open = tool_calls.map(({ id }) => id);
  }
  const names = tools.map((tool) => tool.function.name);
  if (new Set(names).size < names.length || names.some((name) => !/^[\w-]{1,64}$/.test(name))) flaws.push('tools');
  return open.length > 0 ? [...flaws, 'unanswered call'] : flaws;
}
