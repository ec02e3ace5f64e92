/** The runtime as its users see it. Its methods mirror the commands. */

import type { Logger } from 'pino';
import type { Envelope } from '../protocol/envelope.ts';
import type { Outcome, Status } from '../protocol/outcome.ts';
import type { DeadLetter, Resent } from './dead-letters.ts';
import type { Comparison } from './debug/compare.ts';
import type { TaskExport } from './debug/export.ts';
import type { Inspection } from './debug/inspect.ts';
import type { ReplaySource } from './debug/offline.ts';
import type { Replay } from './debug/replay.ts';
import type { EvalCase } from './eval/cases.ts';
import type { EvalReport } from './eval/eval.ts';
import type { Loop } from './loop/loop.ts';
import type { MemoryStore } from './memory/memory.ts';
import type { Stats } from './stats/stats.ts';

export interface RuntimeOptions {
  /** The data folder. By default `LOOP_DATA`, else `.loopwright`. */
  data?: string;
  /** A NATS server's URL. By default `NATS_URL`; without either, the local bus. */
  nats?: string;
  /** False runs commands and checks unconfined. */
  sandbox?: boolean;
  /** By default, JSON lines on standard error at the level `LOG_LEVEL`, or `warn`. */
  log?: Logger;
  /** Hears what a person should know as it happens, such as the progress of a download. */
  notify?(text: string): void;
  /** Read in place of `process.env`. */
  env?: Record<string, string | undefined>;
}

export interface TaskOptions {
  /** By default the loop's `task`. */
  goal?: string;
  input?: unknown;
  /** With the id of an existing task, that task is meant. */
  id?: string;
  thread?: string;
  /** `step`, `reflection`, `tool:NAME`, `role:NAME` or `state:NAME`. */
  breaks?: string[];
  /** By tool, what every call to it returns. The tool does not run, and needs no approval. */
  mocks?: Record<string, unknown>;
}

export interface RunOptions extends TaskOptions {
  /** Hears the model's text as it is streamed. */
  onText?(text: StreamedText): void;
}

export interface ForkOptions extends Pick<RunOptions, 'id' | 'breaks' | 'mocks' | 'onText'> {
  /** The id of the last message that the fork shares with its original. */
  at: string;
  /** Replaces the data of the observation at `at`. */
  result?: unknown;
}

export interface StreamedText {
  task_id: string;
  assignment_id: string;
  role: string;
  step: number;
  text: string;
}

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

export interface TailOptions {
  role?: string;
  type?: string;
  /** False ends at the last message stored. Otherwise one task's messages end with its outcome. */
  follow?: boolean;
  signal?: AbortSignal;
  onText?(text: StreamedText): void;
}

export interface ListOptions {
  status?: Status;
  loop?: string;
  /** A duration, such as `1d`. */
  since?: string;
  limit?: number;
  /** The id of the last task of the page before. */
  after?: string;
}

export type StatsOptions = Pick<ListOptions, 'loop' | 'since'>;

export interface EvalOptions {
  /** The file of an earlier run's results to compare with, and the file in which to keep this run's. */
  baseline?: string;
  save?: string;
  /** How many cases run at once. By default 4. */
  concurrency?: number;
  /** Cancels the cases that are running, and rejects. */
  signal?: AbortSignal;
}

/** One of `approve`, `reject` and `text`. Beside one of the first two, `text` is a remark. */
export interface AnswerOptions {
  /** May be left out while exactly one question is open. */
  question?: string;
  approve?: boolean;
  reject?: boolean;
  text?: string;
  by?: string;
}

/** A wrong call rejects with a `UsageError`; one that cannot be carried out, with a `RefusedError`. */
export interface Runtime {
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

  answer(id: string, answer: AnswerOptions): Promise<Outcome>;
  /** Lets a task at a breakpoint take one step, or go on to its next breakpoint. */
  step(id: string): Promise<Outcome>;
  continue(id: string): Promise<Outcome>;
  feedback(id: string, text: string, options?: { by?: string }): Promise<Outcome>;
  cancel(id: string, options?: { by?: string }): Promise<Outcome>;
  /** Carries a failed task on from the step that failed. `run` or `serve` then does its work. */
  retry(id: string, options?: { by?: string }): Promise<Outcome>;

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
