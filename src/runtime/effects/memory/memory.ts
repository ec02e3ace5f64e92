/** Long-term memory. Its text is journaled per scope, so every machine has the same; vectors are derived locally. */
import type { MemoryKind } from '../../../protocol/answers.ts';
import type { Memory } from '../../../protocol/steps.ts';

export interface NewMemory {
  text: string;
  kind?: MemoryKind;
  source?: string | null;
  confidence?: number;
}

export interface MemoryOptions {
  /** Defaults to `shared`, the scope that every loop reads besides its own. */
  scope?: string;
  /** The embedding model: a hub name or a folder. */
  model?: string;
}

export type Variables = Readonly<Record<string, string | undefined>>;

/** A loop's use of memory. Its variables, those of its `.env` among them, count where the runtime's are not set. */
export interface LoopMemory extends MemoryOptions {
  env?: Variables;
  /** The scope that this one nests under. It is read too, and learns nothing. */
  parent?: string;
}

export interface RecallOptions extends LoopMemory {
  limit?: number;
  /** A role has asked, so a looser match will do than for what enters its prompt unasked. */
  asked?: boolean;
}

export interface MemoryStore {
  add(items: NewMemory[], options?: MemoryOptions): Promise<Memory[]>;
  search(query: string, options?: MemoryOptions & { limit?: number }): Promise<(Memory & { score: number })[]>;
  list(options?: MemoryOptions & { limit?: number }): Promise<Memory[]>;
  /** Whether there was such an entry. */
  forget(id: string, options?: MemoryOptions): Promise<boolean>;
  /** The few entries of the scope, its parent and `shared` that bear on the query, within a token budget. Often none. */
  recall(query: string, options: RecallOptions): Promise<Memory[]>;
  /**
   * Stores what a task taught, merging near-duplicates, and moves the confidence of the entries that it used.
   * The same `key` again changes nothing. Resolves to the ids of the entries that now hold the lessons.
   */
  learn(
    lesson: { key: string; items: NewMemory[]; used: string[]; succeeded: boolean },
    options: LoopMemory,
  ): Promise<string[]>;
  close(): Promise<void>;
}
