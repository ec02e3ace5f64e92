/** Which loops and tasks this process hosts, and the way from a mailbox to the actor that a message is for. */

import { setMaxListeners } from 'node:events';
import { statusOf } from '../../actors/supervisor/machine.ts';
import type { Definition } from '../../protocol/definition.ts';
import type { Envelope } from '../../protocol/envelope.ts';
import { RefusedError } from '../../protocol/errors.ts';
import { hasEnded } from '../../protocol/outcome.ts';
import { type Mailbox, mailboxSubject, SUPERVISOR } from '../../protocol/subjects.ts';
import { messageOf } from '../../protocol/text.ts';
import type { Delivery, Settlement } from '../bus/bus.ts';
import type { Core } from '../core.ts';
import { Diverged } from '../journal/restore.ts';
import type { Loop } from '../loop/loop.ts';
import type { ServeOptions, Service } from '../runtime.ts';
import { type Redactor, redactor } from '../secrets.ts';
import { checkConcurrency, checkLoop, durationOf } from '../tasks/arguments.ts';
import { takeSubmission } from '../tasks/start.ts';
import { Waiters } from '../tasks/wait.ts';
import { Crew } from './crew.ts';
import { type Hosted, hostedOf } from './hosted.ts';
import { deadLetter, needsLaterEngine, readMail, taskOfLaterMail } from './mail.ts';
import { redactMail } from './redact-mail.ts';
import { answerRollCalls } from './roll-call.ts';
import { mailboxesOf, requireSandbox, rolesToServe } from './roster.ts';
import { Supervision } from './supervision.ts';
import { type Desks, Workers } from './workers.ts';

const DEFAULT_CONCURRENCY = 8;
const DEFAULT_DRAIN = '30s';
/** A supervisor's turn is short, and never waits for a model. */
const SUPERVISOR_SLOTS = 200;
/** `run` is bounded by how often it is called. */
const RUN_SLOTS = 20_000;
/** The next `run` often follows at once. */
const LINGER_MS = 500;
/** The deliveries of another task's message at which `run` looks whether that task has ended. */
const LEFT_OVER = { first: 4, every: 60 };

const ACK: Settlement = { kind: 'ack' };
const retry = ({ count }: Delivery, firstMs: number, longestMs: number): Settlement => ({
  kind: 'retry',
  delayMs: Math.min(firstMs * 2 ** (count - 1), longestMs),
});

export class Hosting {
  readonly core: Core;
  readonly supervision: Supervision;
  readonly waiters: Waiters;
  /** What `close` must let finish. */
  readonly chores = new Set<Promise<unknown>>();
  readonly #workers: Workers;
  readonly #closing = new AbortController();
  readonly #hosted = new Map<Loop, Hosted>();
  readonly #services = new Set<Crew>();
  /** The tasks that `run` is hosting, and by loop, the crews that do it. */
  readonly #owned = new Map<string, { hosted: Hosted; runs: number }>();
  readonly #runners = new Map<string, { crew: Crew; runs: number; callOff?(): void }>();

  constructor(core: Core) {
    this.core = core;
    this.waiters = new Waiters(core);
    this.supervision = new Supervision(core, (outcome) => this.waiters.settle(outcome));
    this.#workers = new Workers(core);
    setMaxListeners(0, this.closing);
  }

  get closing(): AbortSignal {
    return this.#closing.signal;
  }

  hosted(loop: Loop): Hosted {
    this.closing.throwIfAborted();
    checkLoop(loop);
    const hosted = this.#hosted.get(loop) ?? hostedOf(this.core, loop);
    this.#hosted.set(loop, hosted);
    return hosted;
  }

  /** For what a user says without naming a loop: it takes out every secret that this process knows. */
  get redactor(): Redactor {
    const secrets = [...this.#hosted.keys()].flatMap((loop) => loop.secrets);
    return redactor([...new Set([...this.core.secrets, ...secrets])]);
  }

  async serve(loop: Loop, { roles, concurrency = DEFAULT_CONCURRENCY }: ServeOptions): Promise<Service> {
    const hosted = this.hosted(loop);
    const served = rolesToServe(loop.definition, roles);
    checkConcurrency(concurrency);
    await requireSandbox(this.core, loop, served);
    const stopAnswering = await answerRollCalls(this.core, hosted, served);
    const crew = new Crew(this.core, hosted.name, (...args) => this.#handle(hosted, true, ...args));
    const stop = ({ drain = DEFAULT_DRAIN } = {}) => {
      stopAnswering();
      return crew.stop(durationOf('drain', drain)).finally(() => this.#services.delete(crew));
    };
    this.#services.add(crew);
    const mailboxes = mailboxesOf(loop.definition, served);
    if (served.includes(SUPERVISOR)) mailboxes.push({ kind: 'submit', loop: hosted.name });
    await this.#man(crew, hosted, mailboxes, concurrency).catch(async (error) => {
      await stop({ drain: '0s' });
      throw error;
    });
    return { stop, closed: crew.closed };
  }

  /** Hosts every role for one task, until the function that it gives is called. `pinned` is the task's own definition. */
  async own(hosted: Hosted, taskId: string, pinned: Definition | undefined): Promise<() => void> {
    const { name, loop } = hosted;
    const runner = this.#runners.get(name) ?? this.#newRunner(hosted);
    const owned = this.#owned.get(taskId) ?? { hosted, runs: 0 };
    this.#owned.set(taskId, owned);
    owned.runs += 1;
    runner.runs += 1;
    runner.callOff?.();
    const release = () => {
      if (--owned.runs === 0) this.#owned.delete(taskId);
      if (--runner.runs === 0 && !this.closing.aborted)
        runner.callOff = this.core.clock.after(LINGER_MS, () => this.#retire(name, runner.crew));
    };
    const definitions = pinned && pinned.hash !== loop.definition.hash ? [loop.definition, pinned] : [loop.definition];
    const mailboxes = definitions.flatMap((definition) => mailboxesOf(definition, rolesToServe(definition)));
    await this.#man(runner.crew, hosted, mailboxes, RUN_SLOTS).catch((error) => {
      release();
      this.#retire(name, runner.crew);
      throw error;
    });
    return release;
  }

  #newRunner(hosted: Hosted): { crew: Crew; runs: number; callOff?(): void } {
    const runner = {
      crew: new Crew(this.core, hosted.name, (...args) => this.#handle(hosted, false, ...args)),
      runs: 0,
    };
    this.#runners.set(hosted.name, runner);
    runner.crew.closed.catch((error) => {
      this.#retire(hosted.name, runner.crew);
      for (const [taskId, owned] of this.#owned)
        if (owned.hosted.name === hosted.name) this.waiters.fail(taskId, error);
    });
    return runner;
  }

  #retire(loop: string, crew: Crew): void {
    if (this.#runners.get(loop)?.crew === crew) this.#runners.delete(loop);
    this.#services.add(crew);
    void crew.stop(durationOf('drain', DEFAULT_DRAIN)).finally(() => this.#services.delete(crew));
  }

  async #man(crew: Crew, { loop, name, leaseMs }: Hosted, mailboxes: Mailbox[], concurrency: number): Promise<void> {
    const isRole = (mailbox: Mailbox) => mailbox.kind === 'inbox' && mailbox.role !== SUPERVISOR;
    const roles = mailboxes.every(isRole) ? [] : loop.definition.roles;
    await Promise.all([
      ...roles.map(({ name: role }) => crew.declare({ kind: 'inbox', loop: name, role }, leaseMs)),
      ...mailboxes.map((mailbox) => crew.consume(mailbox, isRole(mailbox) ? concurrency : SUPERVISOR_SLOTS, leaseMs)),
    ]);
  }

  /** `servesAll` is false for `run`, which hands other tasks' messages back. */
  async #handle(
    fallback: Hosted,
    servesAll: boolean,
    mailbox: Mailbox,
    delivery: Delivery,
    desks: Desks,
  ): Promise<Settlement> {
    let message: Envelope | string | undefined;
    try {
      if (needsLaterEngine(delivery)) return this.#leaveForLater(mailbox, delivery);
      if (mailbox.kind === 'submit') return await takeSubmission(this, fallback, mailbox, delivery);
      message = readMail(mailbox, delivery);
      if (typeof message === 'string') {
        const task = taskOfLaterMail(delivery);
        if (task !== undefined && (await this.#isOpen(task))) return this.#leaveForLater(mailbox, delivery);
        await this.core.bus.send([
          deadLetter(this.core, fallback.redactor, mailboxSubject(mailbox), delivery.data, message),
        ]);
        return ACK;
      }
      const owner = this.#owned.get(message.task_id)?.hosted;
      const hosted = owner?.name === fallback.name ? owner : fallback;
      if (hosted !== owner && !servesAll && !(await this.#isLeftOver(message, delivery)))
        return retry(delivery, 5, 1000);
      if (mailbox.kind === 'inbox' && mailbox.role !== SUPERVISOR) {
        return await this.#workers.receive(hosted, mailbox, message, delivery, desks, servesAll);
      }
      await this.supervision.receive(hosted, mailbox, redactMail(message, hosted.redactor), delivery.sequence);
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
      if (task_id && error instanceof Diverged) this.waiters.fail(task_id, error);
      else if (task_id && this.#owned.has(task_id)) {
        this.waiters.fail(
          task_id,
          new RefusedError(`${fallback.redactor.text(messageOf(error))} Run task ${task_id} again to carry on.`, {
            cause: error,
          }),
        );
      }
      return retry(delivery, 250, 30_000);
    }
  }

  /** Where only `run` is used, nobody else would ever take the last messages of a task that has ended. */
  async #isLeftOver({ task_id }: Envelope, { count }: Delivery): Promise<boolean> {
    return count % LEFT_OVER.every === LEFT_OVER.first && !(await this.#isOpen(task_id));
  }

  async #isOpen(taskId: string): Promise<boolean> {
    const status = statusOf(await this.supervision.look(taskId));
    return status !== undefined && !hasEnded(status);
  }

  #leaveForLater(mailbox: Mailbox, delivery: Delivery): Settlement {
    if (delivery.count % LEFT_OVER.every === 1)
      this.core.log.warn({ subject: mailboxSubject(mailbox) }, 'a message is left for a later release');
    return retry(delivery, 250, 5000);
  }

  async close(): Promise<void> {
    await Promise.allSettled(this.chores);
    const closed = new RefusedError('The runtime is closed. A task that had not ended can be carried on by its id.');
    this.#closing.abort(closed);
    this.waiters.close(closed);
    for (const runner of this.#runners.values()) runner.callOff?.();
    await Promise.all([
      ...[...this.#runners.values()].map(({ crew }) => crew.stop(0)),
      ...[...this.#services].map((crew) => crew.stop(durationOf('drain', DEFAULT_DRAIN))),
    ]);
    await Promise.allSettled(
      [...this.#hosted.values()].flatMap(({ mind, toolbox, webhook }) => [
        mind.close(),
        toolbox.close(),
        webhook.close(),
      ]),
    );
  }
}
