/** Writes a file that other processes may be reading. */
import { randomUUID } from 'node:crypto';
import { mkdirSync, renameSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';

/** A reader sees the old content or the new, never a part. It makes the folders above, and flushes nothing. */
export function writeWhole(file: string, content: string | Uint8Array): void {
  const draft = join(dirname(file), randomUUID());
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(draft, content);
  renameSync(draft, file);
}
