/**
 * Records that must leave nothing behind when they are erased, each in a file of its own: LMDB keeps deleted bytes
 * until it happens to reuse their page. Files are written and deleted only during a commit, under the writer's lock.
 */

import { closeSync, fsyncSync, mkdirSync, openSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { RefusedError } from '../../../protocol/errors.ts';
import type { JournalId } from '../../../protocol/subjects.ts';
import { messageOf } from '../../../protocol/text.ts';
import { sha256 } from '../../common/hash.ts';
import { unlessMissing } from '../../common/system-errors.ts';
import type { Position } from '../bus.ts';

export class RecordFiles {
  readonly #root: string;

  constructor(root: string) {
    this.#root = root;
  }

  /** It is on disk when this returns. */
  write(journal: JournalId, position: Position, data: string): void {
    const folder = this.#folder(journal);
    try {
      const isNew = mkdirSync(folder, { recursive: true }) !== undefined;
      writeFileSync(join(folder, String(position)), data, { flush: true });
      for (const changed of isNew ? [folder, this.#root, dirname(this.#root)] : [folder]) flushFolder(changed);
    } catch (cause) {
      throw new RefusedError(
        `Cannot write to the store in ${this.#root} (${messageOf(cause)}). Check the folder and the free space.`,
        { cause },
      );
    }
  }

  /** Undefined if it has just been erased. */
  read(journal: JournalId, position: Position): string | undefined {
    return unlessMissing(() => readFileSync(join(this.#folder(journal), String(position)), 'utf8'));
  }

  /** Deletes the journal's other files, among them those of commits that were never made. */
  keepOnly(journal: JournalId, isKept: (position: Position) => boolean): void {
    const folder = this.#folder(journal);
    const unwanted = unlessMissing(() => readdirSync(folder))?.filter(
      (name) => /^\d+$/.test(name) && !isKept(Number(name)),
    );
    for (const name of unwanted ?? []) rmSync(join(folder, name));
  }

  #folder(journal: JournalId): string {
    return join(this.#root, sha256(journal, 32));
  }
}

/** Windows has no such call, and needs none. */
export function flushFolder(folder: string): void {
  if (process.platform === 'win32') return;
  const descriptor = openSync(folder, 'r');
  try {
    fsyncSync(descriptor);
  } finally {
    closeSync(descriptor);
  }
}
