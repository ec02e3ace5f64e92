/** Gives a command a throwaway `.git`, which borrows its objects from a packed history. Nothing ever reads it back. */

import { copyFileSync, existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { WorkingCopy } from '../copy/copy.ts';
import { removePath } from '../disk.ts';
import { builtInIgnores } from '../ignores.ts';
import type { ExtraMount } from '../sandbox/confinement.ts';
import { mountsCopy, type SandboxOptions } from '../sandbox.ts';
import type { History } from './git-history.ts';
import { lendFolder } from './lend.ts';
import { cargoTargets } from './manifests.ts';

const COPIED_FILES = ['HEAD', 'config', 'packed-refs', 'shallow', 'index'];
const OBJECTS_MOUNT = '/run/loopwright/git-objects';

/** `kept` is where it lies between commands. It is made if it is not there. */
export async function withGit(
  copy: WorkingCopy,
  history: History,
  options: SandboxOptions,
  kept: string,
): Promise<{ mounts: ExtraMount[]; detach(): void }> {
  if (!history || 'problem' in history) return { mounts: [], detach() {} };
  const from = join(history.folder, 'objects');
  const at = mountsCopy(options) ? OBJECTS_MOUNT : from;
  if (!existsSync(kept)) {
    for (const name of ['refs/heads', 'refs/tags', 'objects/info', 'info'])
      mkdirSync(join(kept, name), { recursive: true });
    for (const name of COPIED_FILES)
      if (existsSync(join(history.folder, name))) copyFileSync(join(history.folder, name), join(kept, name));
    writeFileSync(join(kept, 'objects/info/alternates'), `${at}\n`);
    const extras = [
      ...(await copy.extras.shared()).map(({ path }) => path),
      ...copy.extras.placed,
      ...cargoTargets(copy),
    ];
    const rules = extras.map((path) => `/${`${history.prefix}${path}`.replace(/[\\*?[\] ]/g, '\\$&')}`);
    writeFileSync(join(kept, 'info/exclude'), [...rules, ...builtInIgnores(copy.source.config), ''].join('\n'));
  }
  await removePath(copy.folder, '.git');
  return { mounts: [{ at, from }], detach: lendFolder(copy, '.git', kept) };
}
