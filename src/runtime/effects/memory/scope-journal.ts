/** Reads one memory scope's entries from its journal, and changes them by compare-and-set appends. */
import { setImmediate as breathe } from 'node:timers/promises';
import pLimit from 'p-limit';
import type { Logger } from 'pino';
import { RefusedError } from '../../../protocol/errors.ts';
import { parseJson } from '../../../protocol/json.ts';
import { type JournalId, journals } from '../../../protocol/subjects.ts';
import type { Bus, Position, Stored } from '../../bus/bus.ts';
import type { MemoryItem } from './items.ts';
import { encodeChange, MEMORY_FORMAT, MemoryChange, type MemoryEntry, newMemoryId, Versioned } from './records.ts';

const RECORDS_PER_READ = 32;

/** An entry, its place in this process's indexes, and the record that holds its text. */
export interface IndexedEntry {
  entry: MemoryEntry;
  slot: number;
  position: Position;
}

export interface ScopeJournalOptions {
  bus: Bus;
  log: Logger;
  /** Drops whatever was derived from a forgotten entry. `held` is missing if this process never saw its text. */
  purge(id: string, held: IndexedEntry | undefined): Promise<void>;
}

export class ScopeJournal {
  /** Only ever grows. A forgotten entry leaves a gap. */
  readonly slots: (MemoryEntry | undefined)[] = [];
  readonly #journal: JournalId;
  readonly #byId = new Map<string, IndexedEntry>();
  readonly #byText = new Map<string, MemoryEntry>();
  readonly #lessons = new Map<string, string[]>();
  /** Records that hold forgotten text. Every reader erases them, in case the one who forgot crashed first. */
  readonly #toErase = new Set<Position>();
  readonly #serially = pLimit(1);
  #head: Position = 0;
  #order = 0;

  constructor(
    private readonly scope: string,
    private readonly options: ScopeJournalOptions,
  ) {
    this.#journal = journals.memory(scope);
  }

  get size(): number {
    return this.#byId.size;
  }

  findById(id: string): MemoryEntry | undefined {
    return this.#byId.get(id)?.entry;
  }

  findByText(text: string): MemoryEntry | undefined {
    return this.#byText.get(text);
  }

  /** The ids that `learn` returned for this key, if it has been stored. */
  lesson(key: string): string[] | undefined {
    return this.#lessons.get(key);
  }

  /** Makes a new entry, which exists only once a change stores it. */
  draft(item: MemoryItem): MemoryEntry {
    return { id: newMemoryId(this.scope), ...item, order: ++this.#order };
  }

  catchUp(): Promise<void> {
    return this.#serially(() => this.#read());
  }

  /** Stores what `decide` makes of the latest entries, asking again whenever another writer got there first. */
  commit(decide: () => MemoryChange | undefined | Promise<MemoryChange | undefined>): Promise<boolean> {
    return this.#serially(async () => {
      for (;;) {
        await this.#read();
        const change = await decide();
        if (!change) return false;
        const position = await this.options.bus.append(this.#journal, encodeChange(change), this.#head);
        if (position === 'conflict') continue;
        await this.#apply(change, position);
        this.#head = position;
        return true;
      }
    });
  }

  /** Replaces the record that holds the entry by one that says everything else it said, then erases it. */
  async forget(id: string): Promise<boolean> {
    const found = await this.commit(async () => {
      const held = this.#byId.get(id);
      if (!held) return undefined;
      // If the record has just been erased, its replacement moved the head, and the append will conflict.
      const [stored] = await this.options.bus.read(this.#journal, held.position - 1, 1);
      const old = (stored && this.#decode(stored)) ?? {};
      const survivors = (listed: { id: string }[] = []) =>
        listed.flatMap((other) => (other.id === id ? [] : (this.findById(other.id) ?? [])));
      return {
        ...old,
        entries: survivors(old.entries),
        confidences: survivors(old.confidences).map(({ id, confidence }) => ({ id, confidence })),
        forgotten: [...(old.forgotten ?? []), id],
      };
    });
    await this.#serially(() => this.#erase());
    return found;
  }

  async #read(): Promise<void> {
    const { bus, log } = this.options;
    for (;;) {
      const page = await bus.read(this.#journal, this.#head, RECORDS_PER_READ);
      if (page.length === 0) break;
      for (const stored of page) {
        await this.#apply(this.#decode(stored) ?? {}, stored.position);
        this.#head = stored.position;
      }
      await breathe();
    }
    await this.#erase().catch((err) => log.warn({ err, scope: this.scope }, 'could not erase a forgotten memory'));
  }

  async #erase(): Promise<void> {
    if (this.#toErase.size === 0) return;
    await this.options.bus.erase(this.#journal, [...this.#toErase]);
    this.#toErase.clear();
  }

  #decode({ data, position }: Stored): MemoryChange | undefined {
    const value = parseJson(data);
    const format = Versioned.safeParse(value).data?.v;
    if (format !== undefined && format > MEMORY_FORMAT) {
      throw new RefusedError(`Memory scope "${this.scope}" was written by a newer Loopwright. Upgrade this one.`);
    }
    const change = format === MEMORY_FORMAT ? MemoryChange.safeParse(value).data : undefined;
    if (!change) this.options.log.warn({ scope: this.scope, position }, 'skipped an unreadable memory record');
    return change;
  }

  async #apply(change: MemoryChange, position: Position): Promise<void> {
    // Forgetting comes first: a reader that missed an erased record learns of both steps from this one.
    for (const id of change.forgotten ?? []) await this.#drop(id);
    for (const entry of change.entries ?? []) this.#index(entry, position);
    for (const { id, confidence } of change.confidences ?? []) {
      const entry = this.findById(id);
      if (entry) entry.confidence = confidence;
    }
    if (change.lesson) this.#lessons.set(change.lesson.key, change.lesson.ids);
  }

  #index(entry: MemoryEntry, position: Position): void {
    const slot = this.#byId.get(entry.id)?.slot ?? this.slots.length;
    this.slots[slot] = entry;
    this.#byId.set(entry.id, { entry, slot, position });
    this.#byText.set(entry.text, entry);
    this.#order = Math.max(this.#order, entry.order);
  }

  async #drop(id: string): Promise<void> {
    const held = this.#byId.get(id);
    if (held) {
      this.slots[held.slot] = undefined;
      this.#byId.delete(id);
      if (this.#byText.get(held.entry.text)?.id === id) this.#byText.delete(held.entry.text);
      this.#toErase.add(held.position);
    }
    await this.options.purge(id, held);
  }
}
