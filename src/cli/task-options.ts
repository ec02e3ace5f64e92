/** The arguments that describe a task, as `run` and `submit` take them. */
import { z } from 'zod';
import { Breakpoint, Submission } from '../protocol/control.ts';
import { checked, readMocks, type TaskOptions } from '../runtime/index.ts';
import { Json, Switch, Text } from './action.ts';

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
  break: Breaks,
  mock: Text,
  fromTask: Text,
  apply: Switch,
  branch: Text,
  pr: Switch,
});

/** Refuses what no task could have, before anything is opened. */
export function taskOptionsOf(given: Partial<z.output<typeof TaskArguments>>): TaskOptions {
  return {
    ...checked(Submission.partial(), { ...given, breaks: given.break }),
    mocks: readMocks(given.mock),
    attachments: given.attach,
    fromTask: given.fromTask,
  };
}
