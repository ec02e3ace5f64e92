/** Copies of the demo's project, whose tests are run many times. */
import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

const SQLITE = 'node_modules/node-sqlite3-wasm';

/** Node spends most of each run of these tests on optimising SQLite, which they end too soon to use. */
export function skipOptimising(folder) {
  const file = join(folder, 'package.json');
  writeFileSync(file, readFileSync(file, 'utf8').replace('"test": "node ', '"test": "node --liftoff-only '));
}

/** With its one dependency. */
export function copySqlExample(folder) {
  cpSync('examples/sql-refactor', folder, { recursive: true });
  cpSync(SQLITE, join(folder, SQLITE), { recursive: true });
  skipOptimising(folder);
}
