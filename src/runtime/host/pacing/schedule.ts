/** The state of one rate, which all processes share, and the rules for taking a turn from it. Times are epoch milliseconds. */
import { z } from 'zod';
import { Priority } from '../../../protocol/task-options.ts';
import { offeredTo } from './priority.ts';

/** Calls are spaced this much wider than the rate asks, since they do not all take equally long to arrive. */
const MARGIN = 1.05;
/** A turn that is taken no later than this does not put off the next. */
const LATENESS_MS = 10;
/** A process that leaves its turn for this long is dead or busy, and loses its place. */
export const GRACE_MS = 250;
/** Among calls of one priority, only one that is this much older has the right of way. */
const SENIORITY_MS = 1000;

/** By priority: when the assignment of the oldest waiting call was made. */
const Waiting = z.partialRecord(Priority, z.number());
export type Waiting = z.infer<typeof Waiting>;

export const Schedule = z.object({
  /** When it was written. */
  at: z.number(),
  turn: z.number(),
  /** When each limit allows the next call. */
  requests: z.number(),
  tokens: z.number(),
  /** By process. */
  waiting: z.record(z.string(), Waiting),
});
export type Schedule = z.infer<typeof Schedule>;

export const UNUSED: Schedule = { at: 0, turn: 0, requests: 0, tokens: 0, waiting: {} };

/** Each a minute. One that is not limited is infinite. */
export interface Rate {
  requests: number;
  tokens: number;
}

export const dueAt = ({ requests, tokens }: Schedule): number => Math.max(requests, tokens);

export const msFor = (amount: number, perMinute: number): number => (amount * 60_000 * MARGIN) / perMinute;

/** Whether no other process has a call that goes before those of this one. */
export function isNext({ turn, waiting }: Schedule, id: string, own: Waiting): boolean {
  const all = Object.values({ ...waiting, [id]: own });
  const priority = offeredTo(turn).find((each) => all.some((some) => some[each] !== undefined)) ?? 'normal';
  const since = own[priority];
  return since !== undefined && all.every((other) => (other[priority] ?? since) >= since - SENIORITY_MS);
}

export function afterTurn(schedule: Schedule, rate: Rate, tokens: number, now: number): Schedule {
  const from = (due: number) => Math.max(due, now - LATENESS_MS);
  return {
    ...schedule,
    turn: schedule.turn + 1,
    requests: from(schedule.requests) + msFor(1, rate.requests),
    tokens: from(schedule.tokens) + msFor(tokens, rate.tokens),
  };
}
