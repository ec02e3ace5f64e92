/** Restores an actor from its records: it is given back what it decided, and must then say what it said. */
import { type Actor, arrivalOf } from '../../actors/base/actor.ts';
import { Recorder, type Subject } from '../../actors/base/recorder.ts';
import type { Envelope } from '../../protocol/envelope.ts';
import { RefusedError } from '../../protocol/errors.ts';
import type { Fact, FactName, Facts } from '../../protocol/facts.ts';
import { isObject } from '../../protocol/json.ts';
import { isFromLaterEngine, type JournalRecord } from '../../protocol/record.ts';
import { FORMAT_1_FACTS, FORMAT_1_NOVELTY } from './format-1/facts.ts';

/** The part of a record that its actor sees. */
export type ActorRecord = Pick<JournalRecord, 'engine' | 'at' | 'input' | 'output' | 'facts' | 'hold'>;

/** Keys, at any depth of a payload, whose values are wording or a heuristic's choice. They are read back, and not compared. */
const KEYS_READ_BACK = new Set([
  'budget',
  'context',
  'data',
  'error',
  'error_message',
  'evidence',
  'findings',
  'forget',
  'instruction',
  'memories',
  'problem',
  'progressed',
  'reason',
  'text',
]);

/** A later engine may add a key to a message, so only the recorded keys count. */
function matchesRecord(recorded: unknown, draft: unknown): boolean {
  if (Array.isArray(recorded) && Array.isArray(draft))
    return (
      recorded.length === draft.length && recorded.every((item, index) => matchesRecord(item, draft[index] ?? null))
    );
  if (recorded === draft || !isObject(recorded) || !isObject(draft)) return recorded === draft;
  return Object.keys(recorded).every(
    (key) => KEYS_READ_BACK.has(key) || recorded[key] === undefined || matchesRecord(recorded[key], draft[key]),
  );
}

const isSameKind = (a: Envelope | undefined, b: Envelope | undefined) =>
  a?.id === b?.id && a?.type === b?.type && a?.to === b?.to && a?.assignment_id === b?.assignment_id;

/** Gives an actor the decisions and the messages of one record. */
export class Playback extends Recorder {
  readonly record: ActorRecord;
  /** The messages as today's code words them. */
  readonly drafts: Envelope[] = [];
  readonly #isFormat1: boolean;

  constructor(record: ActorRecord) {
    super();
    this.record = record;
    this.#isFormat1 = record.engine === undefined;
    if (this.#isFormat1) this.novelty = FORMAT_1_NOVELTY;
  }

  override send(draft: Envelope): Envelope {
    const recorded = this.record.output[this.drafts.push(draft) - 1];
    return recorded && isSameKind(recorded, draft) ? recorded : draft;
  }

  protected override answer<Name extends FactName>(
    name: Name,
    index: number,
    compute: () => Fact<Name> | undefined,
    subject: Subject,
  ): Fact<Name> | undefined {
    if (this.#isFormat1) return FORMAT_1_FACTS[name]?.(this.record.output.slice(this.drafts.length), subject, compute);
    const facts: Facts | undefined = this.record.facts;
    return facts?.[name]?.[index] ?? undefined;
  }

  /** The first place at which the actor has not said what the record holds. */
  difference(): { recorded?: Envelope; now?: Envelope } | undefined {
    const { output } = this.record;
    for (let index = 0; index < Math.max(output.length, this.drafts.length); index++) {
      const [recorded, now] = [output[index], this.drafts[index]];
      if (!isSameKind(recorded, now) || !matchesRecord(recorded?.payload, now?.payload)) return { recorded, now };
    }
    return undefined;
  }
}

/** A record does not lead to what it holds. Going on could repeat an effect, so nothing runs. */
export class Diverged extends RefusedError {
  readonly taskId: string;
  /** The id of the message at which it shows, and the message on each side. */
  readonly at: string;
  readonly recorded: Envelope | undefined;
  readonly now: Envelope | undefined;

  constructor(record: ActorRecord, what: string, { recorded, now }: { recorded?: Envelope; now?: Envelope }) {
    const at = recorded?.id ?? record.input.id;
    const remedy = isFromLaterEngine(record)
      ? 'A later release wrote it, so serve it with that release'
      : 'Serve it with the release that wrote it, or fork it at an earlier message';
    super(`Task "${record.input.task_id}" diverges from its record at ${at}: ${what}. Nothing runs. ${remedy}.`);
    this.taskId = record.input.task_id;
    this.at = at;
    this.recorded = recorded;
    this.now = now;
  }
}

function describe({ recorded, now }: { recorded?: Envelope; now?: Envelope }): string {
  if (recorded?.type === now?.type) return `this release would write another ${now?.type}`;
  return `the record has ${recorded?.type ?? 'no message'} where this release would write ${now?.type ?? 'none'}`;
}

/** The state that a record leaves an actor in. Throws `Diverged`. */
export function restore<State>(actor: Actor<State>, before: State, playback: Playback): State {
  const { record } = playback;
  if (record.hold) return before;
  const arrival = arrivalOf(record.input, record.at, playback);
  if (!actor.takes(before, arrival))
    throw new Diverged(record, `this release would not expect its ${arrival.type} there`, { recorded: record.input });
  const { state } = actor.step(before, arrival);
  const difference = playback.difference();
  if (difference) throw new Diverged(record, describe(difference), difference);
  return state;
}

/** Pruning erases the records before its tombstone one by one, so those that are left need not make sense. */
export function sinceTombstone<Record extends ActorRecord>(records: Record[]): Record[] {
  const tombstone = records.findLastIndex(({ input }) => input.type === 'pruned');
  return tombstone > 0 ? records.slice(tombstone) : records;
}

/** The state after the last record that can be restored, and the divergence if that is not the last of all. */
export function restoreAll<State>(actor: Actor<State>, records: ActorRecord[]): { state: State; diverged?: Diverged } {
  let state = actor.initial;
  try {
    for (const record of sinceTombstone(records)) state = restore(actor, state, new Playback(record));
    return { state };
  } catch (error) {
    if (error instanceof Diverged) return { state, diverged: error };
    throw error;
  }
}
