/** A group of consumers of one loop's mailboxes, that start and stop together. */

import { hints, type Mailbox, mailboxSubject, SUPERVISOR } from '../../protocol/subjects.ts';
import type { Consumer, Delivery, Settlement } from '../bus/bus.ts';
import { Deferred } from '../bus/deferred.ts';
import { durationOf } from '../common/arguments.ts';
import { withoutContext } from '../common/async-context.ts';
import type { Core } from '../core/core.ts';
import type { HostedLoop } from './hosted.ts';
import { Slots } from './pacing/slots.ts';
import type { EffectRunners, Place } from './workers.ts';

type Handle = (mailbox: Mailbox, delivery: Delivery, place: Place) => Promise<Settlement>;

export const DEFAULT_DRAIN = '30s';
/** A supervisor's turn is short, and never waits for a model. */
const SUPERVISOR_SLOTS = 200;

const isRole = (mailbox: Mailbox) => mailbox.kind === 'inbox' && mailbox.role !== SUPERVISOR;

export class ConsumerGroup {
  readonly #core: Core;
  readonly #handle: Handle;
  readonly #runners: EffectRunners = new Map();
  readonly #consumers = new Map<string, Promise<Consumer>>();
  /** By mailbox, with its lanes: their slots, and the consumers that fill them. */
  readonly #pools = new Map<string, { slots: Slots; consumers: Consumer[]; isRole: boolean }>();
  readonly #declared = new Map<string, Promise<void>>();
  readonly #listening: Promise<(() => void)[]>;
  readonly #done = new Deferred();
  #stopping: Promise<void> | undefined;

  constructor(core: Core, loop: string, handle: Handle) {
    this.#core = core;
    this.#handle = handle;
    this.#listening = Promise.all([
      core.bus.listen(hints.revoke(loop), (journal) => this.#runners.get(journal)?.stop('revoked')),
      core.bus.listen(hints.checkIn(loop), (journal) => this.#runners.get(journal)?.requestCheckIn()),
    ]);
    this.#listening.catch(this.#done.reject);
  }

  /** Resolves after `stop`. Rejects if a mailbox can no longer be served. */
  get closed(): Promise<void> {
    return this.#done.promise;
  }

  /** The slots of its roles, and how many of them are in use. */
  get load(): { busy: number; slots: number } {
    const pools = [...this.#pools.values()].filter((pool) => pool.isRole);
    return {
      busy: pools.reduce((sum, { slots }) => sum + slots.busy, 0),
      slots: pools.reduce((sum, { slots }) => sum + slots.size, 0),
    };
  }

  async consume(mailbox: Mailbox, slots: number, leaseMs: number): Promise<void> {
    const key = mailboxSubject(mailbox);
    const consumer = this.#consumers.get(key) ?? this.#start(mailbox, slots, leaseMs);
    this.#consumers.set(key, consumer);
    await consumer;
  }

  /** `concurrency` is each role's. Whoever takes a supervisor's mail also declares the mailboxes that it will send to. */
  async consumeAll({ loop, name, leaseMs }: HostedLoop, mailboxes: Mailbox[], concurrency: number): Promise<void> {
    const roles = mailboxes.every(isRole) ? [] : loop.definition.roles;
    await Promise.all([
      ...roles.map(({ name: role }) => this.#declare({ kind: 'inbox', loop: name, role }, leaseMs)),
      ...mailboxes.map((mailbox) => this.consume(mailbox, isRole(mailbox) ? concurrency : SUPERVISOR_SLOTS, leaseMs)),
    ]);
  }

  /** Makes a mailbox ready for programs that pull from it by name. */
  async #declare(mailbox: Mailbox, leaseMs: number): Promise<void> {
    const key = mailboxSubject(mailbox);
    const declared = this.#declared.get(key) ?? this.#core.bus.declare(mailbox, leaseMs);
    this.#declared.set(key, declared);
    await declared;
  }

  #poolOf(mailbox: Mailbox, size: number) {
    const key = mailboxSubject(mailbox.kind === 'inbox' ? { ...mailbox, priority: undefined } : mailbox);
    const consumers: Consumer[] = [];
    const refill = () => {
      for (const consumer of consumers) consumer.refill();
    };
    const pool = this.#pools.get(key) ?? { slots: new Slots(size, refill), consumers, isRole: isRole(mailbox) };
    this.#pools.set(key, pool);
    return pool;
  }

  async #start(mailbox: Mailbox, size: number, leaseMs: number): Promise<Consumer> {
    await this.#listening;
    const { slots, consumers } = this.#poolOf(mailbox, size);
    const priority = (mailbox.kind === 'inbox' && mailbox.priority) || 'normal';
    const handle = async (delivery: Delivery): Promise<Settlement> =>
      (await slots.run(priority, (slot) =>
        // A delivery comes in the async context of whoever last woke the bus, which may be another task's caller.
        withoutContext(() => this.#handle(mailbox, delivery, { runners: this.#runners, slot })),
      )) ?? { kind: 'retry', delayMs: 0 };
    const consumer = await this.#core.bus.consume(mailbox, {
      get slots() {
        return slots.roomFor(priority);
      },
      leaseMs,
      handle,
    });
    consumers.push(consumer);
    consumer.closed.catch(this.#done.reject);
    return consumer;
  }

  /** Takes no more, and hands back what is not finished in time. A second call can only shorten the wait. */
  async stop(drainMs = durationOf('drain', DEFAULT_DRAIN)): Promise<void> {
    const { clock } = this.#core;
    let cancelTimer = () => {};
    // A message that waited for its turn gets a runner later, so this is repeated.
    const interrupt = () => {
      for (const runner of this.#runners.values()) runner.stop('closing');
      cancelTimer = clock.after(100, interrupt);
    };
    cancelTimer = clock.after(drainMs, interrupt);
    this.#stopping ??= this.#drain();
    await this.#stopping;
    cancelTimer();
  }

  async #drain(): Promise<void> {
    const stopped = Promise.allSettled([...this.#consumers.values()].map(async (consumer) => (await consumer).stop()));
    for (const { slots } of this.#pools.values()) slots.drain();
    for (const runner of this.#runners.values()) runner.drain();
    await stopped;
    for (const stopListening of await this.#listening.catch(() => [])) stopListening();
    this.#done.resolve();
  }
}
