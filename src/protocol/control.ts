/** Payloads that come from users. */

import { z } from 'zod';
import { Attachment } from './attachment.ts';
import { BOUNDS } from './bounds.ts';
import { Definition, Limits } from './definition.ts';
import { ToolResult } from './steps.ts';
import { boundedJson, StoredOptions, SubmissionOptions } from './task-options.ts';
import { byteLength } from './text.ts';

const bounded = (what: string, bytes: number) =>
  z
    .string(`${what} must be text`)
    .refine((text) => text.trim() !== '', `${what} is empty`)
    .refine((text) => byteLength(text) <= bytes, `${what} is over the limit of ${bytes} bytes`);

const Input = boundedJson('the input', BOUNDS.inputBytes);

export const Breakpoint = z
  .string()
  .regex(
    /^(step|reflection|(tool|role|state):.+)$/,
    'a breakpoint is step, reflection, tool:NAME, role:NAME or state:NAME',
  );

/** By tool, the result that stands in for every call to it. */
export const Mocks = z.record(z.string(), ToolResult);
export type Mocks = z.infer<typeof Mocks>;

/** Set on a fork's assignments: what acts outside the task, beside the calls whose effect says so. */
export const ForkGuard = z.object({
  /** Users' tools that took the name of a built-in one. */
  tools: z.array(z.string()),
  /** Roles whose command can reach the network, or write outside the task's files. */
  roles: z.array(z.string()),
});
export type ForkGuard = z.infer<typeof ForkGuard>;

/** A new task, as it is published to `loop.submit.<loop>`. */
export const Submission = z.object({
  goal: bounded('the goal', BOUNDS.goalBytes),
  input: Input.optional(),
  id: bounded('the id', BOUNDS.idBytes).optional(),
  thread: bounded('the thread', BOUNDS.idBytes).optional(),
  breaks: z.array(Breakpoint).optional(),
  mocks: Mocks.optional(),
  options: SubmissionOptions.optional(),
});
export type Submission = z.infer<typeof Submission>;

export const Submit = z.object({
  loop: z.string(),
  goal: z.string(),
  input: z.unknown().optional(),
  thread: z.string().optional(),
  breaks: z.array(z.string()).optional(),
  mocks: Mocks.optional(),
  attachments: z.array(Attachment).optional(),
  /** It starts from this task's files, and knows its goal and answer. */
  from_task: z.string().optional(),
  /** From the loop that it was submitted with. The limits can only lower those of the loop that serves it. */
  limits: Limits.partial().optional(),
  memory_scope: z.string().optional(),
  ...StoredOptions.shape,
});
export type Submit = z.infer<typeof Submit>;

/** The git repository around a workspace, as it stood when the files were read. */
export const RepositoryState = z.object({
  /** Of `HEAD`. The commit is null before the first, and the branch when `HEAD` is detached. */
  commit: z.string().nullable(),
  branch: z.string().nullable(),
  /** From the repository's root to the workspace: empty, or ending in `/`. */
  prefix: z.string(),
  /** The workspace's paths that differed from that commit. */
  uncommitted: z.array(z.string()),
});
export type RepositoryState = z.infer<typeof RepositoryState>;

/** Ends a wait of this name, now or when the flow gets there. */
export const Signal = z.object({
  name: bounded('the name', BOUNDS.idBytes),
  input: Input.optional(),
  by: z.string().optional(),
});
export type Signal = z.infer<typeof Signal>;
export const SignalKey = bounded('the key', BOUNDS.idBytes);

/** The assignment that a child task carries out. */
export const Parent = z.object({
  task_id: z.string(),
  loop: z.string(),
  role: z.string(),
  assignment_id: z.string(),
  /** The parent, then its own parent, and so on. */
  ancestors: z.array(z.string()),
  /** All that the child may spend, as its share of the parent's budget. */
  grant: Limits.partial(),
  /** The child works on the parent's files, and gives them back. */
  shares_files: z.literal(true).optional(),
  instructions: z.array(z.string()).optional(),
  /** Set under a fork. */
  guard: ForkGuard.optional(),
});
export type Parent = z.infer<typeof Parent>;

/** A submission, pinned to its definition and files by the supervisor that took it. */
export const Start = Submit.extend({
  definition: Definition,
  /** The files, and the folder that they were read from. */
  workspace: z
    .object({
      tree: z.string(),
      path: z.string(),
      /** With `from_task`: the files as they were read from the folder, before any task changed them. */
      original_tree: z.string().optional(),
      repository: RepositoryState.optional(),
    })
    .optional(),
  /** In a fork: the task whose records follow, up to this message. */
  copy_of: z.object({ task_id: z.string(), at: z.string() }).optional(),
  /** In a fork: the signals that came while the original was queued. */
  signals: z.array(Signal).optional(),
  parent: Parent.optional(),
  /** Why it cannot run, such as a workspace past a limit. */
  problem: z.string().optional(),
  /** The thread's earlier tasks, or the one that it starts from. Oldest first. */
  history: z.array(z.object({ goal: z.string(), output: z.unknown() })).optional(),
});
export type Start = z.infer<typeof Start>;

export const Answer = z.object({
  /** May be left out while exactly one question is open. */
  question: z.string().optional(),
  /**
   * `step` lets a task at a breakpoint go on to its next step only. `edit` approves a call with `args` in place of its
   * own. It is a word of its own, which an engine that would run the original call cannot read.
   */
  decision: z.enum(['approve', 'reject', 'text', 'step', 'edit']),
  args: z.unknown().optional(),
  text: z.string().optional(),
  by: z.string().optional(),
});
export type Answer = z.infer<typeof Answer>;

export const approves = ({ decision }: Answer): boolean => decision === 'approve' || decision === 'edit';

export const Feedback = z.object({ text: bounded('the text', BOUNDS.goalBytes), by: z.string().optional() });
export const Signed = z.object({ by: z.string().optional() });

/** The task's files, as `tree` holds them, were committed to a branch of the user's repository. */
export const Branch = z.object({
  name: z.string(),
  commit: z.string(),
  tree: z.string(),
  pull_request: z.string().optional(),
});
export type Branch = z.infer<typeof Branch>;
