/** Reads `schedules`, and finds their ticks. */

import { Cron, CronPattern } from 'croner';
import { schemaProblem } from '../../protocol/json-schema.ts';
import { messageOf } from '../../protocol/text.ts';
import { quote } from '../common/spelling.ts';
import type { Draft } from './draft.ts';
import type { Schedule } from './loop.ts';

/** Times are epoch milliseconds. */
export function ticksOf({ cron, timezone }: Pick<Schedule, 'cron' | 'timezone'>) {
  const times = new Cron(cron, { timezone });
  const after = (time: number) => times.nextRun(new Date(time))?.getTime();
  return {
    after,
    /** The last tick that is later than `since`, and not later than `now`. */
    latest(since: number, now: number): number | undefined {
      const isDue = (from: number) => (after(from) ?? Number.POSITIVE_INFINITY) <= now;
      if (!isDue(since)) return undefined;
      // By halving, so that a tick is the same one whether it is met on time or found later, also when clocks change.
      let [low, high] = [since, now];
      while (high - low > 1000) {
        const middle = Math.floor((low + high) / 2);
        if (isDue(middle)) low = middle;
        else high = middle;
      }
      return after(low);
    },
  };
}

function timezoneProblem(timeZone: string): string | undefined {
  try {
    new Intl.DateTimeFormat('en', { timeZone });
    return undefined;
  } catch {
    return `${quote(timeZone)} is not a time zone. Use an IANA name, such as Europe/Berlin.`;
  }
}

function cronProblem(cron: string): string | undefined {
  try {
    new CronPattern(cron);
    return ticksOf({ cron, timezone: 'UTC' }).after(Date.now()) ? undefined : `its cron ${quote(cron)} never comes.`;
  } catch (error) {
    const cause = messageOf(error).replace(/^Cron\w+: |\.$/g, '');
    return `its cron ${quote(cron)} cannot be read (${cause}). Write minute, hour, day, month and weekday, such as "0 2 * * *".`;
  }
}

export function readSchedules({ written, problems }: Draft): Schedule[] {
  return written.schedules.map(({ goal = written.task, ...schedule }, index) => {
    const { name, cron, timezone, input } = schedule;
    const misfit = written.input && !problems.hasErrors && schemaProblem(written.input, input ?? {});
    const causes = {
      name: written.schedules.findIndex((other) => other.name === name) < index && 'it is declared twice. Rename one.',
      cron: cronProblem(cron),
      timezone: timezoneProblem(timezone),
      goal: goal === undefined && 'it needs a "goal", since the loop has no "task".',
      input: misfit && `its input does not fit the loop's schema: ${misfit}.`,
    };
    for (const [key, cause] of Object.entries(causes)) {
      const path = ['schedules', index, key];
      if (cause && !problems.isSkipped(path)) problems.error(path, `schedule ${quote(name)}: ${cause}`);
    }
    return { ...schedule, goal: goal ?? '' };
  });
}
