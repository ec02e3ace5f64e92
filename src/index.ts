/** The library. All that is listed here is kept working in later releases. */
export type { AssistantMessage, ChatRequest } from './protocol/chat.ts';
export type { Envelope } from './protocol/envelope.ts';
export { RefusedError, UsageError } from './protocol/errors.ts';
export type { Outcome, Question, Status, Verdict } from './protocol/outcome.ts';
export type { Memory } from './protocol/steps.ts';
export type { Usage } from './protocol/usage.ts';
export type { DeadLetter, Resent } from './runtime/dead-letters.ts';
export type { Comparison } from './runtime/debug/compare.ts';
export type { TaskExport } from './runtime/debug/export.ts';
export type { Inspection } from './runtime/debug/inspect.ts';
export { replay } from './runtime/debug/offline.ts';
export type { Divergence, Replay } from './runtime/debug/replay.ts';
export type { EvalCase } from './runtime/eval/cases.ts';
export type { EvalReport } from './runtime/eval/eval.ts';
export { defineLoop, defineRole, defineTool, type LoopInput, type RoleInput } from './runtime/loop/define.ts';
export { loadLoop } from './runtime/loop/load.ts';
export type { Loop, ModelFunction } from './runtime/loop/loop.ts';
export { openRuntime } from './runtime/open.ts';
export type {
  AnswerOptions,
  EvalOptions,
  ForkOptions,
  ListOptions,
  RunOptions,
  Runtime,
  RuntimeOptions,
  ServeOptions,
  Service,
  StatsOptions,
  StreamedText,
  TailOptions,
  TaskOptions,
} from './runtime/runtime.ts';
export type { Stats } from './runtime/stats/stats.ts';
export type { Tool, ToolContext } from './runtime/tools/tool.ts';
