/** Payloads of what happens inside one assignment. They are journaled, and never mailed. */

import { z } from 'zod';
import { MemoryKind } from './answers.ts';
import { AssistantMessage, RequestSetup } from './chat.ts';
import { Definition } from './definition.ts';
import { GuardedChange } from './evidence.ts';
import { Image } from './image.ts';
import { RecordedReply } from './message.ts';
import { Usage } from './usage.ts';

export const Effect = z.enum(['read', 'idempotent', 'external']);
export type Effect = z.infer<typeof Effect>;

/** One tool call. Its identity is its step and position, never the provider's id. */
export const Call = z.object({
  tool: z.string(),
  /** Normalised: what an approver sees is what runs. */
  args: z.unknown(),
  /** Why it cannot run: an unknown tool, or bad arguments. The model gets this as the observation. */
  error: z.string().optional(),
  effect: Effect.optional(),
  needs_approval: z.literal(true).optional(),
  polls: z.literal(true).optional(),
  /** Set once the tool has changed under the call: how often it has, and the hash of the tool as last checked. */
  revision: z.object({ count: z.number(), tool: z.string() }).optional(),
});
export type Call = z.infer<typeof Call>;

const Spent = { usage: Usage.partial().optional(), duration_ms: z.number() };

const Turn = z.object({
  thought: z.string(),
  /** The reply as a Chat Completions message, whatever the API. Absent for a function or a command. */
  raw: AssistantMessage.optional(),
  /** The whole reply, with the provider's own items, when the API is not `chat`. */
  reply: RecordedReply.optional(),
  /** The model's alias. */
  model: z.string().optional(),
  /** Present at the first step, and when it differs from the step before. */
  setup: RequestSetup.optional(),
  /** The hash of the built-in prompt text that the role was shown. */
  prompts: z.string().optional(),
  /** The files after a function or a command changed them. */
  tree: z.string().optional(),
  ...Spent,
});

export const Action = z.discriminatedUnion('action', [
  Turn.extend({ action: z.literal('call_tool'), calls: z.array(Call) }),
  Turn.extend({ action: z.literal('final_answer'), answer: z.unknown(), confidence: z.number().optional() }),
  Turn.extend({ action: z.literal('need_reflection'), reason: z.string() }),
  Turn.extend({ action: z.literal('handoff'), next_agent_id: z.string(), handover_context: z.unknown() }),
  /** A reply that is none of these. The model is told the problem and asked again. */
  Turn.extend({ action: z.literal('invalid'), problem: z.string() }),
]);
export type Action = z.infer<typeof Action>;

/** What a model is shown of a call. */
export const ToolResult = z.object({
  status: z.enum(['success', 'partial', 'error']),
  data: z.unknown(),
  error_message: z.string().nullable(),
  images: z.array(Image).optional(),
});
export type ToolResult = z.infer<typeof ToolResult>;

export const succeeded = (data: unknown): ToolResult => ({ status: 'success', data, error_message: null });

export const failed = (message: string, data: unknown = null): ToolResult => ({
  status: 'error',
  data,
  error_message: message,
});

/** The result alone, out of an observation. */
export const resultIn = ({ status, data, error_message, images }: ToolResult): ToolResult => ({
  status,
  data,
  error_message,
  ...(images && { images }),
});

export const Observation = ToolResult.extend({
  tool: z.string(),
  /** The call's position in its action. */
  call: z.number(),
  duration_ms: z.number(),
  /** The files after the call, if it changed them. */
  tree: z.string().optional(),
  cached: z.literal(true).optional(),
  timed_out: z.literal(true).optional(),
  /** The tool did not give this result: a mock did, or the original of this fork, or the person who forked it. */
  mocked: z.literal(true).optional(),
  reused: z.literal(true).optional(),
  pinned: z.literal(true).optional(),
});
export type Observation = z.infer<typeof Observation>;

/** A model call, function or command that gave no reply. */
export const Failure = z.object({
  kind: z.enum([
    /** A passing fault: a rate limit, an outage, a broken stream. */
    'transient',
    'timeout',
    /** This model cannot be had: a wrong name or key, or a request that it will never accept. */
    'unavailable',
    'no_credit',
    'refused',
    /** The endpoint says that the request is too long. */
    'overflow',
    /** The request cannot be made short enough. */
    'too_large',
    /** The task needs a tool, check or model that this process's loop file does not have. */
    'mismatch',
    /** A function threw, or a command exited with an error. */
    'error',
    /** A command that can reach the network died midway. */
    'unknown_outcome',
    /** A coding agent hung, flooded its output or broke the protocol. */
    'agent_fault',
  ]),
  reason: z.string(),
  retry_after_ms: z.number().optional(),
  /** For `overflow`: the estimate that the next request must stay under. */
  window: z.number().optional(),
  /** Present when a request was sent, and it differs from that of the step before. */
  setup: RequestSetup.optional(),
  prompts: z.string().optional(),
  model: z.string().optional(),
  /** Under `run`, from an endpoint that has not yet answered in this task: probably a wrong address, not an outage. */
  never_answered: z.literal(true).optional(),
  /** For `mismatch`: the definition that the worker has. */
  definition: Definition.optional(),
  ...Spent,
});
export type Failure = z.infer<typeof Failure>;

/** A compaction of working memory. */
export const Summary = z.object({
  /** How many of the oldest turns it replaces. */
  turns: z.number(),
  /** Covers the previous summary too. */
  text: z.string(),
  /** From now on each tool result is shown cut to this many characters. */
  clip: z.number().optional(),
  model: z.string().optional(),
  ...Spent,
});
export type Summary = z.infer<typeof Summary>;

export const Memory = z.object({
  id: z.string(),
  text: z.string(),
  kind: MemoryKind,
  /** The task that taught it, or whatever the user gave. */
  source: z.string().nullable(),
  confidence: z.number(),
});
export type Memory = z.infer<typeof Memory>;

/** What the runtime looks up for a role before its first step. */
export const Evidence = z.object({
  memories: z.array(Memory).optional(),
  diff: z.string().optional(),
  changed_files: z.array(z.string()).optional(),
  /** The pages that `fetch_url` has fetched in this task. */
  fetched_urls: z.array(z.string()).optional(),
  /** Changed files that are tests, or that define the commands which check the work. */
  sensitive_files: z.array(z.string()).optional(),
  /** Under a guard, where `setup` would run them: the task's changes to install scripts. */
  install_changes: GuardedChange.optional(),
  /** The task's journals in brief. */
  digest: z.string().optional(),
});
export type Evidence = z.infer<typeof Evidence>;
