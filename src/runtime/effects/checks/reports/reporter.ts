/** How a test runner is made to report, with no change to the project or to its command. */
import type { TestResult } from './tests.ts';

export interface Reporter {
  /** Shell that runs before the check. Every file that it causes in `$LOOP_REPORTS` is read as a report. */
  prelude(commands: string): string;
  /** Written to `$LOOP_REPORTS/..`. */
  files?: Record<string, string>;
  /** For a runner that writes no report: reads its output. */
  parse?(output: string, pass: boolean): TestResult[] | undefined;
  /** The lines that it adds to the output, and that would bury a failure. */
  noise?: RegExp;
}
