/** Finds what has changed in a large copy with `find`, which is several times faster than a `stat` of each file here. */
import { execFile } from 'node:child_process';
import { statSync, utimesSync, writeFileSync } from 'node:fs';
import { promisify } from 'node:util';
import { clockTickMs } from '../disk.ts';
import { decodeFileName, lstatIfExists, withParents } from '../paths.ts';

const MAX_LISTING_BYTES = 64 * 2 ** 20;

/** A moment at which a copy held exactly its tree. */
export interface Baseline {
  /** By the file system's own clock. */
  at: number;
  /** The inode of each folder: one that is moved into another's place brings files that look unchanged. */
  inodes: Map<string, number | undefined>;
}

export interface Changes {
  /** The paths that changed, with the folders above them. */
  paths: Set<string>;
  inodes: Baseline['inodes'];
}

/** A time just before now. `stamp` is a spare file beside the copy. */
export function fileSystemTime(stamp: string): number {
  writeFileSync(stamp, '.');
  const stats = statSync(stamp);
  return stats.ctimeMs - clockTickMs(stats);
}

export const baselineOf = (root: string, folders: Iterable<string>, at: number): Baseline => ({
  at,
  inodes: new Map(['', ...folders].map((path) => [path, lstatIfExists(root, path)?.ino])),
});

/** It goes by the time of the last change of status, which no program can set. Undefined if it cannot tell. */
export async function changesSince(
  root: string,
  stamp: string,
  { at, inodes }: Baseline,
): Promise<Changes | undefined> {
  const isClockSetBack = fileSystemTime(stamp) < at;
  if (isClockSetBack) return undefined;
  utimesSync(stamp, new Date(at), new Date(at));
  const options = { cwd: root, encoding: 'latin1', maxBuffer: MAX_LISTING_BYTES } as const;
  const found = await promisify(execFile)('find', ['.', '-cnewer', stamp, '-print0'], options).catch(() => undefined);
  if (!found) return undefined;
  const paths = new Set<string>();
  for (const row of found.stdout.split('\0')) {
    const path = row.slice(2).replace(/[^/]+/g, (name) => decodeFileName(Buffer.from(name, 'latin1')));
    for (const part of withParents(path)) paths.add(part);
  }
  return { paths, inodes };
}
