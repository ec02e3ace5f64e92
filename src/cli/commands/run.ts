/** `run` hosts a loop's roles for one task. `demo` does so for the SQL example, with a real or a scripted model. */

import { copyDemo, type Loop, loadLoop, newTaskId, sandboxProblem } from '../../runtime/index.ts';
import { action, Text } from '../action.ts';
import { deliveryOf } from '../delivery.ts';
import { demoModel } from '../demo/script.ts';
import { runInTerminal } from '../live/run.ts';
import { TaskArguments, taskOptionsOf } from '../task-options.ts';
import { stderr } from '../terminal/streams.ts';
import { printable } from '../terminal/text.ts';

export const run = action(TaskArguments.shape, async (given, session) => {
  const task = { ...taskOptionsOf(given), id: given.id ?? newTaskId() };
  const loop = await loadLoop(given.file);
  if (session.json || !stderr.isTerminal) session.enableInfoLogs();
  return runInTerminal(session, { loop, task, resumeWith: ['run', given.file], ...deliveryOf(given) });
});

const SCRIPTED =
  "The model's replies are scripted. Everything else is real: the tools, the tests, the checks and the store.\n" +
  'To use a real model, set OPENAI_API_KEY and LOOP_MODEL.';
const UNCONFINED = 'The scripted demo goes on without a sandbox, since it runs only the code that comes with it.';

async function loadScripted(file: string): Promise<Loop> {
  const inherited = Object.entries(process.env).filter(
    ([name]) => !/^(LOOP_MODEL|LOOP_PROVIDER|OPENAI_BASE_URL)/.test(name),
  );
  const loop = await loadLoop(file, { env: { ...Object.fromEntries(inherited), LOOP_MODEL: 'scripted' } });
  return { ...loop, models: new Map([...loop.models].map(([alias, model]) => [alias, { ...model, call: demoModel }])) };
}

const say = (text: string) => stderr.line(stderr.colours.yellow(printable(text)));

export const demo = action({ id: Text }, async (given, session) => {
  const task = { ...taskOptionsOf(given), id: given.id ?? newTaskId() };
  const { OPENAI_API_KEY, LOOP_PROVIDER, LOOP_MODEL } = process.env;
  const model = (OPENAI_API_KEY?.trim() || LOOP_PROVIDER?.trim()) && LOOP_MODEL?.trim();
  const file = await copyDemo(session.data);
  const loop = await (model ? loadLoop(file) : loadScripted(file));
  say(model ? `The demo uses the model ${model}.` : SCRIPTED);

  const problem = !model && session.sandbox && (await sandboxProblem());
  if (problem) {
    say(`${problem}\n${UNCONFINED}`);
    session.sandbox = false;
  }
  return runInTerminal(session, { loop, task, resumeWith: ['demo'] });
});
