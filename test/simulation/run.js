/**
 * Runs seeds, and prints a report as JSON. It exits 1 if a check fails.
 *
 *   node test/simulation/run.js 1000 5999             these seeds
 *   node test/simulation/run.js 42 --trace            one seed, with its journals on standard error
 *   node test/simulation/run.js 1 2000 --without all  for each safeguard (or one, by name), a seed that misses it
 */
import { mkdtempSync, rmSync, symlinkSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import { loadProduct } from './product.js';
import { SAFEGUARDS } from './safeguards.js';
import { simulator, workloadOf } from './simulate.js';

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { without: { type: 'string' }, trace: { type: 'boolean' } },
});
const [first = 1, last = first] = positionals.map(Number);
const seeds = Array.from({ length: last - first + 1 }, (_, index) => first + index);

function trace({ log }) {
  const name = ({ id, type }) => `${type} ${id}`;
  for (const { position, journal, data } of log) {
    const { input, output, at, claim, hold } = JSON.parse(data);
    const what = input ? [at % 1e6, hold, name(input), claim && `#${claim}`, '>', output.map(name).join(', ')] : [data];
    console.error([position, journal, ...what].filter(Boolean).join(' '));
  }
}

async function survey(simulate) {
  const report = {
    seeds: seeds.length,
    failures: [],
    records: 0,
    workloads: {},
    statuses: {},
    faults: {},
    digests: [],
  };
  const count = (tally, key, more = 1) => Object.assign(tally, { [key]: (tally[key] ?? 0) + more });
  for (const seed of seeds) {
    const run = await simulate(seed);
    const { workload, violations } = run;
    if (values.trace) trace(run);
    if (violations.length > 0) report.failures.push({ seed, workload, violations });
    for (const violation of violations) console.error(`seed ${seed} (${workload}): ${violation}`);
    report.records += run.log.length;
    report.digests.push(run.digest.slice(0, 12));
    count(report.workloads, workload);
    for (const status of run.statuses) count(report.statuses, status);
    for (const [fault, times] of Object.entries(run.faults)) count(report.faults, fault, times);
  }
  return report;
}

/** A seed counts only if it passes with the safeguard back in. */
async function firstMiss(product, simulate, name) {
  const { breaks, workload, seed: likely } = SAFEGUARDS[name];
  const fitting = seeds.filter((some) => !workload || workloadOf(some) === workload);
  for (const seed of new Set([...fitting.filter((some) => some === likely), ...fitting])) {
    product.remove(name);
    const violation = (await simulate(seed)).violations.find((some) => some.startsWith(breaks));
    product.remove(undefined);
    if (violation) return (await simulate(seed)).violations.length === 0 ? { seed, violation } : null;
  }
  return null;
}

const folder = mkdtempSync(join(tmpdir(), 'loopwright-simulation-'));
try {
  symlinkSync(fileURLToPath(new URL('../../node_modules', import.meta.url)), join(folder, 'node_modules'));
  const product = await loadProduct(folder, values.without ? SAFEGUARDS : {});
  const machines = ['one', 'two'].map((name) => product.openViews(join(folder, name)));
  const simulate = simulator(product, machines);
  let report = {};
  if (values.without) {
    for (const name of values.without === 'all' ? Object.keys(SAFEGUARDS) : [values.without]) {
      if (!SAFEGUARDS[name]) throw new Error(`The safeguards are: ${Object.keys(SAFEGUARDS).join(', ')}`);
      report[name] = await firstMiss(product, simulate, name);
      console.error(`without ${name}: ${report[name] ? `seed ${report[name].seed} fails` : 'no seed fails'}`);
    }
  } else {
    report = await survey(simulate);
    process.exitCode = report.failures.length > 0 ? 1 : 0;
  }
  console.log(JSON.stringify(report));
  await Promise.all(machines.map((views) => views.close()));
} finally {
  rmSync(folder, { recursive: true, force: true });
}
