/** Checks the arguments that a person gives with an approval, while the question can still be answered again. */

import { agentActor } from '../../actors/agent/actor.ts';
import { openQuestions } from '../../actors/supervisor/attempts.ts';
import type { Task } from '../../actors/supervisor/task.ts';
import { BOUNDS } from '../../protocol/bounds.ts';
import { UsageError } from '../../protocol/errors.ts';
import { isObject, nestsDeeperThan, toPlainJson } from '../../protocol/json.ts';
import { type JsonSchema, schemaProblem } from '../../protocol/json-schema.ts';
import type { Question } from '../../protocol/outcome.ts';
import { journals } from '../../protocol/subjects.ts';
import { byteLength } from '../../protocol/text.ts';
import { checkIntegers } from '../common/arguments.ts';
import { childTaskId } from '../common/task-ids.ts';
import type { Core } from '../core/core.ts';
import { Journal } from '../journal/journal.ts';

/** The tool's schema as the model was shown it. A tool that has changed since is known only to its worker. */
async function recordedSchema(
  core: Core,
  taskId: string,
  { id, tool }: Pick<Question, 'id' | 'tool'>,
): Promise<JsonSchema | undefined> {
  const assignment = /^a\d+(?=-)/.exec(id)?.[0];
  if (assignment === undefined) return undefined;
  const journal = new Journal(core, journals.of(taskId, assignment), agentActor);
  await journal.catchUp();
  // An assignment that has no steps of its own is a child's, which asked the question.
  if (journal.length === 0)
    return recordedSchema(core, childTaskId(taskId, assignment), { id: id.slice(assignment.length + 1), tool });
  const { setup, pending } = journal.state.context.agent ?? {};
  if (pending?.action.calls.some((call) => call.tool === tool && call.revision)) return undefined;
  return setup?.tools.find(({ name }) => name === tool)?.parameters;
}

/** Gives them as plain JSON. */
export async function checkEditedArguments(
  core: Core,
  task: Task | undefined,
  questionId: string | undefined,
  given: unknown,
): Promise<unknown> {
  const args = nestsDeeperThan(given, BOUNDS.nesting) ? undefined : toPlainJson(given);
  if (!isObject(args) || byteLength(JSON.stringify(args)) > BOUNDS.inputBytes)
    throw new UsageError(`The arguments must be one JSON object, of at most ${BOUNDS.inputBytes} bytes.`);
  checkIntegers('the arguments', args);
  const open = task && openQuestions(task).find(({ question }) => question.id === questionId);
  const schema = open && (await recordedSchema(core, task.id, open.question));
  const problem = schema && schemaProblem(schema, args);
  if (problem)
    throw new UsageError(`The arguments do not fit ${open.question.tool}: ${problem}. The question is still open.`);
  return args;
}
