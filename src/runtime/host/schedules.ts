/** Starts a loop's scheduled tasks. Every process that serves its supervisor does, and they agree on each task's id. */

import { z } from 'zod';
import { BOUNDS } from '../../protocol/bounds.ts';
import { UsageError } from '../../protocol/errors.ts';
import { parseJson } from '../../protocol/json.ts';
import { journals } from '../../protocol/subjects.ts';
import { byteLength, messageOf } from '../../protocol/text.ts';
import { shortHash } from '../common/hash.ts';
import type { Schedule } from '../config/loop.ts';
import { ticksOf } from '../config/schedules.ts';
import type { Core } from '../core/core.ts';
import { admit } from './admit.ts';
import { enqueue } from './enqueue.ts';
import type { HostedLoop } from './hosted.ts';
import type { Supervisors } from './supervisors.ts';

/** A timer does not notice that the clock was set, or that the machine slept. */
const LONGEST_WAIT_MS = 30_000;

const FirstServed = z.object({ since: z.number() });

function taskIdOf(loop: string, name: string, tick: Date): string {
  const time = tick.toISOString().replace(/[-:]|\.\d+/g, '');
  const id = `${loop}.${name}@${time}`;
  return byteLength(id) <= BOUNDS.idBytes ? id : `${shortHash([loop, name])}@${time}`;
}

/** When any process first served the schedule at these times. A tick before that was not missed. */
async function firstServed({ bus, clock }: Core, loop: string, { name, cron, timezone }: Schedule): Promise<number> {
  const journal = journals.schedule(shortHash([loop, name, cron, timezone]));
  const since = clock.now();
  if ((await bus.append(journal, JSON.stringify({ v: 1, since }), 0)) !== 'conflict') return since;
  const [first] = await bus.read(journal, 0, 1);
  return FirstServed.parse(parseJson(first?.data ?? '')).since;
}

async function submitTick(supervisors: Supervisors, hosted: HostedLoop, { name, goal, input }: Schedule, tick: Date) {
  const id = taskIdOf(hosted.name, name, tick);
  const { value, context } = await supervisors.look(id);
  // A task that is only queued may lack its message, if the process that queued it died.
  if (value === 'pruned' || (value !== 'new' && value !== 'queued' && context.origin?.payload.loop === hosted.name))
    return;
  const options = { labels: { schedule: name }, context: { tick: tick.toISOString() } };
  await enqueue(supervisors, hosted, await admit(hosted.loop, { id, goal, input, options }));
}

/** Gives the function that stops it. */
async function keepSchedule(supervisors: Supervisors, hosted: HostedLoop, schedule: Schedule) {
  const { clock, log } = supervisors.core;
  const ticks = ticksOf(schedule);
  let last = await firstServed(supervisors.core, hosted.name, schedule);
  let [isStopped, cancelTimer, turn] = [false, () => {}, Promise.resolve()];

  async function takeTurn(): Promise<void> {
    const tick = ticks.latest(last, clock.now());
    let waitMs: number | undefined;
    try {
      if (tick !== undefined) await submitTick(supervisors, hosted, schedule, new Date(tick));
    } catch (error) {
      if (!(error instanceof UsageError)) waitMs = hosted.leaseMs;
      log.error(
        { schedule: schedule.name, problem: hosted.redactor.text(messageOf(error)) },
        'a scheduled task was not queued',
      );
    }
    if (waitMs === undefined) last = tick ?? last;
    waitMs ??= (ticks.after(last) ?? Number.POSITIVE_INFINITY) - clock.now();
    if (isStopped) return;
    cancelTimer = clock.after(Math.max(1, Math.min(waitMs, LONGEST_WAIT_MS)), () => {
      turn = takeTurn();
    });
  }

  turn = takeTurn();
  return () => {
    isStopped = true;
    cancelTimer();
    return turn;
  };
}

/** Gives the function that stops them. */
export async function keepSchedules(supervisors: Supervisors, hosted: HostedLoop): Promise<() => Promise<unknown>> {
  const stops: (() => Promise<void>)[] = [];
  const stop = () => Promise.all(stops.map((each) => each()));
  try {
    for (const schedule of hosted.loop.schedules) stops.push(await keepSchedule(supervisors, hosted, schedule));
  } catch (error) {
    await stop();
    throw error;
  }
  return stop;
}
