/** Journals on NATS: one subject each in the log's stream, whose sequences are the positions. */
import { setTimeout as sleep } from 'node:timers/promises';
import { encodeToken, type JournalId, journals, leavesNoTrace } from '../../../protocol/subjects.ts';
import type { Position, Stored } from '../bus.ts';
import { checkName } from '../limits.ts';
import { type Entry, scan } from './cursor.ts';
import { append, last, publish, range, removeAll } from './entries.ts';
import { Outage } from './faults.ts';
import type { Link } from './link.ts';
import type { Names, Place } from './names.ts';
import { lastSequence } from './stream-api.ts';
import { referenceIn, type Values } from './values.ts';
import { isAtLeast } from './version.ts';

const RETRY_MS = 250;

export class Journals {
  readonly #link: Link;
  readonly #names: Names;
  readonly #values: Values;
  /** A cluster before 2.12 may check a condition without regard to a plain write that is still in flight. */
  readonly #plainWritesFence: boolean;

  constructor(link: Link, names: Names, values: Values, replicated: boolean) {
    this.#link = link;
    this.#names = names;
    this.#values = values;
    this.#plainWritesFence = !replicated || isAtLeast(link.version, '2.12.0');
  }

  async append(journal: JournalId, data: string, after: Position): Promise<Position | 'conflict'> {
    const place = this.#place(journal);
    return append(this.#link, place, await this.#values.pack(data, place.subject), after);
  }

  /** Adds a packed record whatever the head is, and so fences the journal's writer. The index has none. */
  async add(journal: JournalId, bytes: Uint8Array): Promise<void> {
    const place = this.#place(journal);
    if (this.#plainWritesFence || journal === journals.index) return publish(this.#link, place.subject, bytes);
    for (;;) if ((await append(this.#link, place, bytes, await this.head(journal))) !== 'conflict') return;
  }

  async head(journal: JournalId): Promise<Position> {
    return (await last(this.#link, this.#place(journal)))?.sequence ?? 0;
  }

  async read(journal: JournalId, after: Position, limit: number): Promise<Stored[]> {
    const entries: Entry[] = [];
    if (limit > 0) {
      for await (const entry of range(this.#link, this.#place(journal), after)) if (entries.push(entry) >= limit) break;
    }
    const records = [];
    for (const entry of entries) records.push(await this.#stored(entry));
    return records;
  }

  async erase(journal: JournalId, positions: Position[]): Promise<void> {
    if (positions.length === 0) return;
    const place = this.#place(journal);
    const wanted = new Set(positions);
    const ordered = positions.toSorted((a, b) => a - b);
    const [sequences, blobs]: [number[], string[]] = [[], []];
    for await (const { sequence, bytes } of range(this.#link, place, Math.max((ordered[0] ?? 0) - 1, 0))) {
      if (wanted.has(sequence)) {
        sequences.push(sequence);
        const blob = referenceIn(bytes);
        if (blob) blobs.push(blob);
      }
      if (sequence >= (ordered.at(-1) ?? 0)) break;
    }
    await removeAll(this.#link, place.stream, sequences, leavesNoTrace(journal));
    await this.#values.release(blobs, place.subject);
  }

  async follow(taskId: string | undefined, signal: AbortSignal): Promise<AsyncIterable<Stored>> {
    if (taskId !== undefined) return this.#stream(this.#place(`${encodeToken(taskId)}.*`), 0, signal);
    const place = this.#place('*.*');
    return this.#stream(place, await lastSequence(this.#link, place.stream), signal);
  }

  #place(journal: JournalId): Place {
    return this.#names.journal(checkName(journal));
  }

  async #stored({ subject, sequence, bytes }: Entry): Promise<Stored> {
    return { journal: this.#names.journalOf(subject), position: sequence, data: await this.#values.unpack(bytes) };
  }

  async *#stream(place: Place, from: Position, signal: AbortSignal): AsyncGenerator<Stored> {
    for (let after = from; !signal.aborted; ) {
      try {
        for await (const entry of scan(this.#link, place, after, signal)) {
          if (!this.#names.journalOf(entry.subject).startsWith('~')) yield await this.#stored(entry);
          after = entry.sequence;
        }
      } catch (error) {
        if (signal.aborted) return;
        if (!(error instanceof Outage)) throw error;
        await sleep(RETRY_MS);
      }
    }
  }
}
