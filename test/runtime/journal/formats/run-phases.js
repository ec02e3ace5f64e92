/** The process in which one build works on one store. `runPhases` in stores.js starts it, and says what it takes. */
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { pino } from 'pino';
import * as phases from './phases.js';

const PHASES = new Map(Object.entries(phases));

const { dist, wanted, names, options, result, ...place } = JSON.parse(process.argv[2]);
const load = (path) => import(pathToFileURL(join(dist, path)).href);

/** The library cannot post raw mail, so this uses the release's own bus, whose files never move. */
async function post(loop, message) {
  const { openBus } = await load('runtime/bus/open.js');
  const bus = await openBus({ ...options, log: pino({ level: 'silent' }) });
  await bus.send([
    { kind: 'mail', mailbox: { kind: 'inbox', loop, role: 'supervisor' }, data: JSON.stringify(message) },
  ]);
  await bus.close();
}

const library = await load('index.js');
const site = { ...place, library, runtime: await library.openRuntime(options), post };
const results = {};
for (const phase of wanted) results[phase] = await PHASES.get(phase)(site, names);
writeFileSync(result, JSON.stringify(results));
// Calls that are still under way are cut off as by a crash.
process.kill(process.pid, 'SIGKILL');
