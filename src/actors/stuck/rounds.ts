/** Notices when the failed rounds of a loop have stopped changing, or swing between two states. */
import { hash } from './fingerprint.ts';

export interface Round {
  output: string;
  tree: string | undefined;
  findings: readonly string[];
}

export interface RoundWatch {
  readonly recent: readonly number[];
}

export const NO_ROUNDS: RoundWatch = { recent: [] };

export function watchRound(watch: RoundWatch, round: Round): { watch: RoundWatch; stuck: string | undefined } {
  const print = hash(JSON.stringify([round.output, round.tree]));
  const repeats = watch.recent.length >= 2 && watch.recent.includes(print);
  const stuck = repeats ? 'the work is no longer changing: this round repeats an earlier one' : undefined;
  return { watch: { recent: [...watch.recent.slice(-7), print] }, stuck };
}
