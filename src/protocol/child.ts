/** What a task and its child tell each other. Mail can overtake mail, so each side numbers its own. */
import { z } from 'zod';
import { Answer } from './control.ts';
import { Limits } from './definition.ts';
import { Question, RoleUsage, Status } from './outcome.ts';

const numbered = { number: z.int().min(1) };

/** From the parent. The child takes every one, in order. */
export const Directive = z.discriminatedUnion('action', [
  /** Go on, whatever stopped you. `limits` are those of the child's loop file, added by the worker that has it. */
  z.object({ ...numbered, action: z.literal('go'), grant: Limits.partial(), limits: Limits.optional() }),
  z.object({ ...numbered, action: z.literal('answer'), answer: Answer }),
  /** A child that fails with its parent goes on when the parent is retried. */
  z.object({ ...numbered, action: z.literal('stop'), status: z.enum(['cancelled', 'failed']), reason: z.string() }),
]);
export type Directive = z.infer<typeof Directive>;

/** From the child: where it stands, and all that it has spent. A later one makes the earlier ones needless. */
export const ChildReport = z.object({
  ...numbered,
  task_id: z.string(),
  /** How many directives it has taken. */
  directives: z.number(),
  status: Status,
  reason: z.string().nullable(),
  /** What would set it going again, once it has stopped short. */
  needs: z.enum(['budget', 'retry']).optional(),
  questions: z.array(Question),
  usage: RoleUsage,
  steps: z.number(),
  output: z.unknown().optional(),
  tree: z.string().optional(),
});
export type ChildReport = z.infer<typeof ChildReport>;
