/** The facade: all of the runtime that the command, the servers and the library may import. */
import { lazy } from './lazy.ts';

export type { BatchOptions } from './client/batch.ts';
export type { BranchOptions } from './client/branch.ts';
export type { ReachedLimit, WaysOn } from './client/carry-on.ts';
export type { CheckOptions, CheckReport } from './client/check.ts';
export type { CodeLoop, CodeOptions } from './client/code/code-loop.ts';
export type { AnswerOptions, SignalOptions } from './client/control.ts';
export type { DeadLetter, Resent } from './client/dead-letters.ts';
export type { Erased, EraseOptions } from './client/erase/erase.ts';
export type { NatsServer, NatsServerOptions } from './client/nats-server.ts';
export type { RunOptions } from './client/run.ts';
export { readMocks, type TaskOptions } from './client/submission.ts';
export type { Template } from './client/templates.ts';
export type { TypedOutcome } from './client/typed-outcome.ts';
export type { Verification } from './client/verify.ts';
export { checked, checkId, durationOf } from './common/arguments.ts';
export { LONGEST_TIMER_MS } from './common/clock.ts';
export { sha256 } from './common/hash.ts';
export { newTaskId } from './common/task-ids.ts';
export { defineLoop, defineRole, defineTool, type LoopInput, type RoleInput } from './config/define.ts';
export { checkLoop, descendantsOf, type Loop, type ModelFunction, type TypedLoop } from './config/loop.ts';
export type { Tool, ToolContext } from './config/tool.ts';
export type { RuntimeOptions } from './core/open.ts';
export type { ChatExample, ChatExportOptions } from './debug/chat-export.ts';
export type { Comparison } from './debug/compare.ts';
export type { EvalCase } from './debug/eval/cases.ts';
export type { CaseResult, EvalOptions, EvalReport, Totals } from './debug/eval/eval.ts';
export type { TaskExport } from './debug/export.ts';
export type { ForkOptions } from './debug/fork.ts';
export type { Inspection } from './debug/inspect.ts';
export type { Divergence, Replay } from './debug/replay.ts';
export type { AttachmentSource } from './effects/attachments/attach.ts';
export type { LoginOptions } from './effects/tools/mcp/oauth/login.ts';
export type { ServeOptions, Service } from './host/services.ts';
export { lazy } from './lazy.ts';
export { openRuntime, replay } from './open.ts';
export type { CostReport, Spending } from './queries/cost.ts';
export { type FlowState, flowStatesOf, roundCounter } from './queries/flow.ts';
export { gistOf } from './queries/gist.ts';
export type { ListOptions } from './queries/list.ts';
export type { LiveList, TaskPage, TaskSummary } from './queries/live-list.ts';
export type { Stats, StatsOptions } from './queries/stats/stats.ts';
export type { TaskStats } from './queries/stats/tally.ts';
export type { ServiceStatus } from './queries/status.ts';
export type { StreamedText, TailOptions } from './queries/tail.ts';
export type { MessageLocation } from './queries/watch.ts';
export { type Runtime, unreleased } from './runtime.ts';

/** Reads a loop file. Rejects with one `UsageError` that names each problem with its file and line. */
export const loadLoop = lazy(async () => (await import('./config/load.ts')).loadLoop);
/** Draws a loop's statechart, and says what this machine lacks to run it. It opens no data folder. */
export const check = lazy(async () => (await import('./client/check.ts')).check);
/** Signs a person in to one of the loop's MCP servers. Workers that run as this user then use and refresh the tokens. */
export const login = lazy(async () => (await import('./effects/tools/mcp/oauth/login.ts')).login);
export const listTemplates = lazy(async () => (await import('./client/templates.ts')).listTemplates);
/** Copies a template into the folder `to`, or the working folder. It overwrites nothing. */
export const init = lazy(async () => (await import('./client/templates.ts')).init);
/** Starts nats-server, with its store in the data folder. It runs until `stop`, or until this process exits. */
export const startNatsServer = lazy(async () => (await import('./client/nats-server.ts')).startNatsServer);

export const parseTaskRequest = lazy(async () => (await import('./config/json-lines.ts')).parseTaskRequest);
export const canCallModels = lazy(async () => (await import('./client/check.ts')).canCallModels);
export const copyDemo = lazy(async () => (await import('./client/templates.ts')).copyDemo);
export const sandboxProblem = lazy(async () => (await import('./effects/workspace/sandbox.ts')).sandboxProblem);

/** Takes what was erased, pruned or forgotten off the disk. No runtime may have the data folder open. */
export const compact = lazy(async () => (await import('./client/erase/compact.ts')).compact);
