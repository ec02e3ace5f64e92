/** A priced review loop behind a scripted endpoint, whose writer does what its goal says. */
import { onTestFinished } from 'vitest';
import { defineLoop } from '../../../src/index.ts';
import { callTool, finalAnswer } from '../../../src/testing/index.ts';
import { startModelServer } from '../../support/model-server.js';
import { textOf } from '../../support/runtime.js';

/** Each call is 100 tokens in and 20 out, at these prices. */
export const CALL = { tokens: 120, cost: 0.14 };
export const PRICE = { input: 1000, output: 2000 };

/** The goal holds its moves in angle brackets: `<call lookup> <unsure> <say hello>`. A checker rejects `bogus`. */
export function obey(request) {
  const text = textOf(request);
  if (request.model === 'checker-1') {
    const pass = !text.includes('bogus');
    return finalAnswer({ pass, findings: pass ? [] : [{ problem: 'It is not right' }] });
  }
  const moves = [...text.matchAll(/<(call|say|unsure) ?([^>]*)>/g)];
  const [, move, rest] = moves[request.messages.filter(({ role }) => role === 'assistant').length] ?? moves.at(-1);
  if (move === 'unsure') return callTool('need_reflection', { reason: 'private doubt' });
  return move === 'call' ? callTool(rest) : rest;
}

const tool = (name, effect, run) => ({ name, description: name, parameters: { type: 'object' }, effect, run });
const TOOLS = [
  tool('lookup', 'read', () => 'private result'),
  tool('broken', 'read', () => Promise.reject(new Error('private error'))),
  tool('send', 'external', () => 'sent'),
];

/** Gives a function that makes the loop, with changes, and that holds the endpoint's `requests`. */
export async function startLoops(model = obey) {
  const server = await startModelServer(model);
  onTestFinished(server.close);
  const endpoint = (name) => ({ model: name, base_url: server.url, price: PRICE });
  const make = ({ prompt = 'private prompt', ...changes } = {}) =>
    defineLoop({
      name: 'notes',
      models: { writer: endpoint('writer-1'), checker: endpoint('checker-1') },
      tools: TOOLS,
      roles: [
        { name: 'writer', model: 'writer', prompt, tools: TOOLS.map(({ name }) => name) },
        { name: 'validator', model: 'checker' },
      ],
      loop: { type: 'review', max_rounds: 1 },
      ...changes,
    });
  return Object.assign(make, { requests: server.requests });
}

/** A loop of one function, which costs nothing. By default it answers with its input. */
export const echoLoop = (run = ({ input }) => input ?? 'nothing') =>
  defineLoop({ name: 'echo', task: 'Echo', roles: [{ name: 'echo', run }], loop: { type: 'pipeline' } });
