/** Starts a task: pins it to this process's definition, files and thread history. */

import type { SupervisorState } from '../../actors/supervisor/machine.ts';
import { type Start, Submission, type Submit } from '../../protocol/control.ts';
import { type Definition, Limits, limitOf, lowerLimits } from '../../protocol/definition.ts';
import { describeIssues, type Envelope } from '../../protocol/envelope.ts';
import { UsageError } from '../../protocol/errors.ts';
import { isObject, isSameJson, parseExternalJson } from '../../protocol/json.ts';
import type { Outcome } from '../../protocol/outcome.ts';
import type { Mailbox } from '../../protocol/subjects.ts';
import type { Delivery, Settlement } from '../bus/bus.ts';
import { ID_DIGITS } from '../common/task-ids.ts';
import type { Core } from '../core/core.ts';
import { takeOverFrom } from '../journal/earlier-task.ts';
import { nextInThread, placeInThread } from '../journal/thread.ts';
import { admit } from './admit.ts';
import { enqueue, fromUser, idConflictOf, type NamedSubmission, storedSubmission } from './enqueue.ts';
import type { HostedLoop } from './hosted.ts';
import { ACK, deadLetter, derivedId, withoutNulls } from './mail.ts';
import type { Supervisors } from './supervisors.ts';

/**
 * The end of a task starts the next of its thread. The first release does not do that, so a task that waits also looks
 * for itself, once in this many leases.
 */
const LEASES_BETWEEN_LOOKS = 3;

/** The journals whose first messages this process has seen sent. Making sure again would read each from its start. */
const startedTaskOf = new WeakSet<object>();

/** Undefined for a loop without files. A `UsageError` is thrown for `run`, and fails a task that was queued. */
export async function filesOf(
  { core }: Supervisors,
  { loop: { workspace } }: HostedLoop,
  { from_task }: Pick<Submit, 'from_task'>,
  isQueued: boolean,
): Promise<Pick<Start, 'workspace' | 'history' | 'problem'>> {
  try {
    if (from_task !== undefined) return await takeOverFrom(core.bus, from_task, workspace !== undefined);
    if (!workspace) return {};
    const workspaces = await core.workspaces();
    // Only a branch needs the repository, so one that git cannot read does not stop the task.
    const [tree, repository] = await Promise.all([
      workspaces.snapshot(workspace),
      workspaces
        .repositoryState(workspace)
        .catch((err) => void core.log.warn({ err }, 'git could not read the repository')),
    ]);
    return { workspace: { tree, path: workspace.path, ...(repository && { repository }) } };
  } catch (error) {
    if (isQueued && error instanceof UsageError) return { problem: error.message };
    throw error;
  }
}

/** This process's definition, with whichever limits the submitter set lower. */
function definitionFor(core: Core, definition: Definition, wanted: Partial<Limits> = {}): Definition {
  const limits = lowerLimits(definition.limits, wanted);
  const higher = Limits.keyof().options.filter((key) => Number(wanted[key]) > Number(limitOf(limits, key)));
  if (higher.length > 0)
    core.log.warn({ limits: higher }, "a task was submitted with limits above its loop's, which apply");
  return { ...definition, limits };
}

/**
 * Starts the task, or makes sure that the first messages of one that has started were sent. Gives the earlier task of
 * its thread if that has not ended. `known` is the task's state, where it has one.
 */
export async function startTask(
  supervisors: Supervisors,
  hosted: HostedLoop,
  submission: NamedSubmission,
  known: SupervisorState | undefined,
  claim?: number,
): Promise<Outcome | undefined> {
  const { core } = supervisors;
  const { id } = submission;
  const isUnqueued = submission.thread !== undefined && !known?.context.origin;
  const state = isUnqueued ? await enqueue(supervisors, hosted, submission, { mailed: claim !== undefined }) : known;
  const { origin, task } = state?.context ?? {};
  const submit = origin?.payload ?? storedSubmission(submission, hosted);
  if (state?.value === 'withdrawn') return undefined;

  let payload = task?.start;
  if (!payload) {
    const place =
      submit.thread === undefined
        ? { history: undefined }
        : await placeInThread(core.bus, hosted.name, submit.thread, id);
    if ('behind' in place) return place.behind;
    const files = await filesOf(supervisors, hosted, submit, claim !== undefined || origin !== undefined);
    // In a thread, the task that it starts from may be among the earlier ones already.
    const others = place.history?.filter((entry) => !isSameJson(entry, files.history?.[0]));
    const history = others ? [...others, ...(files.history ?? [])] : files.history;
    payload = { ...submit, definition: definitionFor(core, hosted.loop.definition, submit.limits), ...files, history };
  }
  if (submit.priority) await hosted.lanes.refresh(submit.priority);
  const trace_id = origin?.trace_id ?? core.clock.unique();
  const start = {
    ...fromUser({ task_id: id, trace_id }, 'start', { type: 'start', payload }, core.clock.now()),
    depends_on: origin?.type === 'submit' ? [origin.id] : [],
  };
  await supervisors.withJournal(
    id,
    async (journal) => {
      if (claim !== undefined || !startedTaskOf.has(journal))
        await supervisors.hostOf(journal, hosted).deliver(task?.fork?.message ?? start, claim);
      if (claim === undefined) startedTaskOf.add(journal);
      // Another process may have taken the id meanwhile.
      const clash = idConflictOf(journal.state, hosted, submission);
      if (clash) throw new UsageError(clash);
    },
    { isNew: !origin },
  );
  return undefined;
}

/** A `Submission`, or plain text. */
function readSubmission(data: string): Submission | string {
  const text = data.trim();
  const value = parseExternalJson(text);
  if (value === undefined && /^\{\s*"/.test(text)) return 'it starts as JSON, but is not valid JSON';
  // Bytes that are not UTF-8 have been decoded to the replacement character. UTF-16 is full of NULs.
  if (value === undefined && /[\0\uFFFD]/.test(text)) return 'it is not UTF-8 text';
  const fields = isObject(value) ? withoutNulls(value) : undefined;
  const { data: submission, error } = Submission.safeParse(
    fields ?? { goal: typeof value === 'string' ? value : text },
  );
  return error ? `it is not a task: ${describeIssues(error)}` : submission;
}

function isEndOfTurn({ data }: Delivery): boolean {
  const value = data.endsWith('"ended":true}') && parseExternalJson(data);
  return isObject(value) && value.ended === true;
}

async function startNextInThread(
  supervisors: Supervisors,
  hosted: HostedLoop,
  { task_id, payload: { thread } }: Envelope<'submit' | 'start'>,
  claim: number,
): Promise<void> {
  const next = thread !== undefined && (await nextInThread(supervisors.core.bus, hosted.name, thread, task_id));
  if (!next) return;
  const { task_id: id, goal } = next;
  await startTask(supervisors, hosted, { id, goal }, await supervisors.look(id), claim);
}

export async function takeSubmission(
  supervisors: Supervisors,
  hosted: HostedLoop,
  mailbox: Mailbox,
  delivery: Delivery,
): Promise<Settlement> {
  const { core } = supervisors;
  const given = readSubmission(delivery.data);
  try {
    if (typeof given === 'string') throw new UsageError(given);
    const id = given.id ?? `t${derivedId(mailbox, delivery).slice(0, ID_DIGITS)}`;
    const state = await supervisors.withJournal(id, async (journal) => journal.state);
    const { origin } = state.context;
    if (state.value !== 'new' && isEndOfTurn(delivery)) {
      if (origin) await startNextInThread(supervisors, hosted, origin, delivery.sequence);
      return ACK;
    }
    const submission = await admit(hosted.loop, { ...given, id }, state.value !== 'new');
    const clash = idConflictOf(state, hosted, submission);
    if (clash) throw new UsageError(clash);
    const behind = await startTask(supervisors, hosted, submission, state, delivery.sequence);
    if (behind) return { kind: 'retry', delayMs: LEASES_BETWEEN_LOOKS * hosted.leaseMs };
  } catch (error) {
    if (!(error instanceof UsageError)) throw error;
    const known = typeof given !== 'string' && given.id ? await supervisors.look(given.id) : undefined;
    if (known?.context.isErased) return ACK;
    await core.bus.send([deadLetter(core, hosted, mailbox, delivery.data, error.message)]);
  }
  return ACK;
}
