/**
 * Runs every scenario on both buses, and keeps the stores under test/golden for later releases to be tested against.
 * Usage, once for each format: npm run build && node scripts/make-golden.js format-2
 * With --release, the pinned release makes them and not this build.
 */
import { existsSync, mkdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { SCENARIOS } from '../test/format/scenarios.js';
import { goldenStore, makeStore, pack, removeFolder } from '../test/format/stores.js';
import { RELEASE } from '../test/support/programs.js';

/** A journal names its workspace, so the tasks run at a path that says nothing of the machine. */
const SCRATCH = '/tmp/loopwright-golden';
const BUSES = ['local', 'nats'];

const [name = '', flag] = process.argv.slice(2);
const target = dirname(goldenStore(name, 'local'));
if (!/^(format|release)-[\d.]+$/.test(name) || existsSync(target)) {
  console.error('Name a new folder, such as format-2. One that exists is never made again.');
  process.exit(2);
}

const isRelease = flag === '--release';
const dist = isRelease ? join(RELEASE, 'dist') : fileURLToPath(new URL('../dist', import.meta.url));
const names = SCENARIOS.filter(({ releaseOnly }) => isRelease || !releaseOnly).map((scenario) => scenario.name);

mkdirSync(SCRATCH);
try {
  for (const bus of BUSES) {
    mkdirSync(join(SCRATCH, bus));
    await makeStore(dist, join(SCRATCH, bus), bus, names);
  }
  mkdirSync(target, { recursive: true });
  for (const bus of BUSES) pack(join(SCRATCH, bus), goldenStore(name, bus));
} finally {
  removeFolder(SCRATCH);
}
