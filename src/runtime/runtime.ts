/** The runtime as its users see it. Its methods mirror the commands. */

import type { Logger } from 'pino';
import type { Attachment } from '../protocol/attachment.ts';
import type { Limits } from '../protocol/definition.ts';
import type { Envelope } from '../protocol/envelope.ts';
import type { Outcome, Status } from '../protocol/outcome.ts';
import type { Memory } from '../protocol/steps.ts';
import type { BatchOptions, JsonLines } from './client/batch.ts';
import type { BranchOptions } from './client/branch.ts';
import type { WaysOn } from './client/carry-on.ts';
import type { CodeLoop, CodeOptions } from './client/code/code-loop.ts';
import type { Controls } from './client/control.ts';
import type { DeadLetter, Resent } from './client/dead-letters.ts';
import type { Erased, EraseOptions } from './client/erase/erase.ts';
import type { DiffOptions } from './client/files.ts';
import type { RunOptions } from './client/run.ts';
import type { TaskOptions, WithInput } from './client/submission.ts';
import type { TypedOutcome } from './client/typed-outcome.ts';
import type { Verification } from './client/verify.ts';
import type { Loop, TypedLoop } from './config/loop.ts';
import type { ChatExample, ChatExportOptions } from './debug/chat-export.ts';
import type { Comparison } from './debug/compare.ts';
import type { EvalCase } from './debug/eval/cases.ts';
import type { EvalOptions, EvalReport } from './debug/eval/eval.ts';
import type { TaskExport } from './debug/export.ts';
import type { ForkOptions } from './debug/fork.ts';
import type { Inspection } from './debug/inspect.ts';
import type { Replay, ReplaySource } from './debug/replay.ts';
import type { MemoryOptions, MemoryStore } from './effects/memory/memory.ts';
import type { ServeOptions, Service } from './host/services.ts';
import type { CostReport } from './queries/cost.ts';
import type { TaskEvents } from './queries/events.ts';
import type { ListOptions } from './queries/list.ts';
import type { LiveList } from './queries/live-list.ts';
import type { Stats, StatsOptions } from './queries/stats/stats.ts';
import type { ServiceStatus } from './queries/status.ts';
import type { TailOptions } from './queries/tail.ts';
import type { MessageLocation, Watch, WatchOptions } from './queries/watch.ts';

/** The key of the methods that make the front ends' live views cheap. They are no part of the library. */
export const unreleased = Symbol('unreleased');

/** A wrong call rejects with a `UsageError`; one that cannot be carried out, with a `RefusedError`. */
export interface Runtime extends Controls {
  /** Hosts the loop's roles for one task, until it ends or nothing can proceed without an answer. */
  run<Input = unknown, Output = unknown>(
    loop: TypedLoop<Input, Output>,
    options?: WithInput<RunOptions, NoInfer<Input>>,
  ): Promise<TypedOutcome<Output>>;
  /** The loop that `code` runs in a git repository. It has tried the checks, and told `notify` what it found. */
  codeLoop(options?: CodeOptions): Promise<CodeLoop>;
  /** Hosts roles for all the loop's tasks. Resolves once they take work. */
  serve(loop: Loop, options?: ServeOptions): Promise<Service>;
  /** Queues a task for whoever serves the loop. With `wait`, resolves as `wait` does. */
  submit<Input = unknown>(
    loop: TypedLoop<Input>,
    options?: WithInput<TaskOptions, NoInfer<Input>> & { wait?: boolean },
  ): Promise<Outcome>;
  /** Queues many tasks, and gives their outcomes in order. If a line is wrong or an id is taken, none is queued. */
  submitBatch(loop: Loop, tasks: JsonLines | TaskOptions[], options?: BatchOptions): Promise<Outcome[]>;
  /** Whether some process takes the new tasks of the loop with this name. */
  isServed(loopName: string): Promise<boolean>;
  /** The workers that answer a roll call, and the mail that waits for each role. It takes a second or two. */
  status(options?: { loop?: string }): Promise<ServiceStatus>;
  /** Resolves when the task has ended, or waits for an answer. */
  wait(id: string, options?: { signal?: AbortSignal }): Promise<Outcome>;

  show(id: string): Promise<Outcome>;
  /** The task as it stood at one of its messages. */
  show(id: string, options: { at: string }): Promise<Inspection>;
  /** What the task has spent, by role, model and round, and where that looks wasteful. */
  cost(id: string): Promise<CostReport>;
  /** An attachment of the task, or an image from one of its tools, by the hash that its message gives. */
  attachment(id: string, hash: string): Promise<Attachment & { data: Buffer }>;
  /** Newest first. */
  list(options?: ListOptions): Promise<Outcome[]>;
  /** A task's messages from its start, then live. Without an id, all tasks' from now. */
  tail(id?: string, options?: TailOptions): AsyncIterable<Envelope>;

  /** Runs a new task that shares this one's past up to a message, and goes on under `loop`. Resolves as `run` does. */
  fork(loop: Loop, id: string, options: ForkOptions): Promise<Outcome>;
  /** The task's whole record, as plain JSON. */
  export(id: string): Promise<TaskExport>;
  /** Finished assignments as conversations for fine-tuning: of one task, or of those that `list` would give. */
  exportChat(options?: ChatExportOptions): AsyncIterable<ChatExample>;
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

  /** Runs the loop's checks again on a clean copy of the task's result, with no model. */
  verify(loop: Loop, id: string, options?: { signal?: AbortSignal }): Promise<Verification>;
  /** The task's changes, as a patch that `git apply` takes. */
  diff(id: string, options?: DiffOptions): Promise<Buffer>;
  /** Brings them into the workspace, or the folder `to`: three-way, and all or nothing. Gives the changed paths. */
  apply(id: string, options?: { to?: string }): Promise<string[]>;
  /** Commits them to a new branch, on the commit that the task started from. The outcome has no `branch` if nothing changed. */
  branch(id: string, options?: BranchOptions): Promise<Outcome>;
  /** Deletes the tasks that ended longer ago than a duration, and gives their ids. */
  prune(options: { olderThan: string }): Promise<string[]>;

  /** Cancels tasks, and removes their text, files, mail and memories. `compact` then takes the bytes off the disk. */
  erase(which: string | EraseOptions): Promise<Erased>;
  memory: Pick<MemoryStore, 'add' | 'search' | 'list' | 'forget'> & {
    /** Adds each line's `{text, kind?, source?, confidence?}`: all of them, or none. */
    import(source: JsonLines, options?: MemoryOptions): Promise<Memory[]>;
    /** Adds a text, Markdown or PDF file in chunks, in place of those from an earlier version of it. */
    addFile(path: string, options?: MemoryOptions): Promise<Memory[]>;
  };
  /** Stops serving, lets memory roles finish, and closes the bus. */
  close(): Promise<void>;

  /** @internal */
  [unreleased]: {
    watch(id: string, options: WatchOptions): Promise<Watch>;
    /** Each call gives a list with a cache of its own. */
    liveList(): Promise<LiveList>;
    waysOn(id: string): Promise<WaysOn>;
    raiseLimit(id: string, key: keyof Limits, value: number): Promise<void>;
    /** Reads one message without reading its task. */
    message(task: string, id: string, location: MessageLocation): Promise<Envelope>;
    status(id: string): Promise<Status | undefined>;
    events(id: string, signal: AbortSignal): Promise<TaskEvents>;
    /** As the journal has it. Unlike `show`, it spends no time on finding out why a task is idle. */
    outcome(id: string): Promise<Outcome>;
    /** Hears each message that this process journals, until the function that it gives is called. */
    observe(observer: (message: Envelope) => void): () => void;
    /** Resolves once the bus has answered. */
    ping(): Promise<void>;
    log: Logger;
    /** Whether every mailbox of the loop has a consumer, be it a `serve` or another task's `run`. */
    hostsAllRoles(loop: Loop): Promise<boolean>;
    /** Rejects now with what `branch` would reject with once the task has run. */
    checkBranch(loop: Loop, task: { id: string; fromTask?: string }, options: BranchOptions): Promise<void>;
    /** Rejects if the loop runs commands and the sandbox does not work. */
    requireSandbox(loop: Loop): Promise<void>;
  };
}
