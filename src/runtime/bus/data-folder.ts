/** Makes the data folder. */
import { mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { RefusedError } from '../../protocol/errors.ts';

/** It ignores itself in git, unless it is a folder with the user's own files in it. */
export function makeDataFolder(folder: string): void {
  try {
    mkdirSync(folder, { recursive: true });
    const entries = readdirSync(folder);
    const ours = entries.length === 0 || basename(folder) === '.loopwright';
    if (ours && !entries.includes('.gitignore')) writeFileSync(join(folder, '.gitignore'), '*\n');
  } catch (cause) {
    throw new RefusedError(`Cannot use ${folder} as the data folder (${String(cause)}). Choose another with --data.`, {
      cause,
    });
  }
}
