/** Puts a task on record as queued. It starts when a supervisor takes its message. */

import { timestamp } from '../../actors/base/actor.ts';
import { unfinishedForkProblem } from '../../actors/supervisor/fork.ts';
import type { SupervisorState } from '../../actors/supervisor/machine.ts';
import type { Submission, Submit } from '../../protocol/control.ts';
import type { Body, Envelope } from '../../protocol/envelope.ts';
import { TakenIdError } from '../../protocol/errors.ts';
import { isSameJson } from '../../protocol/json.ts';
import { SUPERVISOR, USER } from '../../protocol/subjects.ts';
import { type StoredOptions, storedOptions } from '../../protocol/task-options.ts';
import { clip } from '../../protocol/text.ts';
import type { Outgoing } from '../bus/bus.ts';
import { isStoredAs } from '../common/secrets.ts';
import { sanitizeResult } from '../effects/tools/result.ts';
import { indexKeysOf } from '../journal/cache/index-keys.ts';
import { joinThread } from '../journal/thread.ts';
import type { HostedLoop } from './hosted.ts';
import { indexWrite } from './supervisor-hooks.ts';
import type { Supervisors } from './supervisors.ts';

export type NamedSubmission = Submission & Pick<Submit, 'attachments' | 'from_task'> & { id: string };

/** A user's message to a task's supervisor. */
export function fromUser(task: { task_id: string; trace_id: string }, id: string, body: Body, at: number): Envelope {
  const { task_id, trace_id } = task;
  const header = { id, task_id, trace_id, from: USER, to: SUPERVISOR };
  return {
    v: 1,
    ...header,
    ...body,
    timestamp: timestamp(at),
    depends_on: [],
    idempotency_key: `${task_id}/${id}`,
    version: 1,
  };
}

/** A submission as it is journaled: without its id, and with no secret in the user's text and data. */
export function storedSubmission(
  { id: _, options, ...given }: NamedSubmission,
  { name, redactor, loop }: HostedLoop,
): Submit {
  const own = storedOptions(options);
  const { goal, input, mocks } = given;
  const results = Object.entries(mocks ?? {}).map(([tool, result]) => [tool, sanitizeResult(result, redactor)]);
  return {
    loop: name,
    ...loop.terms,
    ...given,
    ...own,
    ...(own.labels && { labels: redactor.value(own.labels) }),
    ...(own.task_context !== undefined && { task_context: redactor.value(own.task_context) }),
    goal: redactor.text(goal),
    ...(input !== undefined && { input: redactor.value(input) }),
    ...(mocks && { mocks: Object.fromEntries(results) }),
  };
}

const OPTION_NAMES: [keyof StoredOptions, string][] = [
  ['labels', 'labels'],
  ['task_context', 'context'],
  ['priority', 'priority'],
  ['task_scope', 'memory scope'],
  ['task_limits', 'limits'],
];

/** Why the submission cannot mean the task that already has its id. */
export function idConflictOf(
  { value, context: { origin, task, isErased } }: SupervisorState,
  hosted: HostedLoop,
  { id, ...given }: NamedSubmission,
): string | undefined {
  if (value === 'pruned') return `Task "${id}" was ${isErased ? 'erased' : 'pruned'}, and its id cannot be used again.`;
  if (!origin) return undefined;
  const unmade = task && unfinishedForkProblem(task);
  if (unmade) return `${unmade}.`;
  const { loop, goal, input = null, attachments = [], from_task } = origin.payload;
  if (loop !== hosted.name) return `Task "${id}" belongs to the loop "${loop}". Use another id.`;
  if (!isStoredAs(goal, given.goal, hosted.loop))
    return `Task "${id}" has a different goal: "${clip(goal, 200)}". Use another id, or leave the goal out.`;
  // Ignoring these would run a tool that was meant to be mocked, or pass a point at which it was meant to stop.
  const { mocks, breaks } = task?.fork?.message.payload ?? origin.payload;
  const isOtherwise =
    (given.mocks && !isSameJson(given.mocks, mocks ?? {})) ||
    (!task?.end.outcome && given.breaks?.some((point) => !breaks?.includes(point)));
  if (isOtherwise)
    return `Task "${id}" keeps the mocks and breakpoints that it began with. Fork it to set others, or use another id.`;
  const options = storedOptions(given.options);
  const [, other] =
    OPTION_NAMES.find(
      ([key]) => key in options && !isStoredAs(origin.payload[key] ?? null, options[key], hosted.loop),
    ) ?? [];
  if (other) return `Task "${id}" keeps the ${other} that it began with. Use another id, or leave that out.`;
  if (given.from_task !== undefined && given.from_task !== from_task)
    return `Task "${id}" did not start from task "${given.from_task}". Use another id.`;
  if (given.attachments && !isSameJson(given.attachments, attachments))
    return `Task "${id}" has different attachments. Use another id, or leave them out.`;
  const isSameInput = given.input === undefined || isStoredAs(input, given.input, hosted.loop);
  return isSameInput ? undefined : `Task "${id}" has a different input. Use another id, or leave the input out.`;
}

/** Journals the task as queued, unless it is on record. `mailed`: a message for it is already in the mailbox. */
export function enqueue(
  supervisors: Supervisors,
  hosted: HostedLoop,
  submission: NamedSubmission,
  { mailed = false } = {},
): Promise<SupervisorState> {
  const { id } = submission;
  const task = storedSubmission(submission, hosted);
  const { bus, clock } = supervisors.core;
  const letter = JSON.stringify({ id, goal: task.goal });
  const mail: Outgoing[] = mailed
    ? []
    : [{ kind: 'mail', mailbox: { kind: 'submit', loop: hosted.name }, data: letter }];
  // The mail goes first: a task that is listed, or holds a place in its thread, must be sure to start.
  const writesFor = ({ thread }: Submit) =>
    thread === undefined ? mail : [...mail, joinThread(hosted.name, thread, id)];
  return supervisors.withJournal(
    id,
    async (journal) => {
      const at = clock.now();
      const body = { type: 'submit', payload: task } as const;
      const input = fromUser({ task_id: id, trace_id: clock.unique() }, 'submit', body, at);
      if (
        journal.state.value === 'new' &&
        (await supervisors.hostOf(journal, hosted).append({ input, at }, writesFor(task)))
      )
        return journal.state;
      await journal.catchUp();
      const clash = idConflictOf(journal.state, hosted, submission);
      if (clash) throw new TakenIdError(clash);
      const origin = journal.state.value === 'queued' && journal.state.context.origin;
      if (origin) {
        // Whoever queued it may have died before making its writes. Its thread is the one on record, whatever is named now.
        const entry = { task_id: id, loop: hosted.name, created_at: origin.timestamp, records: journal.length };
        await bus.send([
          ...writesFor(origin.payload),
          indexWrite({ ...entry, status: 'queued', keys: indexKeysOf(origin.payload) }),
        ]);
      }
      return journal.state;
    },
    { isNew: true },
  );
}
