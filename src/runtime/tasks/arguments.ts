/** Checks what callers pass to the runtime's methods. */

import type { z } from 'zod';
import { chartOf } from '../../actors/supervisor/flow/chart.ts';
import { BOUNDS } from '../../protocol/bounds.ts';
import { type Mocks, Submission } from '../../protocol/control.ts';
import { parseDuration } from '../../protocol/duration.ts';
import { UsageError } from '../../protocol/errors.ts';
import { roundingProblem } from '../../protocol/integers.ts';
import { isObject, nestsDeeperThan, toPlainJson } from '../../protocol/json.ts';
import { byteLength, clip, messageOf } from '../../protocol/text.ts';
import { lists } from '../../protocol/tool-names.ts';
import type { Clock } from '../clock.ts';
import type { Loop } from '../loop/loop.ts';
import type { TaskOptions } from '../runtime.ts';
import { redactor } from '../secrets.ts';
import { asResult, storable } from '../tools/result.ts';

export function durationOf(what: string, text: string): number {
  const ms = parseDuration(String(text));
  if (ms === undefined)
    throw new UsageError(`${what} must be a duration such as 500ms, 30s, 5m, 2h or 7d, not "${text}".`);
  return ms;
}

/** The time at which a `since` filter starts. */
export function timeAgo(clock: Clock, since: string): string {
  return new Date(Math.max(0, clock.now() - durationOf('since', since))).toISOString();
}

export function checkConcurrency(concurrency: number): void {
  if (!Number.isInteger(concurrency) || concurrency < 1)
    throw new UsageError('The concurrency must be a whole number above 0.');
}

/** The usual slip is a `loadLoop` that was not awaited. */
export function checkLoop(loop: Loop): void {
  if (!loop?.definition) throw new UsageError('That is not a loop. Make one with defineLoop, or await loadLoop.');
}

export function checked<T>(schema: z.ZodType<T>, value: unknown): T {
  const { data, error } = schema.safeParse(value);
  if (!error) return data;
  const problems = error.issues.map(({ message }) => message).join('; ');
  throw new UsageError(`${problems.charAt(0).toUpperCase()}${problems.slice(1)}.`);
}

export function noSuchTask(id: string): UsageError {
  return new UsageError(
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

/** A breakpoint that names nothing would never be hit, and nobody would know. */
function checkBreaks({ definition }: Loop, breaks: string[] = []): void {
  const { roles } = definition;
  for (const point of breaks) {
    const [, kind, name = ''] = /^(\w+):(.+)$/.exec(point) ?? [];
    // These begin once the task has ended, when nothing can stop it.
    const isTooLate =
      (kind === 'state' && chartOf(definition).nodes.get(name)?.kind === 'end') ||
      (kind === 'role' && roles.some((role) => role.name === name && role.kind === 'memory'));
    if (isTooLate)
      throw new UsageError(`The breakpoint ${point} comes after the task's end, so it would never be hit.`);
    const isKnown =
      (kind !== 'tool' || roles.some(({ tools }) => lists(tools, name))) &&
      (kind !== 'role' || roles.some((role) => role.name === name || role.spawn?.length)) &&
      (kind !== 'state' || chartOf(definition).nodes.has(name));
    if (!isKnown) throw new UsageError(`The breakpoint ${point} names no ${kind} of this loop.`);
  }
}

/** A mock that names no tool would let the real one run. Each value is read as if the tool had returned it. */
function mocksOf({ definition, secrets }: Loop, mocks: unknown): Mocks {
  if (!isObject(mocks))
    throw new UsageError('Mocks must be an object with a result for each tool, such as {"send": "ok"}.');
  const results = Object.entries(mocks).map(([tool, value]) => {
    if (tool === 'dispatch' || !definition.roles.some(({ tools }) => lists(tools, tool)) || tool.endsWith('.*'))
      throw new UsageError(`The mock "${clip(tool, 100)}" names no tool of this loop that can be mocked.`);
    if (typeof value === 'function') throw new UsageError(`The mock "${tool}" must be a result, not a function.`);
    const result = storable(asResult(value), redactor(secrets));
    checkIntegers(`the mock "${tool}"`, result.data);
    return [tool, result] as const;
  });
  return Object.fromEntries(results);
}

/** `goal` stands in where the options give none. The input comes back as plain JSON, as it will be read later. */
export function submissionOf(
  loop: Loop,
  { goal: given, input, id, thread, breaks, mocks }: TaskOptions,
  goal = loop.task,
): Submission {
  if ((given ?? goal) === undefined) throw new UsageError('The task has no goal. Give one, or set "task" in the loop.');
  try {
    const submission = checked(Submission, {
      goal: given ?? goal,
      input: input === undefined || nestsDeeperThan(input, BOUNDS.nesting) ? input : toPlainJson(input),
      id,
      thread,
      breaks: breaks?.length ? breaks : undefined,
      mocks: mocks === undefined ? undefined : mocksOf(loop, mocks),
    });
    checkBreaks(loop, submission.breaks);
    checkIntegers('the input', submission.input);
    return submission;
  } catch (error) {
    throw error instanceof UsageError ? error : new UsageError(`The input is not JSON: ${messageOf(error)}`);
  }
}
