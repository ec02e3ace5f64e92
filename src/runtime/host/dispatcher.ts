/** Which loops and tasks this process hosts, and the way from a mailbox to the actor that a message is for. */

import { setMaxListeners } from 'node:events';
import { statusOf } from '../../actors/supervisor/actor.ts';
import type { Definition } from '../../protocol/definition.ts';
import type { Envelope } from '../../protocol/envelope.ts';
import { RefusedError } from '../../protocol/errors.ts';
import { hasEnded } from '../../protocol/outcome.ts';
import { journals, type Mailbox, mailboxSubject, SUPERVISOR } from '../../protocol/subjects.ts';
import type { Priority } from '../../protocol/task-options.ts';
import { messageOf } from '../../protocol/text.ts';
import type { Delivery, Settlement } from '../bus/bus.ts';
import { checkConcurrency, durationOf } from '../common/arguments.ts';
import { type Redactor, redactor } from '../common/secrets.ts';
import type { Loop } from '../config/loop.ts';
import { checkLoop, descendantsOf } from '../config/loop.ts';
import type { Core } from '../core/core.ts';
import { Diverged } from '../journal/restore.ts';
import { CHILD_MARK, childTaskId, deliverToChild, type MailForChild } from './children.ts';
import { ConsumerGroup } from './consumer-group.ts';
import { type HostedLoop, hostLoop } from './hosted.ts';
import { deadLetter, needsLaterEngine, readMail, taskOfLaterMail } from './mail.ts';
import { lanesInUse, lanesOf } from './pacing/lanes.ts';
import { redactMail } from './redact-mail.ts';
import { answerRollCalls } from './roll-call.ts';
import { mailboxesOf, requireSandbox, rolesToServe } from './served-roles.ts';
import { takeSubmission } from './start.ts';
import { Supervisors } from './supervisors.ts';
import { Waiters } from './waiters.ts';
import { type Place, Workers } from './workers.ts';

export interface ServeOptions {
  /** By default all. `supervisor` is one. */
  roles?: string[];
  /** How many assignments of each role run at once. */
  concurrency?: number;
}

export interface Service {
  /** Takes no more work and finishes what it holds. What is left after `drain` (`30s` by default) is handed back. */
  stop(options?: { drain?: string }): Promise<void>;
  /** Resolves after `stop`. Rejects if the roles can no longer be served. */
  closed: Promise<void>;
}

const DEFAULT_CONCURRENCY = 8;
const DEFAULT_DRAIN = '30s';
/** A supervisor's turn is short, and never waits for a model. */
const SUPERVISOR_SLOTS = 200;
/** `run` is bounded by how often it is called. */
const RUN_SLOTS = 20_000;
/** The next `run` often follows at once. */
const LINGER_MS = 500;
/** The deliveries of another task's message at which `run` looks whether that task has ended. */
const ORPHAN_CHECK = { first: 4, every: 60 };

const ACK: Settlement = { kind: 'ack' };
const retry = ({ count }: Delivery, firstMs: number, longestMs: number): Settlement => ({
  kind: 'retry',
  delayMs: Math.min(firstMs * 2 ** (count - 1), longestMs),
});

/** Stands for all of a task's children in one loop, among the tasks that `run` is hosting. */
const childrenKey = (taskId: string, loop: string) => JSON.stringify([taskId, loop]);

export class Dispatcher {
  readonly core: Core;
  readonly supervisors: Supervisors;
  readonly waiters: Waiters;
  /** What `close` must let finish. */
  readonly pendingWork = new Set<Promise<unknown>>();
  readonly #workers: Workers;
  readonly #closing = new AbortController();
  readonly #hosted = new Map<Loop, HostedLoop>();
  readonly #services = new Set<ConsumerGroup>();
  readonly #stopSchedules: (() => Promise<unknown>)[] = [];
  /** The tasks that `run` is hosting, and by loop, the groups that do it. */
  readonly #owned = new Map<string, { hosted: HostedLoop; runs: number }>();
  readonly #runners = new Map<string, { group: ConsumerGroup; runs: number; cancelTimer?(): void }>();

  constructor(core: Core) {
    this.core = core;
    this.waiters = new Waiters(core);
    this.supervisors = new Supervisors(core, (outcome) => this.waiters.settle(outcome));
    this.#workers = new Workers(core);
    setMaxListeners(0, this.closing);
  }

  get closing(): AbortSignal {
    return this.#closing.signal;
  }

  hosted(loop: Loop): HostedLoop {
    this.closing.throwIfAborted();
    checkLoop(loop);
    const hosted = this.#hosted.get(loop) ?? hostLoop(this.core, loop);
    this.#hosted.set(loop, hosted);
    return hosted;
  }

  /** For what a user says without naming a loop: it takes out every secret that this process knows. */
  get redactor(): Redactor {
    const secrets = [...this.#hosted.keys()].flatMap((loop) => loop.secrets);
    return redactor([...new Set([...this.core.secrets, ...secrets])]);
  }

  /** Serving a role that is a loop means serving all of that loop. Only the loop that was asked for fires its schedules. */
  async serve(loop: Loop, options: ServeOptions): Promise<Service> {
    const services = [await this.#serveRoles(loop, options)];
    let stopSchedules: (() => Promise<unknown>) | undefined;
    const stop: Service['stop'] = async (how) => {
      await Promise.all([stopSchedules?.(), ...services.map((service) => service.stop(how))]);
    };
    try {
      for (const child of descendantsOf(loop, options.roles))
        services.push(await this.#serveRoles(child, { ...options, roles: undefined }));
      if (loop.schedules.length > 0 && (options.roles?.includes(SUPERVISOR) ?? true)) {
        stopSchedules = await (await import('./schedules.ts')).keepSchedules(this.supervisors, this.hosted(loop));
        this.#stopSchedules.push(stopSchedules);
      }
    } catch (error) {
      await stop({ drain: '0s' });
      throw error;
    }
    const closed = Promise.all(services.map((service) => service.closed)).then(() => {});
    closed.catch(() => {});
    return { stop, closed };
  }

  async #serveRoles(loop: Loop, { roles, concurrency = DEFAULT_CONCURRENCY }: ServeOptions): Promise<Service> {
    const hosted = this.hosted(loop);
    const served = rolesToServe(loop.definition, roles);
    checkConcurrency(concurrency);
    await requireSandbox(this.core, loop, served);
    this.core.isService = true;
    const group = new ConsumerGroup(this.core, hosted.name, (...args) => this.#handle(hosted, true, ...args));
    const stopAnswering = await answerRollCalls(this.core, hosted, served, () => group.load);
    const stop = ({ drain = DEFAULT_DRAIN } = {}) => {
      stopAnswering();
      return group.stop(durationOf('drain', drain)).finally(() => this.#services.delete(group));
    };
    this.#services.add(group);
    const mailboxes = mailboxesOf(loop.definition, served);
    if (served.includes(SUPERVISOR)) mailboxes.push({ kind: 'submit', loop: hosted.name });
    // A NATS user that may not serve a lane is sent nothing there.
    await Promise.allSettled(
      mailboxes.flatMap(lanesOf).map((lane) => group.consume(lane, concurrency, hosted.leaseMs)),
    );
    await this.#consume(group, hosted, mailboxes, concurrency).catch(async (error) => {
      await stop({ drain: '0s' });
      throw error;
    });
    return { stop, closed: group.closed };
  }

  /**
   * Hosts every role for one task and its children, until the function that it gives is called. `pinned` is the task's
   * own definition.
   */
  async own(
    hosted: HostedLoop,
    taskId: string,
    pinned: Definition | undefined,
    priority?: Priority,
  ): Promise<() => void> {
    const releases = [await this.#ownIn(hosted, taskId, pinned, priority)];
    const release = () => {
      for (const each of releases) each();
    };
    try {
      for (const child of descendantsOf(hosted.loop))
        releases.push(
          await this.#ownIn(this.hosted(child), childrenKey(taskId, child.definition.name), undefined, priority),
        );
    } catch (error) {
      release();
      throw error;
    }
    return release;
  }

  /** The task that `run` is hosting, of which this task of the loop is a child. */
  async #ownedAncestor(taskId: string, loop: string): Promise<string | undefined> {
    const { task } = (await this.supervisors.look(taskId)).context;
    return task?.start.parent?.ancestors.find((id) => this.#owned.has(childrenKey(id, loop)));
  }

  async #ownIn(
    hosted: HostedLoop,
    taskId: string,
    pinned: Definition | undefined,
    priority?: Priority,
  ): Promise<() => void> {
    const { name, loop } = hosted;
    const runner = this.#runners.get(name) ?? this.#newRunner(hosted);
    const owned = this.#owned.get(taskId) ?? { hosted, runs: 0 };
    this.#owned.set(taskId, owned);
    owned.runs += 1;
    runner.runs += 1;
    runner.cancelTimer?.();
    const release = () => {
      if (--owned.runs === 0) this.#owned.delete(taskId);
      if (--runner.runs === 0 && !this.closing.aborted)
        runner.cancelTimer = this.core.clock.after(LINGER_MS, () => this.#stopGroup(name, runner.group));
    };
    const definitions = pinned && pinned.hash !== loop.definition.hash ? [loop.definition, pinned] : [loop.definition];
    const mailboxes = definitions.flatMap((definition) => mailboxesOf(definition, rolesToServe(definition)));
    const consumeWith = (lanes: Mailbox[]) => this.#consume(runner.group, hosted, [...mailboxes, ...lanes], RUN_SLOTS);
    await lanesInUse(this.core, mailboxes, priority)
      .then(consumeWith)
      .catch((error) => {
        release();
        this.#stopGroup(name, runner.group);
        throw error;
      });
    return release;
  }

  #newRunner(hosted: HostedLoop): { group: ConsumerGroup; runs: number; cancelTimer?(): void } {
    const runner = {
      group: new ConsumerGroup(this.core, hosted.name, (...args) => this.#handle(hosted, false, ...args)),
      runs: 0,
    };
    this.#runners.set(hosted.name, runner);
    runner.group.closed.catch((error) => {
      this.#stopGroup(hosted.name, runner.group);
      for (const [taskId, owned] of this.#owned)
        if (owned.hosted.name === hosted.name) this.waiters.fail(taskId, error);
    });
    return runner;
  }

  #stopGroup(loop: string, group: ConsumerGroup): void {
    if (this.#runners.get(loop)?.group === group) this.#runners.delete(loop);
    this.#services.add(group);
    void group.stop(durationOf('drain', DEFAULT_DRAIN)).finally(() => this.#services.delete(group));
  }

  async #consume(
    group: ConsumerGroup,
    { loop, name, leaseMs }: HostedLoop,
    mailboxes: Mailbox[],
    concurrency: number,
  ): Promise<void> {
    const isRole = (mailbox: Mailbox) => mailbox.kind === 'inbox' && mailbox.role !== SUPERVISOR;
    const roles = mailboxes.every(isRole) ? [] : loop.definition.roles;
    await Promise.all([
      ...roles.map(({ name: role }) => group.declare({ kind: 'inbox', loop: name, role }, leaseMs)),
      ...mailboxes.map((mailbox) => group.consume(mailbox, isRole(mailbox) ? concurrency : SUPERVISOR_SLOTS, leaseMs)),
    ]);
  }

  /** `servesAll` is false for `run`, which hands other tasks' messages back. */
  async #handle(
    fallback: HostedLoop,
    servesAll: boolean,
    mailbox: Mailbox,
    delivery: Delivery,
    place: Place,
  ): Promise<Settlement> {
    let message: Envelope | string | undefined;
    let ancestor: string | undefined;
    try {
      if (needsLaterEngine(delivery)) return this.#leaveForLaterRelease(mailbox, delivery);
      if (mailbox.kind === 'submit') return await takeSubmission(this.supervisors, fallback, mailbox, delivery);
      message = readMail(mailbox, delivery);
      if (typeof message === 'string') {
        const task = taskOfLaterMail(delivery);
        if (task !== undefined && (await this.#isOpen(task))) return this.#leaveForLaterRelease(mailbox, delivery);
        await this.core.bus.send([
          deadLetter(this.core, fallback.redactor, mailboxSubject(mailbox), delivery.data, message),
        ]);
        return ACK;
      }
      const mayBeChild = !servesAll && message.task_id.includes(CHILD_MARK) && !this.#owned.has(message.task_id);
      if (mayBeChild) ancestor = await this.#ownedAncestor(message.task_id, fallback.name);
      const owner = this.#owned.get(
        ancestor === undefined ? message.task_id : childrenKey(ancestor, fallback.name),
      )?.hosted;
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
      await this.supervisors.receive(hosted, mailbox, redactMail(message, hosted.redactor), delivery.sequence);
      return ACK;
    } catch (error) {
      const { task_id, trace_id } = typeof message === 'object' ? message : { task_id: undefined, trace_id: undefined };
      const problem = fallback.redactor.text(
        error instanceof RefusedError ? error.message : String(Object(error).stack ?? error),
      );
      this.core.log.error(
        { trace_id, task_id, subject: mailboxSubject(mailbox), problem },
        'a message will be tried again',
      );
      const run = ancestor ?? task_id;
      if (task_id && error instanceof Diverged && run === task_id) this.waiters.fail(task_id, error);
      else if (run && this.#owned.has(run)) {
        this.waiters.fail(
          run,
          new RefusedError(`${fallback.redactor.text(messageOf(error))} Run task ${run} again to carry on.`, {
            cause: error,
          }),
        );
      }
      return retry(delivery, 250, 30_000);
    }
  }

  /** Says whether the message is done with. */
  async #passToChild({ loop }: HostedLoop, message: MailForChild, { sequence }: Delivery): Promise<boolean> {
    const { task_id, assignment_id = '', to } = message;
    const child = loop.roles.get(to)?.loop;
    if (!child) return !(await this.#isOpen(childTaskId(task_id, assignment_id)));
    // Whoever can write to a role's mailbox must not thereby approve a call, or hand out budget.
    const isGenuine =
      message.type === 'assignment' ||
      (await this.#workers.wasSentBySupervisor(journals.of(task_id, assignment_id), message));
    const sharesFiles = child.workspace !== undefined && child.workspace.path === loop.workspace?.path;
    return (
      !isGenuine || deliverToChild(this.supervisors, { hosted: this.hosted(child), sharesFiles }, message, sequence)
    );
  }

  /** Where only `run` is used, nobody else would ever take the last messages of a task that has ended. */
  async #isOrphaned({ task_id }: Envelope, { count }: Delivery): Promise<boolean> {
    return count % ORPHAN_CHECK.every === ORPHAN_CHECK.first && !(await this.#isOpen(task_id));
  }

  async #isOpen(taskId: string): Promise<boolean> {
    const status = statusOf(await this.supervisors.look(taskId));
    return status !== undefined && !hasEnded(status);
  }

  #leaveForLaterRelease(mailbox: Mailbox, delivery: Delivery): Settlement {
    if (delivery.count % ORPHAN_CHECK.every === 1)
      this.core.log.warn({ subject: mailboxSubject(mailbox) }, 'a message is left for a later release');
    return retry(delivery, 250, 5000);
  }

  async close(): Promise<void> {
    await Promise.allSettled([...this.pendingWork, ...this.#stopSchedules.map((stop) => stop())]);
    const closed = new RefusedError('The runtime is closed. A task that had not ended can be carried on by its id.');
    this.#closing.abort(closed);
    this.waiters.close(closed);
    for (const runner of this.#runners.values()) runner.cancelTimer?.();
    await Promise.all([
      ...[...this.#runners.values()].map(({ group }) => group.stop(0)),
      ...[...this.#services].map((group) => group.stop(durationOf('drain', DEFAULT_DRAIN))),
    ]);
    await Promise.allSettled(
      [...this.#hosted.values()].flatMap(({ rateLimiters, modelClient, toolRegistry, webhook, parkedAgents }) => [
        parkedAgents.close(),
        ...[...rateLimiters.values()].map((limiter) => limiter.close()),
        modelClient.close(),
        toolRegistry.close(),
        webhook.close(),
      ]),
    );
  }
}
