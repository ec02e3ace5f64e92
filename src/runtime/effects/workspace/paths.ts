/** Paths inside a workspace: relative, with `/`, and able to hold any bytes that a file name can. */
import { isUtf8 } from 'node:buffer';
import { lstatSync, realpathSync, type Stats } from 'node:fs';
import { basename, dirname, join, relative } from 'node:path';
import { hasCode } from '../../common/system-errors.ts';

const SURROGATE_BASE = 0xdc00;

/** In a name that is not UTF-8, each high byte becomes a lone surrogate, so that it can be written back. */
export function decodeFileName(bytes: Buffer): string {
  if (isUtf8(bytes)) return bytes.toString();
  return String.fromCharCode(...Array.from(bytes, (byte) => (byte < 0x80 ? byte : SURROGATE_BASE + byte)));
}

export function encodeFileName(path: string): Buffer {
  if (path.isWellFormed()) return Buffer.from(path);
  return Buffer.concat(
    Array.from(path, (char) =>
      char.isWellFormed() ? Buffer.from(char) : Buffer.of(char.charCodeAt(0) - SURROGATE_BASE),
    ),
  );
}

/** The path as `fs` takes it. */
export function toFsPath(root: string, path: string): string | Buffer {
  const full = path === '' ? root : `${root}/${path}`;
  return full.isWellFormed() ? full : encodeFileName(full);
}

export const childPath = (folder: string, name: string) => (folder === '' ? name : `${folder}/${name}`);

/** The folders above a path, outermost first, without the root. */
export function parentsOf(path: string): string[] {
  const parents: string[] = [];
  for (let end = path.indexOf('/'); end > 0; end = path.indexOf('/', end + 1)) parents.push(path.slice(0, end));
  return parents;
}

export const withParents = (path: string): string[] => [path, ...parentsOf(path)];

/** The way from one absolute path down to another (empty if they are the same), or undefined if there is none. */
export function pathInside(folder: string, path: string): string | undefined {
  const way = relative(folder, path);
  return way === '..' || way.startsWith('../') ? undefined : way;
}

/** With links resolved as far as the path exists. */
export function realPath(path: string): string {
  try {
    return realpathSync.native(path);
  } catch {
    return join(realPath(dirname(path)), basename(path));
  }
}

/** What is at the path itself. A link is not followed. */
export function lstatIfExists(root: string, path: string): Stats | undefined {
  try {
    return lstatSync(toFsPath(root, path), { throwIfNoEntry: false });
  } catch (error) {
    if (hasCode(error, 'ENOTDIR')) return undefined;
    throw error;
  }
}

/** The first thing above the path that is there but is no folder. Writing through it could land anywhere. */
export function nonFolderAncestor(root: string, path: string): string | undefined {
  return parentsOf(path).find((parent) => lstatIfExists(root, parent)?.isDirectory() === false);
}
