/**
 * A replay asks whether the loop file changes a run, not whether today's engine would decide otherwise. So each decision
 * is worked out twice by today's code, under the recorded definition and under the file's. Where the two agree, the file
 * makes no difference, and the recorded decision stands.
 */
import { Recorder, type Subject } from '../../actors/base/recorder.ts';
import type { Envelope } from '../../protocol/envelope.ts';
import type { Fact, FactName, Facts } from '../../protocol/facts.ts';
import { isSameJson } from '../../protocol/json.ts';
import { Playback } from '../journal/restore.ts';

/** Restores a record, and notes what today's code would have decided. */
export class RecordedDecisions extends Playback {
  readonly today = new Map<string, unknown>();

  protected override answer<Name extends FactName>(
    name: Name,
    index: number,
    compute: () => Fact<Name> | undefined,
    subject: Subject,
  ): Fact<Name> | undefined {
    this.today.set(`${name} ${index}`, compute());
    return super.answer(name, index, compute, subject);
  }
}

/** Decides on the same input under the loop file. */
export class LoopFileDecisions extends Recorder {
  readonly #recorded: RecordedDecisions;
  #sent = 0;

  constructor(recorded: RecordedDecisions) {
    super();
    this.#recorded = recorded;
    this.novelty = recorded.novelty;
  }

  override send(draft: Envelope): Envelope {
    const index = this.#sent++;
    const [recorded, underRecord] = [this.#recorded.record.output[index], this.#recorded.drafts[index]];
    if (recorded?.type !== draft.type || !underRecord) return draft;
    const [mine, theirs]: Record<string, unknown>[] = [draft.payload, underRecord.payload];
    const changes = Object.keys({ ...mine, ...theirs })
      .filter((key) => !isSameJson(mine?.[key], theirs?.[key]))
      .map((key) => [key, mine?.[key]]);
    return { ...draft, payload: { ...recorded.payload, ...Object.fromEntries(changes) } };
  }

  protected override answer<Name extends FactName>(
    name: Name,
    index: number,
    compute: () => Fact<Name> | undefined,
  ): Fact<Name> | undefined {
    const { today } = this.#recorded;
    const facts: Facts | undefined = this.#recorded.facts;
    const [key, fact] = [`${name} ${index}`, compute()];
    return today.has(key) && isSameJson(today.get(key), fact) ? (facts?.[name]?.[index] ?? undefined) : fact;
  }
}
