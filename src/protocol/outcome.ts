/** Where a task stands, as `run` and `show` report it. */

import { z } from 'zod';
import { Finding } from './answers.ts';
import type { Branch } from './control.ts';
import { CheckEvidence, GuardedChange, TaskEvidence } from './evidence.ts';
import { extend } from './extend.ts';
import { StoredOptions } from './task-options.ts';
import { addUsage, NO_USAGE, Usage } from './usage.ts';

export const Status = z.enum(['queued', 'running', 'waiting', 'succeeded', 'incomplete', 'failed', 'cancelled']);
export type Status = z.infer<typeof Status>;

export function hasEnded(status: Status): boolean {
  return status !== 'queued' && status !== 'running' && status !== 'waiting';
}

export const CheckResult = z.object({ name: z.string(), pass: z.boolean(), output: z.string() });
export type CheckResult = z.infer<typeof CheckResult>;

/** A check as the validator that ran it knows it. */
export const JudgedCheck = CheckResult.extend({
  /** Why the guard refused the work. `output` ends with it. */
  refusal: z.string().optional(),
  /** With a person's approval of this, the check passes. */
  change: GuardedChange.optional(),
  evidence: CheckEvidence.optional(),
});
export type JudgedCheck = z.infer<typeof JudgedCheck>;

/** The check once a person has approved its change. */
export function withApproval(check: JudgedCheck): JudgedCheck {
  const { name, change, evidence } = check;
  if (!change || !evidence) return check;
  const approved = [...(evidence.approved ?? []), change.hash];
  return { name, pass: true, output: '', evidence: { ...evidence, pass: true, approved } };
}

export const Verdict = z.object({
  round: z.number(),
  role: z.string(),
  pass: z.boolean(),
  score: z.number().optional(),
  findings: z.array(Finding),
  checks: z.array(CheckResult),
});
export type Verdict = z.infer<typeof Verdict>;

export const Question = z.object({
  id: z.string(),
  kind: z.enum(['approval', 'ask', 'unknown_outcome', 'gate', 'recovery', 'breakpoint', 'mismatch', 'signal']),
  text: z.string(),
  /** The name of the signal that answers it. */
  signal: z.string().optional(),
  tool: z.string().optional(),
  args: z.unknown().optional(),
  /** The hash of the guarded change that it is about. */
  change: z.string().optional(),
  expires_at: z.string().optional(),
});
export type Question = z.infer<typeof Question>;

/** One role's answer, as others see it. */
export const RoleAnswer = z.object({ role: z.string(), output: z.unknown() });
export type RoleAnswer = z.infer<typeof RoleAnswer>;

export const RoleUsage = Usage.extend({ duration_ms: z.number() });
export type RoleUsage = z.infer<typeof RoleUsage>;

export const NO_ROLE_USAGE: RoleUsage = { ...NO_USAGE, duration_ms: 0 };

export function addRoleUsage(
  before: RoleUsage = NO_ROLE_USAGE,
  { usage = {}, duration_ms = 0 }: { usage?: Partial<Usage>; duration_ms?: number },
): RoleUsage {
  return extend(addUsage(before, usage), { duration_ms: before.duration_ms + duration_ms });
}

export const Outcome = z.object({
  task_id: z.string(),
  loop: z.string(),
  goal: z.string(),
  ...StoredOptions.pick({ labels: true, priority: true }).shape,
  created_at: z.string(),
  /** The definition's hash; null until the task starts. */
  definition: z.string().nullable(),
  status: Status,
  output: z.unknown(),
  /** Why it has not succeeded, and the key to raise. */
  reason: z.string().nullable(),
  rounds: z.number(),
  changed_files: z.array(z.string()),
  verdicts: z.array(Verdict),
  /** What the checks showed about these files, once any has run. */
  evidence: TaskEvidence.optional(),
  questions: z.array(Question),
  usage: Usage,
  roles: z.record(z.string(), RoleUsage),
  /** The git tree of the task's files, if it has a workspace. */
  tree: z.string().optional(),
  /** The branch that holds those files, and the address of its pull request. */
  branch: z.string().optional(),
  pull_request: z.string().optional(),
  /** A fork: its original, and what their shared past cost. `usage` and `roles` are only what it has spent since. */
  fork: z.object({ task_id: z.string(), at: z.string(), inherited: Usage }).optional(),
  /** The task for which it serves a role. */
  parent: z.string().optional(),
  /** With `loop.attempts`: the one whose output, files and verdicts these are. `usage` is of them all. */
  attempt: z.number().optional(),
  /** A debate that ended without consensus: each side's last position. */
  dissent: z.array(RoleAnswer).optional(),
});
export type Outcome = z.infer<typeof Outcome>;

export function withBranch({ pull_request: _, ...outcome }: Outcome, { name, pull_request }: Branch): Outcome {
  return { ...outcome, branch: name, ...(pull_request && { pull_request }) };
}

/** A record of the task index. A task's last entry counts; `pruned` removes it. */
export const IndexEntry = z.object({
  v: z.literal(1),
  task_id: z.string(),
  loop: z.string(),
  created_at: z.string(),
  status: z.union([Status, z.literal('pruned')]),
  /** How many records the supervisor's journal then held. Entries can arrive twice or late; the highest wins. */
  records: z.number(),
  /** What it is found by. The first release's entries lack it. */
  keys: z
    .object({
      labels: StoredOptions.shape.labels,
      thread: z.string().optional(),
      /** The task that it is a fork or a child of, or starts from. */
      source: z.string().optional(),
      /** The start of its goal and of its answer, and the later words of a long goal. */
      text: z.array(z.string()),
    })
    .optional(),
});
export type IndexEntry = z.infer<typeof IndexEntry>;
