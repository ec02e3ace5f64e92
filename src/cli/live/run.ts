/** Runs one task in this process while a person watches: progress, questions, Ctrl-C, and the report at the end. */

import { setTimeout as sleep } from 'node:timers/promises';
import { RefusedError } from '../../protocol/errors.ts';
import { hasEnded, type Outcome, type Question } from '../../protocol/outcome.ts';
import { type Loop, type Runtime, type TaskOptions, unreleased } from '../../runtime/index.ts';
import { branchFlags, type Delivery } from '../delivery.ts';
import { exitCodeOfSignal, untilStopSignal } from '../exit.ts';
import { printOutcome } from '../present/report.ts';
import type { Session } from '../session.ts';
import { stderr } from '../terminal/streams.ts';
import { oneLine, printable, shellWords } from '../terminal/text.ts';
import { savePausedRun } from './paused.ts';
import { progressPrinter } from './progress.ts';
import { ask, canAsk, type Reply, userName } from './prompt.ts';

const RECHECK_MS = 1000;

export interface TerminalRun extends Delivery {
  loop: Loop;
  task: TaskOptions & { id: string };
  /** The start of the command that carries the task on, such as `run loop.yaml`. */
  resumeWith: string[];
  /** False stops at the first question, on a terminal too. */
  prompts?: boolean;
}

/** Resolves when the question has expired, or has been answered from elsewhere. */
async function untilClosed(runtime: Runtime, id: string, question: Question, signal: AbortSignal): Promise<'closed'> {
  const isOpen = async () =>
    !(Date.parse(question.expires_at ?? '') <= Date.now()) &&
    (await runtime.show(id)).questions.some((open) => open.id === question.id);
  do await sleep(RECHECK_MS, undefined, { signal });
  while (await isOpen());
  return 'closed';
}

async function sendReply(runtime: Runtime, id: string, question: Question, reply: Reply): Promise<void> {
  try {
    if (typeof reply === 'string') await runtime[reply](id);
    else await runtime.answer(id, { ...reply, question: question.id, by: userName() });
  } catch (error) {
    if (!(error instanceof RefusedError)) throw error;
    stderr.line(printable(error.message));
  }
}

/** `onRecord` is called at each message that the task journals. */
async function runWithPrompts(
  session: Session,
  { loop, task, prompts = true }: TerminalRun,
  onRecord: () => void,
): Promise<Outcome> {
  const runtime = await session.runtime();
  const { onMessage, onText } = progressPrinter(loop.definition);
  const done = new AbortController();
  const watch = await runtime[unreleased].watch(task.id, {
    signal: done.signal,
    onMessage(message) {
      onRecord();
      onMessage(message);
    },
  });
  // The outcome does not depend on the watch, so one that breaks only falls silent.
  watch.ended.catch(() => done.abort());
  try {
    for (let options: TaskOptions = task; ; options = { id: task.id }) {
      const outcome = await runtime.run(loop, { ...options, onText });
      savePausedRun(session, loop, outcome);
      await watch.caughtUp();
      const question = outcome.questions.find(({ kind }) => kind !== 'signal');
      if (outcome.status !== 'waiting' || !question || !prompts || !canAsk()) return outcome;
      const asked = new AbortController();
      const reply = await ask(question, untilClosed(runtime, task.id, question, asked.signal)).finally(() =>
        asked.abort(),
      );
      if (reply === 'eof') return outcome;
      if (reply !== 'closed') await sendReply(runtime, task.id, question, reply);
    }
  } finally {
    done.abort();
  }
}

/** Resolves to the exit code. */
export async function runInTerminal(session: Session, run: TerminalRun): Promise<number> {
  const { task, resumeWith, apply, branch } = run;
  if (branch) await (await session.runtime())[unreleased].checkBranch(run.loop, task, branch);
  const flags = [
    ...(apply ? ['--apply'] : []),
    ...(branch ? branchFlags(branch) : []),
    ...(session.sandbox ? [] : ['--no-sandbox']),
  ];
  const resumeText = session.suggest(...resumeWith, '--id', task.id, ...flags);
  const stopped = untilStopSignal();
  stderr.line(stderr.colours.bold(`Task ${oneLine(task.id)}`));

  let isOnRecord = false;
  const running = runWithPrompts(session, run, () => {
    isOnRecord = true;
  });
  const end = await Promise.race([running, stopped]);
  if (typeof end === 'string') {
    session.isStopping = true;
    // The id alone would not bring back the goal of a task that has yet to start.
    const advice = isOnRecord
      ? `Finished steps are on record. Carry on with:\n  ${resumeText}`
      : `To carry on, repeat the command with ${shellWords(['--id', task.id])}`;
    stderr.line(`\nStopped. ${advice}`);
    return exitCodeOfSignal(end);
  }
  void stopped.then((signal) => process.exit(exitCodeOfSignal(signal)));
  stderr.line();
  const code = await printOutcome(session, end, run);
  const isPaused = end.status === 'waiting' && end.questions.every(({ kind }) => kind === 'breakpoint');
  if (!hasEnded(end.status) && !isPaused)
    stderr.line(
      `\n${end.questions.length > 0 || end.status === 'queued' ? 'Once the question has its answer' : 'Once that is done'}, carry on with:\n  ${resumeText}`,
    );
  return code;
}
