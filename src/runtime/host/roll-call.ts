/**
 * Asks a loop's other workers whether any of them fits an assignment. One that is busy takes no mail, so handing the
 * mail back cannot find it. Workers answer `status` in the same way.
 */
import { hostname } from 'node:os';
import { LRUCache } from 'lru-cache';
import { z } from 'zod';
import { parseJson } from '../../protocol/json.ts';
import { StatusReply, StatusRequest, type WorkerStatus } from '../../protocol/roll-call.ts';
import { hints } from '../../protocol/subjects.ts';
import type { Core } from '../core/core.ts';
import { Requirements, whatIsMissing } from './fit.ts';
import type { HostedLoop } from './hosted.ts';

const REPLY_MS = 500;
/** A deploy hands back many messages with the same needs, and one roll call serves them all for this long. */
const CACHE_MS = 1000;

const RollCallMessage = z.union([
  z.object({ ask: z.string(), needs: Requirements }),
  z.object({ fits: z.string() }),
  StatusRequest,
  StatusReply,
]);
type RollCallMessage = z.infer<typeof RollCallMessage>;

/** Undefined if this user of the bus may not use the subject. It then neither asks nor answers. */
function listen(
  { bus, log }: Core,
  loop: string,
  hear: (hint: RollCallMessage) => void,
): Promise<(() => void) | undefined> {
  return bus
    .listen(hints.workers(loop), (data) => {
      const hint = RollCallMessage.safeParse(parseJson(data)).data;
      if (hint) hear(hint);
    })
    .catch((err) => void log.debug({ err, loop }, 'this process takes no part in roll calls'));
}

const broadcast = ({ bus }: Core, loop: string, hint: RollCallMessage) =>
  bus.hint(hints.workers(loop), JSON.stringify(hint));

let workersStarted = 0;

function newWorkerId(): string {
  workersStarted += 1;
  return `${hostname()}:${process.pid}${workersStarted > 1 ? `:${workersStarted}` : ''}`;
}

/** Answers for these roles, until the function that it gives is called. */
export async function answerRollCalls(
  core: Core,
  hosted: HostedLoop,
  roles: string[],
  load: () => Pick<WorkerStatus, 'busy' | 'slots'>,
): Promise<() => void> {
  const [id, loop] = [newWorkerId(), hosted.name];
  const stop = await listen(core, loop, async (hint) => {
    if ('report' in hint) broadcast(core, loop, { reporting: hint.report, worker: { id, loop, roles, ...load() } });
    if (!('ask' in hint) || !roles.includes(hint.needs.role)) return;
    if (!(await whatIsMissing(hosted, hint.needs))) broadcast(core, loop, { fits: hint.ask });
  });
  return stop ?? (() => {});
}

export class RollCalls {
  readonly #core: Core;
  readonly #recent = new LRUCache<string, { until: number; fits: Promise<boolean> }>({ max: 100 });

  constructor(core: Core) {
    this.#core = core;
  }

  anyFits(loop: string, needs: Requirements): Promise<boolean> {
    const [key, now] = [JSON.stringify([loop, needs]), this.#core.clock.now()];
    const recent = this.#recent.get(key);
    if (recent && now < recent.until) return recent.fits;
    const fits = this.#ask(loop, needs);
    this.#recent.set(key, { until: now + CACHE_MS, fits });
    return fits;
  }

  async #ask(loop: string, needs: Requirements): Promise<boolean> {
    const core = this.#core;
    const ask = core.clock.unique();
    let answer = (_fits: boolean) => {};
    const stop = await listen(core, loop, (hint) => 'fits' in hint && hint.fits === ask && answer(true));
    if (!stop) return false;
    return new Promise<boolean>((resolve) => {
      answer = resolve;
      core.clock.after(REPLY_MS, () => resolve(false));
      broadcast(core, loop, { ask, needs });
    }).finally(stop);
  }
}
