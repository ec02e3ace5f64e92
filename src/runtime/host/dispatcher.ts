/** The loops that this process hosts, and the parts that host them, from their opening to their close. */

import { setMaxListeners } from 'node:events';
import { RefusedError } from '../../protocol/errors.ts';
import { type Redactor, redactor } from '../common/secrets.ts';
import { checkLoop, type Loop } from '../config/loop.ts';
import type { Core } from '../core/core.ts';
import { type HostedLoop, hostLoop } from './hosted.ts';
import { OwnedTasks } from './owned-tasks.ts';
import { type HostParts, Router } from './router.ts';
import { Runs } from './runs.ts';
import { Services } from './services.ts';
import { Supervisors } from './supervisors.ts';
import { Waiters } from './waiters.ts';

export class Dispatcher {
  readonly core: Core;
  readonly supervisors: Supervisors;
  readonly waiters: Waiters;
  readonly services: Services;
  readonly runs: Runs;
  /** What `close` must let finish. */
  readonly pendingWork = new Set<Promise<unknown>>();
  readonly #closing = new AbortController();
  readonly #hosted = new Map<Loop, HostedLoop>();

  constructor(core: Core) {
    this.core = core;
    this.waiters = new Waiters(core);
    this.supervisors = new Supervisors(core, (outcome) => this.waiters.settle(outcome));
    const { supervisors, waiters } = this;
    const closing = this.#closing.signal;
    const parts: HostParts = {
      core,
      supervisors,
      waiters,
      closing,
      owned: new OwnedTasks(),
      hosted: (loop) => this.hosted(loop),
    };
    const router = new Router(parts);
    this.services = new Services(parts, router);
    this.runs = new Runs(parts, router);
    setMaxListeners(0, closing);
  }

  hosted(loop: Loop): HostedLoop {
    this.#closing.signal.throwIfAborted();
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

  async close(): Promise<void> {
    await Promise.allSettled([...this.pendingWork, this.services.stopSchedules()]);
    const closed = new RefusedError('The runtime is closed. A task that had not ended can be carried on by its id.');
    this.#closing.abort(closed);
    this.waiters.close(closed);
    await Promise.all([this.runs.close(), this.services.close()]);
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
