/** Runs the command line against a scripted model, as a user would against a real one. */
import { fileURLToPath } from 'node:url';
import { startModelServer } from '../../test/support/model-server.js';
import { env, exec } from './prepare.js';

const MAIN = fileURLToPath(new URL('../../dist/cli/main.js', import.meta.url));

/** `reply` gets the number of the step, the result of the one before, and the command's process id. */
export async function withModel(cwd, args, reply) {
  const model = await startModelServer(({ messages }) =>
    reply(messages.filter(({ role }) => role === 'assistant').length, messages.at(-1).content, running.child.pid),
  );
  const asUser = { ...env, OPENAI_BASE_URL: model.url, OPENAI_API_KEY: 'test', LOOP_MODEL: 'scripted' };
  const running = exec(process.execPath, [MAIN, ...args], { cwd, env: asUser });
  return running.finally(model.close);
}

export const median = (values) => values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)];
