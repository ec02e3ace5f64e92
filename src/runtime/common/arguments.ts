/** Checks what callers pass to the runtime's methods. */
import type { z } from 'zod';
import { BOUNDS } from '../../protocol/bounds.ts';
import { parseDuration } from '../../protocol/duration.ts';
import { NoSuchTaskError, UsageError } from '../../protocol/errors.ts';
import { roundingProblem } from '../../protocol/integers.ts';
import { byteLength, clip } from '../../protocol/text.ts';
import type { Clock } from './clock.ts';

export function durationOf(what: string, text: string): number {
  const ms = parseDuration(String(text));
  if (ms === undefined)
    throw new UsageError(`${what} must be a duration such as 500ms, 30s, 5m, 2h or 7d, not "${text}".`);
  return ms;
}

/** The time at which a `since` filter starts. */
export function timeAgo(clock: Clock, since: string | undefined): string | undefined {
  if (since === undefined) return undefined;
  return new Date(Math.max(0, clock.now() - durationOf('since', since))).toISOString();
}

export function checkConcurrency(concurrency: number): void {
  if (!Number.isInteger(concurrency) || concurrency < 1)
    throw new UsageError('The concurrency must be a whole number above 0.');
}

export function checked<T>(schema: z.ZodType<T>, value: unknown): T {
  const { data, error } = schema.safeParse(value);
  if (!error) return data;
  const problems = error.issues.map(({ message }) => message).join('; ');
  throw new UsageError(`${problems.charAt(0).toUpperCase()}${problems.slice(1)}.`);
}

export function noSuchTask(id: string): UsageError {
  return new NoSuchTaskError(
    `There is no task "${clip(String(id), BOUNDS.idBytes)}". Check the id, and that --data and --nats are those of the run.`,
  );
}

export function checkId(id: string): string {
  if (typeof id !== 'string' || id === '' || byteLength(id) > BOUNDS.idBytes) throw noSuchTask(id);
  return id;
}

export function checkIntegers(where: string, value: unknown): void {
  const problem = roundingProblem(value);
  if (problem) throw new UsageError(`In ${where}, ${problem}.`);
}
