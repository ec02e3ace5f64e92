/** The arguments that describe a task, as `run` and `submit` take them. */

import { z } from 'zod';
import { Breakpoint, Submission } from '../protocol/control.ts';
import { Priority, SubmissionOptions } from '../protocol/task-options.ts';
import { checked, readMocks, type TaskOptions } from '../runtime/index.ts';
import { Cost, Count, Json, LabelFlags, Switch, Text } from './action.ts';

export const Breaks = z
  .array(
    z
      .string()
      .refine(
        (point) => Breakpoint.safeParse(point).success,
        'must be step, reflection, tool:NAME, role:NAME or state:NAME',
      ),
  )
  .optional();

export const TaskArguments = z.object({
  file: z.string(),
  goal: Text,
  input: Json,
  attach: z.array(z.string().min(1, 'needs a file')).optional(),
  id: Text,
  thread: Text,
  label: LabelFlags,
  context: Json,
  priority: z.enum(Priority.options, 'must be high, normal or low').optional(),
  memoryScope: Text,
  maxCost: Cost,
  maxTokens: Count,
  break: Breaks,
  mock: Text,
  fromTask: Text,
  apply: Switch,
  branch: Text,
  pr: Switch,
});

/** Refuses what no task could have, before anything is opened. */
export function taskOptionsOf(given: Partial<z.output<typeof TaskArguments>>): TaskOptions {
  const { label: labels, context, priority, memoryScope, maxCost: max_cost, maxTokens: max_tokens } = given;
  return {
    ...checked(Submission.partial(), { ...given, breaks: given.break }),
    ...checked(SubmissionOptions, { labels, context, priority, memoryScope, limits: { max_cost, max_tokens } }),
    mocks: readMocks(given.mock),
    attachments: given.attach,
    fromTask: given.fromTask,
  };
}
