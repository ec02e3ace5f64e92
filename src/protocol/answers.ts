/** What the built-in kinds of role answer. */
import { z } from 'zod';
import { Strategy } from './definition.ts';

export const Finding = z.object({ problem: z.string(), location: z.string().nullish(), item: z.string().nullish() });
export type Finding = z.infer<typeof Finding>;

export const Review = z.object({
  pass: z.boolean(),
  score: z.number().min(0).max(1).nullish(),
  findings: z.array(Finding).optional(),
});
export type Review = z.infer<typeof Review>;

export const Judgement = z.object({ consensus: z.boolean(), answer: z.unknown() });

export const Advice = z.object({
  root_cause: z.string(),
  strategy: Strategy,
  instruction: z.string().nullish(),
  subtasks: z.array(z.string()).nullish(),
  role: z.string().nullish(),
});
export type Advice = z.infer<typeof Advice>;

export const MemoryKind = z.enum(['fact', 'procedure', 'lesson']);
export type MemoryKind = z.infer<typeof MemoryKind>;

export const Memories = z.object({
  memories: z.array(z.object({ kind: MemoryKind, text: z.string().min(1), confidence: z.number().min(0).max(1) })),
});
export type Memories = z.infer<typeof Memories>;

/** The arguments of `dispatch`. An orchestrator's answer is the list of those in one reply. */
export const Dispatch = z.object({
  role: z.string().describe('One of the moves that you were offered'),
  goal: z.string().optional().describe('What it should do now, complete in itself'),
  reason: z.string().describe('Why this is the right move'),
  define: z
    .object({
      name: z.string(),
      prompt: z.string(),
      tools: z.array(z.string()).optional(),
      output: z.record(z.string(), z.unknown()).optional(),
    })
    .optional()
    .describe('Only where you were told that you may: a new role, holding some of the tools of `role`'),
});
export type Dispatch = z.infer<typeof Dispatch>;
