/** Runs a line of shell in a checkout, and returns its exit code and combined output. */
import { stripVTControlCharacters } from 'node:util';
import { MAX_LOG_BYTES } from './sandbox/process.ts';
import type { Checkout, Command } from './workspace.ts';

export interface ShellRun {
  code: number | null;
  /** Both streams, in the order they were written. */
  output: string;
  /** How it failed, as the rest of a sentence about the command. */
  failure: string | undefined;
}

function describeExitCode(code: number | null): string | undefined {
  if (code === 0) return undefined;
  if (code === null) return 'was ended by a signal.';
  if (code !== 127) return `exited with code ${code}.`;
  return 'exited with code 127: a program was not found. If it is installed, add its folder to sandbox.read in the loop file.';
}

/** Both streams go to standard output. */
export const shellArguments = (line: string) => ['/bin/sh', '-c', 'exec /bin/sh -c "$1" 2>&1', 'sh', line];

export async function runShell(checkout: Checkout, line: string, command: Omit<Command, 'argv'>): Promise<ShellRun> {
  const argv = shellArguments(line);
  const { code, stdout, stderr, killedBecause } = await checkout.exec({
    ...command,
    argv,
    stdoutBytes: command.stdoutBytes ?? MAX_LOG_BYTES,
  });
  return {
    code,
    output: stripVTControlCharacters(stdout + stderr),
    failure: killedBecause ? `was killed, since ${killedBecause}.` : describeExitCode(code),
  };
}
