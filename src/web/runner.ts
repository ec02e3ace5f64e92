/** Forks tasks, and runs those that the page sets going, when it has their loop file and nobody else serves them. */
import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import type { Logger } from 'pino';
import { RefusedError } from '../protocol/errors.ts';
import type { Outcome } from '../protocol/outcome.ts';
import { messageOf } from '../protocol/text.ts';
import { type ForkOptions, type LiveList, type Loop, type Runtime, unreleased } from '../runtime/index.ts';
import type { TaskHeader } from './api.ts';

const POLL_MS = 500;

/** What the routes work with. */
export interface Backend {
  runtime: Runtime;
  list: LiveList;
  runner: TaskRunner;
  /** The name on record for answers and cancellations. */
  by: string | undefined;
  busFlags: string[];
}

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

export class TaskRunner {
  readonly #runtime: Runtime;
  readonly #log: Logger;
  readonly #closing = new AbortController();
  readonly #source: LoopSource | undefined;
  readonly #problems = new Map<string, string>();
  #runs = 0;

  constructor(runtime: Runtime, log: Logger, source: LoopSource | undefined) {
    this.#runtime = runtime;
    this.#log = log;
    this.#source = source && { ...source };
  }

  hostingOf({ task_id, loop }: Outcome): Pick<TaskHeader, 'hosted' | 'file' | 'problem'> {
    const source = this.#sourceOf(loop);
    return { hosted: source !== undefined, file: source?.loop.file, problem: this.#problems.get(task_id) };
  }

  async fork({ task_id, loop: name }: Outcome, options: ForkOptions): Promise<Outcome> {
    const source = this.#sourceOf(name);
    if (!source) throw new RefusedError(`Forking needs the loop file of "${name}". Run: loopwright ui FILE`);
    const loop = await source.reload?.();
    // A hosted loop keeps its tools open, so one that has not changed is used again.
    if (loop && !isDeepStrictEqual(settingsOf(loop), settingsOf(source.loop))) source.loop = loop;
    return this.#runtime.fork(source.loop, task_id, { ...options, run: false });
  }

  /** Returns at once. What goes wrong later is shown on the task's page. */
  resumeTask({ task_id, loop }: Outcome): void {
    const source = this.#sourceOf(loop);
    if (!source) return;
    this.#problems.delete(task_id);
    this.#runWhenUnserved(source.loop, task_id).catch((error) => {
      if (this.#closing.signal.aborted) return;
      this.#problems.set(task_id, messageOf(error));
      this.#log.error({ task_id, problem: messageOf(error) }, 'the page could not run a task');
    });
  }

  /** The tasks that it is running stop when the runtime is closed. */
  close(): void {
    this.#closing.abort();
  }

  #sourceOf(name: string): LoopSource | undefined {
    return this.#source?.loop.definition.name === name ? this.#source : undefined;
  }

  /** Polls while other processes serve the loop, since they may stop, or be a `run` that hosts only its own task. */
  async #runWhenUnserved(loop: Loop, id: string): Promise<void> {
    while (this.#runs === 0 && (await this.#runtime[unreleased].hostsAllRoles(loop))) {
      await sleep(POLL_MS, undefined, { signal: this.#closing.signal });
      const status = await this.#runtime[unreleased].status(id);
      if (status !== 'running' && status !== 'queued') return;
    }
    this.#runs += 1;
    await this.#runtime.run(loop, { id }).finally(() => {
      this.#runs -= 1;
    });
  }
}
