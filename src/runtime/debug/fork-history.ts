/** Builds a fork's history: the original's records up to a message, rewritten as the new task's own. */

import { effectOf } from '../../actors/agent/actor.ts';
import { hasExternalEffect } from '../../actors/agent/calls.ts';
import { allJobs } from '../../actors/supervisor/attempts.ts';
import type { Envelope } from '../../protocol/envelope.ts';
import type { Fork, RecordedCall } from '../../protocol/fork.ts';
import { addRoleUsage, type RoleUsage } from '../../protocol/outcome.ts';
import { envelopesOf } from '../../protocol/record.ts';
import { resultIn } from '../../protocol/steps.ts';
import { SUPERVISOR } from '../../protocol/subjects.ts';
import { Report } from '../../protocol/work.ts';
import { Diverged, Playback } from '../journal/restore.ts';
import { OfflineTask, type TaskEntry } from './offline-task.ts';

export interface ForkPoint {
  /** The original, the message, and the index of the entry that holds it. */
  from: string;
  at: string;
  index: number;
  /** What the observation at that message says in the fork. */
  pin: { data: unknown } | undefined;
  /** The new task. */
  task_id: string;
  trace_id: string;
  loop: string;
}

export interface CopiedHistory extends Pick<Fork, 'cut_at' | 'at_work' | 'unheard' | 'inherited'> {
  entries: TaskEntry[];
  offline: OfflineTask;
}

const MAIL_TO_AGENTS: Envelope['type'][] = ['assignment', 'resume', 'amend', 'revoke', 'reopen'];

/** Keeps the message's id, and replaces each field that names the original task. */
function renameTask(message: Envelope, { from, at, task_id, trace_id, loop }: ForkPoint): Envelope {
  const { idempotency_key: key } = message;
  const idempotency_key = key.startsWith(`${from}/`) ? task_id + key.slice(from.length) : key;
  const copy = { ...message, task_id, trace_id, idempotency_key };
  if (copy.type !== 'start') return copy;
  // It keeps the history that it was given, but takes no turn in the thread.
  const payload = { ...copy.payload, loop, thread: undefined, copy_of: { task_id: from, at } };
  return { ...copy, payload, depends_on: [] };
}

/** Puts the pinned result into the observation. If the agent makes that observation itself, the input carries the pin. */
function pinned(input: Envelope, { at, pin }: ForkPoint): Envelope {
  if (!pin) return input;
  if (input.id !== at || input.type !== 'observation') return { ...input, pins: { ...input.pins, [at]: pin.data } };
  const { timed_out: _, cached: __, images: ___, ...observation } = input.payload;
  return { ...input, payload: { ...observation, ...pin, status: 'success', error_message: null, pinned: true } };
}

/** Plays the original's recorded facts and messages back to an actor of the fork, with the fork's ids. */
class ForkPlayback extends Playback {
  override send(draft: Envelope): Envelope {
    const { task_id, trace_id, idempotency_key, depends_on } = draft;
    const copy = { ...super.send(draft), task_id, trace_id, idempotency_key, depends_on };
    if (copy.type !== 'outcome' || draft.type !== 'outcome') return copy;
    const { loop, created_at } = draft.payload;
    return { ...copy, payload: { ...copy.payload, task_id, loop, created_at } };
  }
}

/** All that the supervisor has been charged, and will be for work that is already done. */
function inheritedBy(offline: OfflineTask, unheard: Envelope[]): Fork['inherited'] {
  const { spending, jobs = [] } = offline.supervisor.context.task ?? {};
  const spent = new Map<string, RoleUsage>(spending?.roles);
  for (const { role, attempt } of jobs.filter((job) => job.attempt?.open)) {
    const reports = unheard.filter(({ assignment_id }) => assignment_id === attempt?.id).map(({ payload }) => payload);
    for (const report of [...reports, offline.agent(attempt?.id ?? '').context.agent?.unreported ?? {}]) {
      spent.set(role.name, addRoleUsage(spent.get(role.name), Report.parse(report)));
    }
  }
  return Object.fromEntries(spent);
}

/** The same entries and cut always give the same past, so a copy that a crash cut short can be finished. */
export function copyHistory(original: TaskEntry[], point: ForkPoint): CopiedHistory {
  const offline = new OfflineTask();
  const entries: TaskEntry[] = [];
  const inFlight = new Map<string, Envelope>();
  function play(actor: string, input: Envelope, at: number, recorder?: ForkPlayback): void {
    const entry = offline.decide({ actor, input, at }, recorder);
    const { output } = entry;
    entries.push(entry);
    inFlight.delete(input.id);
    const isMail = ({ type, to }: Envelope) =>
      actor === SUPERVISOR ? MAIL_TO_AGENTS.includes(type) : to === SUPERVISOR;
    for (const message of output.filter(isMail)) inFlight.set(message.id, message);
  }

  const source = new OfflineTask();
  for (const [index, entry] of original.slice(0, point.index + 1).entries()) {
    const { actor, at, hold } = entry;
    // A fork is never queued, so the signals that came before the original's start go into its own.
    const { value, context } = source.supervisor;
    const { signals } = context;
    const input =
      entry.input.type === 'start' && signals
        ? { ...entry.input, payload: { ...entry.input.payload, signals } }
        : entry.input;
    // A past that diverges must not be copied as if it were sound.
    source.play(entry);
    if (hold || input.type === 'submit' || (value === 'queued' && input.type === 'signal')) continue;
    if (index === point.index && point.pin) play(actor, renameTask(pinned(input, point), point), at);
    else play(actor, renameTask(input, point), at, new ForkPlayback(entry));
  }
  const cut_at = original[point.index]?.at ?? 0;
  const open = allJobs(offline.supervisor.context.task).flatMap(({ attempt, role }) =>
    attempt?.open && role.runs !== 'external' && role.runs !== 'loop' ? attempt.id : [],
  );
  // Mail in flight is applied now, with no effect performed, so that no worker acts before it knows of the fork.
  for (const mail of [...inFlight.values()].filter(({ from }) => from === SUPERVISOR)) {
    const { assignment_id = '', type } = mail;
    if (type === 'revoke' || open.includes(assignment_id)) play(assignment_id, mail, cut_at);
  }
  const unheard = [...inFlight.values()].filter(
    ({ to, assignment_id = '' }) => to === SUPERVISOR && open.includes(assignment_id),
  );
  const at_work = open.filter((id) => effectOf(offline.agent(id)) !== undefined);
  return { entries, offline, cut_at, at_work, unheard, inherited: inheritedBy(offline, unheard) };
}

/** The results of what the original did outside the task after the cut, and those that it could itself still reuse. */
export function reusableCallsAfterCut(original: TaskEntry[], past: TaskEntry[], replaced: string[]): RecordedCall[] {
  const shared = new Set(past.flatMap(envelopesOf).flatMap(({ type, id }) => (type === 'observation' ? id : [])));
  const offline = new OfflineTask();
  const recorded: RecordedCall[] = [];
  for (const entry of original) {
    const before = offline.agent(entry.actor).context.agent;
    try {
      offline.play(entry);
    } catch (error) {
      // The calls after a divergence are not reused, so a person is asked about each.
      if (error instanceof Diverged) break;
      throw error;
    }
    for (const { id, type, payload } of envelopesOf(entry)) {
      if (type !== 'observation' || shared.has(id) || (id !== entry.input.id && !payload.reused)) continue;
      const { tool, tree } = payload;
      const call = before?.pending?.action.calls[payload.call];
      if (!call || !hasExternalEffect(call, replaced)) continue;
      const files = tree === undefined ? undefined : { before: before?.tree, after: tree };
      recorded.push({ tool, args: call.args, result: resultIn(payload), files });
    }
  }
  return [...recorded, ...(offline.supervisor.context.task?.fork?.recorded ?? [])];
}
