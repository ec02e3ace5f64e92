/** The `loop` section of a loop file: its shape, stages and states. */

import { z } from 'zod';
import { BOUNDS } from './bounds.ts';
import { Count, DurationText, Name, Text } from './loop-file-values.ts';

const fanOut = {
  for_each: Name.optional().describe('One assignment per item of input.<field> or <role>.<field>'),
  concurrency: Count.optional().describe('How many items are worked on at once. Default: 4'),
  on_error: z
    .enum(['fail', 'continue', 'skip'])
    .optional()
    .describe('When an item fails: fail (the default), or continue with the others. skip is the same as continue'),
};

const Step = z.strictObject({ role: Name.describe('The role that works'), ...fanOut });
export type Step = z.infer<typeof Step>;

const ParallelStep = z.array(Name).min(1);

const Verdicts = z.strictObject({
  pass: Name.describe('The state after a pass, a consensus, a yes or a signal'),
  fail: Name.describe('The state otherwise'),
});

const FileState = z.strictObject({
  role: Name.optional().describe('The role that works'),
  roles: ParallelStep.optional().describe('Roles that work in parallel'),
  ...fanOut,
  ask: Text.optional().describe('A yes-or-no question for a person'),
  wait: Name.optional().describe('The name of a signal to wait for'),
  timeout: DurationText.optional().describe('How long to wait for it, before taking the fail edge. Default: for ever'),
  sleep: DurationText.optional().describe('How long to do nothing'),
  next: z
    .union([Name, z.array(Name).min(1), Verdicts])
    .describe('A state, {pass, fail}, or a list for the orchestrator to pick from. done and failed end the task'),
});
export type FileState = z.infer<typeof FileState>;

export const FileFlow = z.strictObject({
  type: z.enum(['pipeline', 'review', 'debate', 'machine']).default('pipeline').describe('The shape of the flow'),
  max_rounds: Count.default(5).describe('The most rounds; in a machine, the most times that a state is entered'),
  attempts: Count.max(BOUNDS.attempts)
    .optional()
    .describe('Independent attempts under one budget. The first to pass wins. Default: 1'),
  exit_condition: z
    .enum(['validator_pass', 'consensus'])
    .optional()
    .describe('validator_pass for a review, consensus for a debate'),
  stages: z
    .array(z.union([Name, ParallelStep, Step]))
    .min(1)
    .optional()
    .describe('Pipeline and review: in order, each a role, a list run in parallel, or a role with for_each'),
  initial: Name.optional().describe('Machine: the first state'),
  states: z.record(Name, FileState).optional().describe('Machine: the states, by name'),
});
export type FileFlow = z.infer<typeof FileFlow>;
