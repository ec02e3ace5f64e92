/** The one route that changes things: what a person does to a task from the page. */

import { z } from 'zod';
import { Limits } from '../protocol/definition.ts';
import { RefusedError } from '../protocol/errors.ts';
import type { Outcome } from '../protocol/outcome.ts';
import { checked, unreleased } from '../runtime/index.ts';
import { ANSWER_FIELDS } from '../server/actions.ts';
import type { ActionResult } from './api.ts';
import type { Backend } from './runner.ts';

const UserAction = z.intersection(
  z.object({ task: z.string('name a task') }),
  z.discriminatedUnion('act', [
    z.object({ act: z.literal('answer'), question: z.string(), ...ANSWER_FIELDS }),
    z.object({ act: z.enum(['step', 'continue', 'cancel', 'retry', 'run']) }),
    z.object({ act: z.literal('signal'), question: z.string(), input: z.unknown().optional() }),
    z.object({ act: z.literal('raise'), limit: Limits.keyof(), to: z.number().positive() }),
    z.object({ act: z.literal('fork'), at: z.string(), result: z.unknown().optional() }),
  ]),
);
export type UserAction = z.input<typeof UserAction>;

async function perform(given: z.output<typeof UserAction>, { runtime, runner, by }: Backend): Promise<Outcome> {
  switch (given.act) {
    case 'answer': {
      const { task, act: _, ...answer } = given;
      return runtime.answer(task, { ...answer, by });
    }
    case 'step':
    case 'continue':
      return runtime[given.act](given.task);
    case 'cancel':
    case 'retry':
      return runtime[given.act](given.task, { by });
    case 'signal': {
      // A signal that no wait is open for would be kept for the next one.
      const { task, question, input } = given;
      const name = (await runtime.show(task)).questions.find(({ id }) => id === question)?.signal;
      if (name === undefined) throw new RefusedError('This wait is over, so no signal was sent.');
      return runtime.signal(task, name, { input, key: `question ${question}`, by });
    }
    case 'raise':
      await runtime[unreleased].raiseLimit(given.task, given.limit, given.to);
      return runtime.show(given.task);
    case 'run':
      return runtime.show(given.task);
    case 'fork':
      return runner.fork(await runtime.show(given.task), { at: given.at, result: given.result });
  }
}

export async function act(body: unknown, backend: Backend): Promise<ActionResult> {
  const given = checked(UserAction, body);
  const outcome = await perform(given, backend);
  if (given.act !== 'cancel') backend.runner.resumeTask(outcome);
  return { task_id: outcome.task_id };
}
