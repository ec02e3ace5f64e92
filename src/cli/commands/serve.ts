/** `serve`: hosts roles for all of a loop's tasks until it is told to stop. */
import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import { parseDuration } from '../../protocol/duration.ts';
import { UsageError } from '../../protocol/errors.ts';
import { LONGEST_TIMER_MS, loadLoop } from '../../runtime/index.ts';
import { action, Count, DurationText } from '../action.ts';
import { stopRequest } from '../exit.ts';
import { stderr } from '../terminal/streams.ts';
import { oneLine } from '../terminal/text.ts';

/** How long handing work back may take after the drain. The bus may be gone, and then leases do it. */
const HAND_BACK_MS = 5000;

export const Serving = z.object({ file: z.string(), concurrency: Count, drain: DurationText.default('30s') });

export const serve = action({ ...Serving.shape, role: z.array(z.string()).optional() }, async (given, session) => {
  const stopped = stopRequest();
  const loop = await loadLoop(given.file);
  const roles = given.role
    ?.flatMap((names) => (loop.roles.has(names) ? [names] : names.split(/[,，]/)))
    .flatMap((name) => name.trim().normalize() || []);
  if (roles?.length === 0) throw new UsageError('--role needs the name of a role.');

  session.logActivity();
  const starting = session.runtime().then((runtime) => runtime.serve(loop, { roles, concurrency: given.concurrency }));
  const service = await Promise.race([starting, stopped]);
  session.hurried = true;
  if (typeof service === 'string') return;
  const bus = session.nats ? 'NATS' : 'the local bus';
  stderr.line(oneLine(`ready: serving ${roles?.join(', ') ?? 'all roles'} of ${loop.definition.name} on ${bus}`));

  await Promise.race([stopped, service.closed]);
  stderr.line(`Finishing the work in hand, for up to ${given.drain}. Stop again to leave at once.`);
  const limit = Math.min((parseDuration(given.drain) ?? 0) + HAND_BACK_MS, LONGEST_TIMER_MS);
  await Promise.race([service.stop({ drain: given.drain }), sleep(limit)]);
});
