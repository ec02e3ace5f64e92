/**
 * How an actor makes a decision once. On a new input, the recorder lets it decide and notes the result. When a record
 * is restored, it gives back what was decided and said then.
 */
import type { Limits } from '../../protocol/definition.ts';
import type { Envelope } from '../../protocol/envelope.ts';
import type { Fact, FactName, Facts } from '../../protocol/facts.ts';
import type { Trigger } from '../../protocol/work.ts';
import { NOVELTY, type Novelty } from '../stuck/steps.ts';

/** What a decision is about, for a reader that must work it out from a record without facts. */
export interface Subject {
  incident?: { trigger: Trigger; assignment_id?: string; attempts: number };
  reflections?: number;
  limits?: Limits;
  rounds?: readonly { round: number; output: unknown; tree: string | undefined }[];
  gapMs?: number;
  uselessTurns?: number;
}

export class Recorder {
  /** All that was decided on the input. Undefined while every answer has been "no". */
  facts: Facts | undefined;
  novelty: Novelty = NOVELTY;
  readonly #asked: Partial<Record<FactName, number>> = {};

  /** `compute` must change nothing, since it is not called when the fact is on record. */
  decide<Name extends FactName>(
    name: Name,
    compute: () => Fact<Name> | undefined,
    subject: Subject = {},
  ): Fact<Name> | undefined {
    const index = this.#asked[name] ?? 0;
    this.#asked[name] = index + 1;
    const fact = this.answer(name, index, compute, subject);
    if (fact === undefined) return undefined;
    const earlier: Facts[Name] = this.facts?.[name];
    const list = Array.from({ length: index }, (_, place) => earlier?.[place] ?? null);
    this.facts = { ...this.facts, [name]: [...list, fact] };
    return fact;
  }

  /** The message that counts. The actor goes on from this, since its wording may not be the draft's. */
  send(draft: Envelope): Envelope {
    return draft;
  }

  /** `index` counts the times that this name was asked before. */
  protected answer<Name extends FactName>(
    _name: Name,
    _index: number,
    compute: () => Fact<Name> | undefined,
    _subject: Subject,
  ): Fact<Name> | undefined {
    return compute();
  }
}
