/** Journals on NATS: one subject each in the log's stream, whose sequences are the positions. */
import { setTimeout as sleep } from 'node:timers/promises';
import { encodeToken, type JournalId, journals, needsSecureErase } from '../../../protocol/subjects.ts';
import type { Position, Stored } from '../bus.ts';
import { checkName } from '../limits.ts';
import type { JetStreamClient } from './client.ts';
import { TransientError } from './errors.ts';
import { append, lastMessage, publish, readRange, removeAll } from './messages.ts';
import type { StreamSubject } from './names.ts';
import { type Payloads, referenceIn } from './payloads.ts';
import { type StoredMessage, scan } from './scan.ts';
import { streamState } from './stream-api.ts';
import { isAtLeast } from './version.ts';

const RETRY_MS = 250;

export class Journals {
  readonly #js: JetStreamClient;
  readonly #payloads: Payloads;
  /** A cluster before 2.12 may check a condition without regard to a plain write that is still in flight. */
  readonly #plainWritesFence: boolean;

  constructor(js: JetStreamClient, payloads: Payloads, replicated: boolean) {
    this.#js = js;
    this.#payloads = payloads;
    this.#plainWritesFence = !replicated || isAtLeast(js.version, '2.12.0');
  }

  async append(journal: JournalId, data: string, after: Position): Promise<Position | 'conflict'> {
    const target = this.#target(journal);
    return append(this.#js, target, await this.#payloads.pack(data, target.subject), after);
  }

  /** Adds a packed record whatever the head is, and so fences the journal's writer. The index needs no fence. */
  async add(journal: JournalId, bytes: Uint8Array): Promise<void> {
    const target = this.#target(journal);
    if (this.#plainWritesFence || journal === journals.index) return publish(this.#js, target.subject, bytes);
    for (;;) if ((await append(this.#js, target, bytes, await this.head(journal))) !== 'conflict') return;
  }

  async head(journal: JournalId): Promise<Position> {
    return (await lastMessage(this.#js, this.#target(journal)))?.sequence ?? 0;
  }

  async read(journal: JournalId, after: Position, limit: number): Promise<Stored[]> {
    const messages: StoredMessage[] = [];
    if (limit > 0) {
      for await (const message of readRange(this.#js, this.#target(journal), after))
        if (messages.push(message) >= limit) break;
    }
    const records = [];
    for (const message of messages) records.push(await this.#stored(message));
    return records;
  }

  async erase(journal: JournalId, positions: Position[], overwrite = needsSecureErase(journal)): Promise<void> {
    if (positions.length === 0) return;
    const target = this.#target(journal);
    const wanted = new Set(positions);
    const ordered = positions.toSorted((a, b) => a - b);
    const found = [];
    for await (const { sequence, bytes } of readRange(this.#js, target, Math.max((ordered[0] ?? 0) - 1, 0))) {
      if (wanted.has(sequence)) found.push({ sequence, blob: referenceIn(bytes) });
      if (sequence >= (ordered.at(-1) ?? 0)) break;
    }
    await removeAll(this.#js, target.stream, found, overwrite);
    const blobs = found.flatMap(({ blob }) => blob ?? []);
    await this.#payloads.release(blobs, target.subject, overwrite);
  }

  async follow(taskId: string | undefined, signal: AbortSignal): Promise<AsyncIterable<Stored>> {
    if (taskId !== undefined) return this.#stream(this.#target(`${encodeToken(taskId)}.*`), 0, signal);
    const target = this.#target('*.*');
    return this.#stream(target, (await streamState(this.#js, target.stream)).last_seq, signal);
  }

  #target(journal: JournalId): StreamSubject {
    return this.#js.names.journal(checkName(journal));
  }

  async #stored({ subject, sequence, bytes }: StoredMessage): Promise<Stored> {
    return { journal: this.#js.names.journalOf(subject), position: sequence, data: await this.#payloads.unpack(bytes) };
  }

  async *#stream(target: StreamSubject, from: Position, signal: AbortSignal): AsyncGenerator<Stored> {
    for (let after = from; !signal.aborted; ) {
      try {
        for await (const message of scan(this.#js, target, after, signal)) {
          if (!this.#js.names.journalOf(message.subject).startsWith('~')) yield await this.#stored(message);
          after = message.sequence;
        }
      } catch (error) {
        if (signal.aborted) return;
        if (!(error instanceof TransientError)) throw error;
        await sleep(RETRY_MS);
      }
    }
  }
}
