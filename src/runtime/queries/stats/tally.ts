/** Running sums over tasks. No task is kept, so a tally is the same size for ten as for a million. */
import { hasEnded, type Outcome, type Status } from '../../../protocol/outcome.ts';
import { addUsage, NO_USAGE, type Usage } from '../../../protocol/usage.ts';

export interface TaskStats {
  tasks: number;
  statuses: Partial<Record<Status, number>>;
  /** The share of the ended tasks that succeeded. */
  success_rate: number | null;
  /** What an ended task took, on average. `cost` is over those that have one. */
  mean: { rounds: number; tokens: number; cost: number | null; duration_ms: number; elapsed_ms: number } | null;
  /** Of all the tasks, ended or not. */
  usage: Usage;
  reflections: number;
  feedback: number;
}

/** What one task adds. */
export interface TaskSample {
  outcome: Outcome;
  usage: Usage;
  /** What its roles spent at work, and the time from its creation to its end. */
  duration_ms: number;
  elapsed_ms: number;
  reflections: number;
  feedback: number;
}

export class Tally {
  readonly #all: Omit<TaskStats, 'success_rate' | 'mean'> = {
    tasks: 0,
    statuses: {},
    usage: NO_USAGE,
    reflections: 0,
    feedback: 0,
  };
  readonly #ended = { tasks: 0, priced: 0, rounds: 0, tokens: 0, cost: 0, duration_ms: 0, elapsed_ms: 0 };

  add({ outcome: { status, rounds }, usage, ...sample }: TaskSample): void {
    const [all, ended] = [this.#all, this.#ended];
    all.tasks += 1;
    all.statuses[status] = (all.statuses[status] ?? 0) + 1;
    all.usage = addUsage(all.usage, usage);
    all.reflections += sample.reflections;
    all.feedback += sample.feedback;
    if (!hasEnded(status)) return;
    ended.tasks += 1;
    ended.priced += Number(usage.cost !== null);
    ended.rounds += rounds;
    ended.tokens += usage.input_tokens + usage.output_tokens;
    ended.cost += usage.cost ?? 0;
    ended.duration_ms += sample.duration_ms;
    ended.elapsed_ms += sample.elapsed_ms;
  }

  figures(): TaskStats {
    const { tasks, priced, rounds, tokens, cost, duration_ms, elapsed_ms } = this.#ended;
    if (tasks === 0) return { ...this.#all, success_rate: null, mean: null };
    return {
      ...this.#all,
      success_rate: (this.#all.statuses.succeeded ?? 0) / tasks,
      mean: {
        rounds: rounds / tasks,
        tokens: tokens / tasks,
        cost: priced > 0 ? cost / priced : null,
        duration_ms: duration_ms / tasks,
        elapsed_ms: elapsed_ms / tasks,
      },
    };
  }
}
