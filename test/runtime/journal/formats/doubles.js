/**
 * The scenarios' models and tools, all test doubles. A model answers by the results that it is shown and by how often
 * it has been called, never by built-in wording, so the same double serves every build.
 */

export const DONE = 'all-done';
export const receiptOf = (tool) => `receipt-${tool}`;

/** A reply is `{ tool, args }`, text, or a function of `{ signal }` that gives one or throws. */
export const call = (tool, args = {}) => ({ tool, args });
export const answer = (value, confidence) => call('final_answer', { answer: value, confidence });

export const httpError = (status, message) => () => {
  throw Object.assign(new Error(message), { status });
};

/** Settles only when the call is aborted. */
export const hang = ({ signal }) =>
  new Promise((_, reject) => signal.addEventListener('abort', () => reject(signal.reason)));

export const shows = (request, text) => request.messages.some(({ content }) => content?.includes(text));

function inToolsMode({ tool, args }) {
  const calls = [{ id: 'call_0', type: 'function', function: { name: tool, arguments: JSON.stringify(args) } }];
  return { role: 'assistant', content: '', tool_calls: calls };
}

function inJsonMode({ tool, args }) {
  const fields = {
    final_answer: args,
    need_reflection: { thought: args.reason },
    handoff: { tool_parameters: args },
  }[tool] ?? { action: 'call_tool', tool_name: tool, tool_parameters: args };
  return JSON.stringify({ thought: 'Next.', action: tool, ...fields });
}

/** An entry of a loop's `models`. `choose(request, count)` picks each reply; `count` is that of the earlier calls. */
export function modelOf(ledger, name, mode, choose) {
  const format = (reply) => {
    if (typeof reply === 'string') return reply;
    return mode === 'json' ? inJsonMode(reply) : inToolsMode(reply);
  };
  function model(request, context) {
    const chosen = choose(request, ledger.addCall(name, request));
    const reply = typeof chosen === 'function' ? chosen(context) : chosen;
    // A reply that is given at once cannot pass a timeout, however busy the machine is.
    return reply instanceof Promise ? reply.then(format) : format(reply);
  }
  return { model, mode, price: { input: 1, output: 2 } };
}

/** `send` and `confirm` act on the world, and `confirm` needs approval. With `hangs`, they never return. */
export function toolsOf(ledger, hangs) {
  const tool = (name, run, more) => ({
    name,
    description: `The ${name} tool`,
    parameters: { type: 'object', additionalProperties: true },
    effect: 'read',
    run,
    ...more,
  });
  const external = (name, needsApproval) => {
    const run = (_, context) => {
      ledger.addEffect(`${name} in ${context.taskId}`);
      return hangs ? hang(context) : receiptOf(name);
    };
    return tool(name, run, { effect: 'external', needsApproval });
  };
  return [
    external('send', false),
    external('confirm', true),
    tool('look', ({ page, words = 0 }) => `page ${page}${' lorem'.repeat(words)}`),
    tool('find', () => 'no results'),
    tool('broken', ({ way }) => Promise.reject(new Error(`broken in way ${way}`))),
    tool('slow', (_, context) => hang(context), { timeout: '20ms' }),
  ];
}
