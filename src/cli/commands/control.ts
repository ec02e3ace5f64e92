/** `answer`, `signal`, `feedback`, `step`, `continue`, `cancel` and `retry`: what a person tells a task. Each prints where it then stands. */

import { z } from 'zod';
import { UsageError } from '../../protocol/errors.ts';
import { isObject } from '../../protocol/json.ts';
import { hasEnded, type Outcome } from '../../protocol/outcome.ts';
import type { Runtime } from '../../runtime/index.ts';
import { action, Json, Text } from '../action.ts';
import { EXIT } from '../exit.ts';
import { loadPausedLoop, readPausedRun } from '../live/paused.ts';
import { userName } from '../live/prompt.ts';
import { runInTerminal } from '../live/run.ts';
import { paragraphs, statusLines, waitingLines } from '../present/outcome.ts';
import type { Session } from '../session.ts';
import { stderr } from '../terminal/streams.ts';

const id = z.string();
const by = Text.transform((name) => name ?? userName());
const Flag = z.boolean().optional();
const args = Json.pipe(z.custom<Record<string, unknown>>(isObject, 'must be a JSON object').optional());

async function sendAndShow(session: Session, send: (runtime: Runtime) => Promise<Outcome>): Promise<void> {
  const outcome = await send(await session.runtime());
  await session.print(outcome, () => paragraphs(statusLines(outcome), waitingLines(outcome, session)));
  if (session.json || hasEnded(outcome.status) || outcome.status === 'waiting') return;
  stderr.line(`If nobody serves the loop, carry on with: ${session.suggest('run', 'FILE', '--id', outcome.task_id)}`);
}

export const answer = action(
  { id, question: Text, approve: Flag, args, reject: Flag, text: Text, by },
  async ({ id, ...answer }, session) => {
    const { approve, reject, text } = answer;
    if (approve && reject) throw new UsageError('Give --approve or --reject, not both.');
    if (answer.args && !approve) throw new UsageError('--args goes with --approve.');
    if (!approve && !reject && text === undefined) throw new UsageError('Give --approve, --reject or --text.');
    await sendAndShow(session, (runtime) => runtime.answer(id, answer));
  },
);

export const signal = action(
  { id, name: z.string(), input: Json, key: Text, by },
  ({ id, name, ...options }, session) => sendAndShow(session, (runtime) => runtime.signal(id, name, options)),
);

export const feedback = action({ id, text: z.string(), by }, ({ id, text, by }, session) =>
  sendAndShow(session, (runtime) => runtime.feedback(id, text, { by })),
);

/** Where `run` left the task and nobody serves its loop, this process hosts it up to its next stop. */
const breakpointCommand = (how: 'step' | 'continue') =>
  action({ id }, async ({ id }, session): Promise<number> => {
    const paused = readPausedRun(session, id);
    session.sandbox = paused?.sandbox ?? session.sandbox;
    const runtime = await session.runtime();
    const { loop: name } = await runtime.show(id);
    const loop = paused && !(await runtime.isServed(name)) && (await loadPausedLoop(paused, name));
    if (!loop) return sendAndShow(session, () => runtime[how](id)).then(() => EXIT.ok);
    await runtime[how](id);
    const code = await runInTerminal(session, { loop, task: { id }, resumeWith: ['run', paused.file], prompts: false });
    // The command has done its job whatever became of the task, unless a signal stopped it.
    return session.isStopping ? code : EXIT.ok;
  });

export const step = breakpointCommand('step');
export const continueTask = breakpointCommand('continue');

export const cancel = action({ id, by }, ({ id, by }, session) =>
  sendAndShow(session, (runtime) => runtime.cancel(id, { by })),
);

export const retry = action({ id, by }, ({ id, by }, session) =>
  sendAndShow(session, (runtime) => runtime.retry(id, { by })),
);
