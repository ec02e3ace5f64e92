/** What `serve` hosts: some of a loop's roles, for all of its tasks. */

import { SUPERVISOR } from '../../protocol/subjects.ts';
import { checkConcurrency, durationOf } from '../common/arguments.ts';
import { descendantsOf, type Loop } from '../config/loop.ts';
import { ConsumerGroup, DEFAULT_DRAIN } from './consumer-group.ts';
import { lanesOf } from './pacing/lanes.ts';
import { answerRollCalls } from './roll-call.ts';
import type { HostParts, Router } from './router.ts';
import { mailboxesOf, requireSandbox, rolesToServe } from './served-roles.ts';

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

export class Services {
  readonly #parts: HostParts;
  readonly #router: Router;
  readonly #groups = new Set<ConsumerGroup>();
  readonly #stopSchedules: (() => Promise<unknown>)[] = [];

  constructor(parts: HostParts, router: Router) {
    this.#parts = parts;
    this.#router = router;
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
        stopSchedules = await (await import('./schedules.ts')).keepSchedules(
          this.#parts.supervisors,
          this.#parts.hosted(loop),
        );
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
    const { core } = this.#parts;
    const hosted = this.#parts.hosted(loop);
    const served = rolesToServe(loop.definition, roles);
    checkConcurrency(concurrency);
    await requireSandbox(core, loop, served);
    core.isService = true;
    const group = new ConsumerGroup(core, hosted.name, (...args) => this.#router.handle(hosted, true, ...args));
    const stopAnswering = await answerRollCalls(core, hosted, served, () => group.load);
    const stop = ({ drain = DEFAULT_DRAIN } = {}) => {
      stopAnswering();
      return group.stop(durationOf('drain', drain)).finally(() => this.#groups.delete(group));
    };
    this.#groups.add(group);
    const mailboxes = mailboxesOf(loop.definition, served);
    if (served.includes(SUPERVISOR)) mailboxes.push({ kind: 'submit', loop: hosted.name });
    // A NATS user that may not serve a lane is sent nothing there.
    await Promise.allSettled(
      mailboxes.flatMap(lanesOf).map((lane) => group.consume(lane, concurrency, hosted.leaseMs)),
    );
    await group.consumeAll(hosted, mailboxes, concurrency).catch(async (error) => {
      await stop({ drain: '0s' });
      throw error;
    });
    return { stop, closed: group.closed };
  }

  stopSchedules(): Promise<unknown> {
    return Promise.allSettled(this.#stopSchedules.map((stop) => stop()));
  }

  close(): Promise<unknown> {
    return Promise.all([...this.#groups].map((group) => group.stop()));
  }
}
