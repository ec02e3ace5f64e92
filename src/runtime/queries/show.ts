/** Where a task stands, what it has cost so far, and what it waits for. */

import { agentActor } from '../../actors/agent/actor.ts';
import { currentOutcome } from '../../actors/supervisor/actor.ts';
import { allJobs } from '../../actors/supervisor/attempts.ts';
import type { SupervisorState } from '../../actors/supervisor/machine.ts';
import type { Envelope } from '../../protocol/envelope.ts';
import { addRoleUsage, hasEnded, NO_ROLE_USAGE, type Outcome, type RoleUsage } from '../../protocol/outcome.ts';
import { produces } from '../../protocol/role-kinds.ts';
import { journals } from '../../protocol/subjects.ts';
import { addUsage, NO_USAGE, subtractUsage } from '../../protocol/usage.ts';
import type { Report } from '../../protocol/work.ts';
import type { Bus } from '../bus/bus.ts';
import { noSuchTask } from '../common/arguments.ts';
import type { Core } from '../core/core.ts';
import {
  asDiverged,
  deletedTaskError,
  isSupervisorRecord,
  readOutcome,
  readSupervisor,
  readTask,
  sinceFork,
  stateIn,
  type TaskRecord,
} from '../journal/read.ts';
import { Diverged, restoreAll } from '../journal/restore.ts';
import { idleReason } from './idle.ts';

/** Our workers journal what each step costs. Of an external role there is only its result. */
function usageOf({ type, payload, step }: Envelope): Report | undefined {
  if (type === 'observation' || type === 'interrupted')
    return { usage: { tool_calls: 1 }, duration_ms: payload.duration_ms };
  if (type === 'action' || type === 'failure' || type === 'summary' || type === 'check' || type === 'expired')
    return payload;
  if (type === 'model_call' || type === 'activity') return payload;
  return type === 'result' && step === undefined ? payload : undefined;
}

/** What each of the task's own messages spent. A child reports its totals, so of each report only what is new counts. */
export function spendingIn(messages: Envelope[]): Map<Envelope, Report> {
  const spending = new Map<Envelope, Report>();
  const reported = new Map<string, RoleUsage>();
  for (const message of sinceFork(messages)) {
    const { type, payload, assignment_id } = message;
    let spent = usageOf(message);
    if (type === 'child' && assignment_id !== undefined) {
      const before = reported.get(assignment_id) ?? NO_ROLE_USAGE;
      reported.set(assignment_id, payload.usage);
      const duration_ms = Math.max(0, payload.usage.duration_ms - before.duration_ms);
      spent = { usage: subtractUsage(payload.usage, before), duration_ms };
    }
    if (spent) spending.set(message, spent);
  }
  return spending;
}

/** An assignment that is at work, or was revoked, has spent more than it has told the supervisor. */
export async function withUnreportedUsage(bus: Bus, outcome: Outcome): Promise<Outcome> {
  if (outcome.status === 'succeeded' || outcome.status === 'waiting' || outcome.definition === null) return outcome;
  return addUnreportedUsage(outcome, await readTask(bus, outcome.task_id));
}

function addUnreportedUsage(outcome: Outcome, { messages }: TaskRecord): Outcome {
  const roleOf = new Map(
    messages.flatMap(({ type, id, payload }) =>
      type === 'assignment' && !produces(payload.role, 'memories') ? [[id, payload.role.name]] : [],
    ),
  );
  const roles = new Map<string, RoleUsage>();
  for (const [message, spent] of spendingIn(messages)) {
    const role = [message.assignment_id, ...message.depends_on].map((id) => roleOf.get(id ?? '')).find(Boolean);
    if (role === undefined) continue;
    roles.set(role, addRoleUsage(roles.get(role), spent));
  }
  const usage = [...roles.values()].reduce(addUsage, NO_USAGE);
  const isMore = usage.model_calls + usage.tool_calls > outcome.usage.model_calls + outcome.usage.tool_calls;
  return isMore ? { ...outcome, usage, roles: { ...outcome.roles, ...Object.fromEntries(roles) } } : outcome;
}

/** Where a task stands, from its supervisor's state alone: without what its roles have yet to report. */
export async function describeTask({ bus }: Core, state: SupervisorState): Promise<Outcome | undefined> {
  const outcome = currentOutcome(state);
  return outcome?.status === 'running' ? { ...outcome, reason: await idleReason(bus, state) } : outcome;
}

function divergenceAmongRoles({ context: { task } }: SupervisorState, { records }: TaskRecord): Diverged | undefined {
  for (const { attempt, phase } of allJobs(task)) {
    if (!task || !attempt || phase !== 'working') continue;
    const journal = journals.of(task.id, attempt.id);
    const { diverged } = restoreAll(
      agentActor,
      records.filter((record) => record.journal === journal),
    );
    if (diverged) return diverged;
  }
  return undefined;
}

/** The outcome on record. Rejects if there is no such task, or it was pruned. */
export async function requireOutcome(bus: Bus, id: string): Promise<Outcome> {
  const stored = await readOutcome(bus, id);
  if (stored) return stored;
  throw deletedTaskError(id, await readSupervisor(bus, id)) ?? noSuchTask(id);
}

export async function showTask({ bus }: Core, id: string): Promise<Outcome> {
  const stored = await requireOutcome(bus, id);
  if (hasEnded(stored.status) || stored.status === 'waiting') return withUnreportedUsage(bus, stored);
  const record = await readTask(bus, id);
  const state = stateIn(record.records.filter(isSupervisorRecord));
  const outcome = addUnreportedUsage(stored, record);
  const diverged = divergenceAmongRoles(state, record);
  return diverged ? asDiverged(outcome, diverged.message) : { ...outcome, reason: await idleReason(bus, state) };
}

/** Reports a `Diverged` error as the task's status, since the caller did nothing wrong. Rethrows any other. */
export async function showIfDiverged(core: Core, error: unknown): Promise<Outcome> {
  if (!(error instanceof Diverged)) throw error;
  const outcome = await showTask(core, error.taskId);
  return hasEnded(outcome.status) ? outcome : asDiverged(outcome, error.message);
}
