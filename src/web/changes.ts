/** Reads a patch into the files that it changes, and what became of each. */
import { parsePatch, type StructuredPatch } from 'diff';
import type { FileChange } from './api.ts';

function kindOf({ isCreate, isDelete, hunks }: StructuredPatch): FileChange['kind'] {
  if (isCreate) return 'added';
  if (isDelete) return 'deleted';
  // A hunk shows the lines around it, so it is left with none only if the file is.
  return hunks.some(({ newLines }) => newLines === 0) ? 'emptied' : 'changed';
}

export function changesIn(patch: Buffer): FileChange[] {
  return parsePatch(String(patch)).flatMap((file) => {
    const { oldFileName, newFileName, oldMode, newMode, isBinary: binary = false, hunks } = file;
    const path = newFileName === '/dev/null' ? oldFileName : newFileName;
    return path === undefined
      ? []
      : { path: path.replace(/^[ab]\//, ''), kind: kindOf(file), oldMode, newMode, binary, hunks };
  });
}
