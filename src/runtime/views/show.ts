/** Where a task stands, what it has cost so far, and what it waits for. */
import { halfForked } from '../../actors/supervisor/fork.ts';
import { mailboxOf } from '../../actors/supervisor/jobs.ts';
import type { Envelope } from '../../protocol/envelope.ts';
import { UsageError } from '../../protocol/errors.ts';
import { addRoleUsage, hasEnded, type Outcome, type RoleUsage } from '../../protocol/outcome.ts';
import { type Mailbox, SUPERVISOR } from '../../protocol/subjects.ts';
import { addUsage, NO_USAGE } from '../../protocol/usage.ts';
import type { Report } from '../../protocol/work.ts';
import type { Bus } from '../bus/bus.ts';
import type { Core } from '../core.ts';
import { noSuchTask } from '../tasks/arguments.ts';
import { placeInThread } from '../tasks/thread.ts';
import { readOutcome, readSupervisor, readTask, sinceFork, stateIn } from './record.ts';

/** Our workers journal what each step costs. Of an external role there is only its result. */
export function spentOn({ type, payload, step }: Envelope): Report | undefined {
  if (type === 'observation') return { usage: { tool_calls: 1 }, duration_ms: payload.duration_ms };
  if (type === 'action' || type === 'failure' || type === 'summary' || type === 'check' || type === 'expired')
    return payload;
  return type === 'result' && step === undefined ? payload : undefined;
}

/** An assignment that is at work, or was revoked, has spent more than it has told the supervisor. */
export async function withUnreported(bus: Bus, outcome: Outcome): Promise<Outcome> {
  if (outcome.status === 'succeeded' || outcome.status === 'waiting' || outcome.definition === null) return outcome;
  const { messages } = await readTask(bus, outcome.task_id);
  const roleOf = new Map(
    messages.flatMap(({ type, id, payload }) =>
      type === 'assignment' && payload.role.kind !== 'memory' ? [[id, payload.role.name]] : [],
    ),
  );
  const roles = new Map<string, RoleUsage>();
  for (const message of sinceFork(messages)) {
    const spent = spentOn(message);
    const role = [message.assignment_id, ...message.depends_on].map((id) => roleOf.get(id ?? '')).find(Boolean);
    if (!spent || role === undefined) continue;
    roles.set(role, addRoleUsage(roles.get(role), spent));
  }
  const usage = [...roles.values()].reduce(addUsage, NO_USAGE);
  const isMore = usage.model_calls + usage.tool_calls > outcome.usage.model_calls + outcome.usage.tool_calls;
  return isMore ? { ...outcome, usage, roles: { ...outcome.roles, ...Object.fromEntries(roles) } } : outcome;
}

/** What keeps a task that has not ended, and has no question, from going on. */
async function obstacleTo(bus: Bus, { task_id, loop }: Outcome): Promise<string | null> {
  const { origin, task } = stateIn(await readSupervisor(bus, task_id)).context;
  const unmade = task && halfForked(task);
  if (unmade) return `${unmade}.`;
  const thread = origin?.payload.thread;
  const place = !task && thread !== undefined && (await placeInThread(bus, loop, thread, task_id));
  if (place && 'behind' in place)
    return `It waits for task ${place.behind.task_id} (${place.behind.status}), which comes earlier in its thread.`;

  const working = task?.jobs.filter(({ phase }) => phase === 'working').map(({ role }) => mailboxOf(role)) ?? [];
  const roles = [...new Set([...working, SUPERVISOR])];
  const mailbox = (role: string): Mailbox => (task ? { kind: 'inbox', loop, role } : { kind: 'submit', loop });
  const served = await Promise.all(roles.map((role) => bus.isServed(mailbox(role))));
  const idle = roles.filter((_, index) => !served[index]).map((role) => `"${role}"`);
  if (idle.length > 0)
    return `It waits for the role${idle.length > 1 ? 's' : ''} ${idle.join(' and ')}, which nobody serves.`;
  const delayed = task?.jobs.find(({ phase }) => phase === 'delayed');
  return delayed?.due
    ? `It waits to try "${delayed.role.name}" again, at ${new Date(delayed.due).toISOString()}.`
    : null;
}

export async function showTask({ bus }: Core, id: string): Promise<Outcome> {
  const stored = await readOutcome(bus, id);
  if (!stored)
    throw (await readSupervisor(bus, id)).length > 0 ? new UsageError(`Task "${id}" was pruned.`) : noSuchTask(id);
  const outcome = await withUnreported(bus, stored);
  return hasEnded(outcome.status) || outcome.status === 'waiting'
    ? outcome
    : { ...outcome, reason: await obstacleTo(bus, outcome) };
}
