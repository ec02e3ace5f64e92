/**
 * Folders that are costly to make, kept by key for all the processes of a machine. A key is a link to its folder, made
 * only once the folder is whole, so a crash leaves nothing that could be taken for finished.
 */
import { lutimesSync, mkdirSync, readdirSync, readlinkSync, renameSync, rmSync, symlinkSync } from 'node:fs';
import { basename, join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { sha256 } from '../../common/hash.ts';
import { hasCode, unlessMissing } from '../../common/system-errors.ts';
import { removePath } from './disk.ts';
import { isOwnerGone, newOwnerName } from './owners.ts';
import { lstatIfExists, realPath } from './paths.ts';

const HOUR_MS = 3_600_000;
const UNUSED_MS = 7 * 24 * HOUR_MS;
/** Beyond this many, a folder goes once it has not been used for `SURPLUS_UNUSED_MS`. */
const MAX_FOLDERS = 8;
const SURPLUS_UNUSED_MS = 6 * HOUR_MS;
const LOCK_POLL_MS = 100;
const LOCK_HEARTBEAT_MS = 5000;
const LOCK_SILENT_MS = 60_000;

type Fill = (folder: string) => Promise<void>;

export const keyOf = (...parts: unknown[]) => sha256(JSON.stringify(parts), 20);

export class FolderCache {
  constructor(private readonly root: string) {}

  /** Also marks the folder as used. */
  find(key: string): string | undefined {
    const name = this.#target(key);
    if (!name || !lstatIfExists(this.root, name)) return undefined;
    this.#touch(key);
    return join(realPath(this.root), name);
  }

  /** Of the folders whose key starts like this, the one that was used last. */
  latest(prefix: string): string | undefined {
    const key = this.#keys().find((each) => each.startsWith(prefix));
    return key && this.find(key);
  }

  /** Finds the folder or makes it. While another process is making it, this one waits. */
  async obtain(key: string, fill: Fill, signal?: AbortSignal): Promise<string> {
    for (;;) {
      const found = this.find(key);
      if (found) return found;
      const unlock = this.#tryLock(key);
      if (unlock) {
        try {
          return this.find(key) ?? (await this.put(key, fill));
        } finally {
          unlock();
        }
      }
      await setTimeout(LOCK_POLL_MS, undefined, { signal });
    }
  }

  /** Makes the folder, in place of any that the key had. */
  async put(key: string, fill: Fill): Promise<string> {
    const name = `${key}.${newOwnerName()}`;
    const folder = join(realPath(this.root), name);
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    try {
      await fill(folder);
    } catch (error) {
      await removePath(folder, '');
      throw error;
    }
    symlinkSync(name, `${folder}.link`);
    renameSync(`${folder}.link`, join(this.root, key));
    await this.sweep().catch(() => {});
    return folder;
  }

  /** Moves the folder to `destination`. Of several processes, one gets it. */
  take(key: string, destination: string): boolean {
    const folder = this.find(key);
    return folder !== undefined && unlessMissing(() => renameSync(folder, destination) ?? true) === true;
  }

  /** Deletes the folders that are long unused, the surplus, and what was replaced or never finished. */
  async sweep(): Promise<void> {
    const names = unlessMissing(() => readdirSync(this.root)) ?? [];
    for (const [rank, key] of this.#keys().entries()) {
      const age = this.#age(key);
      if (age <= UNUSED_MS && (rank < MAX_FOLDERS || age < SURPLUS_UNUSED_MS)) continue;
      const name = this.#target(key);
      rmSync(join(this.root, key), { force: true });
      if (name) await removePath(this.root, name);
    }
    for (const name of names) {
      const [key = '', owner] = name.split('.');
      if (!owner || owner === 'lock') continue;
      const isOld = this.#age(name) > SURPLUS_UNUSED_MS;
      if ((isOld || isOwnerGone(owner, false)) && this.#target(key) !== name) await removePath(this.root, name);
    }
  }

  /** The one that was used last comes first. */
  #keys(): string[] {
    const names = unlessMissing(() => readdirSync(this.root)) ?? [];
    return names.filter((name) => !name.includes('.')).sort((a, b) => this.#age(a) - this.#age(b));
  }

  #target(link: string): string | undefined {
    return unlessMissing(() => basename(readlinkSync(join(this.root, link))));
  }

  #age(name: string): number {
    return Date.now() - (lstatIfExists(this.root, name)?.mtimeMs ?? Date.now());
  }

  #touch(link: string): void {
    unlessMissing(() => lutimesSync(join(this.root, link), new Date(), new Date()));
  }

  /** The lock only saves work: if two processes break a dead one at once, each makes a whole folder of its own. */
  #tryLock(key: string): (() => void) | undefined {
    const lock = `${key}.lock`;
    const remove = () => rmSync(join(this.root, lock), { force: true });
    const holder = this.#target(lock);
    const isSilent = this.#age(lock) > LOCK_SILENT_MS;
    if (holder && (isSilent || isOwnerGone(holder, false))) remove();
    mkdirSync(this.root, { recursive: true });
    try {
      symlinkSync(newOwnerName(), join(this.root, lock));
    } catch (error) {
      if (hasCode(error, 'EEXIST')) return undefined;
      throw error;
    }
    const heartbeat = setInterval(() => this.#touch(lock), LOCK_HEARTBEAT_MS).unref();
    return () => {
      clearInterval(heartbeat);
      remove();
    };
  }
}
