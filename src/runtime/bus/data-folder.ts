/** Makes the data folder. */
import { mkdirSync, readdirSync, statSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { RefusedError } from '../../protocol/errors.ts';
import { hasCode } from '../common/system-errors.ts';

/** It ignores itself in git, unless it is a folder with the user's own files in it. */
export function makeDataFolder(folder: string): void {
  try {
    mkdirSync(folder, { recursive: true });
    const ours = basename(folder) === '.loopwright' || readdirSync(folder).every((name) => name === '.gitignore');
    const ignore = join(folder, '.gitignore');
    // A full disk leaves the file empty.
    if (ours && !statSync(ignore, { throwIfNoEntry: false })?.size) writeFileSync(ignore, '*\n');
  } catch (cause) {
    const advice = hasCode(cause, 'ENOSPC', 'EDQUOT', 'EFBIG')
      ? 'The disk is full: free some space, then try again.'
      : 'Choose another with --data.';
    throw new RefusedError(`Cannot use ${folder} as the data folder (${String(cause)}). ${advice}`, { cause });
  }
}
