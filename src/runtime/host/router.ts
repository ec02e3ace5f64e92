/** The way from a mailbox to the actor that a message is for. */

import { statusOf } from '../../actors/supervisor/actor.ts';
import type { Envelope } from '../../protocol/envelope.ts';
import { RefusedError } from '../../protocol/errors.ts';
import { hasEnded } from '../../protocol/outcome.ts';
import { journals, type Mailbox, mailboxSubject, SUPERVISOR } from '../../protocol/subjects.ts';
import { messageOf } from '../../protocol/text.ts';
import type { Delivery, Settlement } from '../bus/bus.ts';
import { CHILD_MARK, childTaskId } from '../common/task-ids.ts';
import type { Loop } from '../config/loop.ts';
import type { Core } from '../core/core.ts';
import { Diverged } from '../journal/restore.ts';
import { deliverToChild, type MailForChild } from './children.ts';
import type { HostedLoop } from './hosted.ts';
import { ACK, deadLetter, needsLaterEngine, readMail, taskOfLaterMail } from './mail.ts';
import { childrenKey, type OwnedTasks } from './owned-tasks.ts';
import { redactMail } from './redact-mail.ts';
import { takeSubmission } from './start.ts';
import type { Supervisors } from './supervisors.ts';
import type { Waiters } from './waiters.ts';
import { type Place, Workers } from './workers.ts';

/** The deliveries of another task's message at which `run` looks whether that task has ended. */
const ORPHAN_CHECK = { first: 4, every: 60 };

const retry = ({ count }: Delivery, firstMs: number, longestMs: number): Settlement => ({
  kind: 'retry',
  delayMs: Math.min(firstMs * 2 ** (count - 1), longestMs),
});

/** What a process's routing, services and runs share. */
export interface HostParts {
  core: Core;
  supervisors: Supervisors;
  waiters: Waiters;
  owned: OwnedTasks;
  closing: AbortSignal;
  hosted(loop: Loop): HostedLoop;
}

export class Router {
  readonly #parts: HostParts;
  readonly #workers: Workers;

  constructor(parts: HostParts) {
    this.#parts = parts;
    this.#workers = new Workers(parts.core);
  }

  /** `servesAll` is false for `run`, which hands other tasks' messages back. */
  async handle(
    fallback: HostedLoop,
    servesAll: boolean,
    mailbox: Mailbox,
    delivery: Delivery,
    place: Place,
  ): Promise<Settlement> {
    const { core, supervisors, waiters, owned } = this.#parts;
    let message: Envelope | string | undefined;
    let ancestor: string | undefined;
    try {
      if (needsLaterEngine(delivery)) return this.#leaveForLaterRelease(mailbox, delivery);
      if (mailbox.kind === 'submit') return await takeSubmission(supervisors, fallback, mailbox, delivery);
      message = readMail(mailbox, delivery);
      if (typeof message === 'string') {
        const task = taskOfLaterMail(delivery);
        if (task !== undefined && (await this.#isOpen(task))) return this.#leaveForLaterRelease(mailbox, delivery);
        await core.bus.send([deadLetter(core, fallback, mailbox, delivery.data, message)]);
        return ACK;
      }
      const mayBeChild = !servesAll && message.task_id.includes(CHILD_MARK) && !owned.has(message.task_id);
      if (mayBeChild) ancestor = await this.#ownedAncestor(message.task_id, fallback.name);
      const owner = owned.loopOf(ancestor === undefined ? message.task_id : childrenKey(ancestor, fallback.name));
      const hosted = owner?.name === fallback.name ? owner : fallback;
      if (hosted !== owner && !servesAll && !(await this.#isOrphaned(message, delivery)))
        return retry(delivery, 5, 1000);
      if (mailbox.kind === 'inbox' && mailbox.role !== SUPERVISOR) {
        const isLoop = hosted.loop.roles.get(mailbox.role)?.loop !== undefined;
        if (
          message.type === 'directive' ||
          (isLoop && message.type === 'assignment' && message.payload.role.runs === 'loop')
        )
          return (await this.#passToChild(hosted, message, delivery)) ? ACK : retry(delivery, 5, 1000);
        return await this.#workers.receive(hosted, mailbox, message, delivery, place, servesAll);
      }
      await supervisors.receive(hosted, mailbox, redactMail(message, hosted.redactor), delivery.sequence);
      return ACK;
    } catch (error) {
      const { task_id, trace_id } = typeof message === 'object' ? message : { task_id: undefined, trace_id: undefined };
      const problem = fallback.redactor.text(
        error instanceof RefusedError ? error.message : String(Object(error).stack ?? error),
      );
      core.log.error({ trace_id, task_id, subject: mailboxSubject(mailbox), problem }, 'a message will be tried again');
      const run = ancestor ?? task_id;
      if (task_id && error instanceof Diverged && run === task_id) waiters.fail(task_id, error);
      else if (run && owned.has(run)) {
        const advice = `${fallback.redactor.text(messageOf(error))} Run task ${run} again to carry on.`;
        waiters.fail(run, new RefusedError(advice, { cause: error }));
      }
      return retry(delivery, 250, 30_000);
    }
  }

  /** The task that `run` is hosting, of which this task of the loop is a child. */
  async #ownedAncestor(taskId: string, loop: string): Promise<string | undefined> {
    const { task } = (await this.#parts.supervisors.look(taskId)).context;
    return task?.start.parent?.ancestors.find((id) => this.#parts.owned.has(childrenKey(id, loop)));
  }

  /** Says whether the message is done with. */
  async #passToChild({ loop }: HostedLoop, message: MailForChild, { sequence }: Delivery): Promise<boolean> {
    const { task_id, assignment_id = '', to } = message;
    const child = loop.roles.get(to)?.loop;
    // Another worker may have the loop. A child that has stopped can be set going for as long as its parent is open.
    if (!child) return !(await this.#isOpen(task_id)) && !(await this.#isOpen(childTaskId(task_id, assignment_id)));
    // Whoever can write to a role's mailbox must not thereby approve a call, or hand out budget.
    const isGenuine =
      message.type === 'assignment' ||
      (await this.#workers.wasSentBySupervisor(journals.of(task_id, assignment_id), message));
    const { supervisors, hosted, closing } = this.#parts;
    if (closing.aborted) return false;
    const sharesFiles = child.workspace !== undefined && child.workspace.path === loop.workspace?.path;
    return !isGenuine || deliverToChild(supervisors, { hosted: hosted(child), sharesFiles }, message, sequence);
  }

  /** Where only `run` is used, nobody else would ever take the last messages of a task that has ended. */
  async #isOrphaned({ task_id }: Envelope, { count }: Delivery): Promise<boolean> {
    return count % ORPHAN_CHECK.every === ORPHAN_CHECK.first && !(await this.#isOpen(task_id));
  }

  async #isOpen(taskId: string): Promise<boolean> {
    const status = statusOf(await this.#parts.supervisors.look(taskId));
    return status !== undefined && !hasEnded(status);
  }

  #leaveForLaterRelease(mailbox: Mailbox, delivery: Delivery): Settlement {
    if (delivery.count % ORPHAN_CHECK.every === 1)
      this.#parts.core.log.warn({ subject: mailboxSubject(mailbox) }, 'a message is left for a later release');
    return retry(delivery, 250, 5000);
  }
}
