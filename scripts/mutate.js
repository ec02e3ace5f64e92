/**
 * Proves that no threshold, recovery rule or built-in prompt is part of the stored format. It changes each in a copy of
 * the build, and has that copy read and finish tasks that this build and the release stored.
 *
 * Usage: npm run mutate [-- [--whole] [NAME...]]
 * Each mutation is tried on the scenarios that notice it, or with --whole on every task. Without names, a last run makes
 * them all at once, on every task. Of two that change the same code, it makes the first.
 */
import { cpSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { join, sep } from 'node:path';
import { fileURLToPath } from 'node:url';
import { isDeepStrictEqual, parseArgs } from 'node:util';
import pLimit from 'p-limit';
import { GUARANTEES, PHASES } from '../test/runtime/journal/formats/guarantees.js';
import { SCENARIOS } from '../test/runtime/journal/formats/scenarios.js';
import {
  expectedOf,
  goldenStore,
  makeStore,
  RELEASE_STORES,
  removeFolder,
  runOnCopy,
  runPhases,
  scratchFolder,
  unpack,
} from '../test/runtime/journal/formats/stores.js';
import { MUTATIONS } from './mutate-table.js';

const ROOT = fileURLToPath(new URL('..', import.meta.url));
const DIST = join(ROOT, 'dist');
const BUS = 'local';
/** A task that a mutation has broken may wait for ever. */
const PATIENCE_MS = 20_000;
/** It is random, and a role may be shown it. */
const USER_MESSAGE_ID = /u[\da-f]{12}/g;
/** The adapter for the release's journals is frozen, and bundles hold other people's code. */
const isMutable = (path) =>
  path.endsWith('.js') && !path.split(sep).some((part) => ['format-1', 'assets', 'embedder'].includes(part));

async function inScratch(work) {
  const folder = scratchFolder();
  return work(folder).finally(() => removeFolder(folder));
}

/** Says whether the pattern was found. */
function patch(dist, { find, replacement }) {
  const pattern = typeof find === 'string' ? find : new RegExp(find, 'g');
  let isFound = false;
  for (const path of readdirSync(dist, { recursive: true }).filter(isMutable)) {
    const before = readFileSync(join(dist, path), 'utf8');
    const after = before.replaceAll(pattern, replacement);
    if (after === before) continue;
    writeFileSync(join(dist, path), after);
    isFound = true;
  }
  return isFound;
}

/** `work` is given the changed copy of `dist`, and whether any pattern was found. */
function withMutant(mutations, work) {
  return inScratch(async (folder) => {
    const dist = join(folder, 'dist');
    cpSync(DIST, dist, { recursive: true });
    for (const name of ['node_modules', 'package.json']) symlinkSync(join(ROOT, name), join(folder, name));
    return work(dist, mutations.map((mutation) => patch(dist, mutation)).includes(true));
  });
}

/** A task's messages and requests, without what differs from run to run. A time stands as its rank among the others. */
function behaviourOf({ error, messages, requests }) {
  const times = [];
  function steady(key, value) {
    if (['duration_ms', 'created_at', 'path', 'ids'].includes(key)) return undefined;
    if (typeof value !== 'number' || !['at', 'until'].includes(key)) return value;
    return times.includes(value) ? times.indexOf(value) : times.push(value) - 1;
  }
  if (error) return error;
  const said = messages.filter(({ from }) => from !== 'user').map(({ id, type, payload }) => ({ id, type, payload }));
  said.sort((a, b) => a.id.localeCompare(b.id, 'en', { numeric: true }));
  return JSON.stringify([said, requests], steady).replaceAll(USER_MESSAGE_ID, '');
}

/** Runs the scenarios afresh, and gives those that go just as they did in the `baseline` store. */
async function unchangedUnder(dist, names, baseline) {
  const { read } = await inScratch((folder) =>
    runPhases(dist, folder, BUS, ['fill', 'read'], { names, patienceMs: PATIENCE_MS }),
  );
  const isSame = (name) => read[name] && behaviourOf(read[name]) === behaviourOf(baseline.expected.read[name]);
  return names.filter(isSame);
}

/** A line for each guarantee that the build breaks in a store. Without `names`, it is tried on every task. */
async function breachesUnder(dist, stores, names) {
  const lines = [];
  for (const { title: store, folder, expected } of stores) {
    const results = await runOnCopy(dist, folder, BUS, PHASES, { names, patienceMs: PATIENCE_MS });
    const isTried = (name) => names?.includes(expected.read[name].listed.loop) ?? true;
    for (const { title, compare } of GUARANTEES) {
      const broken = compare(expected, results)
        .filter(({ name, wanted, found }) => isTried(name) && !isDeepStrictEqual(wanted, found))
        .map(({ name }) => name);
      const more = broken.length > 4 ? ` and ${broken.length - 4} more` : '';
      if (broken.length > 0) lines.push(`${store}: no longer ${title}: ${broken.slice(0, 4).join(', ')}${more}`);
    }
  }
  return lines;
}

async function problemsWith(mutation, stores, isWhole) {
  const { scenarios, find } = mutation;
  return withMutant([mutation], async (dist, isFound) => {
    if (!isFound) return [`nothing in dist matches ${find}. Mend its row in scripts/mutate-table.js.`];
    if ((await unchangedUnder(dist, scenarios, stores[0])).length === scenarios.length)
      return [`no new task notices it, in ${scenarios.join(', ')}. Name a scenario that does.`];
    return breachesUnder(dist, stores, isWhole ? undefined : scenarios);
  });
}

/** Without it, a failure could be the build's own, and a mutation could seem noticed because of noise. */
async function problemsUnchanged(chosen, stores) {
  const names = [...new Set(chosen.flatMap(({ scenarios }) => scenarios))];
  const steady = await unchangedUnder(DIST, names, stores[0]);
  const unsteady = names.filter((name) => !steady.includes(name)).map((name) => `${name} differs from run to run`);
  return [...unsteady, ...(await breachesUnder(DIST, stores, names))];
}

/** Prints how a trial went, and says whether it passed. */
async function report(title, trial) {
  const problems = await trial.catch((error) => [error.message]);
  console.log([`${problems.length === 0 ? 'ok  ' : 'FAIL'} ${title}`, ...problems].join('\n       '));
  return problems.length === 0;
}

const { values, positionals } = parseArgs({ options: { whole: { type: 'boolean' } }, allowPositionals: true });
const unknown = positionals.find((name) => !MUTATIONS.some((mutation) => mutation.name === name));
if (unknown) {
  console.error(`There is no mutation "${unknown}". There are: ${MUTATIONS.map(({ name }) => name).join(', ')}.`);
  process.exit(2);
}
const isFullRun = positionals.length === 0;
const chosen = MUTATIONS.filter(({ name }) => isFullRun || positionals.includes(name));
const isNeeded = ({ name }) => isFullRun || values.whole || chosen.some(({ scenarios }) => scenarios.includes(name));

const folders = {
  "this build's store": scratchFolder(),
  "the release's store": unpack(goldenStore(RELEASE_STORES, BUS)),
};
try {
  const names = SCENARIOS.filter((scenario) => !scenario.releaseOnly && isNeeded(scenario)).map(({ name }) => name);
  await makeStore(DIST, Object.values(folders)[0], BUS, names);
  const stores = Object.entries(folders).map(([title, folder]) => ({ title, folder, expected: expectedOf(folder) }));

  const passes = [await report('no change', problemsUnchanged(chosen, stores))];
  const tryOne = (mutation) => report(mutation.name, problemsWith(mutation, stores, values.whole));
  const survived = await pLimit(availableParallelism()).map(chosen, tryOne);
  if (isFullRun)
    passes.push(
      await report(
        'all at once',
        withMutant(chosen, (dist) => breachesUnder(dist, stores)),
      ),
    );
  console.log(`\nStored tasks survived ${survived.filter(Boolean).length} of ${chosen.length} mutations.`);
  process.exitCode = [...passes, ...survived].every(Boolean) ? 0 : 1;
} finally {
  Object.values(folders).forEach(removeFolder);
}
