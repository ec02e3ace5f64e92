/** `serve`: hosts roles for all of a loop's tasks until it is told to stop. */
import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import { parseDuration } from '../../protocol/duration.ts';
import { UsageError } from '../../protocol/errors.ts';
import { LONGEST_TIMER_MS, loadLoop } from '../../runtime/index.ts';
import { action, Count, DurationText } from '../action.ts';
import { untilStopSignal } from '../exit.ts';
import { stderr } from '../terminal/streams.ts';
import { oneLine } from '../terminal/text.ts';

/** How long to wait, after the drain, for unfinished work to be released. If the bus is gone, its leases expire. */
const RELEASE_WORK_MS = 5000;

export const ServeArgs = z.object({ file: z.string(), concurrency: Count, drain: DurationText.default('30s') });

export const serve = action({ ...ServeArgs.shape, role: z.array(z.string()).optional() }, async (given, session) => {
  const stopped = untilStopSignal();
  const loop = await loadLoop(given.file);
  const roles = given.role
    ?.flatMap((names) => (loop.roles.has(names) ? [names] : names.split(/[,，]/)))
    .flatMap((name) => name.trim().normalize() || []);
  if (roles?.length === 0) throw new UsageError('--role needs the name of a role.');

  session.enableInfoLogs();
  const starting = session.runtime().then((runtime) => runtime.serve(loop, { roles, concurrency: given.concurrency }));
  const service = await Promise.race([starting, stopped]);
  session.isStopping = true;
  if (typeof service === 'string') return;
  const bus = session.nats ? 'NATS' : 'the local bus';
  stderr.line(oneLine(`ready: serving ${roles?.join(', ') ?? 'all roles'} of ${loop.definition.name} on ${bus}`));

  await Promise.race([stopped, service.closed]);
  stderr.line(`Finishing the work in hand, for up to ${given.drain}. Stop again to leave at once.`);
  const limit = Math.min((parseDuration(given.drain) ?? 0) + RELEASE_WORK_MS, LONGEST_TIMER_MS);
  await Promise.race([service.stop({ drain: given.drain }), sleep(limit)]);
});
