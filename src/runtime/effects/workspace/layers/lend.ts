/** Moves a folder into a working copy for the length of one command, so that nothing else ever finds it there. */
import { mkdirSync, renameSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type { WorkingCopy } from '../copy/copy.ts';
import { lstatIfExists, nonFolderAncestor } from '../paths.ts';

/** Returns what takes it back, or takes what the command made in its place. A link is never taken. */
export function lendFolder(copy: WorkingCopy, path: string, kept: string): () => void {
  const inCopy = join(copy.folder, path);
  if (nonFolderAncestor(copy.folder, path) || lstatIfExists(copy.folder, path)) return () => {};
  mkdirSync(dirname(kept), { recursive: true });
  if (lstatIfExists(kept, '') && lstatIfExists(dirname(inCopy), '')) renameSync(kept, inCopy);
  return () => {
    try {
      if (!nonFolderAncestor(copy.folder, path) && lstatIfExists(copy.folder, path)?.isDirectory())
        renameSync(inCopy, kept);
    } catch {
      // The command took away the permission. The folder is then deleted with the rest of what it left.
    }
  };
}
