/** Converts between files on disk and entries of a git tree. */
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
import { childPath, decodeFileName, lstatIfExists, parentsOf, toFsPath } from './paths.ts';
import { GIT_MODE, type TreeEntry } from './store/trees.ts';

/** Sockets, pipes and devices have no place in a tree. */
export const isStorable = (stats: Stats) => stats.isFile() || stats.isSymbolicLink();

export function gitModeOf(stats: Stats): string {
  if (stats.isSymbolicLink()) return GIT_MODE.link;
  return stats.mode & 0o100 ? GIT_MODE.executable : GIT_MODE.file;
}

/** A link's content is its target. */
export function readContent(root: string, path: string, stats: Stats): Buffer {
  const file = toFsPath(root, path);
  return stats.isSymbolicLink() ? readlinkSync(file, 'buffer') : readFileSync(file);
}

/** Fails if anything is at the path, so it never writes through a link. */
export function createFile(root: string, path: string, mode: string, content: Buffer): void {
  const file = toFsPath(root, path);
  if (mode === GIT_MODE.link) symlinkSync(content, file);
  else writeFileSync(file, content, { flag: 'wx', mode: mode === GIT_MODE.executable ? 0o777 : 0o666 });
}

export function listFolder(root: string, folder: string): string[] {
  const names = readdirSync(toFsPath(root, folder));
  // Reading names as bytes is slower, and needed only where one is not UTF-8.
  const exact = names.some((name) => name.includes('\uFFFD'))
    ? readdirSync(toFsPath(root, folder), 'buffer').map(decodeFileName)
    : names;
  return exact.map((name) => childPath(folder, name));
}

export async function removePath(root: string, path: string): Promise<void> {
  const stats = lstatIfExists(root, path);
  if (!stats) return;
  if (!stats.isDirectory()) return unlinkSync(toFsPath(root, path));
  const run = (program: string, ...flags: string[]) => promisify(execFile)(program, [...flags, `${root}/${path}`]);
  await rm(toFsPath(root, path), { recursive: true, force: true }).catch(async () => {
    // A command may have left folders that their owner cannot write to, or paths that are too long for Node to name.
    await run('chmod', '-R', 'u+rwX').catch(() => {});
    await run('rm', '-rf');
  });
}

export function removeEmptyParents(root: string, path: string): void {
  try {
    for (const parent of parentsOf(path).reverse()) rmdirSync(toFsPath(root, parent));
  } catch {
    // The first that is not empty ends it.
  }
}

export const statSignature = (stats: Stats) =>
  `${stats.ino} ${stats.mode} ${stats.size} ${stats.mtimeMs} ${stats.ctimeMs}`;

/** A file that was changed within a tick of the file system's clock could change again and look the same. */
export const isSettled = (stats: Stats, readAt: number) => readAt - stats.ctimeMs > clockTickMs(stats);
export const clockTickMs = ({ ctimeMs }: Stats) => (ctimeMs % 1000 === 0 ? 2000 : 20);

/** What files were last seen to hold, so that an unchanged one is not read again. */
export class StatCache {
  readonly #seen = new Map<string, { signature: string; entry: TreeEntry }>();

  set(path: string, stats: Stats, entry: TreeEntry, readAt: number): void {
    if (isSettled(stats, readAt)) this.#seen.set(path, { signature: statSignature(stats), entry });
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
  ): Promise<TreeEntry> {
    const seen = this.#seen.get(path);
    if (seen?.signature === statSignature(stats)) return seen.entry;
    const readAt = Date.now();
    const entry = { mode: gitModeOf(stats), hash: await hash(readContent(root, path, stats)) };
    this.set(path, stats, entry, readAt);
    return entry;
  }
}
