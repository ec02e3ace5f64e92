/** What users tell a task's supervisor: answers, signals, feedback, cancellations, retries and raised limits. */

import { arrivalOf } from '../../actors/base/actor.ts';
import { supervisorActor } from '../../actors/supervisor/actor.ts';
import { openQuestions } from '../../actors/supervisor/attempts.ts';
import type { SupervisorState } from '../../actors/supervisor/machine.ts';
import { type Answer, Feedback, Signal, SignalKey } from '../../protocol/control.ts';
import { type Body, describeIssues, MESSAGES } from '../../protocol/envelope.ts';
import { isExpected, RefusedError, UsageError } from '../../protocol/errors.ts';
import type { Outcome } from '../../protocol/outcome.ts';
import { ENGINE } from '../../protocol/record.ts';
import { checked, checkId, checkIntegers, noSuchTask } from '../common/arguments.ts';
import { newMessageId } from '../common/task-ids.ts';
import { openChildrenOf } from '../host/children.ts';
import type { Dispatcher } from '../host/dispatcher.ts';
import { fromUser } from '../host/enqueue.ts';
import { redactMail } from '../host/redact-mail.ts';
import { describeTask, showTask } from '../queries/show.ts';
import { checkEditedArguments } from './edited-call.ts';
import { plain } from './submission.ts';

/** One of `approve`, `reject` and `text`. Beside one of the first two, `text` is a remark. */
export interface AnswerOptions {
  /** May be left out while exactly one question is open. */
  question?: string;
  approve?: boolean;
  /** With `approve`: the call runs with these arguments in place of the model's. */
  args?: Record<string, unknown>;
  reject?: boolean;
  text?: string;
  by?: string;
}

export interface SignalOptions {
  /** JSON that later roles see. */
  input?: unknown;
  /** Of the signals with one name and key, only the first counts. So a webhook's id makes its redelivery harmless. */
  key?: string;
  by?: string;
}

type Control = Body<'answer' | 'feedback' | 'cancel' | 'limits' | 'retry' | 'signal'>;
type MakeControl = (state: SupervisorState) => Control | Promise<Control>;

/** The message is journaled as it is, and one unreadable record would make the whole task unreadable. */
function validateControl(control: Control): Control {
  const { error } = MESSAGES[control.type].payload.safeParse(control.payload);
  if (error) throw new UsageError(`Nothing was sent: ${describeIssues(error)}.`);
  return control;
}

/**
 * Publishes the message, which is where permissions apply, and then decides it here. So the caller learns at once
 * whether it was accepted, even with no supervisor running. Of two conflicting messages, exactly one is accepted.
 * One with the `key` of an earlier one is that one.
 */
export function sendControl(dispatcher: Dispatcher, id: string, makeMessage: MakeControl, key?: string): Promise<void> {
  const { core, supervisors } = dispatcher;
  return supervisors.withCurrentJournal(checkId(id), async (journal) => {
    const { origin } = journal.state.context;
    if (!origin) throw noSuchTask(id);
    const at = core.clock.now();
    const control = validateControl(await makeMessage(journal.state));
    const message = fromUser(origin, newMessageId(core.clock), redactMail(control, dispatcher.redactor), at);
    if (key !== undefined) message.idempotency_key = `${id}/${key}`;
    if (journal.seen.has(message.idempotency_key)) return;
    const row: { isNew(payload: Control['payload']): boolean } = MESSAGES[control.type];
    if (row.isNew(control.payload)) message.engine = ENGINE;
    const rejection = supervisorActor.rejection(journal.state, arrivalOf(message, at));
    if (rejection) throw new RefusedError(`${rejection.reason}.`);
    await core.bus.send([
      { kind: 'mail', mailbox: { kind: 'control', loop: origin.payload.loop }, data: JSON.stringify(message) },
    ]);
    const receipt = await supervisors.hostOf(journal, undefined).deliver(message, undefined);
    if (receipt.kind === 'refused') throw new RefusedError(`${receipt.reason}.`);
  });
}

/** Does nothing to a task that has ended, or has yet to start. */
export async function cancelIfOpen(dispatcher: Dispatcher, id: string, by: string | undefined): Promise<void> {
  await sendControl(dispatcher, id, () => ({ type: 'cancel', payload: { by } })).catch((error) => {
    if (!isExpected(error)) throw error;
  });
}

function decisionOf({ approve, reject, text, args }: AnswerOptions): Answer['decision'] {
  if (approve && reject) throw new UsageError('An answer cannot both approve and reject.');
  if (approve) return args === undefined ? 'approve' : 'edit';
  if (args !== undefined) throw new UsageError('Arguments go only with an approval.');
  if (reject || (approve === false && text === undefined)) return 'reject';
  if (text === undefined) throw new UsageError('An answer needs one of approve, reject and text.');
  return 'text';
}

export interface Controls {
  answer(id: string, answer: AnswerOptions): Promise<Outcome>;
  /** Lets a task at a breakpoint take one step, or go on to its next breakpoint. */
  step(id: string): Promise<Outcome>;
  continue(id: string): Promise<Outcome>;
  /** Ends the task's wait of this name, now or when its flow gets there. */
  signal(id: string, name: string, options?: SignalOptions): Promise<Outcome>;
  feedback(id: string, text: string, options?: { by?: string }): Promise<Outcome>;
  cancel(id: string, options?: { by?: string }): Promise<Outcome>;
  /** Carries a failed task on from the step that failed. `run` or `serve` then does its work. */
  retry(id: string, options?: { by?: string }): Promise<Outcome>;
}

export function controlsOf(dispatcher: Dispatcher): Controls {
  async function sendAndShow(id: string, makeMessage: MakeControl, key?: string): Promise<Outcome> {
    await sendControl(dispatcher, id, makeMessage, key);
    const state = await dispatcher.supervisors.lookIfCached(id);
    return (state && (await describeTask(dispatcher.core, state))) ?? showTask(dispatcher.core, id);
  }

  /** The parent's own word reaches its children only while its loop is served. */
  async function cancelChildren(id: string, by: string | undefined): Promise<void> {
    for (const child of openChildrenOf(await dispatcher.supervisors.look(id))) {
      await cancelIfOpen(dispatcher, child, by);
      await cancelChildren(child, by);
    }
  }

  async function passBreakpoints(id: string, decision: 'step' | 'approve'): Promise<Outcome> {
    const { questions } = await showTask(dispatcher.core, id);
    const paused = questions.filter(({ kind }) => kind === 'breakpoint');
    if (paused.length === 0) throw new RefusedError(`Task "${id}" is not at a breakpoint.`);
    for (const { id: question } of paused)
      await sendControl(dispatcher, id, () => ({ type: 'answer', payload: { question, decision } }));
    return showTask(dispatcher.core, id);
  }

  return {
    async answer(id, options = {}) {
      const decision = decisionOf(options);
      const { text, by } = options.text === undefined ? options : checked(Feedback, options);
      return sendAndShow(id, async ({ context: { task } }) => {
        // It must name its question, or a supervisor that takes it later could apply it to the next one.
        const open = task ? openQuestions(task) : [];
        const only = open.length === 1 ? open[0]?.question.id : undefined;
        const question = options.question ?? only;
        const edit = decision === 'edit' && {
          args: await checkEditedArguments(dispatcher.core, task, question, options.args),
        };
        return { type: 'answer', payload: { question, decision, ...edit, text, by } };
      });
    },
    step: (id) => passBreakpoints(id, 'step'),
    continue: (id) => passBreakpoints(id, 'approve'),
    feedback: (id, text, { by } = {}) =>
      sendAndShow(id, () => ({ type: 'feedback', payload: checked(Feedback, { text, by }) })),
    async signal(id, name, { input, key, by } = {}) {
      const payload = checked(Signal, { name, input: plain('input', input), by });
      checkIntegers('the input', payload.input);
      payload.name = payload.name.trim().normalize();
      const once = key === undefined ? undefined : `signal:${JSON.stringify([payload.name, checked(SignalKey, key)])}`;
      return sendAndShow(id, () => ({ type: 'signal', payload }), once);
    },
    async cancel(id, { by } = {}) {
      let hasChildren = false;
      const outcome = await sendAndShow(id, (state) => {
        hasChildren = openChildrenOf(state).length > 0;
        return { type: 'cancel', payload: { by } };
      });
      if (hasChildren) await cancelChildren(id, by);
      return outcome;
    },
    retry: (id, { by } = {}) => sendAndShow(id, () => ({ type: 'retry', payload: { by } })),
  };
}
