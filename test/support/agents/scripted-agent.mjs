/**
 * A test double: a small coding agent that speaks the Agent Client Protocol. It asks its model through the gateway, runs
 * the tools that the model calls, and keeps its conversation in its home folder. `NO_LOAD` makes it unable to load one.
 */
import { exec } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { request } from 'node:http';
import { createInterface } from 'node:readline';
import { json } from 'node:stream/consumers';

const { HOME, NO_LOAD, OPENAI_BASE_URL, OPENAI_API_KEY } = process.env;
const send = (message) => process.stdout.write(`${JSON.stringify({ jsonrpc: '2.0', ...message })}\n`);
const replies = new Map();
let [sessionId, messages, cancel] = [randomUUID(), [], () => {}];

const update = (sessionUpdate, more) =>
  send({ method: 'session/update', params: { sessionId, update: { sessionUpdate, ...more } } });
const say = (text) => update('agent_message_chunk', { content: { type: 'text', text } });
const never = () => new Promise(() => {});

function remember(message) {
  messages.push(message);
  writeFileSync(`${HOME}/${sessionId}.json`, JSON.stringify(messages));
}

async function askModel() {
  const headers = { authorization: `Bearer ${OPENAI_API_KEY}` };
  const call = request(`${OPENAI_BASE_URL}/chat/completions`, { method: 'POST', headers });
  const [reply] = await once(call.end(JSON.stringify({ model: 'its-own-choice', messages })), 'response');
  const body = await json(reply);
  if (reply.statusCode !== 200) throw new Error(`${reply.statusCode} ${body.error.message}`);
  return body.choices[0].message;
}

async function isPermitted(toolCallId) {
  const options = ['allow_always', 'allow_once', 'reject_once'].map((kind) => ({ kind, name: kind, optionId: kind }));
  send({
    id: toolCallId,
    method: 'session/request_permission',
    params: { sessionId, toolCall: { toolCallId }, options },
  });
  const { outcome } = await new Promise((resolve) => replies.set(toolCallId, resolve));
  return outcome.optionId === 'allow_once';
}

const TOOLS = {
  async sh(rawInput) {
    const toolCallId = randomUUID();
    update('tool_call', { toolCallId, title: 'Run a command', kind: 'execute', rawInput });
    const run = (resolve) => exec(rawInput.command, (error, stdout, stderr) => resolve([error, stdout + stderr]));
    const [error, text] = (await isPermitted(toolCallId)) ? await new Promise(run) : [true, 'denied'];
    const content = [{ type: 'content', content: { type: 'text', text } }];
    update('tool_call_update', { toolCallId, status: error ? 'failed' : 'completed', content });
    return text;
  },
  plan({ steps }) {
    update('plan', { entries: steps.map((content) => ({ content, priority: 'high', status: 'pending' })) });
    return 'noted';
  },
  print({ line }) {
    process.stdout.write(`${line}\n`);
    return never();
  },
  async flood() {
    for (;;) if (!say('x'.repeat(2 ** 20))) await once(process.stdout, 'drain');
  },
  die({ leaving }) {
    writeFileSync(leaving, 'half');
    process.kill(process.pid, 'SIGKILL');
  },
  hang: never,
};

async function work() {
  for (;;) {
    const message = await askModel();
    remember(message);
    for (const word of message.content?.match(/\S+\s*/g) ?? []) say(word);
    if (!message.tool_calls?.length) return { stopReason: 'end_turn' };
    for (const { id, function: call } of message.tool_calls)
      remember({ role: 'tool', tool_call_id: id, content: await TOOLS[call.name](JSON.parse(call.arguments)) });
  }
}

const METHODS = {
  initialize: () => ({ protocolVersion: 1, agentCapabilities: { loadSession: !NO_LOAD } }),
  'session/new': () => ({ sessionId }),
  'session/load'(params) {
    messages = JSON.parse(readFileSync(`${HOME}/${params.sessionId}.json`));
    sessionId = params.sessionId;
    say('played back');
    return {};
  },
  'session/prompt'({ prompt }) {
    remember({ role: 'user', content: prompt[0].text });
    const cancelled = new Promise((resolve) => {
      cancel = () => resolve({ stopReason: 'cancelled' });
    });
    return Promise.race([work(), cancelled]);
  },
};

createInterface({ input: process.stdin })
  .on('close', () => process.exit())
  .on('line', async (line) => {
    const { id, method, params, result } = JSON.parse(line);
    if (method === undefined) return replies.get(id)(result);
    if (method === 'session/cancel') return cancel();
    try {
      send({ id, result: await METHODS[method](params) });
    } catch (error) {
      send({ id, error: { code: -32603, message: error.message } });
    }
  });
