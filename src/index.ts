/** The library. All that is listed here is kept working in later releases. */
export type { Attachment } from './protocol/attachment.ts';
export type { AssistantMessage, ChatRequest } from './protocol/chat.ts';
export type { Envelope } from './protocol/envelope.ts';
export { RefusedError, UsageError } from './protocol/errors.ts';
export type { Outcome, Question, Status, Verdict } from './protocol/outcome.ts';
export type { Memory } from './protocol/steps.ts';
export type { Priority, TaskLimits } from './protocol/task-options.ts';
export type { Usage } from './protocol/usage.ts';
export type {
  AnswerOptions,
  AttachmentSource,
  BatchOptions,
  BranchOptions,
  ChatExample,
  ChatExportOptions,
  CheckOptions,
  CheckReport,
  CodeLoop,
  CodeOptions,
  Comparison,
  CostReport,
  DeadLetter,
  Divergence,
  EvalCase,
  EvalOptions,
  EvalReport,
  ForkOptions,
  Inspection,
  ListOptions,
  LoginOptions,
  Loop,
  LoopInput,
  ModelFunction,
  NatsServer,
  NatsServerOptions,
  Replay,
  Resent,
  RoleInput,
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
  TypedLoop,
  TypedOutcome,
  Verification,
} from './runtime/index.ts';
export {
  check,
  defineLoop,
  defineRole,
  defineTool,
  init,
  listTemplates,
  loadLoop,
  login,
  openRuntime,
  replay,
  startNatsServer,
} from './runtime/index.ts';
