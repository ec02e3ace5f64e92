/** A page's server on a test's own bus, and a loop with scripted models that asks before it sends. */
import { onTestFinished } from 'vitest';
import { defineLoop } from '../../src/index.ts';
import { openCore } from '../../src/runtime/core/open.ts';
import { runtimeOn } from '../../src/runtime/open.ts';
import { callTool, finalAnswer, scriptedModel } from '../../src/testing/index.ts';
import { servePage } from '../../src/web/server.ts';

/** Serves the page as a process of its own would. `options` are a runtime's. */
export async function startPage(options, { loop, port = 0, ...more } = {}) {
  const core = await openCore(options);
  const runtime = runtimeOn(core);
  onTestFinished(() => runtime.close());
  const page = await servePage({ runtime, log: core.log, by: 'ada', port, source: loop && { loop }, ...more });
  onTestFinished(page.close);
  return { ...page, bus: core.bus };
}

export const tool = (name, effect, run) => ({ name, description: name, parameters: { type: 'object' }, effect, run });

/** One role that gives these replies in each assignment. */
export function solo(replies, { tools = [], builtIn = [], ...rest } = {}) {
  return defineLoop({
    name: 'solo',
    task: 'Do the job',
    models: { script: scriptedModel(replies, { per: 'assignment' }) },
    roles: [{ name: 'clerk', model: 'script', tools: [...tools.map(({ name }) => name), ...builtIn] }],
    loop: { type: 'pipeline' },
    tools,
    ...rest,
  });
}

/** Answers with the last result that it was shown. */
export const echo = ({ messages }) => finalAnswer(`Saw ${messages.findLast(({ role }) => role === 'tool').content}`);

export function mailer() {
  const sent = [];
  const send = tool('send', 'external', (args) => sent.push(args));
  return { sent, loop: solo([callTool('send', { to: 'bob' }), echo], { tools: [send] }) };
}
