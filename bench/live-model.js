/**
 * Gives a real model three small assignments in both modes, streamed and not, then overflows its context.
 * It exits 1 if the model layer fails; a model's wrong or rejected answer is only counted.
 * Usage: OPENAI_BASE_URL=http://127.0.0.1:8080/v1 LOOP_MODEL=NAME node bench/live-model.js [chat|responses|anthropic]
 */
import { openModelClient } from '../dist/runtime/effects/model/open.js';

const { OPENAI_BASE_URL: baseUrl, LOOP_MODEL: model } = process.env;
if (!baseUrl || !model) {
  console.log('Skipped: set OPENAI_BASE_URL and LOOP_MODEL. scripts/llama-server.sh starts a server.');
  process.exit(0);
}

const [api = 'chat'] = process.argv.slice(2);
const MAX_ASKS = 3;
const object = (properties) => ({ type: 'object', properties, required: Object.keys(properties) });
const WEATHER = {
  name: 'weather.today',
  description: "Today's weather.",
  parameters: object({ city: { type: 'string' } }),
};

const ASSIGNMENTS = [
  { brief: 'What is the capital of France?', answer: 'text', right: (answer) => /Paris/.test(answer) },
  {
    brief: 'Ada is 36 years old. Give her name and age.',
    answer: object({ name: { type: 'string' }, age: { type: 'integer' } }),
    right: ({ age }) => age === 36,
  },
  {
    brief: 'How warm is it in Oslo today? Use your tool.',
    answer: 'text',
    tools: [WEATHER],
    right: (answer) => /17/.test(answer),
  },
];

function clientFor(mode, stream) {
  const config = {
    model,
    api,
    baseUrl,
    apiKeyEnv: 'OPENAI_API_KEY',
    mode,
    stream,
    params: { max_tokens: 150, ...(api === 'chat' && { seed: 1 }) },
  };
  return openModelClient({ models: new Map([['live', config]]), env: process.env, secrets: [] }, { log: console });
}

const callTurn = (step, action, data) => ({
  step,
  action,
  results: (action.calls ?? []).map(() => ({ status: 'success', data, error_message: null })),
});

/** Plays the agent until it ends its work or has asked `MAX_ASKS` times, and gives all that `think` returned. */
async function work(client, { brief, answer, tools = [], turns = [] }, onText) {
  let conversation = { system: 'You are a helpful assistant.', brief, turns, answer, handoff: [] };
  let window;
  const trail = [];
  while (trail.filter(({ type }) => type !== 'summary').length < MAX_ASKS) {
    const { signal } = new AbortController();
    const { type, payload } = await client.think({ model: 'live', conversation, tools, window, signal, onText });
    trail.push({ type, ...payload });
    if (process.env.VERBOSE) console.error(payload.raw ?? payload, payload.problem ?? '');
    if (type === 'summary') {
      conversation = {
        ...conversation,
        summary: payload.text,
        clip: payload.clip,
        turns: conversation.turns.slice(payload.turns),
      };
    } else if (payload.kind === 'overflow') window = payload.window;
    else if (payload.action === 'call_tool' || payload.action === 'invalid') {
      conversation = { ...conversation, turns: [...conversation.turns, callTurn(trail.length, payload, '17 °C')] };
    } else break;
  }
  return trail;
}

const story = (trail) => trail.map(({ type, action, kind }) => action ?? kind ?? type).join(' > ');

for (const mode of ['tools', 'json']) {
  for (const stream of [false, true]) {
    const client = clientFor(mode, stream);
    for (const assignment of ASSIGNMENTS) {
      let pieces = 0;
      const trail = await work(client, assignment, () => pieces++);
      const last = trail.at(-1);
      const right = last.action === 'final_answer' && assignment.right(last.answer);
      const usage = trail.some((step) => step.usage?.estimated) ? 'estimated' : 'reported';
      console.log(`${mode}, ${stream ? `streamed (${pieces} pieces)` : 'whole'}, usage ${usage}: ${assignment.brief}`);
      console.log(`  ${story(trail)}: ${last.reason ?? (right ? 'right' : 'not right')}`);
      if (last.type === 'failure') process.exitCode = 1;
    }
    await client.close();
  }
}

const client = clientFor('json', false);
const call = { action: 'call_tool', thought: 'I will look.', calls: [{ tool: WEATHER.name, args: { city: 'Oslo' } }] };
const turns = [callTurn(1, call, `17 °C. ${'It is mild and dry. '.repeat(9000)}`)];
const trail = await work(client, { ...ASSIGNMENTS[2], turns }, () => {});
console.log(`a tool result of 180,000 characters\n  ${story(trail)}`);
if (!trail.some(({ type }) => type === 'action')) process.exitCode = 1;
await client.close();
