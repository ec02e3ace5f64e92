/** Loops for the debugger's tests. Their models are scripted test doubles, and their tools count their calls. */
import { onTestFinished } from 'vitest';
import { z } from 'zod';
import { defineLoop, defineTool, openRuntime } from '../../../src/index.ts';
import { callTool, scriptedModel } from '../../../src/testing/index.ts';
import { messagesOf, tempFolder } from '../../support/runtime.js';

/** A tool whose `calls` are the arguments that it ran with. */
export function counted(name, more = {}) {
  const calls = [];
  const run = (args) => `${name} #${calls.push(args)}`;
  const parameters = z.object({ to: z.string().optional() });
  return Object.assign(defineTool({ name, description: `Does ${name}`, parameters, run, ...more }), { calls });
}

export const script = (...replies) => scriptedModel(replies, { per: 'assignment' });

/** A reply that is the data of all the tool results in the request. */
export const echo = ({ messages }) =>
  messages
    .filter(({ role }) => role === 'tool')
    .map(({ content }) => content.match(/\w+ #\d+|PINNED|MOCKED|Denied/)?.[0])
    .join(', ');

/** One role, `clerk`, that holds these tools. */
export function solo(model, tools = [], { role, ...rest } = {}) {
  return defineLoop({
    name: 'office',
    task: 'Do the paperwork',
    models: { main: model },
    tools,
    roles: [{ name: 'clerk', model: 'main', prompt: 'Be exact.', tools: tools.map(({ name }) => name), ...role }],
    loop: { type: 'pipeline' },
    ...rest,
  });
}

/** The clerk looks something up, sends it, and answers with both results. */
export function office(traits = { needsApproval: false }) {
  const [look, send] = [counted('look', { effect: 'read' }), counted('send', traits)];
  const model = script(callTool('look'), callTool('send', { to: 'a' }), echo);
  return { look, send, model, loop: solo(model, [look, send]) };
}

/** The id of the task's nth message of a type. */
export const idOf = async (runtime, id, type, nth = 0) => (await messagesOf(runtime, id, type)).at(nth).id;

export async function approveAll(runtime, loop, outcome) {
  let now = outcome;
  while (now.status === 'waiting') {
    for (const { id } of now.questions) await runtime.answer(now.task_id, { question: id, approve: true });
    now = await runtime.run(loop, { id: now.task_id });
  }
  return now;
}

/** A runtime on a new local bus, for what does not depend on the bus. */
export async function openLocal() {
  const runtime = await openRuntime({ data: tempFolder(), env: { ...process.env, NATS_URL: '', LOG_LEVEL: 'silent' } });
  onTestFinished(() => runtime.close());
  return runtime;
}
