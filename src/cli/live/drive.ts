/** Runs one task in this process while a person watches: progress, questions, Ctrl-C, and the report at the end. */
import { setTimeout as sleep } from 'node:timers/promises';
import { RefusedError } from '../../protocol/errors.ts';
import { hasEnded, type Outcome, type Question } from '../../protocol/outcome.ts';
import { type Loop, type Runtime, type TaskOptions, unreleased } from '../../runtime/index.ts';
import { exitCodeOfSignal, stopRequest } from '../exit.ts';
import { reportEnd } from '../present/report.ts';
import type { Session } from '../session.ts';
import { stderr } from '../terminal/streams.ts';
import { oneLine, printable, shellWords } from '../terminal/text.ts';
import { narrator } from './narrator.ts';
import { notePause } from './paused.ts';
import { ask, canAsk, type Reply, userName } from './prompt.ts';

const RECHECK_MS = 1000;

export interface Drive {
  loop: Loop;
  task: TaskOptions & { id: string };
  /** The start of the command that carries the task on, such as `run loop.yaml`. */
  again: string[];
  apply?: boolean;
  /** False stops at the first question, on a terminal too. */
  asks?: boolean;
}

/** Resolves when the question has expired, or has been answered from elsewhere. */
async function settled(runtime: Runtime, id: string, question: Question, signal: AbortSignal): Promise<'closed'> {
  const isOpen = async () =>
    !(Date.parse(question.expires_at ?? '') <= Date.now()) &&
    (await runtime.show(id)).questions.some((open) => open.id === question.id);
  do await sleep(RECHECK_MS, undefined, { signal });
  while (await isOpen());
  return 'closed';
}

async function deliver(runtime: Runtime, id: string, question: Question, reply: Reply): Promise<void> {
  try {
    if (typeof reply === 'string') await runtime[reply](id);
    else await runtime.answer(id, { ...reply, question: question.id, by: userName() });
  } catch (error) {
    if (!(error instanceof RefusedError)) throw error;
    stderr.line(printable(error.message));
  }
}

/** `onRecord` is called at each message that the task journals. */
async function runAsking(session: Session, { loop, task, asks = true }: Drive, onRecord: () => void): Promise<Outcome> {
  const runtime = await session.runtime();
  const { tell, hear } = narrator(loop.definition);
  const done = new AbortController();
  const watch = await runtime[unreleased].watch(task.id, {
    signal: done.signal,
    onMessage(message) {
      onRecord();
      tell(message);
    },
  });
  // The outcome does not depend on the watch, so one that breaks only falls silent.
  watch.ended.catch(() => done.abort());
  try {
    for (let options: TaskOptions = task; ; options = { id: task.id }) {
      const outcome = await runtime.run(loop, { ...options, onText: hear });
      notePause(session, loop, outcome);
      await watch.caughtUp();
      const [question] = outcome.questions;
      if (outcome.status !== 'waiting' || !question || !asks || !canAsk()) return outcome;
      const asked = new AbortController();
      const reply = await ask(question, settled(runtime, task.id, question, asked.signal)).finally(() => asked.abort());
      if (reply === 'eof') return outcome;
      if (reply !== 'closed') await deliver(runtime, task.id, question, reply);
    }
  } finally {
    done.abort();
  }
}

/** Resolves to the exit code. */
export async function driveTask(session: Session, drive: Drive): Promise<number> {
  const { task, again, apply = false } = drive;
  const flags = [...(apply ? ['--apply'] : []), ...(session.sandbox ? [] : ['--no-sandbox'])];
  const carryOn = session.suggest(...again, '--id', task.id, ...flags);
  const stopped = stopRequest();
  stderr.line(stderr.colours.bold(`Task ${oneLine(task.id)}`));

  let isOnRecord = false;
  const running = runAsking(session, drive, () => {
    isOnRecord = true;
  });
  const end = await Promise.race([running, stopped]);
  if (typeof end === 'string') {
    session.hurried = true;
    // The id alone would not bring back the goal of a task that has yet to start.
    const advice = isOnRecord
      ? `Finished steps are on record. Carry on with:\n  ${carryOn}`
      : `To carry on, repeat the command with ${shellWords(['--id', task.id])}`;
    stderr.line(`\nStopped. ${advice}`);
    return exitCodeOfSignal(end);
  }
  void stopped.then((signal) => process.exit(exitCodeOfSignal(signal)));
  stderr.line();
  const code = await reportEnd(session, end, { apply });
  const isPaused = end.status === 'waiting' && end.questions.every(({ kind }) => kind === 'breakpoint');
  if (!hasEnded(end.status) && !isPaused)
    stderr.line(
      `\n${end.questions.length > 0 || end.status === 'queued' ? 'Once the question has its answer' : 'Once that is done'}, carry on with:\n  ${carryOn}`,
    );
  return code;
}
