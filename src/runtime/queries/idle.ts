/** Explains why a task makes no progress, when it has not ended and has no open question. */

import { allJobs } from '../../actors/supervisor/attempts.ts';
import { wakeTimesOf } from '../../actors/supervisor/clock.ts';
import { unfinishedForkProblem } from '../../actors/supervisor/fork.ts';
import type { SupervisorState } from '../../actors/supervisor/machine.ts';
import { outageDeadline } from '../../actors/supervisor/recovery/outage.ts';
import type { Task } from '../../actors/supervisor/task.ts';
import { mailboxOf } from '../../protocol/definition.ts';
import { type Mailbox, mailboxSubject, SUPERVISOR } from '../../protocol/subjects.ts';
import type { Bus } from '../bus/bus.ts';
import { childTaskId } from '../common/task-ids.ts';
import { readSupervisor, stateIn } from '../journal/read.ts';
import { placeInThread } from '../journal/thread.ts';

export type IsServed = (mailbox: Mailbox) => Promise<boolean>;

/** Asks the bus once for each mailbox, however many tasks wait on it. */
export function cachedIsServed(bus: Bus): IsServed {
  const answers = new Map<string, Promise<boolean>>();
  return (mailbox) => {
    const answer = answers.get(mailboxSubject(mailbox)) ?? bus.isServed(mailbox);
    answers.set(mailboxSubject(mailbox), answer);
    return answer;
  };
}

export async function describeUnservedRoles(
  { context: { origin, task } }: SupervisorState,
  isServed: IsServed,
): Promise<string | null> {
  const loop = origin?.payload.loop ?? '';
  const working = allJobs(task)
    .filter(({ phase }) => phase === 'working')
    .map(({ role }) => mailboxOf(role));
  const roles = [...new Set([...working, SUPERVISOR])];
  const served = await Promise.all(
    roles.map((role) => isServed(task ? { kind: 'inbox', loop, role } : { kind: 'submit', loop })),
  );
  const idle = roles.filter((_, index) => !served[index]).map((role) => `"${role}"`);
  if (idle.length === 0) return null;
  return `It waits for the role${idle.length > 1 ? 's' : ''} ${idle.join(' and ')}, which nobody serves for the loop "${loop}".`;
}

export function retryDelayReason(task: Task | undefined): string | null {
  const [wakesAt] = task ? wakeTimesOf(task).sort((a, b) => a - b) : [];
  if (wakesAt !== undefined) return `It sleeps until ${new Date(wakesAt).toISOString()}.`;
  const { role, due, outage } = allJobs(task).find(({ phase }) => phase === 'delayed') ?? {};
  if (!task || !role || !due) return null;
  const time = (at: number) => new Date(at).toISOString();
  const until = outage?.isWaiting ? ` It waits out the outage until ${time(outageDeadline(task, outage))}.` : '';
  return `It waits to try "${role.name}" again, at ${time(due)}.${until}${outage ? ` ${outage.evidence}` : ''}`;
}

async function idleChildReason(bus: Bus, task: Task, isServed: IsServed): Promise<string | null> {
  for (const { role, phase, attempt } of allJobs(task)) {
    if (role.runs !== 'loop' || phase !== 'working' || !attempt) continue;
    const id = childTaskId(task.id, attempt.id);
    const child = stateIn(await readSupervisor(bus, id));
    const reason = child.value === 'running' && (await idleReason(bus, child, isServed));
    if (reason) return `Its child ${id} is idle. ${reason}`;
  }
  return null;
}

export async function idleReason(
  bus: Bus,
  state: SupervisorState,
  isServed = cachedIsServed(bus),
): Promise<string | null> {
  const { origin, task } = state.context;
  const unmade = task && unfinishedForkProblem(task);
  if (unmade) return `${unmade}.`;
  const { loop = '', thread } = origin?.payload ?? {};
  const place = origin && !task && thread !== undefined && (await placeInThread(bus, loop, thread, origin.task_id));
  if (place && 'behind' in place)
    return `It waits for task ${place.behind.task_id} (${place.behind.status}), which comes earlier in its thread.`;
  const own = (await describeUnservedRoles(state, isServed)) ?? retryDelayReason(task);
  return own ?? (task?.children.size ? idleChildReason(bus, task, isServed) : null);
}
