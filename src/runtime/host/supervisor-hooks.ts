/** What the runtime does for a supervisor: its mail, timers, index entries and announcements, and merging files. */

import { currentOutcome, statusOf } from '../../actors/supervisor/actor.ts';
import { allJobs, openQuestions } from '../../actors/supervisor/attempts.ts';
import { takesFeedback } from '../../actors/supervisor/context.ts';
import type { SupervisorState } from '../../actors/supervisor/machine.ts';
import type { Task } from '../../actors/supervisor/task.ts';
import { type Body, type Envelope, MESSAGES } from '../../protocol/envelope.ts';
import type { IndexEntry, Outcome } from '../../protocol/outcome.ts';
import { ENGINE, type JournalRecord } from '../../protocol/record.ts';
import { hints, journals, SUPERVISOR } from '../../protocol/subjects.ts';
import type { Outgoing } from '../bus/bus.ts';
import type { Core } from '../core/core.ts';
import { indexKeysOf } from '../journal/cache/index-keys.ts';
import type { Journal } from '../journal/journal.ts';
import { endOfTurn } from '../journal/thread.ts';
import type { ActorHooks } from './host.ts';
import type { HostedLoop } from './hosted.ts';
import { mailTo, mailToParent } from './mail.ts';

/** A revocation that is sent again after a crash may since have been undone by a retry. */
const isReopened = (task: Task | undefined, id: string) =>
  allJobs(task).some(({ attempt }) => attempt?.open && attempt.id === id);

function route({ clock }: Core, loop: string, message: Envelope, at: number, task: Task | undefined): Outgoing[] {
  const { type, task_id, to, assignment_id = '' } = message;
  if (MESSAGES[type].route === 'role') return [mailTo(loop, to, message)];
  if (type === 'child') return task?.parent && task.start.parent ? [mailToParent(task.start.parent, message)] : [];
  if (type === 'timer')
    return [{ kind: 'timer', loop, task: task_id, at: message.payload.at, data: JSON.stringify(message) }];
  if (type !== 'revoke' || isReopened(task, assignment_id)) return [];
  // Appended whatever the head is, it makes the worker's next append fail.
  const record: JournalRecord = { v: 1, engine: ENGINE, nonce: clock.unique(), at, input: message, output: [] };
  return [{ kind: 'log', journal: journals.of(task_id, assignment_id), data: JSON.stringify(record) }];
}

/** Asks the roles at work to come for the user's feedback. If the hint is lost, their work is done again with it. */
function requestCheckIn({ bus }: Core, loop: string, task: Task): void {
  const { id, recovery } = task;
  for (const job of allJobs(task)) {
    if (job.attempt?.open && takesFeedback(job) && job.feedbackSeen < recovery.feedback.length)
      bus.hint(hints.checkIn(loop), journals.of(id, job.attempt.id));
  }
}

export function indexWrite(entry: Omit<IndexEntry, 'v'>): Outgoing {
  return { kind: 'log', journal: journals.index, data: JSON.stringify({ v: 1, ...entry }) };
}

async function merge(core: Core, { flow: { stage }, start, work: { tree } }: Task): Promise<Body<'merge'>> {
  if (!stage?.baseTree || !tree || !start.workspace) throw new Error('A task without files has nothing to merge');
  const workspaces = await core.workspaces();
  const changes = stage.unmerged.toSorted((a, b) => a.job.slot - b.job.slot).map(({ job }) => job);
  const merged = tree === stage.baseTree ? [] : [tree];
  const result = await workspaces.merge(stage.baseTree, [...merged, ...changes.map((job) => job.tree ?? tree)]);
  const conflicts = result.conflicts.map(({ index, paths }) => ({
    assignment_id: changes[index - merged.length]?.attempt?.id ?? '',
    paths,
  }));
  const changed_files = await workspaces.changedFiles(start.workspace.tree, result.tree);
  return { type: 'merge', payload: { tree: result.tree, changed_files, conflicts } };
}

/**
 * Without `hosted`, the caller is a user's command that has also mailed its message. It appends the decision, to learn
 * at once whether it stands, and leaves the mail and the effects to the supervisor that takes the message.
 */
export function supervisorHooks(
  core: Core,
  journal: Journal<SupervisorState>,
  hosted: HostedLoop | undefined,
  onSettled: (outcome: Outcome) => void,
): ActorHooks<SupervisorState> {
  return {
    exclusive: false,

    writes({ input, output, at }, state, before) {
      const { origin, task } = state.context;
      const status = statusOf(state);
      if (!origin || !status) return [];
      const { loop, thread, goal, priority } = origin.payload;
      const routed = output.flatMap((message) => route(core, loop, message, at, task));
      if (input.type === 'fork') routed.push(...input.payload.unheard.map((mail) => mailTo(loop, SUPERVISOR, mail)));
      if (thread !== undefined && output.some(({ type }) => type === 'outcome'))
        routed.push(endOfTurn(loop, origin.task_id, goal));
      const writes = hosted
        ? routed.map((write) => hosted.lanes.redirect(write, priority))
        : routed.filter(({ kind }) => kind !== 'mail');
      if (before && statusOf(before) === status && input.type !== 'fork') return writes;
      const records = journal.length + (before ? 1 : 0);
      if (state.value === 'ended' && task?.clock.hadTimer) writes.push({ kind: 'untimer', loop, task: task.id });
      const keys = indexKeysOf(origin.payload, task?.end.outcome?.output);
      return [
        indexWrite({ task_id: origin.task_id, loop, created_at: origin.timestamp, status, records, keys }),
        ...writes,
      ];
    },

    announce({ output }, state, before) {
      const { origin, task } = state.context;
      const loop = origin?.payload.loop ?? '';
      const isOpen = (id: string) => task && openQuestions(task).some(({ question }) => question.id === id);
      for (const message of output) {
        const { type, task_id, assignment_id = '' } = message;
        if (type === 'revoke' && !isReopened(task, assignment_id))
          core.bus.hint(hints.revoke(loop), journals.of(task_id, assignment_id));
        if (type === 'question' && message.payload.kind !== 'signal' && isOpen(message.payload.id))
          hosted?.webhook.announce(message);
      }
      if (task && before && task.recovery.feedback !== before.context.task?.recovery.feedback)
        requestCheckIn(core, loop, task);
      const status = statusOf(state);
      const isNews = !before || statusOf(before) !== status || (status === 'waiting' && output.length > 0);
      const outcome = isNews && status !== 'running' && status !== 'queued' && currentOutcome(state);
      if (!outcome) return;
      onSettled(outcome);
      core.bus.hint(hints.outcome(outcome.task_id), JSON.stringify(outcome));
    },

    effect({ value, context: { task } }) {
      return hosted && task && value === 'merging' ? () => merge(core, task) : undefined;
    },
  };
}
