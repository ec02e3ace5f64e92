/** What `run` hosts: all of a loop's roles, for the tasks that it was given. */

import type { Definition } from '../../protocol/definition.ts';
import type { Mailbox } from '../../protocol/subjects.ts';
import type { Priority } from '../../protocol/task-options.ts';
import { descendantsOf } from '../config/loop.ts';
import { ConsumerGroup } from './consumer-group.ts';
import type { HostedLoop } from './hosted.ts';
import { childrenKey } from './owned-tasks.ts';
import { lanesInUse } from './pacing/lanes.ts';
import type { HostParts, Router } from './router.ts';
import { mailboxesOf, rolesToServe } from './served-roles.ts';

/** `run` is bounded by how often it is called. */
const RUN_SLOTS = 20_000;
/** The next `run` often follows at once. */
const LINGER_MS = 500;

/** The consumers that all the runs of one loop share. */
interface Runner {
  group: ConsumerGroup;
  runs: number;
  cancelTimer?(): void;
}

export class Runs {
  readonly #parts: HostParts;
  readonly #router: Router;
  readonly #runners = new Map<string, Runner>();
  readonly #draining = new Set<ConsumerGroup>();

  constructor(parts: HostParts, router: Router) {
    this.#parts = parts;
    this.#router = router;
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
          await this.#ownIn(this.#parts.hosted(child), childrenKey(taskId, child.definition.name), undefined, priority),
        );
    } catch (error) {
      release();
      throw error;
    }
    return release;
  }

  async #ownIn(
    hosted: HostedLoop,
    key: string,
    pinned: Definition | undefined,
    priority?: Priority,
  ): Promise<() => void> {
    const { core, owned, closing } = this.#parts;
    const { name, loop } = hosted;
    const runner = this.#runners.get(name) ?? this.#newRunner(hosted);
    const disown = owned.add(key, hosted);
    runner.runs += 1;
    runner.cancelTimer?.();
    const release = () => {
      disown();
      if (--runner.runs === 0 && !closing.aborted)
        runner.cancelTimer = core.clock.after(LINGER_MS, () => this.#stopGroup(name, runner.group));
    };
    const definitions = pinned && pinned.hash !== loop.definition.hash ? [loop.definition, pinned] : [loop.definition];
    const mailboxes = definitions.flatMap((definition) => mailboxesOf(definition, rolesToServe(definition)));
    const consumeWith = (lanes: Mailbox[]) => runner.group.consumeAll(hosted, [...mailboxes, ...lanes], RUN_SLOTS);
    await lanesInUse(core, mailboxes, priority)
      .then(consumeWith)
      .catch((error) => {
        release();
        this.#stopGroup(name, runner.group);
        throw error;
      });
    return release;
  }

  #newRunner(hosted: HostedLoop): Runner {
    const { core, owned, waiters } = this.#parts;
    const group = new ConsumerGroup(core, hosted.name, (...args) => this.#router.handle(hosted, false, ...args));
    const runner = { group, runs: 0 };
    this.#runners.set(hosted.name, runner);
    group.closed.catch((error) => {
      this.#stopGroup(hosted.name, group);
      for (const key of owned.keysIn(hosted.name)) waiters.fail(key, error);
    });
    return runner;
  }

  #stopGroup(loop: string, group: ConsumerGroup): void {
    if (this.#runners.get(loop)?.group === group) this.#runners.delete(loop);
    this.#draining.add(group);
    void group.stop().finally(() => this.#draining.delete(group));
  }

  close(): Promise<unknown> {
    for (const runner of this.#runners.values()) runner.cancelTimer?.();
    return Promise.all([
      ...[...this.#runners.values()].map(({ group }) => group.stop(0)),
      ...[...this.#draining].map((group) => group.stop()),
    ]);
  }
}
