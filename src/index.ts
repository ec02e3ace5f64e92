/** The library. All that is listed here is kept working in later releases. */
export type { AssistantMessage, ChatRequest } from './protocol/chat.ts';
export type { Envelope } from './protocol/envelope.ts';
export { RefusedError, UsageError } from './protocol/errors.ts';
export type { Outcome, Question, Status, Verdict } from './protocol/outcome.ts';
export type { Memory } from './protocol/steps.ts';
export type { Usage } from './protocol/usage.ts';
export type {
  AnswerOptions,
  Comparison,
  DeadLetter,
  Divergence,
  EvalCase,
  EvalOptions,
  EvalReport,
  ForkOptions,
  Inspection,
  ListOptions,
  Loop,
  ModelFunction,
  Replay,
  Resent,
  RunOptions,
  Runtime,
  RuntimeOptions,
  ServeOptions,
  Service,
  Stats,
  StatsOptions,
  StreamedText,
  TailOptions,
  TaskExport,
  TaskOptions,
  Tool,
  ToolContext,
} from './runtime/index.ts';
export {
  type BatchOptions,
  type CheckOptions,
  type CheckReport,
  type CostReport,
  check,
  defineLoop,
  defineRole,
  defineTool,
  init,
  type LoopInput,
  listTemplates,
  loadLoop,
  type NatsServer,
  type NatsServerOptions,
  openRuntime,
  type RoleInput,
  replay,
  startNatsServer,
} from './runtime/index.ts';
