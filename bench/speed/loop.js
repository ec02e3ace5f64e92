/** The workload as a Loopwright loop. */
import { defineLoop } from '../../dist/index.js';
import { reply, stepsOf, toolResult } from './workload.js';

const call = (name, args, content) => ({
  role: 'assistant',
  content,
  tool_calls: [{ id: 'call', type: 'function', function: { name, arguments: JSON.stringify(args) } }],
});

/** The models wait for `pause`. `gated` makes each tool call wait for an approval. */
export function loopFor(shape, { pause, gated = false } = {}) {
  const slow = (model) => (pause ? (request) => pause().then(() => model(request)) : model);
  function writer({ messages }) {
    const calls = (messages.length - 2) / 2;
    if (calls < shape.toolCalls) return call('look', { page: calls }, reply());
    const round = messages[1].content.split('## Round ').length;
    return { role: 'assistant', content: `Draft ${round}. ${reply()}` };
  }
  function validator({ messages }) {
    const pass = messages[1].content.includes(`Draft ${shape.rounds}.`);
    return call('final_answer', { answer: { pass, findings: pass ? [] : [{ problem: 'Not yet' }] } }, reply());
  }
  const parameters = { type: 'object', properties: { page: { type: 'number' } } };
  return defineLoop({
    name: `steps-${stepsOf(shape)}`,
    task: 'Write a draft',
    models: { writer: slow(writer), validator: slow(validator) },
    tools: [
      { name: 'look', description: 'Reads a page', parameters, effect: 'read', needsApproval: gated, run: toolResult },
    ],
    roles: [
      { name: 'writer', model: 'writer', tools: ['look'] },
      { name: 'validator', model: 'validator' },
    ],
    loop: { type: 'review' },
    limits: { max_steps: 1000, max_task_steps: 1000 },
  });
}
