/** The runtime as its users see it. Its methods mirror the commands. */

import type { Envelope } from '../protocol/envelope.ts';
import type { Outcome } from '../protocol/outcome.ts';
import type { Controls } from './client/control.ts';
import type { DeadLetter, Resent } from './client/dead-letters.ts';
import type { RunOptions } from './client/run.ts';
import type { TaskOptions } from './client/submission.ts';
import type { Loop } from './config/loop.ts';
import type { Comparison } from './debug/compare.ts';
import type { EvalCase } from './debug/eval/cases.ts';
import type { EvalOptions, EvalReport } from './debug/eval/eval.ts';
import type { TaskExport } from './debug/export.ts';
import type { ForkOptions } from './debug/fork.ts';
import type { Inspection } from './debug/inspect.ts';
import type { ReplaySource } from './debug/offline.ts';
import type { Replay } from './debug/replay.ts';
import type { MemoryStore } from './effects/memory/memory.ts';
import type { ServeOptions, Service } from './host/hosting.ts';
import type { ListOptions } from './queries/list.ts';
import type { Stats, StatsOptions } from './queries/stats/stats.ts';
import type { TailOptions } from './queries/tail.ts';

/** A wrong call rejects with a `UsageError`; one that cannot be carried out, with a `RefusedError`. */
export interface Runtime extends Controls {
  /** Hosts the loop's roles for one task, until it ends or nothing can proceed without an answer. */
  run(loop: Loop, options?: RunOptions): Promise<Outcome>;
  /** Hosts roles for all the loop's tasks. Resolves once they take work. */
  serve(loop: Loop, options?: ServeOptions): Promise<Service>;
  /** Queues a task for whoever serves the loop. With `wait`, resolves as `wait` does. */
  submit(loop: Loop, options?: TaskOptions & { wait?: boolean }): Promise<Outcome>;
  /** Resolves when the task has ended, or waits for an answer. */
  wait(id: string, options?: { signal?: AbortSignal }): Promise<Outcome>;

  show(id: string): Promise<Outcome>;
  /** The task as it stood at one of its messages. */
  show(id: string, options: { at: string }): Promise<Inspection>;
  /** Newest first. */
  list(options?: ListOptions): Promise<Outcome[]>;
  /** A task's messages from its start, then live. Without an id, all tasks' from now. */
  tail(id?: string, options?: TailOptions): AsyncIterable<Envelope>;

  /** Runs a new task that shares this one's past up to a message, and goes on under `loop`. Resolves as `run` does. */
  fork(loop: Loop, id: string, options: ForkOptions): Promise<Outcome>;
  /** The task's whole record, as plain JSON. */
  export(id: string): Promise<TaskExport>;
  /** Runs a record again with no model call and no effect, and names the first thing that `loop` would do differently. */
  replay(loop: Loop, source: string | ReplaySource): Promise<Replay>;
  /** Where two tasks part, and their outcomes. */
  compare(a: string, b: string): Promise<Comparison>;

  /** The messages that could not be read or used, oldest first. */
  dead(): Promise<DeadLetter[]>;
  /** Puts the dead letter with this id back in its mailbox, or without one, all that can be. */
  resend(id?: string): Promise<Resent>;

  /** Figures across tasks. */
  stats(options?: StatsOptions): Promise<Stats>;
  /** Runs each case as `run` would. `cases` is a list, or the path of a JSON Lines or YAML file. */
  eval(loop: Loop, cases: string | EvalCase[], options?: EvalOptions): Promise<EvalReport>;

  /** The task's changes, as a patch that `git apply` takes. */
  diff(id: string, options?: { binary?: boolean }): Promise<Buffer>;
  /** Brings them into the workspace, or the folder `to`: three-way, and all or nothing. Gives the changed paths. */
  apply(id: string, options?: { to?: string }): Promise<string[]>;
  /** Deletes the tasks that ended longer ago than a duration, and gives their ids. */
  prune(options: { olderThan: string }): Promise<string[]>;

  memory: Pick<MemoryStore, 'add' | 'search' | 'list' | 'forget'>;
  /** Stops serving, lets memory roles finish, and closes the bus. */
  close(): Promise<void>;
}
