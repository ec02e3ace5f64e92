/** Who serves which loop, and how much mail waits for each role. */
import { parseJson } from '../../protocol/json.ts';
import { StatusReply, type WorkerStatus } from '../../protocol/roll-call.ts';
import { hints, SUPERVISOR } from '../../protocol/subjects.ts';
import type { Queue } from '../bus/bus.ts';
import { sleep } from '../common/clock.ts';
import { groupBy } from '../common/lists.ts';
import type { Core } from '../core/core.ts';

const REPLY_MS = 750;
/** A worker that is known to take mail and has not answered may only be slow. */
const LATE_REPLY_MS = 1250;

export interface QueueStatus {
  loop: string;
  /** New tasks, answers and results wait for `supervisor`. */
  role: string;
  /** The messages that no worker has taken, and the age of the oldest. Both are 0 if there are none. */
  waiting: number;
  oldest_ms: number;
  /** Those that cannot answer a roll call, such as an external role's, count as one. */
  workers: number;
}

export interface ServiceStatus {
  workers: WorkerStatus[];
  queues: QueueStatus[];
}

interface RoleQueues {
  loop: string;
  role: string;
  queues: Queue[];
}

function byRole(queues: Queue[]): RoleQueues[] {
  const roleOf = ({ mailbox }: Queue) => (mailbox.kind === 'inbox' ? mailbox.role : SUPERVISOR);
  return [...groupBy(queues, (queue) => JSON.stringify([queue.mailbox.loop, roleOf(queue)])).values()]
    .map((own) => ({ loop: own[0].mailbox.loop, role: roleOf(own[0]), queues: own }))
    .sort((a, b) => a.loop.localeCompare(b.loop) || a.role.localeCompare(b.role));
}

/** Adds each worker that answers to `found`, until the function that it gives is called. */
async function callRoll({ bus, clock, log }: Core, loop: string, found: Map<string, WorkerStatus>) {
  const report = clock.unique();
  try {
    const stop = await bus.listen(hints.workers(loop), (data) => {
      const reply = StatusReply.safeParse(parseJson(data)).data;
      if (reply?.reporting === report) found.set(reply.worker.id, reply.worker);
    });
    bus.hint(hints.workers(loop), JSON.stringify({ report }));
    return stop;
  } catch (err) {
    log.debug({ err, loop }, 'this process takes no part in roll calls');
    return () => {};
  }
}

/** Whether all the role's waiting mail has a consumer, or with none waiting, any of its mailboxes. */
async function hasConsumer({ bus }: Core, { queues }: RoleQueues): Promise<boolean> {
  const withMail = queues.filter(({ waiting }) => waiting > 0);
  const served = await Promise.all(
    (withMail.length > 0 ? withMail : queues).map(({ mailbox }) => bus.isServed(mailbox)),
  );
  return withMail.length > 0 ? served.every(Boolean) : served.some(Boolean);
}

export async function readStatus(core: Core, { loop: only }: { loop?: string }): Promise<ServiceStatus> {
  const { bus, clock } = core;
  const groups = byRole(await bus.queues()).filter(({ loop }) => loop === (only ?? loop));
  if (groups.length === 0) return { workers: [], queues: [] };
  const now = clock.now();

  const found = new Map<string, WorkerStatus>();
  const workersOf = ({ loop, role }: RoleQueues) =>
    [...found.values()].filter((worker) => worker.loop === loop && worker.roles.includes(role)).length;
  const stops = await Promise.all(
    [...new Set(groups.map(({ loop }) => loop))].map((loop) => callRoll(core, loop, found)),
  );
  let isSilent: boolean[];
  try {
    await sleep(clock, REPLY_MS);
    isSilent = await Promise.all(groups.map(async (group) => workersOf(group) === 0 && hasConsumer(core, group)));
    if (isSilent.includes(true)) await sleep(clock, LATE_REPLY_MS);
  } finally {
    for (const stop of stops) stop();
  }

  const queues = groups.map((group, index) => ({
    loop: group.loop,
    role: group.role,
    waiting: group.queues.reduce((sum, { waiting }) => sum + waiting, 0),
    oldest_ms: Math.round(now - Math.min(now, ...group.queues.flatMap(({ oldestAt }) => oldestAt ?? []))),
    workers: workersOf(group) || Number(isSilent[index]),
  }));
  return {
    workers: [...found.values()].sort((a, b) => a.loop.localeCompare(b.loop) || a.id.localeCompare(b.id)),
    // On NATS, a mailbox outlives its last worker.
    queues: queues.filter(({ waiting, workers }) => waiting > 0 || workers > 0),
  };
}
