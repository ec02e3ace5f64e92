/** A loop with an external effect, and a world that counts its calls and can hold one. The model is scripted. */
import { expect } from 'vitest';
import { callTool, finalAnswer } from '../../../src/testing/index.ts';
import { makeProject } from '../../support/cli.js';
import { libraryIn } from '../../support/library.js';

const toolsCalling = (url) => `
  const tool = (name, effect) => ({
    name, effect, description: name, parameters: { type: 'object' },
    async run(_, { taskId, signal }) {
      const body = JSON.stringify({ tool: name, task: 'Order ' + taskId });
      return (await fetch('${url}', { method: 'POST', body, signal })).text();
    },
  });
  export default { tools: [tool('quote', 'read'), tool('charge', 'external')] };`;

/** What one task calls, in order. A `think` is a model call. */
export const CALLS = ['think 1', 'quote', 'think 2', 'charge', 'think 3', 'review'];

function callOf({ tool, tools, messages }) {
  if (tool) return [tool, { status: 200, body: `${tool} done` }];
  if (!tools.some((held) => held.function.name === 'charge'))
    return ['review', finalAnswer({ pass: true, findings: [] })];
  const results = messages.filter(({ role }) => role === 'tool');
  const reply = [callTool('quote'), callTool('charge'), finalAnswer(results.at(-1)?.content)][results.length];
  return [`think ${results.length + 1}`, reply];
}

/** `keys` replace the loop file's. A task's goal must be `Order <id>`. */
export async function makeShop({ keys, ...options } = {}) {
  const [calls, gates] = [[], new Map()];
  const project = await makeProject({
    ...options,
    loop: {
      name: 'shop',
      modules: ['tools.js'],
      approvals: { allow: ['charge'] },
      roles: [
        { name: 'cashier', model: 'large', tools: ['quote', 'charge'] },
        { name: 'validator', model: 'large' },
      ],
      loop: { type: 'review' },
      limits: { lease: '1s' },
      ...keys,
    },
    async model(request) {
      const [name, reply] = callOf(request);
      calls.push({ name, task: /Order (\w+)/.exec(JSON.stringify(request))[1] });
      await gates.get(name);
      return reply;
    },
  });
  project.write('tools.js', toolsCalling(project.model.url));
  const shop = {
    ...project,
    /** The calls so far: one task's, or all. */
    calls: (id) => calls.filter(({ task }) => task === (id ?? task)).map(({ name }) => name),
    /** Keeps calls of this name waiting, until the function that it gives is called. */
    hold(name) {
      let release;
      gates.set(name, new Promise((resolve) => (release = resolve)));
      return release;
    },
    reached: (name, id) => expect.poll(() => shop.calls(id)).toContain(name),
    /** A user in the test's own process, which costs less than a command. It serves nothing until asked to. */
    async user(env) {
      const runtime = await libraryIn(project, { env, data: { ...project.env, ...env }.NATS_URL && 'user' });
      return {
        ...runtime,
        order: (id) => runtime.submit({ id, goal: `Order ${id}` }),
        sees: (id, status) => expect.poll(async () => (await runtime.show(id)).status).toBe(status),
      };
    },
  };
  return shop;
}
