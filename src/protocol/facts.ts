/**
 * Decisions that rest on a heuristic. Each is recorded when it is made and read back from then on, so a threshold or a
 * rule can change without changing any task's past.
 */
import { z } from 'zod';
import { Decision, Trouble } from './work.ts';

const TroubleAlarm = Trouble.pick({ trigger: true, evidence: true });
export type TroubleAlarm = z.infer<typeof TroubleAlarm>;

/** One entry for each time that the record's actor asked, in order. Null, or no entry, means "no" or "none". */
const each = <T extends z.ZodType>(fact: T) => z.array(fact.nullable()).optional();

export const Facts = z.object({
  /** Agent: a finished step is reported to the supervisor, as stuck or failing. */
  alarm: each(TroubleAlarm),
  /** Agent: an answer is too unsure to be passed on. */
  low_confidence: each(z.literal(true)),
  /** Agent: too many workers in a row have died on the assignment. */
  crashes: each(z.literal(true)),
  /** Agent: how many of its latest turns a retry drops from working memory. */
  forgotten: each(z.number()),

  /** Supervisor: what the rules do about an incident. Without `decision`, the analyst is asked. */
  remedy: each(z.object({ decision: Decision.optional(), counts: z.literal(true).optional() })),
  /** Supervisor: the analyst's advice as a decision, or why it is thrown away. */
  advice: each(z.union([Decision, z.string()])),
  /** Supervisor: the limit that left the rules nothing more to try. */
  exhausted: each(z.enum(['max_retries', 'max_reflections', 'max_outage'])),
  /** Supervisor: why an answer does not fit its schema. */
  invalid_answer: each(z.string()),
  /** Supervisor: an answer that came as JSON text holds a large integer, which is kept as a string. */
  quotes_integers: each(z.literal(true)),
  /** Supervisor: the role that takes over a job must answer in the schema of the stage. */
  inherits_schema: each(z.literal(true)),
  /** Supervisor: the evidence that further rounds would change nothing. */
  no_convergence: each(z.string()),
  /** Supervisor: the round whose work a task keeps when it ends without a pass. */
  best_round: each(z.number()),
  /** Supervisor: the attempt that it keeps then. */
  best_attempt: each(z.number()),
  /** Supervisor: a gap was time in which nobody ran the task, and does not count toward its timeout. */
  idle: each(z.literal(true)),
});

export type FactName = keyof typeof Facts.shape;
export type Fact<Name extends FactName> = NonNullable<NonNullable<z.infer<typeof Facts>[Name]>[number]>;
export type Facts = { [Name in FactName]?: (Fact<Name> | null)[] };
