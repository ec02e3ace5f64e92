/** Evidence in words. The web page uses this too, so it imports no schema. */
import type { CheckEvidence, TaskEvidence, TestCounts } from './evidence.ts';

export function describeCounts(counts: TestCounts): string {
  const parts = Object.entries(counts).filter(([, count]) => count > 0);
  return parts.map(([status, count]) => `${count} ${status}`).join(', ') || 'no tests';
}

/** What is known of a check's tests, in a few words. */
export function describeTests({ before, after, hidden }: CheckEvidence): string {
  if (!after) return 'exit code only, no test report';
  return `${hidden ? 'hidden tests: ' : ''}${describeCounts(after)}${before ? ` (before: ${describeCounts(before)})` : ''}`;
}

const SHOWN_TESTS = 10;

/** The evidence as plain lines, for a terminal or a commit message. The warnings are not among them. */
export function describeEvidence({ checks }: TaskEvidence): string[] {
  return checks.flatMap((check) => {
    const shown = check.fixed.slice(0, SHOWN_TESTS);
    const more = check.fixed_count - shown.length;
    return [
      `${check.pass ? '✓' : '✗'} ${check.command}`,
      `  ${describeTests(check)}, on tree ${check.tree.slice(0, 12)}${check.guarded ? ', guarded' : ''}`,
      ...shown.map((name) => `  now passes: ${name}`),
      ...(more > 0 ? [`  now passing: ${more}${shown.length > 0 ? ' more' : ''}`] : []),
    ];
  });
}
