/** Payloads that pass between the supervisor and the roles. */

import { z } from 'zod';
import { Finding } from './answers.ts';
import { Attachment } from './attachment.ts';
import { Answer, ForkGuard, Mocks } from './control.ts';
import { Definition, RoleSpec, Strategy } from './definition.ts';
import { CheckEvidence } from './evidence.ts';
import { Amend } from './fork.ts';
import { CheckResult, Question, RoleAnswer, Status } from './outcome.ts';
import { Observation, ToolResult } from './steps.ts';
import { StoredOptions } from './task-options.ts';
import { Budget, Usage } from './usage.ts';

/** What sets off a reflection. */
export const Trigger = z.enum([
  'model_error',
  'model_timeout',
  'model_unavailable',
  'model_refused',
  'no_credit',
  'context_overflow',
  'definition_mismatch',
  'role_error',
  'agent_fault',
  'crashes',
  'unknown_outcome',
  'tool_errors',
  'tool_timeout',
  'invalid_answer',
  'illegal_move',
  'stuck',
  'need_reflection',
  'low_confidence',
  'step_limit',
  'role_timeout',
  'task_timeout',
  'budget',
  'checkpoint',
  'handoff_failed',
  'merge_conflict',
  'feedback',
  'no_convergence',
  'task_end',
  'child_failed',
]);
export type Trigger = z.infer<typeof Trigger>;

/** What a role is told beside its goal and the task's input. Each kind of role gets only its own part. */
export const Context = z.object({
  /** The task's goal, when the assignment has a narrower one. */
  task_goal: z.string().optional(),
  thread: z.array(z.object({ goal: z.string(), output: z.unknown() })).optional(),
  /** Earlier stages' answers; in a debate, the others' positions. */
  answers: z.array(RoleAnswer).optional(),
  item: z.unknown().optional(),
  /** The signals that have ended a wait: the latest of each name. */
  signals: z.array(z.object({ name: z.string(), input: z.unknown() })).optional(),
  /** The last rounds, oldest first: its own answer and what was found. */
  rounds: z
    .array(z.object({ round: z.number(), answer: z.unknown().optional(), findings: z.array(Finding) }))
    .optional(),
  earlier_rounds: z.string().optional(),
  handover: z.object({ from: z.string(), context: z.unknown() }).optional(),
  /** From the supervisor or the user. */
  instructions: z.array(z.string()).optional(),
  /** Validator: the answer under review. */
  output: z.unknown().optional(),
  /** Validator: some role may have fetched pages. */
  cites_sources: z.literal(true).optional(),
  /** Memory role: how the task ended. */
  ending: z.object({ status: Status, reason: z.string().nullable() }).optional(),
  /** Orchestrator: where the task stands, and what it decided before. */
  state: z.string().optional(),
  decisions: z.array(z.string()).optional(),
  /** What an orchestrator may dispatch now, or to whom an executor may hand off. */
  moves: z.array(z.object({ name: z.string(), description: z.string() })).optional(),
  /** Analyst: what went wrong, and what it may advise. */
  incident: z
    .object({
      trigger: Trigger,
      evidence: z.string(),
      assignment_id: z.string().optional(),
      strategies: z.array(Strategy),
      roles: z.array(z.string()),
    })
    .optional(),
});
export type Context = z.infer<typeof Context>;

export const Assignment = z.object({
  goal: z.string(),
  input: z.unknown(),
  attachments: z.array(Attachment).optional(),
  context: Context,
  role: RoleSpec,
  budget: Budget,
  max_retries: z.number(),
  tool_timeout: z.number(),
  checkpoint_every: z.number().optional(),
  /** The files to start from, and those that the task started with. */
  tree: z.string().optional(),
  base_tree: z.string().optional(),
  /** Whether the loop has long-term memory. */
  recall: z.literal(true).optional(),
  /** In place of the scope that the worker's loop file gives. */
  memory_scope: z.string().optional(),
  ...StoredOptions.pick({ priority: true, task_context: true, task_scope: true }).shape,
  breaks: z.array(z.string()).optional(),
  mocks: Mocks.optional(),
  guard: ForkGuard.optional(),
  /** Which of `loop.attempts` it belongs to. Entries and transitions name theirs too. */
  attempt: z.number().optional(),
});
export type Assignment = z.infer<typeof Assignment>;

/** Rides on every message from a role: what it has spent since its last one, and its files now. */
export const Report = z.object({
  usage: Usage.partial().optional(),
  steps: z.number().nonnegative().optional(),
  duration_ms: z.number().nonnegative().optional(),
  tree: z.string().optional(),
  /** From a coding agent that has been stopped: how its files differ from the task's first. */
  changed_files: z.array(z.string()).optional(),
});
export type Report = z.infer<typeof Report>;

const Handoff = z.object({ next_agent_id: z.string(), handover_context: z.unknown() });
export type Handoff = z.infer<typeof Handoff>;

export const Result = Report.extend({
  output: z.unknown().optional(),
  error: z.unknown().optional(),
  checks: z.array(CheckResult).optional(),
  check_evidence: z.array(CheckEvidence).optional(),
  handoff: Handoff.optional(),
}).refine(
  (result) => result.output !== undefined || (result.error ?? result.handoff) !== undefined,
  'a result needs `output` or `error`',
);
export type Result = z.infer<typeof Result>;

/** A proposed write to the blackboard. */
export const Note = Report.extend({
  key: z.string().min(1),
  value: z.unknown(),
  /** The version that the writer read; 0 if it found nothing. */
  version: z.number().optional(),
  append: z.boolean().optional(),
  private: z.boolean().optional(),
  /** The writer waits to hear how it went. */
  awaited: z.literal(true).optional(),
});
export type Note = z.infer<typeof Note>;

/** A write that the supervisor applied. With `append`, `value` is the one item added. */
export const Entry = z.object({
  key: z.string(),
  value: z.unknown(),
  version: z.number(),
  by: z.string(),
  append: z.boolean().optional(),
  /** The role to which it is private. */
  owner: z.string().optional(),
  attempt: z.number().optional(),
});
export type Entry = z.infer<typeof Entry>;

/** A role needs a person, and waits until all of these are answered. */
export const Wait = Report.extend({
  questions: z.array(Question),
  /** In a fork: its one question is about a call that the original may have made, and for which a result may be on record. */
  repeat: z.object({ approved: z.boolean() }).optional(),
});
export type Wait = z.infer<typeof Wait>;

/** A role cannot go on, and waits for the supervisor. */
export const Trouble = Report.extend({
  trigger: Trigger,
  evidence: z.string(),
  /** Whether it learnt anything new since it last reported trouble. */
  progressed: z.boolean(),
  /** How many times in a row this step has failed. */
  attempts: z.number().optional(),
  retry_after_ms: z.number().optional(),
  /** As in the `failure` that it reports. */
  never_answered: z.literal(true).optional(),
  definition: Definition.optional(),
});
export type Trouble = z.infer<typeof Trouble>;

/** Wakes a waiting role. */
export const Resume = z.object({
  budget: Budget,
  /** By question id. */
  answers: z.record(z.string(), Answer).optional(),
  /** How its note went, or in a fork, the recorded result of its call. */
  result: ToolResult.extend(Observation.pick({ reused: true, tree: true }).shape).optional(),
  amend: Amend.optional(),
  /** Drop the failed steps from working memory. */
  forget: z.literal(true).optional(),
  /** A person retried the task, so earlier failures no longer count. */
  retried: z.literal(true).optional(),
  /** A person allowed the task to take the definition of whichever worker gets this. */
  may_adopt: z.literal(true).optional(),
  instruction: z.string().optional(),
  model: z.string().optional(),
  breaks: z.array(z.string()).optional(),
});
export type Resume = z.infer<typeof Resume>;

/** `key` is the idempotency key without the task's id, so that it holds in a fork too. */
const SentMessage = z.object({ id: z.string(), key: z.string(), version: z.number() });

/**
 * Undoes the revocation of an assignment that was at work when its task failed. It carries the last message that the
 * assignment was sent, which the revocation may have overtaken.
 */
export const Reopen = z.discriminatedUnion('type', [
  SentMessage.extend({ type: z.literal('assignment'), payload: Assignment }),
  SentMessage.extend({ type: z.literal('resume'), payload: Resume }),
]);
export type Reopen = z.infer<typeof Reopen>;

/** What an external tool returned to a worker that had been fenced off meanwhile. */
export const LateToolResult = z.object({ question: z.string(), observation: Observation });

/** What is done about an incident. */
export const Decision = z.object({
  strategy: Strategy,
  root_cause: z.string().optional(),
  instruction: z.string().optional(),
  subtasks: z.array(z.string()).optional(),
  role: z.string().optional(),
  model: z.string().optional(),
  delay_ms: z.number().optional(),
  /** The delay is a wait for an endpoint that is down. */
  outage: z.literal(true).optional(),
  /** What becomes of a task that no worker fits: a person is asked, or it takes the worker's definition. */
  mismatch: z.enum(['ask', 'adopt']).optional(),
});
export type Decision = z.infer<typeof Decision>;

export const Reflection = Decision.extend({
  trigger: Trigger,
  decided_by: z.enum(['rules', 'analyst', 'human']),
  evidence: z.string(),
});
export type Reflection = z.infer<typeof Reflection>;

/** A move in the statechart. One with `refused` was asked for, and did not happen. */
export const Transition = z.object({
  from: z.string().nullable(),
  to: z.string(),
  event: z.string(),
  round: z.number(),
  reason: z.string().optional(),
  refused: z.literal(true).optional(),
  attempt: z.number().optional(),
});

/** The task's files after a stage's changes were brought together. */
export const Merge = z.object({
  tree: z.string(),
  changed_files: z.array(z.string()),
  /** The assignments whose changes were left out. */
  conflicts: z.array(z.object({ assignment_id: z.string(), paths: z.array(z.string()) })),
});
