/**
 * Removes all that tasks hold, whatever they are doing. Their writers are fenced first, and their index entries go
 * last, so that the same call finishes an erasure which was cut short.
 */

import pLimit from 'p-limit';
import { z } from 'zod';
import { allJobs } from '../../../actors/supervisor/attempts.ts';
import type { Envelope } from '../../../protocol/envelope.ts';
import { UsageError } from '../../../protocol/errors.ts';
import { hasEnded } from '../../../protocol/outcome.ts';
import { ENGINE, type JournalRecord } from '../../../protocol/record.ts';
import { produces } from '../../../protocol/role-kinds.ts';
import { hints, type JournalId, journals, SUPERVISOR } from '../../../protocol/subjects.ts';
import { Labels, nestedScope } from '../../../protocol/task-options.ts';
import type { Outgoing } from '../../bus/bus.ts';
import { checked, checkId, noSuchTask } from '../../common/arguments.ts';
import { assignmentOfChild, childTaskId } from '../../common/task-ids.ts';
import type { Core } from '../../core/core.ts';
import { forgetTask } from '../../effects/memory/forget-task.ts';
import { scopeOfId } from '../../effects/memory/records.ts';
import { REMOVED, reportOfLoss } from '../../host/children.ts';
import type { Dispatcher } from '../../host/dispatcher.ts';
import { fromUser } from '../../host/enqueue.ts';
import { indexWrite } from '../../host/supervisor-hooks.ts';
import { forgetBlackboard } from '../../journal/cache/blackboard.ts';
import type { IndexedTask } from '../../journal/cache/store.ts';
import { indexedTasks, taskIndex } from '../../journal/cache/task-index.ts';
import { readSupervisor, readTask, type TaskRecord } from '../../journal/read.ts';
import { leaveThread, nextInThread } from '../../journal/thread.ts';
import { cancelIfOpen } from '../control.ts';
import { eraseBlobs, ownBlobsOf } from '../stored-files.ts';
import { childrenOf, copiesOf, startOf, type TaskCopy, threadsOf } from './copies.ts';
import { eraseMail, type TaskFilter } from './mail.ts';

/** One task by its id, or all that a filter finds. */
export interface EraseOptions extends TaskFilter {
  id?: string;
}

export interface Erased {
  erased: string[];
  /** Other tasks that hold some of their text. They are left as they are. */
  copies: TaskCopy[];
}

const AT_ONCE = 16;
const OVERWRITE = { overwrite: true };
/** It comes after any message of the supervisor's, so that none of them reopens the assignment. */
const LAST_MESSAGE = 's999999999';
const REVOCATION = { type: 'revoke', payload: { reason: 'the task was erased' } } as const;

const Selection = z.object(
  {
    id: z.string('the id must be text').optional(),
    labels: Labels.optional(),
    thread: z.string('the thread must be text').optional(),
    loop: z.string('the loop must be text').optional(),
  },
  "give a task's id, a thread or labels",
);

const isOpen = ({ status }: IndexedTask) => status !== 'pruned' && !hasEnded(status);

const isLastWord = ({ input }: JournalRecord) => input.type === 'pruned' || input.id === LAST_MESSAGE;

const assignmentsIn = ({ messages }: TaskRecord) => messages.filter((message) => message.type === 'assignment');

async function findTask(core: Core, id: string): Promise<IndexedTask> {
  // A query by source also completes the entries of the first release.
  await taskIndex(core, { source: checkId(id), limit: 0 });
  const [task] = await indexedTasks(core, [id]);
  if (task) return task;
  // Whoever queued it may have died before writing its entry.
  const first = (await readSupervisor(core.bus, id))[0]?.input;
  if (first?.type !== 'submit' && first?.type !== 'start') throw noSuchTask(id);
  const { loop, thread } = first.payload;
  return {
    v: 1,
    task_id: id,
    loop,
    created_at: first.timestamp,
    status: 'queued',
    records: 0,
    keys: { thread },
    positions: [],
  };
}

/** Appended whatever the head is, so that it also ends a task whose record cannot be restored. */
function lastWord({ clock }: Core, journal: JournalId, input: Envelope): Extract<Outgoing, { kind: 'log' }> {
  const record: JournalRecord = { v: 1, engine: ENGINE, nonce: clock.unique(), at: clock.now(), input, output: [] };
  return { kind: 'log', journal, data: JSON.stringify(record) };
}

const tombstoneOf = (core: Core, task_id: string) =>
  lastWord(
    core,
    journals.of(task_id, SUPERVISOR),
    fromUser({ task_id, trace_id: '' }, 'pruned', { type: 'pruned', payload: { erased: true } }, core.clock.now()),
  );

/** Says whether the id was free. */
async function takeId(core: Core, id: string): Promise<boolean> {
  const { journal, data } = tombstoneOf(core, id);
  return (await core.bus.append(journal, data, 0)) !== 'conflict';
}

/** A submission that was refused, or that nobody has taken, is only mail. Says whether the id was that of one. */
async function eraseSubmission(core: Core, id: string): Promise<boolean> {
  const isOnRecord = (await core.bus.head(journals.of(checkId(id), SUPERVISOR))) > 0;
  return !isOnRecord && (await eraseMail(core.bus, new Set([id]), undefined)) && takeId(core, id);
}

/** Leaves every journal of the task with a record after which nothing is written. Gives what they hold. */
async function fence(dispatcher: Dispatcher, task: IndexedTask): Promise<TaskRecord> {
  const { core } = dispatcher;
  const { bus, clock } = core;
  const { task_id, loop } = task;
  if (isOpen(task)) await cancelIfOpen(dispatcher, task_id, 'its erasure');
  await bus.send([tombstoneOf(core, task_id), { kind: 'untimer', loop, task: task_id }]);
  const revocation = fromUser({ task_id, trace_id: '' }, LAST_MESSAGE, REVOCATION, clock.now());
  for (const { id, to } of assignmentsIn(await readTask(bus, task_id))) {
    const journal = journals.of(task_id, id);
    await bus.send([lastWord(core, journal, { ...revocation, from: SUPERVISOR, to, assignment_id: id })]);
    bus.hint(hints.revoke(loop), journal);
  }
  return readTask(bus, task_id);
}

/** A worker may be about to start a child, so the id of each is taken. Gives those that have started, indexed or not. */
async function fenceChildren(core: Core, parent: string, record: TaskRecord): Promise<IndexedTask[]> {
  const started: IndexedTask[] = [];
  for (const assignment of assignmentsIn(record).filter(({ payload }) => payload.role.runs === 'loop')) {
    const id = childTaskId(parent, assignment.id);
    if (!(await takeId(core, id)) && (await startOf(core, id))?.parent?.task_id === parent)
      started.push(await findTask(core, id));
  }
  return started;
}

/** A parent that stays would wait for ever for a child that has gone. */
async function tellParents({ core, supervisors }: Dispatcher, copies: TaskCopy[]): Promise<void> {
  for (const { task_id, of } of copies.filter(({ as }) => as === 'parent')) {
    const { task } = (await supervisors.look(task_id)).context;
    const assignment = assignmentOfChild(of, task_id);
    if (task && assignment && allJobs(task).some(({ attempt }) => attempt?.open && attempt.id === assignment))
      await core.bus.send(reportOfLoss(task, assignment, REMOVED, core.clock.now()));
  }
}

async function eraseMemories(
  core: Core,
  { task_id, loop, status }: IndexedTask,
  { messages }: TaskRecord,
): Promise<void> {
  const scopes = messages.flatMap(({ type, payload }) => {
    if (type === 'remembered') return payload.ids.flatMap((id) => scopeOfId(id) ?? []);
    // Its worker may have died between storing them and saying so.
    const learns = type === 'assignment' && produces(payload.role, 'memories');
    return learns ? [nestedScope(payload.memory_scope ?? loop, payload.task_scope)] : [];
  });
  for (const scope of new Set(status === 'pruned' ? [loop, ...scopes] : scopes))
    if (await core.bus.head(journals.memory(scope))) await forgetTask(await core.memory(), task_id, scope);
}

/** The supervisor's journal goes last, since it names the others. */
async function eraseRecords(core: Core, id: string): Promise<void> {
  const task = await readTask(core.bus, id);
  if (task.start) await forgetBlackboard(core, task.start.trace_id);
  for (const name of [...assignmentsIn(task).map((assignment) => assignment.id), SUPERVISOR]) {
    const records = task.records.filter(({ journal }) => journal === journals.of(id, name));
    const kept = records.findLast(isLastWord);
    const gone = records.filter((record) => record !== kept).map(({ position }) => position);
    await core.bus.erase(journals.of(id, name), gone, OVERWRITE);
  }
}

/** A task that waited behind one of these need not wait for its next look. */
async function leaveThreads({ bus }: Core, tasks: IndexedTask[], ids: ReadonlySet<string>): Promise<void> {
  for (const { loop, thread, members } of threadsOf(tasks)) {
    const oldestOpen = members.findLast(isOpen);
    const next = oldestOpen && (await nextInThread(bus, loop, thread, oldestOpen.task_id));
    const data = next && JSON.stringify({ id: next.task_id, goal: next.goal });
    if (data) await bus.send([{ kind: 'mail', mailbox: { kind: 'submit', loop }, data }]);
    await leaveThread(bus, loop, thread, ids);
  }
}

async function eraseIndexEntries(core: Core, tasks: IndexedTask[]): Promise<void> {
  const ids = tasks.map(({ task_id }) => task_id);
  const positions = (await indexedTasks(core, ids)).flatMap((task) => task.positions);
  const last = { status: 'pruned', records: Number.MAX_SAFE_INTEGER } as const;
  await core.bus.send(tasks.map(({ task_id, loop, created_at }) => indexWrite({ task_id, loop, created_at, ...last })));
  // The view must not end at a record that is about to go, or it would be built again.
  await indexedTasks(core, []);
  await pLimit(AT_ONCE).map(positions, (position) => core.bus.erase(journals.index, [position], OVERWRITE));
}

export async function eraseTasks(dispatcher: Dispatcher, which: string | EraseOptions): Promise<Erased> {
  const { core } = dispatcher;
  const { id, ...filter } = checked(Selection, typeof which === 'string' ? { id: which } : which);
  const hasFilter = filter.thread !== undefined || Object.keys(filter.labels ?? {}).length > 0;
  if (hasFilter === (id !== undefined) || (!hasFilter && filter.loop !== undefined))
    throw new UsageError("Say what to erase: either a task's id, or a thread or labels.");
  if (id !== undefined && (await eraseSubmission(core, id))) return { erased: [id], copies: [] };
  const named = id === undefined ? await taskIndex(core, filter) : [await findTask(core, id)];

  const found = new Map<string, IndexedTask>();
  const blobs = new Set<string>();
  let lastUsedAt = 0;
  // A task's children are looked for once it can start no more.
  for (let level = named; level.length > 0; ) {
    for (const task of level) found.set(task.task_id, task);
    const started = await pLimit(AT_ONCE).map(level, async (task) => {
      const record = await fence(dispatcher, task);
      await eraseMemories(core, task, record);
      for (const hash of await ownBlobsOf(core, record)) blobs.add(hash);
      for (const each of record.records) if (!isLastWord(each)) lastUsedAt = Math.max(lastUsedAt, each.at);
      return fenceChildren(core, task.task_id, record);
    });
    const children = new Map(
      [...started.flat(), ...(await childrenOf(core, level))].map((task) => [task.task_id, task]),
    );
    level = [...children.values()].filter(({ task_id }) => !found.has(task_id));
  }
  const [tasks, ids] = [[...found.values()], new Set(found.keys())];
  const copies = await copiesOf(core, tasks);
  await tellParents(dispatcher, copies);
  await eraseBlobs(core, blobs, lastUsedAt);
  await eraseMail(core.bus, ids, hasFilter ? filter : undefined);
  await leaveThreads(core, tasks, ids);
  await pLimit(AT_ONCE).map(ids, (each) => eraseRecords(core, each));
  await eraseIndexEntries(core, tasks);
  return { erased: [...ids], copies };
}
