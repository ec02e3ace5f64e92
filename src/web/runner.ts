/** Forks tasks, and runs those that the page sets going, when it has their loop file and nobody else serves them. */
import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { RefusedError } from '../protocol/errors.ts';
import type { Outcome } from '../protocol/outcome.ts';
import { messageOf } from '../protocol/text.ts';
import { runTask } from '../runtime/client/run.ts';
import type { Loop } from '../runtime/config/loop.ts';
import type { Core } from '../runtime/core/core.ts';
import type { ForkOptions } from '../runtime/debug/fork.ts';
import { forkTask } from '../runtime/debug/fork.ts';
import { Hosting } from '../runtime/host/hosting.ts';
import { mailboxesOf, rolesToServe } from '../runtime/host/served-roles.ts';
import { readOutcome } from '../runtime/journal/read.ts';
import type { TaskHead } from './api.ts';

const LOOK_MS = 500;

export interface LoopSource {
  loop: Loop;
  /** Reads the file again, so that a fork goes on with the loop as it is now. */
  reload?(): Promise<Loop>;
}

/** The definition is only a part of a loop: it has no approvals, sandbox or `params`. Each load binds functions anew. */
const settingsOf = (loop: Loop) => ({
  ...loop,
  roles: [...loop.roles].map(([name, role]) => ({ ...role, run: name })),
});

export class Runner {
  readonly #hosting: Hosting;
  readonly #source: LoopSource | undefined;
  readonly #problems = new Map<string, string>();
  #runs = 0;

  constructor(core: Core, source: LoopSource | undefined) {
    this.#hosting = new Hosting(core);
    this.#source = source && { ...source };
  }

  standing({ task_id, loop }: Outcome): Pick<TaskHead, 'hosted' | 'problem'> {
    return { hosted: this.#sourceOf(loop) !== undefined, problem: this.#problems.get(task_id) };
  }

  /** Gives the new task's id. */
  async fork({ task_id, loop: name }: Outcome, options: ForkOptions): Promise<string> {
    const source = this.#sourceOf(name);
    if (!source) throw new RefusedError(`Forking needs the loop file of "${name}". Run: loopwright ui FILE`);
    const loop = await source.reload?.();
    // A hosted loop keeps its tools open, so one that has not changed is used again.
    if (loop && !isDeepStrictEqual(settingsOf(loop), settingsOf(source.loop))) source.loop = loop;
    return forkTask(this.#hosting, source.loop, task_id, options);
  }

  /** Returns at once. What goes wrong later is shown on the task's page. */
  carryOn({ task_id, loop }: Outcome): void {
    const source = this.#sourceOf(loop);
    if (!source) return;
    this.#problems.delete(task_id);
    this.#attend(source.loop, task_id).catch((error) => {
      if (this.#hosting.closing.aborted) return;
      this.#problems.set(task_id, messageOf(error));
      this.#hosting.core.log.error({ task_id, problem: messageOf(error) }, 'the page could not run a task');
    });
  }

  close(): Promise<void> {
    return this.#hosting.close();
  }

  #sourceOf(name: string): LoopSource | undefined {
    return this.#source?.loop.definition.name === name ? this.#source : undefined;
  }

  /** It keeps watch while others serve the loop, since they may stop, or be a `run` that hosts only its own task. */
  async #attend(loop: Loop, id: string): Promise<void> {
    const { core, closing } = this.#hosting;
    const mailboxes = mailboxesOf(loop.definition, rolesToServe(loop.definition));
    const isServed = async () => (await Promise.all(mailboxes.map((box) => core.bus.isServed(box)))).every(Boolean);
    while (this.#runs === 0 && (await isServed())) {
      await sleep(LOOK_MS, undefined, { signal: closing });
      const status = (await readOutcome(core.bus, id))?.status;
      if (status !== 'running' && status !== 'queued') return;
    }
    this.#runs += 1;
    await runTask(this.#hosting, loop, { id }).finally(() => {
      this.#runs -= 1;
    });
  }
}
