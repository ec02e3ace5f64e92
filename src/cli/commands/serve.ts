/** `serve` and `mcp`: host roles for all of a loop's tasks until they are told to stop. */

import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import { parseDuration } from '../../protocol/duration.ts';
import { UsageError } from '../../protocol/errors.ts';
import { LONGEST_TIMER_MS, loadLoop, type Service } from '../../runtime/index.ts';
import { serveHttp, serveMcp } from '../../server/index.ts';
import { action, Count, DurationText } from '../action.ts';
import { untilStopSignal } from '../exit.ts';
import type { Session } from '../session.ts';
import { stderr } from '../terminal/streams.ts';
import { oneLine } from '../terminal/text.ts';

/** How long to wait, after the drain, for unfinished work to be released. If the bus is gone, its leases expire. */
const RELEASE_WORK_MS = 5000;

export const ServeArgs = z.object({ file: z.string(), concurrency: Count, drain: DurationText.default('30s') });

const ADDRESS = 'needs PORT or HOST:PORT, such as 8080 or 0.0.0.0:8080';
const Address = z
  .string()
  .transform((text) => /^(?:(?:\[([^\]]+)\]|([^:[\]/\s]*)):)?(\d{1,5})$/.exec(text) ?? [])
  .transform(([, ipv6, name, port]) => ({ host: ipv6 || name || undefined, port: Number(port) }))
  .refine(({ port }) => port < 65_536, ADDRESS);

/** Serves until a signal to stop, and then drains. `what` ends the line that says that it is ready. */
async function serveUntil<Started extends Service>(
  stopped: Promise<string>,
  session: Session,
  starting: Promise<Started>,
  { drain, what }: { drain: string; what(service: Started): string },
): Promise<void> {
  const service = await Promise.race([starting, stopped]);
  session.isStopping = true;
  if (typeof service === 'string') return;
  stderr.line(oneLine(`ready: serving ${what(service)}`));

  if (!(await Promise.race([stopped, service.closed]))) return;
  stderr.line(`Finishing the work in hand, for up to ${drain}. Stop again to leave at once.`);
  const limit = Math.min((parseDuration(drain) ?? 0) + RELEASE_WORK_MS, LONGEST_TIMER_MS);
  await Promise.race([service.stop({ drain }), sleep(limit)]);
}

const busOf = ({ nats }: Session) => (nats ? 'NATS' : 'the local bus');

export const serve = action(
  { ...ServeArgs.shape, role: z.array(z.string()).optional(), http: Address.optional() },
  async ({ file, role, concurrency, drain, http }, session) => {
    const stopped = untilStopSignal();
    const loop = await loadLoop(file);
    const roles = role
      ?.flatMap((names) => (loop.roles.has(names) ? [names] : names.split(/[,，]/)))
      .flatMap((name) => name.trim().normalize() || []);
    if (roles?.length === 0) throw new UsageError('--role needs the name of a role.');

    session.enableInfoLogs();
    const options = { roles, concurrency };
    const starting = session
      .runtime()
      .then<Service & { url?: string }>((runtime) =>
        http ? serveHttp(runtime, loop, { ...options, ...http }) : runtime.serve(loop, options),
      );
    await serveUntil(stopped, session, starting, {
      drain,
      what: ({ url }) =>
        `${roles?.join(', ') ?? 'all roles'} of ${loop.definition.name} on ${busOf(session)}${url ? `, at ${url}` : ''}`,
    });
  },
);

export const mcp = action(ServeArgs.shape, async ({ file, concurrency, drain }, session) => {
  const stopped = untilStopSignal();
  const loop = await loadLoop(file);
  const starting = session.runtime().then((runtime) => serveMcp(runtime, loop, { concurrency }));
  const what = () => `${loop.definition.name} on ${busOf(session)}, as an MCP tool on standard input and output`;
  await serveUntil(stopped, session, starting, { drain, what });
});
