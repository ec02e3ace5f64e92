/** The demo's project: a copy of the example in the data folder, so that not even `apply` changes the package. */
import { copyFileSync, mkdirSync, renameSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join, resolve } from 'node:path';
import { makeDataFolder } from '../../runtime/bus/data-folder.ts';
import { exampleFolder, filesOf, LOOP_FILE } from '../examples.ts';

const EXAMPLE = 'sql-refactor';
/** The project's one dependency, which is one of ours too. */
const SQLITE = 'node-sqlite3-wasm';

/** Puts every file back as it came, and gives the loop file's path. */
export function layOutProject(data: string): string {
  makeDataFolder(data);
  const folder = resolve(data, 'demo', EXAMPLE);
  const sqlite = dirname(createRequire(import.meta.url).resolve(`${SQLITE}/package.json`));
  // Each file arrives whole, since another demo may be reading it, or this one may be killed.
  const staged = resolve(data, 'demo', `staged-${process.pid}`);
  function place(from: string, path: string): void {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    copyFileSync(from, staged);
    renameSync(staged, join(folder, path));
  }
  for (const path of filesOf(exampleFolder(EXAMPLE))) place(join(exampleFolder(EXAMPLE), path), path);
  for (const path of filesOf(sqlite)) place(join(sqlite, path), join('node_modules', SQLITE, path));
  return join(folder, LOOP_FILE);
}
