/** Runs a validator's check, and throws away what it wrote. */

import { formatDuration } from '../../../protocol/duration.ts';
import type { CheckResult } from '../../../protocol/outcome.ts';
import { realClock } from '../../common/clock.ts';
import type { Check } from '../../config/loop.ts';
import { exclusively } from './lock.ts';
import { fitsInEnv } from './sandbox.ts';
import { runShell } from './shell.ts';
import type { Checkout, Command } from './workspace.ts';

export type CheckOptions = Omit<Command, 'argv'> & { defaultTimeoutMs: number };

async function executeCheck(
  checkout: Checkout,
  check: Check,
  { defaultTimeoutMs, ...given }: CheckOptions,
): Promise<CheckResult> {
  const command = { purpose: 'check' as const, ...given };
  const fail = (output: string, why: string) => ({
    name: check.name,
    pass: false,
    output: `${output.trimEnd()}\nThe check ${why}`.trimStart(),
  });
  for (const [name, value] of Object.entries(command.variables ?? {})) {
    if (!fitsInEnv(value) && new RegExp(`\\b${name}\\b`).test(check.run) && !check.run.includes(`${name}_FILE`)) {
      return fail('', `uses ${name}, whose value does not fit in a variable. Read the file that ${name}_FILE names.`);
    }
  }
  await checkout.prepare(command);
  const timeoutMs = check.timeoutMs ?? defaultTimeoutMs;
  const deadline = new AbortController();
  const cancelTimer = realClock.after(timeoutMs, () => deadline.abort());
  const signal = AbortSignal.any([command.signal, deadline.signal]);
  const { code, output, failure } = await runShell(checkout, check.run, { ...command, signal }).finally(cancelTimer);
  command.signal.throwIfAborted();
  if (code === null && deadline.signal.aborted) return fail(output, `timed out after ${formatDuration(timeoutMs)}.`);
  return failure ? fail(output, failure) : { name: check.name, pass: true, output };
}

/**
 * Checks of one checkout run one at a time, so that none sees what another wrote.
 * Rejects if `signal` aborts or there is no sandbox, since neither says anything
 * about the work. The output is not yet free of secrets.
 */
export function runCheck(checkout: Checkout, check: Check, options: CheckOptions): Promise<CheckResult> {
  return exclusively(checkout, () => executeCheck(checkout, check, options).finally(() => checkout.rollback()));
}
