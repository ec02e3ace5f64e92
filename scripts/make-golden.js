/**
 * Keeps a store of every scenario on each bus, and the list of what the package promises, under test/golden for later
 * releases to be tested against.
 * Usage, once for each format: npm run build && node scripts/make-golden.js format-2
 * With --release, the pinned release makes them and not this build.
 */
import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { SCENARIOS } from '../test/runtime/journal/formats/scenarios.js';
import { goldenStore, makeStore, pack, removeFolder } from '../test/runtime/journal/formats/stores.js';
import { RELEASE } from '../test/support/programs.js';
import { surfaceOf } from '../test/system/package/surface-of.js';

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
const root = isRelease ? RELEASE : fileURLToPath(new URL('..', import.meta.url));
const names = SCENARIOS.filter(({ releaseOnly }) => isRelease || !releaseOnly).map((scenario) => scenario.name);

mkdirSync(SCRATCH);
try {
  for (const bus of BUSES) {
    mkdirSync(join(SCRATCH, bus));
    await makeStore(join(root, 'dist'), join(SCRATCH, bus), bus, names);
  }
  const surface = await surfaceOf(root);
  mkdirSync(target, { recursive: true });
  writeFileSync(join(target, 'surface.txt'), `${surface.join('\n')}\n`);
  for (const bus of BUSES) pack(join(SCRATCH, bus), goldenStore(name, bus));
} finally {
  removeFolder(SCRATCH);
}
