/** Runs the command that the process was given, and exits with its code. */
import { Console } from 'node:console';
import { CommanderError } from 'commander';
import { isExpected, UsageError } from '../protocol/errors.ts';
import { messageOf } from '../protocol/text.ts';
import { EXIT, exit } from './exit.ts';
import { runProgram } from './program.ts';
import { stderr } from './terminal/streams.ts';
import { printable } from './terminal/text.ts';

/** Only a bug is shown with its stack. */
function report(error: unknown): number {
  if (error instanceof CommanderError) return error.exitCode === 0 ? EXIT.ok : EXIT.usage;
  const stack = error instanceof Error && !isExpected(error) ? error.stack : undefined;
  stderr.line(stderr.colours.red(printable(stack ?? messageOf(error))));
  return error instanceof UsageError ? EXIT.usage : EXIT.failed;
}

// Users' modules run in this process, and what they log is not a result.
globalThis.console = new Console(process.stderr);

// A command that is left with nothing to wait for has not succeeded.
process.once('beforeExit', () => process.exit(EXIT.failed));
void runProgram(process.argv.slice(2)).catch(report).then(exit);
