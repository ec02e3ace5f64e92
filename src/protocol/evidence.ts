/** What the checks showed about a task's work. */
import { z } from 'zod';

/** A validator's `guard`, with its defaults filled in. */
export const Guard = z.object({ files: z.array(z.string()), on_change: z.enum(['ask', 'fail', 'allow']) });
export type Guard = z.infer<typeof Guard>;

export const TestCounts = z.object({ passed: z.number(), failed: z.number(), skipped: z.number() });
export type TestCounts = z.infer<typeof TestCounts>;

export const CheckEvidence = z.object({
  role: z.string(),
  name: z.string(),
  command: z.string(),
  tree: z.string(),
  pass: z.boolean(),
  guarded: z.boolean(),
  hidden: z.literal(true).optional(),
  /** On the untouched files, and on the work. Null where there is no report, or before, where there is no guard. */
  before: TestCounts.nullable(),
  after: TestCounts.nullable(),
  /** The tests, old or new, that fail on the original code and pass now: the first of them, and how many. */
  fixed: z.array(z.string()),
  fixed_count: z.number(),
  /** The check, or one of its tests, fails on the original code and passes now. */
  shows_fix: z.boolean(),
  /** The hashes of the guarded changes that a person approved. */
  approved: z.array(z.string()).optional(),
  warnings: z.array(z.string()),
});
export type CheckEvidence = z.infer<typeof CheckEvidence>;

export const TaskEvidence = z.object({
  checks: z.array(CheckEvidence),
  fixed: z.array(z.string()),
  warnings: z.array(z.string()),
});
export type TaskEvidence = z.infer<typeof TaskEvidence>;

/** A change to test files or install scripts, as a person is shown it. */
export const GuardedChange = z.object({ files: z.array(z.string()), diff: z.string(), hash: z.string() });
export type GuardedChange = z.infer<typeof GuardedChange>;

const NO_REPORT =
  'No check wrote a test report to LOOP_REPORT, so only exit codes were compared. That is weaker: code that skips its tests, or exits before they run, would pass.';
const NO_FIX =
  'No test, old or new, fails on the original code and passes now, so nothing shows that the goal was met.';
const STALE = 'The files changed after the checks last ran.';

/** `tree` holds the files that the evidence is to speak for. */
export function summariseEvidence(checks: CheckEvidence[], tree: string | undefined): TaskEvidence {
  const guarded = checks.filter((check) => check.guarded);
  const hasPassed = guarded.length > 0 && checks.every(({ pass }) => pass);
  const warnings = [
    ...checks.flatMap((check) => check.warnings),
    ...(guarded.length > 0 && guarded.every(({ before, after }) => !before && !after) ? [NO_REPORT] : []),
    ...(hasPassed && !guarded.some(({ shows_fix }) => shows_fix) ? [NO_FIX] : []),
    ...(checks.some((check) => check.tree !== tree) ? [STALE] : []),
  ];
  return { checks, fixed: [...new Set(checks.flatMap(({ fixed }) => fixed))], warnings: [...new Set(warnings)] };
}
