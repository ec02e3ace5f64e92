/** What a fork adds to the record: where it left its original, and what it must not do again. */
import { z } from 'zod';
import { type Answer, approves, ForkGuard, Mocks } from './control.ts';
import { Definition, RoleSpec } from './definition.ts';
import { RoleUsage } from './outcome.ts';
import { ToolResult } from './steps.ts';
import { Budget } from './usage.ts';

/** A call that the original made after the point of the fork. */
export const RecordedCall = z.object({
  tool: z.string(),
  args: z.unknown(),
  result: ToolResult,
  /** Present if it changed the task's files. */
  files: z.object({ before: z.string().optional(), after: z.string() }).optional(),
});
export type RecordedCall = z.infer<typeof RecordedCall>;

/** Ends the copied past. The task goes on under this definition. */
export const Fork = z.object({
  /** The original, the last message that is shared with it, and when that was journaled. */
  task_id: z.string(),
  at: z.string(),
  cut_at: z.number(),
  definition: Definition,
  breaks: z.array(z.string()).optional(),
  mocks: Mocks.optional(),
  guard: ForkGuard,
  recorded: z.array(RecordedCall),
  /** What the past cost, by role. */
  inherited: z.record(z.string(), RoleUsage),
  /** The assignments that were in the middle of their work. */
  at_work: z.array(z.string()),
  /** Envelopes that roles had mailed, and that the supervisor had not yet taken. */
  unheard: z.array(z.unknown()),
});
export type Fork = z.infer<typeof Fork>;

/** An open assignment goes on under these terms, in a fork or after its task has taken a new definition. */
export const Amend = z.object({
  role: RoleSpec,
  guard: ForkGuard.optional(),
  mocks: Mocks.optional(),
  breaks: z.array(z.string()).optional(),
  budget: Budget.optional(),
});
export type Amend = z.infer<typeof Amend>;

/** An approval was given to the original, and does not hold in its fork. */
export function withoutApprovals(answers: Readonly<Record<string, Answer>> = {}): Record<string, Answer> {
  return Object.fromEntries(Object.entries(answers).filter(([, answer]) => !approves(answer)));
}
