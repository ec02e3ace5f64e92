/** The keys of the loops that ran the golden tasks, and that carry them on. Every model is a scripted test double. */
import { callTool, finalAnswer, scriptedModel } from '../../../../dist/testing/index.js';

export const FILES = { 'greeting.txt': 'hello\n', 'notes/größe.txt': 'unchanged\n' };
export const MEMORY = 'A greeting ends with the name of whoever is greeted.';
/** Keywords alone, so that no embedding model is needed. */
export const ENV = { LOOP_EMBEDDING_MODEL: 'none', LOG_LEVEL: 'silent' };

const priced = (replies) => ({ model: scriptedModel(replies, { per: 'assignment' }), price: { input: 1, output: 2 } });
const holds = (request, text) => request.messages.some(({ content }) => content?.includes(text));
const write = (content) => callTool('write_file', { path: 'greeting.txt', content });

/** The check rejects the first round, and the validator passes the second. */
export const review = (workspace, max_rounds = 2) => ({
  name: 'review',
  task: 'Make the greeting greet the world',
  workspace,
  models: {
    writer: priced([
      callTool('read_file', { path: 'greeting.txt' }),
      (request) => write(holds(request, '## Round 1') ? 'hello world\n' : 'hello there\n'),
      callTool('write_blackboard', { key: 'edited', value: 'greeting.txt', append: true }),
      finalAnswer('The greeting is changed.'),
    ]),
    checker: priced([finalAnswer({ pass: true, score: 1, findings: [] })]),
  },
  roles: [
    { name: 'writer', model: 'writer', tools: ['read_file', 'write_file', 'write_blackboard'] },
    { name: 'validator', model: 'checker', checks: [{ name: 'world', run: 'grep world greeting.txt' }] },
    { name: 'memory' },
  ],
  loop: { type: 'review', max_rounds },
});

/** It changes a file, and then waits for approval to call `send`. */
export const approval = (workspace, send) => ({
  name: 'approval',
  task: 'Write the greeting, and send it',
  workspace,
  tools: [{ name: 'send', description: 'Sends the greeting', run: send }],
  models: { writer: priced([write('hello again\n'), callTool('send'), finalAnswer('Sent.')]) },
  roles: [{ name: 'writer', model: 'writer', tools: ['write_file', 'send'] }],
});

function outage() {
  throw Object.assign(new Error('overloaded'), { status: 503 });
}

/** Its first call fails and is retried. Then it asks for help, and the analyst advises. */
export const recovery = () => ({
  name: 'recovery',
  task: 'Choose a greeting',
  models: {
    writer: scriptedModel([outage, callTool('need_reflection', { reason: 'Which language?' }), finalAnswer('hello')]),
    sage: priced([
      finalAnswer({ root_cause: 'ambiguous goal', strategy: 'adjust_and_retry', instruction: 'In English.' }),
    ]),
  },
  roles: [{ name: 'writer', model: 'writer' }],
  supervisor: { model: 'sage' },
});
