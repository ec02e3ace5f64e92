/**
 * The coding agents whose assignments wait for a person. Each is kept for a while, so that a quick answer reaches the very
 * request that asked. Nothing depends on it: after that, the agent is started again from the journal.
 */

import { parseRecord } from '../../../protocol/record.ts';
import type { JournalId } from '../../../protocol/subjects.ts';
import type { Position } from '../../bus/bus.ts';
import type { Core } from '../../core/core.ts';
import type { AgentRun } from './run.ts';

const KEPT_MS = 10 * 60_000;
const POLL_MS = 500;

export class ParkedRuns {
  readonly #core: Core;
  readonly #runs = new Map<JournalId, { run: AgentRun; cancelTimer(): void }>();

  constructor(core: Core) {
    this.#core = core;
  }

  /** It is closed as soon as its journal shows a revocation, or that another worker has gone on. */
  park(journal: JournalId, head: Position, run: AgentRun): void {
    const { bus, clock } = this.#core;
    const until = clock.now() + KEPT_MS;
    const isOver = async () =>
      clock.now() >= until ||
      (await bus.read(journal, head)).some(({ data }) => parseRecord(journal, data).input.type !== 'resume');
    const look = async () => {
      const mustClose = await isOver().catch(() => true);
      if (this.#runs.get(journal) !== entry) return;
      if (mustClose) await this.take(journal)?.close();
      else entry.cancelTimer = schedule();
    };
    const schedule = () => clock.after(POLL_MS, () => void look().catch(() => {}));
    const entry = { run, cancelTimer: schedule() };
    this.#runs.set(journal, entry);
  }

  take(journal: JournalId): AgentRun | undefined {
    const entry = this.#runs.get(journal);
    this.#runs.delete(journal);
    entry?.cancelTimer();
    return entry?.run;
  }

  async close(): Promise<void> {
    await Promise.allSettled([...this.#runs.keys()].map((journal) => this.take(journal)?.close()));
  }
}
