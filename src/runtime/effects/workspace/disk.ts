/** Between a file on disk and its entry in a tree. */
import { execFile } from 'node:child_process';
import {
  readdirSync,
  readFileSync,
  readlinkSync,
  rmdirSync,
  type Stats,
  symlinkSync,
  unlinkSync,
  writeFileSync,
} from 'node:fs';
import { rm } from 'node:fs/promises';
import { promisify } from 'node:util';
import { child, nameOf, onDisk, parentsOf, statOf } from './paths.ts';
import { type Entry, MODE } from './store/trees.ts';

/** Sockets, pipes and devices have no place in a tree. */
export const isStorable = (stats: Stats) => stats.isFile() || stats.isSymbolicLink();

export function modeOf(stats: Stats): string {
  if (stats.isSymbolicLink()) return MODE.link;
  return stats.mode & 0o100 ? MODE.executable : MODE.file;
}

/** A link's content is its target. */
export function contentOf(root: string, path: string, stats: Stats): Buffer {
  const file = onDisk(root, path);
  return stats.isSymbolicLink() ? readlinkSync(file, 'buffer') : readFileSync(file);
}

/** Fails if anything is at the path, so it never writes through a link. */
export function create(root: string, path: string, mode: string, content: Buffer): void {
  const file = onDisk(root, path);
  if (mode === MODE.link) symlinkSync(content, file);
  else writeFileSync(file, content, { flag: 'wx', mode: mode === MODE.executable ? 0o777 : 0o666 });
}

export function childrenOf(root: string, folder: string): string[] {
  return readdirSync(onDisk(root, folder), 'buffer').map((name) => child(folder, nameOf(name)));
}

export async function remove(root: string, path: string): Promise<void> {
  const stats = statOf(root, path);
  if (!stats) return;
  if (!stats.isDirectory()) return unlinkSync(onDisk(root, path));
  const erase = () => rm(onDisk(root, path), { recursive: true, force: true });
  // A command may have left folders that their owner cannot write to.
  await erase().catch(() => promisify(execFile)('chmod', ['-R', 'u+rwX', `${root}/${path}`]).then(erase, erase));
}

export function removeEmptyParents(root: string, path: string): void {
  try {
    for (const parent of parentsOf(path).reverse()) rmdirSync(onDisk(root, parent));
  } catch {
    // The first that is not empty ends it.
  }
}

export const signatureOf = (stats: Stats) =>
  `${stats.ino} ${stats.mode} ${stats.size} ${stats.mtimeMs} ${stats.ctimeMs}`;

/** What files were last seen to hold, so that an unchanged one is not read again. */
export class StatCache {
  readonly #seen = new Map<string, { signature: string; entry: Entry }>();

  get(path: string, stats: Stats): Entry | undefined {
    const seen = this.#seen.get(path);
    return seen?.signature === signatureOf(stats) ? seen.entry : undefined;
  }

  /** A file that was changed within a tick of the file system's clock could change again and look the same. */
  set(path: string, stats: Stats, entry: Entry, readAt: number): void {
    const tickMs = stats.ctimeMs % 1000 === 0 ? 2000 : 20;
    if (readAt - stats.ctimeMs > tickMs) this.#seen.set(path, { signature: signatureOf(stats), entry });
    else this.delete(path);
  }

  delete(path: string): void {
    this.#seen.delete(path);
  }

  /** `hash` names the content, and may store it. */
  async read(
    root: string,
    path: string,
    stats: Stats,
    hash: (content: Buffer) => string | Promise<string>,
  ): Promise<Entry> {
    const known = this.get(path, stats);
    if (known) return known;
    const readAt = Date.now();
    const entry = { mode: modeOf(stats), hash: await hash(contentOf(root, path, stats)) };
    this.set(path, stats, entry, readAt);
    return entry;
  }
}
