/** Small loops, with the scripted models that play them. */
import { callTool, finalAnswer } from '../../src/testing/index.ts';

export const stepOf = (request) => request.messages.filter(({ role }) => role === 'assistant').length;
export const textOf = (request) => request.messages.map(({ content }) => content ?? '').join('\n');

export const WRITER = {
  name: 'notes',
  task: 'Say hello',
  roles: [{ name: 'writer', model: 'medium' }],
  loop: { type: 'pipeline' },
};

export const withTools = (tools, more) => ({ ...WRITER, roles: [{ name: 'writer', model: 'medium', tools }], ...more });

/** Calls one tool, then answers with what it observed. */
export const callsOnce = (tool, args) => (request) =>
  stepOf(request) === 0 ? callTool(tool, args) : finalAnswer(`Observed: ${request.messages.at(-1).content}`);

/** A loop whose one tool call needs approval. */
export const GATED = {
  loop: withTools(['calculate'], { approvals: { require: ['calculate'] } }),
  model: callsOnce('calculate', { expression: '6 * 7' }),
};

/** A model whose calls all wait until `release`. */
export function heldModel() {
  let release;
  const released = new Promise((resolve) => {
    release = resolve;
  });
  return { model: () => released, release };
}
