/** Notices when the failed rounds of a loop have stopped changing, or swing between two states. */
import { hash, withoutNoise } from './fingerprint.ts';

export interface Round {
  output: string;
  tree: string | undefined;
  /** With the output of the checks that failed. */
  findings: readonly string[];
}

interface RoundFingerprint {
  /** The output and the files. */
  readonly work: number;
  readonly findings: number;
}

/** Newest first. */
export type RoundHistory = readonly RoundFingerprint[];

export const NO_ROUNDS: RoundHistory = [];

/** A pattern holds when each of the latest `rounds` equals the one `period` before it in all of `parts`. */
interface Pattern {
  parts: (keyof RoundFingerprint)[];
  period: number;
  rounds: number;
  evidence: string;
}

/** Recorded runs often succeed after a repeat or a step back, so the less that recurs, the longer a pattern waits. */
const PATTERNS: Pattern[] = [
  { parts: ['work', 'findings'], period: 1, rounds: 3, evidence: 'the last 3 rounds gave the same work and findings' },
  { parts: ['work'], period: 1, rounds: 4, evidence: 'the work has not changed in 4 rounds' },
  { parts: ['work'], period: 2, rounds: 5, evidence: 'the work swings back and forth between two versions' },
  { parts: ['work'], period: 3, rounds: 6, evidence: 'the work goes round the same three versions' },
  {
    parts: ['findings'],
    period: 2,
    rounds: 6,
    evidence: 'the findings swing back and forth, each fix undoing the last',
  },
];

const WINDOW = Math.max(...PATTERNS.map((pattern) => pattern.rounds));

/** Takes in one failed round. `stuck` is the evidence, in plain words. The watch that is passed in is not changed. */
export function detectStuckRound(
  watch: RoundHistory,
  round: Round,
): { watch: RoundHistory; stuck: string | undefined } {
  const findings = new Set(round.findings.map((finding) => withoutSpace(withoutNoise(finding))));
  const trace = {
    work: hash(`${round.tree} ${withoutSpace(round.output)}`),
    findings: hash([...findings].sort().join(' ')),
  };
  const recent = [trace, ...watch].slice(0, WINDOW);
  return { watch: recent, stuck: PATTERNS.find((pattern) => matchesPattern(pattern, recent))?.evidence };
}

function withoutSpace(text: string): string {
  return text.replace(/\s+/g, '');
}

function matchesPattern({ parts, period, rounds }: Pattern, recent: RoundHistory): boolean {
  const repeatsEvery = (gap: number) =>
    recent.slice(gap, rounds).every((trace, index) => parts.every((part) => trace[part] === recent[index]?.[part]));
  // What never changes has every period, but does not swing.
  return recent.length >= rounds && repeatsEvery(period) && (period === 1 || !repeatsEvery(1));
}
