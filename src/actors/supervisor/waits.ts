/** States that wait for a signal, or sleep: guards and actions of the chart, and the signals that come too early. */

import { BOUNDS } from '../../protocol/bounds.ts';
import type { Signal } from '../../protocol/control.ts';
import { signalsOf } from '../../protocol/definition.ts';
import { clip } from '../../protocol/text.ts';
import { type Rejection, timestamp } from '../base/actor.ts';
import { takeAnswer } from './answers.ts';
import { attemptsOf, inEachAttempt, liveJobs } from './attempts.ts';
import { hasPassed, wakeTimesOf } from './clock.ts';
import { haltStage } from './questions.ts';
import { emit, type Task } from './task.ts';

export const TOO_MANY_SIGNALS = `The task already holds ${BOUNDS.earlySignals} signals that no wait has used`;

export function signalRejection(task: Task, { name }: Signal): Rejection | undefined {
  const known = signalsOf(task.definition);
  if (!known.includes(name)) {
    const names = known.map((each) => `"${each}"`).join(', ') || 'none';
    return { reason: `The task's flow never waits for the signal "${clip(name, 100)}". It waits for ${names}` };
  }
  const isFull = attemptsOf(task).some(
    ({ flow, questions }) =>
      flow.earlySignals.length >= BOUNDS.earlySignals &&
      !questions.open.some(({ question }) => question.signal === name),
  );
  return isFull ? { reason: TOO_MANY_SIGNALS } : undefined;
}

export function takeSignal(task: Task, signal: Signal): void {
  inEachAttempt(task, ({ flow }) => {
    flow.earlySignals = [...flow.earlySignals, signal];
  });
}

/** The oldest signal for which a wait is open. A child's waits are among the task's questions too. */
function awaitedSignal({ flow, questions }: Task) {
  for (const signal of flow.earlySignals) {
    const open = questions.open.find(({ question }) => question.signal === signal.name);
    if (open) return { signal, open };
  }
  return undefined;
}

export const WAIT_GUARDS = {
  isWait: ({ flow }) => flow.stage?.node.kind === 'wait',
  isSleep: ({ flow }) => flow.stage?.node.kind === 'sleep',
  hasAwaitedSignal: (task) => awaitedSignal(task) !== undefined,
  isSleepOver: (task) => hasPassed(task, task.flow.stage?.wakesAt),
  isAsleep: (task) => wakeTimesOf(task).length > 0 && liveJobs(task).length === 0,
} satisfies Record<string, (task: Task) => boolean>;

export const WAIT_ACTIONS = {
  askForSignal(task) {
    const { wait: signal, timeout } = task.flow.stage?.node ?? {};
    const expiry = timeout !== undefined && { expires_at: timestamp(task.at + timeout) };
    haltStage(task, { kind: 'signal', text: `Waiting for the signal "${signal}"`, signal, ...expiry });
  },

  endWait(task) {
    const { signal, open } = awaitedSignal(task) ?? {};
    if (!signal || !open) return;
    task.flow.earlySignals = task.flow.earlySignals.toSpliced(task.flow.earlySignals.indexOf(signal), 1);
    takeAnswer(task, open, { decision: 'approve', args: signal.input, by: signal.by });
  },

  startSleep(task) {
    const wakesAt = task.at + (task.flow.stage?.node.sleep ?? 0);
    task.flow.stage &&= { ...task.flow.stage, halted: true, wakesAt };
    emit(task, { type: 'sleep', payload: { until: timestamp(wakesAt) } });
  },

  wakeUp({ flow }) {
    flow.stage &&= { ...flow.stage, wakesAt: undefined };
    flow.move = { event: 'next' };
  },
} satisfies Record<string, (task: Task) => void>;
