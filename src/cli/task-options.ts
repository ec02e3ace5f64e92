/** The arguments that describe a task, as `run` and `submit` take them. */

import { z } from 'zod';
import { Breakpoint, Submission } from '../protocol/control.ts';
import { UsageError } from '../protocol/errors.ts';
import { isObject, parseExternalJsonOrThrow } from '../protocol/json.ts';
import { messageOf } from '../protocol/text.ts';
import type { TaskOptions } from '../runtime/client/submission.ts';
import { checked } from '../runtime/common/arguments.ts';
import { readText } from '../runtime/config/text-file.ts';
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
  id: Text,
  thread: Text,
  break: Breaks,
  mock: Text,
  apply: Switch,
});

export function readMocks(file: string | undefined): TaskOptions['mocks'] {
  if (file === undefined) return undefined;
  const text = readText(file);
  const advice = 'Write an object with a result for each tool, such as {"send_email": "sent"}.';
  let mocks: unknown;
  try {
    mocks = parseExternalJsonOrThrow(text);
  } catch (error) {
    throw new UsageError(`${file}: this is not JSON (${messageOf(error)}). ${advice}`);
  }
  if (!isObject(mocks)) throw new UsageError(`${file}: this is not an object. ${advice}`);
  return mocks;
}

/** Refuses what no task could have, before anything is opened. */
export function taskOptionsOf(given: Partial<z.output<typeof TaskArguments>>): TaskOptions {
  return { ...checked(Submission.partial(), { ...given, breaks: given.break }), mocks: readMocks(given.mock) };
}
