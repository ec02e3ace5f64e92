/** Makes a fork: copies the past into the journals of a new task, and then appends the record that lets it go on. */
import { z } from 'zod';
import { whyCannotAdopt } from '../../actors/supervisor/definition.ts';
import type { Envelope } from '../../protocol/envelope.ts';
import { UsageError } from '../../protocol/errors.ts';
import type { Fork } from '../../protocol/fork.ts';
import { isSameJson } from '../../protocol/json.ts';
import type { Outcome } from '../../protocol/outcome.ts';
import { type JournalRecord, parseRecord } from '../../protocol/record.ts';
import { succeeded } from '../../protocol/steps.ts';
import { journals } from '../../protocol/subjects.ts';
import { type RunOptions, runTask } from '../client/run.ts';
import { submissionOf } from '../client/submission.ts';
import { checked, checkIntegers } from '../common/arguments.ts';
import { newTaskId } from '../common/task-ids.ts';
import { forkGuardOf, type Loop } from '../config/loop.ts';
import type { Core } from '../core/core.ts';
import { sanitizeResult } from '../effects/tools/result.ts';
import type { Dispatcher } from '../host/dispatcher.ts';
import { fromUser } from '../host/enqueue.ts';
import type { HostedLoop } from '../host/hosted.ts';
import { requireSandbox } from '../host/served-roles.ts';
import { readSupervisor, startMessageIn } from '../journal/read.ts';
import { showTask } from '../queries/show.ts';
import { copyHistory, type ForkPoint, reusableCallsAfterCut } from './fork-history.ts';
import { entryOf, findMessage, recordsOf, type TaskEntry } from './offline-task.ts';

export interface ForkOptions extends Pick<RunOptions, 'id' | 'breaks' | 'mocks' | 'onText'> {
  /** The id of the last message that the fork shares with its original. */
  at: string;
  /** Replaces the data of the observation at `at`. */
  result?: unknown;
  /** False only makes the fork, for `run` or `serve` to carry on. */
  run?: boolean;
}

/** No delivery has this sequence, so no redelivery ever resends a copied record's messages. */
const NO_DELIVERY = 0;

const HasAt = z.object({ at: z.string('a fork needs "at": the id of the last message that it shares') });

const idTakenError = (id: string) =>
  new UsageError(`There is already a task "${id}", and it is not this fork. Use another id.`);

/** What a person chose for a fork, less the limits: those can be raised to carry it on. */
const forkSettingsOf = ({ definition, mocks = {}, breaks = [] }: Fork) => ({
  loop: { ...definition, limits: undefined, hash: undefined },
  mocks,
  breakpoints: breaks.toSorted(),
});

/** The same call may be repeated. With other settings it is refused, or the earlier fork's outcome would be taken for theirs. */
function checkSameFork(id: string, earlier: Fork, now: Fork): void {
  const before: Record<string, unknown> = forkSettingsOf(earlier);
  const [changed] =
    Object.entries(forkSettingsOf(now)).find(([key, setting]) => !isSameJson(setting, before[key])) ?? [];
  if (changed)
    throw new UsageError(
      `Task "${id}" is an earlier fork at this message, which keeps the ${changed} that it began with. ` +
        'Use another id, or carry it on with "run".',
    );
}

/** The result is held to the same limits as a tool's. */
function pinOf(message: Envelope, data: unknown, { redactor }: HostedLoop): ForkPoint['pin'] {
  if (data === undefined) return undefined;
  if (message.type !== 'observation')
    throw new UsageError(
      `A result can replace only an observation's data, and ${message.id} is of type ${message.type}.`,
    );
  const result = sanitizeResult(succeeded(data), redactor);
  checkIntegers('the result', result.data);
  if (result.status !== 'success') throw new UsageError('The result is over the limit for what a tool may return.');
  return { data: result.data };
}

/** Appends in the original's order, and skips what an earlier try, or a concurrent call, has already copied. */
async function copyRecords({ bus, clock }: Core, id: string, entries: TaskEntry[]): Promise<void> {
  const heads = new Map<string, number>();
  for (const { actor, ...entry } of entries) {
    const journal = journals.of(id, actor);
    const head = heads.get(actor) ?? 0;
    const record: JournalRecord = { v: 1, nonce: clock.unique(), ...entry, claim: NO_DELIVERY };
    const position = await bus.append(journal, JSON.stringify(record), head);
    const [there] = position === 'conflict' ? await bus.read(journal, head, 1) : [];
    if (there && isSameJson(parseRecord(journal, there.data).input, entry.input)) heads.set(actor, there.position);
    else if (position === 'conflict') throw idTakenError(id);
    else heads.set(actor, position);
  }
}

/**
 * Makes the fork for whoever serves the loop, and gives its id. Until its last record is stored the new task takes no
 * message, and the same call with the same id finishes it.
 */
async function forkTask(dispatcher: Dispatcher, loop: Loop, id: string, options: ForkOptions): Promise<string> {
  const { core, supervisors } = dispatcher;
  const hosted = dispatcher.hosted(loop);
  const { at } = checked(HasAt, options ?? {});
  const records = await recordsOf(core.bus, id);
  const { index, message } = findMessage(records, id, at);
  const start = startMessageIn(records.slice(0, index + 1))?.payload;
  if (!start) throw new UsageError(`Task "${id}" had not started at ${at}. Fork it at "start" or later.`);
  if (!start.workspace !== !loop.workspace)
    throw new UsageError(
      `Task "${id}" has ${start.workspace ? 'a' : 'no'} workspace, so the loop of its fork must too.`,
    );
  const given = submissionOf(loop, { goal: start.goal, id: options.id, breaks: options.breaks, mocks: options.mocks });

  const task_id = given.id ?? newTaskId(core.clock);
  const stored = await readSupervisor(core.bus, task_id);
  if (task_id === id) throw idTakenError(id);
  const trace_id = stored[0]?.input.trace_id ?? core.clock.unique();
  const point = {
    from: id,
    at,
    index,
    pin: pinOf(message, options.result, hosted),
    task_id,
    trace_id,
    loop: hosted.name,
  };
  const original = records.map(entryOf);
  const { entries, offline, ...forkState } = copyHistory(original, point);
  const { task } = offline.supervisor.context;
  const guard = forkGuardOf(loop);
  const payload: Fork = {
    task_id: id,
    at,
    definition: loop.definition,
    guard,
    ...forkState,
    breaks: given.breaks,
    mocks: given.mocks ?? task?.fork?.message.payload.mocks ?? start.mocks,
    recorded: reusableCallsAfterCut(original, entries, guard.tools),
  };
  const obstacle = task && whyCannotAdopt(task, payload.definition);
  if (obstacle) throw new UsageError(`Task "${id}" cannot be forked at ${at} under this loop: ${obstacle}.`);

  await copyRecords(core, task_id, entries);
  const last = `f${entries.filter(({ input }) => input.type === 'fork').length + 1}`;
  const earlier = stored.find(({ input }) => input.id === last)?.input;
  if (earlier?.type === 'fork') {
    checkSameFork(task_id, earlier.payload, payload);
    core.notify(`Task ${task_id} is already this fork, so nothing that it has done is done again.`);
  }
  // If the record exists already, this only makes sure that its messages were sent.
  await supervisors.withCurrentJournal(task_id, (journal) => {
    const input = fromUser(point, last, { type: 'fork', payload }, core.clock.now());
    return supervisors.hostOf(journal, hosted).deliver(input, undefined);
  });
  return task_id;
}

export async function runFork(dispatcher: Dispatcher, loop: Loop, id: string, options: ForkOptions): Promise<Outcome> {
  if (options?.run === false) return showTask(dispatcher.core, await forkTask(dispatcher, loop, id, options));
  await requireSandbox(dispatcher.core, dispatcher.hosted(loop).loop);
  return runTask(dispatcher, loop, { id: await forkTask(dispatcher, loop, id, options), onText: options.onText });
}
