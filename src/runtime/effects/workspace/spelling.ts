/** Finds how a path is spelled on a file system that ignores case, where `a.txt` also opens `A.txt`. */
import { listFolder } from './disk.ts';
import { childPath, lstatIfExists } from './paths.ts';

/** macOS also takes the composed and decomposed forms of a letter for one. */
export const foldCase = (path: string) => path.normalize().toLowerCase();

/**
 * Gives a function from a path to that path as the folders' listings have it, as far as it exists. Where case matters,
 * that is the path itself. Each folder is listed once, so make another after adding or renaming files.
 */
export function spellingsIn(root: string): (path: string) => string {
  const listings = new Map<string, Set<string>>();
  function spell(folder: string, name: string): string {
    const path = childPath(folder, name);
    if (!lstatIfExists(root, folder)?.isDirectory() || !lstatIfExists(root, path)) return path;
    const listed = listings.get(folder) ?? new Set(listFolder(root, folder));
    listings.set(folder, listed);
    return listed.has(path) ? path : ([...listed].find((other) => foldCase(other) === foldCase(path)) ?? path);
  }
  return (path) => path.split('/').reduce(spell, '');
}
